"""No figure in a verdict may mislead."""

import html
import re
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import armor
from armor.api.decide import decide
from armor.inference.claim import Claim
from armor.inference.finding import Candidate, Finding
from armor.logs.question import Question
from armor.report.text import change

UNIT = {"return_range": (0, 1)}


def trial(rows, chances, shares=None, seed=0):
    """`chances` is states × actions."""
    rng, chances = np.random.default_rng(seed), np.array(chances)
    shares = np.array(shares or [1 / chances.shape[1]] * chances.shape[1])
    state, action = rng.integers(len(chances), size=rows), rng.choice(len(shares), rows, p=shares)
    reward = 1.0 * (rng.random(rows) < chances[state, action])
    columns = {"state": state, "action": np.array(list("ABC"))[action], "reward": reward}
    return pd.DataFrame({**columns, "propensity": shares[action]})


def words(verdict, until="$"):
    body = verdict._repr_html_(whole=True).partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", re.split(until, body)[0])).split())


@pytest.mark.parametrize("seed", range(6))
def test_a_gain_and_its_interval_stay_within_the_range(seed):
    log = trial(150, [[0.9, 1.0]], [0.9, 0.1], seed)
    verdict = armor.improve(log, candidate="always:B", **UNIT)
    assert -1 <= verdict.lower_bound <= verdict.gain <= (verdict.upper_estimate or verdict.gain)
    assert (verdict.upper_estimate or verdict.gain) <= 1 - log.reward.mean() + 1e-12
    assert verdict.candidate_value <= 1


def test_collapsed_weights_are_not_taken_for_no_sign_of_a_gain():
    verdict = armor.improve(trial(1000, [[0.2, 0.9]], [0.997, 0.003]), candidate="always:B", **UNIT)
    assert "cannot be judged" in verdict.reason
    assert (verdict.more_episodes, verdict.upper_estimate) == (None, None)
    assert "lift" not in words(verdict, "<h2>").lower()


def test_markov_does_not_report_the_gain_of_the_episodes_that_chose():
    def gain(seed):
        log = armor.read_log(trial(1500, [[0.5] * 3] * 30, seed=seed), logging_policy="uniform")
        return armor.improve(log, markov=True, **UNIT).gain

    assert np.mean([gain(seed) for seed in range(6)]) < 0.03  # in sample, it is about 0.1


def test_a_bold_gain_with_a_bare_bound_yields_to_a_proven_one():
    log = armor.read_log(trial(50, [[0.1, 0.1]]))
    claim = Claim(question=Question(return_range=(0, 100)), baseline=log.logger)
    findings = [
        Finding(
            candidate=Candidate(name, armor.read_policy(name)),
            gain=gain,
            lower_bound=bound,
            margin=gain - bound,
            delta=0.05,
            episodes=50,
        )
        for name, gain, bound in (("always:A", 15.0, 10.7), ("always:B", 28.6, 0.02))
    ]
    facts = {"guarantee": "finite-sample", "assumptions": (), "baseline_name": "", "record": {}}
    verdict = decide(log, claim, findings, **facts)
    assert (verdict.gain, verdict.lower_bound) == (15.0, 10.7)


def test_more_episodes_is_no_clamp_and_needs_a_hope():
    def verdict(successes, **options):
        reward = np.concatenate([np.arange(20_000) < count for count in (10_000, successes)])
        log = {"action": np.repeat(["A", "B"], 20_000), "reward": 1 * reward, "harm": 0 * reward}
        log = pd.DataFrame(log | options.pop("columns", {})).sample(frac=1, random_state=0)
        options = {"baseline": "always:A", "candidate": "always:B", **UNIT, **options}
        return armor.improve(armor.read_log(log, logging_policy="uniform"), **options)

    near, far = verdict(10_060), verdict(10_120)
    assert near.more_episodes * near.gain**2 == pytest.approx(6.2, rel=0.15)  # (1.645 + 0.842)²
    assert far.more_episodes * far.gain**2 == pytest.approx(6.2, rel=0.15)
    harm = {"columns": {"harm": np.repeat([0, 1], 20_000)}}
    for hopeless in (
        verdict(9_900),
        verdict(10_120, margin=0.01),
        verdict(10_120, margin=far.gain - 1e-5),
        verdict(10_120, guardrail=[("harm", "lower", 0, 1, 0.1)], **harm),
    ):
        assert (hopeless.adopted, hopeless.more_episodes) == (False, None)
        assert "`armor plan`" in hopeless.reason


def test_no_more_episodes_would_cover_an_action_that_is_never_logged():
    log = trial(4000, [[0.2, 0.6]] * 2).query("state == 0 or action == 'A'")
    log = log.assign(propensity=np.where(log.state, 1, 0.5))
    verdict = armor.improve(log, candidate="always:B", margin=0.1, **UNIT)
    assert (verdict.adopted, verdict.more_episodes) == (False, None)


@pytest.mark.parametrize("reading", [{}, {"logging_policy": "declared"}])
def test_decisions_that_were_already_so_do_not_count_as_changed(reading):
    shares = {"action": ["A", "B"], "probability": [0.99, 0.01]}
    log = trial(20_000, [[0.6, 0.1]], [0.99, 0.01])
    log = armor.read_log(log, **dict.fromkeys(reading, shares))
    verdict = armor.improve(log, candidate="always:A", **UNIT)
    assert verdict.overall.moved == pytest.approx(0.01, abs=0.002)


@pytest.mark.parametrize("declared", [False, True])
def test_the_loggers_own_table_gains_nothing(declared):
    own = {"action": ["A", "B"], "probability": [0.3, 0.7]}
    log = trial(2000, [[0.2, 0.6]], [0.3, 0.7])
    log = armor.read_log(log, logging_policy=own if declared else None)
    verdict = armor.improve(log, candidate=own, **UNIT)
    assert verdict.gain == pytest.approx(0, abs=1e-12)
    assert (verdict.adopted, verdict.more_episodes, verdict.overall.moved) == (False, None, 0)


@given(st.floats(-1e6, 1e6).filter(lambda value: abs(value) > 1e-3), st.booleans())
def test_a_printed_bound_is_rounded_outwards(value, relative):
    low, high = (
        float(change(value, way, relative=relative).replace(",", "").rstrip("%")) / 100**relative
        for way in (ROUND_FLOOR, ROUND_CEILING)
    )
    assert low - 1e-9 * abs(low) <= value <= high + 1e-9 * abs(high)
    assert high - low <= 0.11 * abs(value)


def test_the_first_screen_has_the_lift_and_the_total_and_no_jargon(tmp_path):
    armor.read_policy("always:A").save(today := tmp_path / "today.npz")
    verdict = armor.improve(trial(8000, [[0.2, 0.4], [0.2, 0.1]]), baseline=today, **UNIT)
    assert verdict.lift == pytest.approx(verdict.gain / verdict.baseline_value)
    assert verdict.lower_bound < 0.1 < verdict.upper_estimate
    first = words(verdict, "<h2>")
    assert f"raises reward by about {verdict.lift:.0%}" in first
    assert f"Total over 8,000 episodes{8000 * verdict.gain:+.0f}" in first
    assert "guaranteed minimum" in first
    assert "The dotted end is only approximate" in first
    assert not re.search(rf"npz|--|δ|\b{verdict.finding.candidate.name}\b", first)
    assert "guaranteed" not in words(replace(verdict, guarantee="approximate"), "<h2>")


def test_a_baseline_near_zero_gives_no_percentage():
    log = trial(4000, [[0.5, 0.7]]).assign(reward=lambda log: 2 * log.reward - 0.99)
    verdict = armor.improve(log, baseline="always:A", return_range=(-1, 2))
    assert (verdict.adopted, verdict.lift) == (True, None)
    assert not re.search(r"[+-]\d+%", words(verdict, "<h2>"))


def test_each_actions_results_and_missing_outcomes():
    log = trial(2000, [[0.2, 0.6]])
    log.loc[(log.action == "B") & (log.index % 10 == 0), "reward"] = np.nan
    verdict = armor.improve(log, missing_reward="worst", **UNIT)
    assert verdict.plain_trial
    for each in verdict.actions:
        own = log.reward[log.action == each.action]
        expected = len(own), own.mean(), own.isna().mean()
        assert (each.steps, each.mean, each.missing) == pytest.approx(expected)
    assert "Outcome missing" in words(verdict)
    assert verdict.upper_estimate is None  # the gain assumes the worst of the gaps


def test_plain_results_of_a_targeted_log_are_not_offered_for_comparison():
    halves = (trial(500, [[0.2, 0.6]], [p, 1 - p]).assign(state=p) for p in (0.2, 0.8))
    verdict = armor.improve(pd.concat(halves).sample(frac=1, random_state=0), **UNIT)
    assert "do not show which action is best" in words(verdict)


@pytest.mark.parametrize(
    ("chances", "options", "better"),
    [
        ([[0.2, 0.6], [0.5, 0.2]], {}, "rule"),
        ([[0.2, 0.6], [0.5, 0.2]], {"search": "tilt"}, "rule"),
        ([[0.2, 0.5], [0.3, 0.6]], {}, "unclear"),
        (
            [[0.2, 0.6], [0.2, 0.6]],
            {"candidate": {"state": [0, 1], "action": ["A", "B"]}},
            "action",
        ),
    ],
)
def test_whether_personalising_beat_the_best_single_action(chances, options, better):
    found = armor.improve(trial(6000, chances), **options, **UNIT).personalising
    assert (found.better, found.action) == (better, "B")
    assert found.action_gain == pytest.approx(np.mean(chances, 0)[1] - np.mean(chances), abs=0.03)


@pytest.mark.parametrize("labels", [(0, 1), ("no", "yes"), (False, True)])
def test_a_yes_or_no_column_reads_as_one(labels):
    log = trial(6000, [[0.2, 0.6], [0.5, 0.2]]).assign(age=np.random.default_rng(1).random(6000))
    log["member"] = np.array(labels)[log.state]
    verdict = armor.improve(log, state="member,age", search="tree", **UNIT)
    assert len(verdict.changes) >= 2
    assert all(re.match(r"member is \w+(;|$)", each.where) for each in verdict.changes)


def test_money_and_groups_are_shown():
    options = {"price": "B=0.1", "budget": [("price", 0.07)], "protect": [("state", 0.2)]}
    verdict = armor.improve(trial(8000, [[0.2, 0.7], [0.2, 0.2]]), **options, **UNIT)
    assert "keeps within its budget, and no protected group" in verdict.reason
    for line in ("Spend", "Budget", "Protected", "By group", "reward net of price"):
        assert line in str(verdict)
    for line in ("Gain against spend", "You allow 0.07", "state = 1 (", "Mean price"):
        assert line in words(verdict)
    refused = armor.improve(trial(800, [[0.2, 0.7]]), candidate="always:B", **options, **UNIT)
    assert "may overspend its budget" in refused.reason


def test_a_lead_over_a_required_value_is_not_called_a_lift_on_today():
    verdict = armor.improve(trial(2000, [[0.2, 0.6]]), min_value=0.3, **UNIT)
    assert (verdict.adopted, verdict.lift) == (True, None)
    assert not re.search("Total|[Tt]oday|Lift", words(verdict, "<h2>"))


def test_without_propensities_only_other_actions_count_as_changed():
    log = trial(4000, [[0.6, 0.2]], [0.8, 0.2]).drop(columns="propensity")
    verdict = armor.improve(log, candidate="always:A", approximate=True)
    assert verdict.overall.moved == pytest.approx(0.2, abs=0.02)
