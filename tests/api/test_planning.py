import json
import shlex
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import binomtest

import armor
from armor.api.planning import plan
from armor.domains.marketing import marketing
from armor.inference.power import Precision
from armor.search.allocation import at_least
from benchmarks.planning import judged, logged, offered
from tests.checks import refused

UNIT = {"return_range": (0, 1)}
Z = NormalDist().inv_cdf


def pilot(features=False, rows=4000, **reading):
    reading = reading or {"logging_policy": "uniform"}
    columns = logged(np.random.default_rng(1), rows, features) | {
        "propensity": np.full(rows, 1 / 3)
    }
    return armor.read_log(columns, state="x" if features else "segment", **reading)


def test_a_large_experiment_has_a_little_over_the_size_of_the_z_test():
    exact = ((Z(0.95) + Z(0.9)) * (0.21**0.5 + (0.305 * 0.695) ** 0.5) / 0.005) ** 2
    size = plan(base_rate=0.3, effect=0.005, power=0.9).episodes
    assert 1.08 * exact < size < 1.14 * exact
    assert plan(base_rate=0.7, effect=-0.005, power=0.9).episodes == size
    assert plan(base_rate=0.3, effect=0.005, margin=0.0025, power=0.9).episodes > 3.8 * size


def test_todays_action_gets_the_square_root_of_the_rivals():
    shares = plan(base_rate=0.495, effect=0.01, actions="z,b,c,d,e").shares
    assert shares == pytest.approx({"z": 1 / 3, **dict.fromkeys("bcde", 1 / 6)}, abs=1e-3)


@given(st.floats(0.01, 1), st.floats(0, 30), st.floats(0.001, 0.5), st.floats(0.5, 0.99))
def test_the_size_is_the_least_that_has_the_power(error, pull, gap, power):
    precision = Precision(1, error, 1.645 * error, pull)
    size = precision.episodes_needed(gap, power)
    assert precision.power(gap, size) >= power - 1e-9
    assert size < 20 or precision.power(gap, size / 1.11) < power
    assert precision.episodes_needed(-gap, power) is None


@pytest.mark.parametrize("seed", range(5))
def test_the_floored_logger_is_that_of_a_general_optimiser(seed):
    need = np.random.default_rng(seed).exponential(size=5) ** 2 * [0, 1, 1, 1, 1]
    need /= need.sum()
    best = minimize(
        lambda chances: np.sum(need**2 / chances),
        np.full(5, 0.2),
        bounds=[(0.08, 1)] * 5,
        constraints={"type": "eq", "fun": lambda chances: chances.sum() - 1},
        tol=1e-12,
    )
    assert at_least(need[None], 0.08)[0] == pytest.approx(best.x, abs=1e-4)


def test_a_planned_trial_has_about_its_power():
    experiment, rng = plan(base_rate=0.1, effect=0.06, actions="A,B,C"), np.random.default_rng(0)

    def adopts():
        action = rng.choice(list("ABC"), experiment.episodes, p=list(experiment.shares.values()))
        reward = rng.random(len(action)) < 0.1 + 0.06 * (action == "B")
        return judged(experiment, {"action": action, "reward": 1 * reward})

    assert binomtest(sum(adopts() for _ in range(60)), 60, 0.8).pvalue > 1e-3


@pytest.mark.parametrize("features", [False, True])
def test_a_pilots_logger_tries_most_where_the_policies_differ(features):
    experiment = plan(pilot(features), baseline="always:none", floor=0.02, **UNIT)
    states = {"x": np.array([0.1, 0.4, 0.9])} if features else {"segment": np.array([0, 1, 3])}
    assert offered(experiment.candidate, states).argmax(axis=1).tolist() == [1, 0, 2]
    chances = offered(experiment.logging_policy, states)
    assert chances.min() == pytest.approx(0.02)
    assert chances[1, 0] > 0.85
    assert 0.4 < chances[0, 1] < 0.7
    assert experiment.episodes_without_floor <= experiment.episodes < experiment.usual_episodes
    assert experiment.gain_meanwhile == pytest.approx(0.035, abs=0.02)
    with pytest.raises(armor.InputError, match="chose the policy"):
        armor.improve(pilot(features), candidate=experiment.candidate, **UNIT)


def test_a_logger_known_by_its_propensities_is_saved_as_the_baseline():
    experiment = plan(pilot(propensity="propensity"), **UNIT)
    assert offered(experiment.baseline, {"segment": [0, 9]}) == pytest.approx(1 / 3, abs=0.02)
    assert "(defer)" not in experiment.logging_policy.actions


def test_a_pilot_of_todays_action_gives_the_rate_and_the_spread():
    spend = np.random.default_rng(0).exponential(2, 5000).clip(max=50)
    history, common = {"action": ["old"] * 5000, "spend": spend}, {"return_range": (0, 50)}
    found = plan(history, cost="spend", actions="old,new", effect=0.1, **common)
    stated = plan(base_rate=spend.mean(), spread=spend.std(), effect=-0.1, **common)
    assert (found.episodes, found.is_cost) == (stated.episodes, True)


def test_longer_episodes_keep_the_pilots_logger():
    shop = marketing()
    experiment = plan(shop.simulate(2000, 0), **shop.declared)
    assert experiment.logging_policy is None
    assert "Keep the pilot's" in str(experiment)
    log = shop.simulate(4 * experiment.episodes, 1)
    assert armor.improve(log, candidate=experiment.candidate, **shop.declared).adopted


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"effect": None}, "nothing to plan from"),
        ({"base_rate": 4}, "as shares"),
        ({"effect": 0.95}, "do not fit"),
        ({"effect": float("nan")}, "effect"),
        ({"margin": 0.02}, "No log could show"),
        ({"power": 80}, "power"),
        ({"floor": 0.6}, "from 0 to 0.5"),
        ({"spread": 0.4}, "up to 0.3"),
        ({"spread": 0}, "up to 0.3"),
        ({"actions": 3}, "today's first"),
        ({"actions": "1,1.0"}, "today's first"),
        ({"candidate": "always:B"}, "needs a pilot"),
        ({"state": "age"}, "describes a pilot"),
    ],
)
def test_bad_input_names_its_cure(options, words):
    with refused(words):
        plan(**{"base_rate": 0.1, "effect": 0.02} | options)


def test_a_pilot_without_propensities_names_both_cures():
    with pytest.raises(armor.InputError, match="only the base rate"):
        plan(pilot(propensity=""), **UNIT)


def test_a_pilot_without_a_gain_asks_for_the_effect():
    with pytest.raises(armor.InputError, match="least gain worth finding"):
        plan(pilot(), candidate="always:none", **UNIT)
    assert plan(pilot(), candidate="always:none", effect=0.02, **UNIT).episodes > 1000


def test_the_printed_commands_run_and_judge_the_experiment(command, tmp_path):
    out, rng = tmp_path / "my plan", np.random.default_rng(0)
    options = ["--base-rate", "0.1", "--effect", "0.1", "--actions", "none,email", "--out", out]
    *_, run, judge = command("plan", *options).out.splitlines()
    size = 3 * json.loads((out / "plan.json").read_text())["episodes"]
    pd.DataFrame({"age": np.ones(size)}).to_csv(rows := tmp_path / "rows.csv", index=False)
    words = [rows if word == "ROWS" else word for word in shlex.split(run.split("armor ")[1])]
    log = tmp_path / "log.csv"
    assert command(*words, "--out", log).code == 0
    sent = pd.read_csv(log)
    sent.assign(reward=1 * (rng.random(size) < 0.1 + 0.1 * (sent.action == "email"))).to_csv(log)
    words = [log if word == "LOG" else word for word in shlex.split(judge.split("armor ")[1])]
    assert command(*words, "--return-range", "0", "1").out.startswith("ADOPT")
    (out / "plan.json").unlink()
    assert "would be replaced" in command("plan", *options).err
