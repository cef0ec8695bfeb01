"""Logs that nobody randomised: --adjust, --confounding and the breaking point."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import armor
from armor.domains import named_domain
from armor.domains.confounded import confounded
from tests.checks import assert_rate_at_most

DELTA = 0.05


def risky(seed=0, size=10_000):
    """`risk` moved both the action and the outcome. Treating if `z` gains 0.06."""
    rng = np.random.default_rng(seed)
    risk, z = rng.normal(size=size), rng.integers(2, size=size)
    action = rng.random(size) < 1 / (1 + np.exp(-1.2 * risk))
    chance = 0.45 + 0.25 * np.tanh(risk) + action * np.where(z, 0.12, -0.12)
    reward = 1 * (rng.random(size) < chance)
    return pd.DataFrame({"risk": risk, "z": z, "action": 1 * action, "reward": reward})


def treats(policy, **states):
    return policy.probabilities(pd.DataFrame(states))[:, policy.keys.index(("1",))]


@pytest.mark.parametrize("coarse", [False, True])
def test_adjusting_deconfounds_both_the_search_and_the_test(coarse):
    frame = risky()
    frame["risk"] = (frame.risk * 2).round().clip(-4, 4) if coarse else frame.risk
    verdict = armor.improve(armor.read_log(frame, state="z", adjust="risk"), approximate=True)
    assert verdict.adopted
    assert verdict.policy.columns == ("z",)
    assert treats(verdict.policy, z=[0, 1]) == pytest.approx([0, 1], abs=0.01)
    assert verdict.gain == pytest.approx(0.06, abs=0.02)
    assert 0.02 < verdict.lower_bound < 0.06
    # Leaving it out multiplies the odds by exp(1.2 · risk), and 95% of risks are within 1.96.
    assert verdict.strongest_confounder == ("risk", pytest.approx(np.exp(1.2 * 1.96), rel=0.25))


def test_a_confounder_that_is_left_out_misleads_only_without_an_allowance_for_it():
    log, always = armor.read_log(risky(), state="z"), {"candidate": "always:1", "approximate": True}
    verdict = armor.improve(log, **always)
    assert verdict.adopted
    assert 1.3 < verdict.breaking_point < 3
    assert verdict.strongest_confounder[1] < 1.1
    assert not armor.improve(log, confounding=3, **always).adopted
    assert not armor.improve(armor.read_log(risky(), state="z", adjust="risk"), **always).adopted


@pytest.mark.parametrize("kind", ["interaction", "many labels"])
def test_a_logged_confounder_that_no_line_describes_is_adjusted_for(kind):
    errors = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        (x, y), store = rng.normal(size=(2, 4000)), rng.integers(200, size=4000)
        risk = np.clip(x * y, -2, 2) if kind == "interaction" else rng.normal(size=200)[store]
        columns = {"x": x, "y": y, "store": [f"s{each}" for each in store]}
        columns["action"] = 1 * (rng.random(4000) < 1 / (1 + np.exp(-risk)))
        columns["reward"] = 1 * (rng.random(4000) < 0.5 + 0.25 * np.tanh(risk))
        log = armor.read_log(columns, adjust="x,y,store")
        found = armor.improve(log, approximate=True, candidate="always:1").finding
        errors.append(found.gain / found.standard_error)
    assert abs(np.mean(errors)) < 1.2


def test_a_rule_on_an_adjusted_column_leaves_nothing_to_compare():
    frame = risky(size=4000)
    frame = frame.assign(action=1 * (frame.risk > 0), reward=frame.reward + (frame.risk > 0))
    log = armor.read_log(frame, adjust="risk")
    assert not armor.improve(log, approximate=True, candidate="always:1").adopted


def test_an_action_never_taken_at_some_adjusted_value_has_no_support_there():
    rng = np.random.default_rng(0)
    frail = rng.random(4000) < 0.1
    action = ~frail & (rng.random(4000) < 0.5)
    columns = {"frail": frail, "action": 1 * action, "reward": 0.9 + 0.03 * action}
    options = {"approximate": True, "candidate": "always:1", "return_range": (0, 1)}
    assert not armor.improve(armor.read_log(columns, adjust="frail"), **options).adopted


@pytest.mark.parametrize(
    ("horizon", "options"),
    [
        (1, {"approximate": True, "candidate": "always:bold"}),
        (4, {"approximate": True, "candidate": "always:bold", "baseline": "always:usual"}),
        (4, {"approximate": True, "markov": True}),
        (4, {"markov": True}),
    ],
)
def test_the_breaking_point_lies_just_below_a_confounder_that_explains_the_gain(horizon, options):
    domain = confounded(2, horizon)
    logs = (domain.simulate(2000, seed) for seed in range(20))
    verdicts = [armor.improve(log, **domain.declared, **options) for log in logs]
    points = np.array([verdict.breaking_point for verdict in verdicts])
    assert all(verdict.adopted for verdict in verdicts)
    assert_rate_at_most(np.sum(points >= 2), len(points), DELTA)
    assert np.median(points) > 1.55


@pytest.mark.parametrize(("horizon", "markov"), [(1, False), (4, False), (4, True)])
def test_the_verdict_turns_at_the_breaking_point(horizon, markov):
    domain = confounded(2, horizon)
    options = {**domain.declared, "approximate": True, "markov": markov, "candidate": "always:bold"}
    log = domain.simulate(4000)
    point = armor.improve(log, **options).breaking_point
    milder, stronger = (armor.improve(log, confounding=point * k, **options) for k in (0.97, 1.03))
    assert milder.adopted
    assert not stronger.adopted
    assert f"{stronger.breaking_point:g}-fold" in stronger.reason
    assert [milder.breaking_point, stronger.breaking_point] == pytest.approx([point] * 2, abs=0.03)
    assert not any("Nothing outside" in line for line in milder.assumptions)


def test_the_promise_holds_against_the_confounder_allowed_for():
    domain = confounded()
    logs = (domain.simulate(1000, seed) for seed in range(100))
    options = {"approximate": True, "confounding": 2, "candidate": "always:bold"}
    assert_rate_at_most(sum(armor.improve(log, **options).adopted for log in logs), 100, DELTA)


def test_only_verdicts_that_assume_no_confounder_have_a_breaking_point():
    domain = named_domain("no-better")
    log = domain.simulate(500)
    assert armor.improve(log, **domain.declared).breaking_point is None
    assert armor.improve(log, approximate=True).breaking_point is None
    bare = replace(log, propensity=None, logging_policy=None)
    assert armor.improve(bare, approximate=True).breaking_point == 1


def uneven(size=30_000):
    """Action 1 gains 0.55 in state 0 and 0.1 in the others. It never moves complaints."""
    rng = np.random.default_rng(0)
    state, action = rng.integers(8, size=size), rng.integers(2, size=size)
    reward = rng.random(size) < 0.3 + action * np.where(state, 0.1, 0.55)
    return {
        "state": state,
        "action": action,
        "reward": 1 * reward,
        "complaint": 1 * (rng.random(size) < 0.3),
    }


@pytest.mark.parametrize("baseline", [None, "always:0"])
def test_the_search_changes_only_what_survives(baseline):
    log = armor.read_log(uneven())
    verdict = armor.improve(log, approximate=True, confounding=2, baseline=baseline)
    assert verdict.adopted
    assert treats(verdict.policy, state=np.arange(8)) == pytest.approx([1] + [0] * 7, abs=0.01)


@pytest.mark.parametrize(
    "claim", [{"guardrail": [("complaint", "lower", 0, 1, 0.02)]}, {"protect": [("state", 0.001)]}]
)
def test_the_weakest_claim_sets_the_breaking_point(claim):
    log, options = armor.read_log(uneven()), {"approximate": True, "candidate": "always:1"}
    point = armor.improve(log, **options, **claim).breaking_point
    assert 1 < point < armor.improve(log, **options).breaking_point - 0.3


def test_an_evaluation_allows_for_a_confounder():
    domain = confounded()
    log, truth = domain.simulate(20_000), domain.value()
    assert (
        armor.evaluate(log, "always:bold", approximate=True).policies[0].lower_bound > truth + 0.1
    )
    found = armor.evaluate(log, "always:bold", approximate=True, confounding=2).policies[0]
    assert truth - 0.03 < found.lower_bound < truth
    assert -0.03 < found.gain_lower_bound < 0
    assert found.upper_bound > found.estimate + 0.08


@pytest.mark.parametrize(
    ("reading", "options", "cure"),
    [
        ({"adjust": "risk"}, {"markov": True}, "--state"),
        ({"adjust": "risk"}, {"markov": True, "approximate": True}, "--state"),
        ({}, {"confounding": 2}, "--approximate"),
        ({}, {"confounding": 2, "markov": True}, "--approximate"),
        ({}, {"confounding": 0.5, "approximate": True}, "odds ratio"),
        ({}, {"confounding": np.nan, "approximate": True}, "odds ratio"),
        (
            {"next_state": "z2"},
            {"confounding": 2, "approximate": True, "markov": True},
            "--episode",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused(reading, options, cure):
    log = armor.read_log(risky(size=300).assign(z2=0), state="z", **reading)
    with pytest.raises(armor.InputError, match=cure.lstrip("-")):
        armor.improve(log, return_range=(0, 1), **options)


def test_an_evaluation_refuses_what_it_cannot_widen():
    with pytest.raises(armor.InputError, match="only means"):
        armor.evaluate(risky(size=300), "always:1", approximate=True, confounding=2, risk=0.1)
