from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor

import armor
from armor.domains.gridworld import gridworld, gridworld_table
from armor.logs.question import Question
from armor.models.counts import Counts, successors, without_cut_bias
from armor.models.cross_fit import CrossFit
from tests.small_mdp import POLICY, TARGET, VALUE, WORLD, simulated_columns


def one(log, policy, **options):
    return armor.evaluate(log, policy, **options).policies[0]


def test_the_table_is_the_model_of_the_counts():
    log = WORLD.simulate(300)
    state = log.state.groups()[0]
    counts = Counts.of(log, state, without_cut_bias(log, successors(log, state), 3), 2)
    found = one(log, POLICY, **WORLD.declared).estimates["am"]
    assert found == pytest.approx(counts.fitted(0.9, 3).value(TARGET))


def test_exact_on_a_deterministic_world():
    world = gridworld(0.1)
    policy = world.policy(gridworld_table(2))
    estimates = one(world.simulate(400), policy, horizon=100).estimates
    for name in ("am", "dr", "wdr", "magic"):
        assert estimates[name] == pytest.approx(world.value(policy), abs=1e-3)


def test_regression_with_a_table_as_regressor_is_the_table():
    log = WORLD.simulate(3000)
    for model in (DecisionTreeRegressor(), "linear"):
        found = one(log, POLICY, model=model, estimator="am", **WORLD.declared).estimates
        assert found["fqe"] == pytest.approx(found["am"], abs=0.01)


@pytest.mark.parametrize("model", ["table", "linear"])
def test_an_episode_never_shapes_its_own_values(model):
    log = WORLD.simulate(100)
    own = log.episode == 7
    changed = replace(log, reward=log.reward + 50 * own)
    before, after = (
        CrossFit(each, WORLD.question, model).values(POLICY) for each in (log, changed)
    )
    assert after[0][own] == pytest.approx(before[0][own])
    assert not np.allclose(after[0][~own], before[0][~own])


@pytest.mark.parametrize("model", ["table", "linear"])
def test_a_cut_is_not_learned_as_an_ending(model):
    # Every episode would run for ever and earn 1 a step.
    lengths = np.tile([2, 3, 6], 30)
    steps = lengths.sum()
    columns = {
        "episode": np.repeat(np.arange(90), lengths),
        **dict.fromkeys(("state", "after", "action"), np.zeros(steps)),
        **dict.fromkeys(("reward", "propensity"), np.ones(steps)),
        "truncated": np.isin(np.arange(steps), np.cumsum(lengths) - 1),
    }
    log = armor.read_log(columns, next_state="after")
    _, v = CrossFit(log, Question(), model).values(log.logger)
    assert v[log.offsets[:-1]] == pytest.approx(6)
    assert "--next-state" in one(armor.read_log(columns), "logged", model=model).undefined["dr"]


def test_a_loose_horizon_does_not_mislead_the_model():
    log = WORLD.simulate(20_000)
    assert one(log, POLICY, gamma=0.9, horizon=50).estimates["am"] == pytest.approx(VALUE, abs=0.04)


def test_an_untried_action_is_worth_its_states_mean():
    log = armor.read_log({"action": ["a"] * 9, "reward": [-5] * 9, "propensity": [0.9] * 9})
    assert one(log, {"action": ["a", "b"], "probability": [0.5, 0.5]}).estimates["am"] == -5


def test_a_deferring_policy_is_valued_without_the_logger():
    log = armor.read_log(simulated_columns(WORLD, 20_000))
    policy = {"action": ["1", "(defer)"], "probability": [0.5, 0.5]}
    truth = WORLD.value(armor.read_policy(policy))
    for estimate in one(log, policy, **WORLD.declared).estimates.values():
        assert estimate == pytest.approx(truth, abs=0.06)


@pytest.mark.parametrize("model", ["auto", "boosting"])
def test_features_cut_the_variance(model):
    rng, size = np.random.default_rng(0), 3000
    x, action, site = (
        rng.normal(size=size),
        rng.integers(2, size=size),
        rng.choice(["u", "v"], size),
    )
    reward = 5 * np.abs(x) + action * x + 3 * (site == "u")
    columns = {"x": np.where(rng.random(size) < 0.001, np.nan, x), "site": site, "action": action}
    columns |= {"reward": reward, "propensity": np.full(size, 0.5), "new": 1 * (x > 0)}
    log = armor.read_log(columns, state="x,site")
    robust = one(log, "column:new", model=model, bound="student-t")
    plain = one(log, "column:new", bound="student-t", bound_on="is")
    assert robust.lower_bound < 5.5 * np.sqrt(2 / np.pi) + 1.5 < robust.upper_bound
    assert robust.upper_bound - robust.lower_bound < 0.55 * (plain.upper_bound - plain.lower_bound)


def test_fitted_q_follows_continuous_dynamics():
    rng, size = np.random.default_rng(0), 1500
    action = rng.integers(2, size=(size, 6))
    x = rng.normal(size=(size, 1)) + np.cumsum(action - 0.5, axis=1) - (action - 0.5)
    columns = {"episode": np.repeat(np.arange(size), 6), "x": x.ravel(), "action": action.ravel()}
    log = armor.read_log({**columns, "reward": x.ravel()}, state="x", logging_policy="uniform")
    found = one(log, {"action": [0, 1], "probability": [0.3, 0.7]})
    assert found.estimates["fqe"] == pytest.approx(0.2 * 15, abs=0.4)


@pytest.mark.parametrize("model", ["forest", LogisticRegression(), 3])
def test_refuses_what_is_not_a_regressor(model):
    with pytest.raises(armor.InputError, match="model"):
        armor.evaluate(WORLD.simulate(10), POLICY, model=model)


@pytest.mark.parametrize("odd", [np.inf, 1e300])
def test_an_absurd_state_counts_as_missing(odd):
    x = np.random.default_rng(0).normal(size=300)
    columns = {"action": np.arange(300) % 2, "reward": x}
    absurd, missing = (
        one(
            armor.read_log({**columns, "state": [first, *x[1:]]}, logging_policy="uniform"),
            "uniform",
        )
        for first in (odd, np.nan)
    )
    assert absurd.estimates == missing.estimates


def test_a_vast_horizon_is_not_walked_to_its_end():
    columns = {"episode": [0, 0, 0, 1, 2], "state": [0, 0, 0, 0, 0], "action": [0, 0, 1, 1, 1]}
    log = armor.read_log({**columns, "reward": [1] * 5}, logging_policy="uniform:0,1")
    assert one(log, {"action": [0]}, horizon=10**9).estimates["am"] == pytest.approx(30)
