"""Continuous actions and the user's own models, through the public jobs."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.tree import DecisionTreeClassifier

import armor
from tests.checks import assert_rate_at_most

UNIT = {"return_range": (0, 1)}
PATIENTS = {"x": norm.ppf((np.arange(2000) + 0.5) / 2000)}


def response(x, dose):
    return np.exp(-((dose - 5 + x) ** 2) / 2)


def worth(policy):
    return response(PATIENTS["x"], policy.act(PATIENTS, seed=0)[:, 0]).mean()


def dosing(seed, size=3000, **options):
    """The logger earns 1 / √4.25, about 0.485, and the best rule 1."""
    rng = np.random.default_rng(seed)
    x, dose = rng.normal(size=size), rng.normal(5, 1.5, size)
    rows = {"x": x, "best": 5 - x, "action": dose, "reward": response(x, dose)}
    rows["propensity"] = norm.pdf(dose, 5, 1.5)
    return armor.read_log(rows, state="x", continuous=True, **options)


@pytest.mark.parametrize("options", [{}, {"logging_policy": "normal:5:1.5"}])
def test_a_dose_rule_is_adopted_saved_and_monitored(options, tmp_path):
    verdict = armor.improve(dosing(0, **options), **UNIT)
    assert verdict.adopted
    assert 0.3 < verdict.lower_bound < worth(verdict.policy) - 0.485
    assert worth(verdict.policy) > 0.93
    assert "× x, give or take" in verdict.changes[0].where
    verdict.save(tmp_path)
    assert armor.monitor(dosing(1, **options), tmp_path, **UNIT).status == "better"
    found = armor.evaluate(dosing(1, **options), tmp_path, **UNIT).policies[0]
    assert found.lower_bound < worth(verdict.policy) < found.upper_bound + 0.005


@pytest.mark.parametrize("candidate", ["normal:best:0.4", "point:best"])
def test_a_given_dose_is_tested_with_the_noise_that_it_will_run_with(candidate, tmp_path):
    verdict = armor.improve(dosing(0), candidate=candidate, baseline="normal:5:1", **UNIT)
    assert verdict.adopted
    assert ("give or take" in verdict.finding.candidate.name) == (candidate == "point:best")
    verdict.save(tmp_path)
    decision = armor.load_policy(tmp_path / "policy.npz").decide({"best": 4.0})
    assert decision.propensity > 0


def test_doses_that_the_logger_never_tried_earn_nothing():
    """Every dose above 1 is useless. A centred score would credit them with the forecast."""

    def adopts(seed):
        dose = np.random.default_rng(seed).uniform(0, 1, 400)
        rows = {"action": dose, "reward": 0.8 + 0.2 * dose, "propensity": np.ones(400)}
        log = armor.read_log(rows, continuous=True)
        return armor.improve(log, candidate="normal:0.85:0.13", **UNIT).adopted

    assert_rate_at_most(sum(map(adopts, range(40))), 40, 0.05)


@pytest.mark.parametrize(
    ("reading", "options", "words"),
    [
        ({}, {"baseline": "point:5"}, "adds no noise"),
        ({}, {"explore": 0.1}, "only the default test"),
        ({}, {"search": "tilt"}, "needs discrete actions"),
        ({"logging_policy": "normal:5:2"}, {}, "the logging policy gives"),
        ({"logging_policy": "normal:5:2", "propensity": ""}, {}, "not spread as"),
        ({"logging_policy": "point:5"}, {}, "density of 0"),
    ],
)
def test_refusals_of_continuous_requests(reading, options, words):
    with pytest.raises(armor.InputError, match=words):
        armor.improve(dosing(0, **reading), **options, **UNIT)


def offers(length, episodes):
    """The right offer is 1 where x is positive."""
    rng, size = np.random.default_rng(0), length * episodes
    x, action = rng.normal(size=size), rng.integers(2, size=size)
    rows = {"x": x, "action": action, "reward": (action == (x > 0)) / length, "propensity": 0.5}
    steps = {"episode": np.arange(size) // length} if length > 1 else {}
    return armor.read_log(pd.DataFrame(rows | steps), state="x")


def right(frame):
    return frame.x > 0


def test_a_candidate_too_far_to_judge_is_adopted_in_part():
    with pytest.warns(UserWarning, match="A file cannot hold right"):
        verdict = armor.improve(offers(20, 2000), candidate=right, **UNIT)
    share = verdict.policy.probabilities({"x": [1.0]})[0, verdict.policy.actions.index(1)]
    assert verdict.adopted
    assert verdict.finding.candidate.name.startswith(f"right in {share:.0%} of decisions")
    assert 0 < verdict.lower_bound < share / 2


def test_a_model_as_baseline_and_as_a_searchs_result():
    def search(task):
        rows = pd.DataFrame({"x": task.log.numbers("x")})
        won = task.log.reward > 0
        return DecisionTreeClassifier(max_depth=1).fit(rows[won], task.log.action[won])

    with pytest.warns(UserWarning, match="cannot be saved"):
        verdict = armor.improve(offers(1, 1000), baseline=lambda f: f.x > 1, search=search, **UNIT)
    assert verdict.adopted
    assert verdict.policy.act({"x": [-0.5, 0.5]}).tolist() == [0, 1]


def test_what_changes_counts_deferring_as_the_logged_action():
    action = np.arange(5000) % 100 > 0
    rows = {"action": 1 * action, "reward": 1 * action, "propensity": np.where(action, 0.99, 0.01)}
    overall = armor.improve(armor.read_log(rows), candidate="always:1", **UNIT).overall
    assert overall.moved == pytest.approx(0.01)
    assert overall.before == pytest.approx({"1": 0.99, "0": 0.01})
