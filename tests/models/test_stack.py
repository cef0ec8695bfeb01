"""The regression on features, on functions that are known."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsRegressor

import armor
from armor.logs.question import Question
from armor.models.additive import _Column, _Prior
from armor.models.boosting import Boosting
from armor.models.coded import Coded
from armor.models.encoding import states_repeat
from armor.models.forecast import Forecast
from armor.models.learners import regress
from armor.policies.coding import Coding
from armor.tables.columns import Rows


def columns_of(rng, n):
    return {
        **{name: rng.normal(size=n) for name in "uvw"},
        "gappy": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
        "shop": np.char.add("s", rng.integers(300, size=n).astype(str)),
        "code": rng.integers(40, size=n),
        "kind": rng.choice(list("abcde"), n),
    }


def rows_of(columns):
    return Rows.of(columns, list(columns))


def fitted(columns, target, learner=None):
    size = len(target)
    return regress(rows_of(columns), target[:, None], np.ones(size), np.arange(size) % 4, learner)


EFFECTS = np.random.default_rng(5).normal(size=300)
FUNCTIONS = {
    "line": lambda c: c["u"],
    "step": lambda c: 2.0 * (c["u"] > 0.7),
    "curve": lambda c: np.sin(2 * c["u"]) + np.abs(c["v"]),
    "product": lambda c: c["u"] * c["v"],
    "box": lambda c: 3.0 * ((c["u"] > 0) & (c["v"] < 0.5) & (c["kind"] != "b")),
    "missing": lambda c: np.nan_to_num(c["gappy"], nan=2),
    "many labels": lambda c: EFFECTS[np.char.lstrip(c["shop"], "s").astype(int)],
    "whole numbers as labels": lambda c: EFFECTS[c["code"]],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_known_function_is_recovered_from_noise(name):
    rng, function = np.random.default_rng(0), FUNCTIONS[name]
    train, fresh = columns_of(rng, 5000), columns_of(rng, 2000)
    model = fitted(train, function(train) + rng.normal(size=5000))
    predicted = model.predict(rows_of(fresh))[:, 0]
    assert model.is_sound()
    assert np.mean((predicted - function(fresh)) ** 2) < 0.08 * function(fresh).var()
    for row in range(20):
        one = {column: values[row] for column, values in fresh.items()}
        assert model.predict_row(one)[0] == pytest.approx(predicted[row])


def test_hundreds_of_useless_columns_add_almost_no_noise():
    rng = np.random.default_rng(0)
    train, fresh = ({f"x{k}": rng.normal(size=1500) for k in range(300)} for _ in range(2))
    model = fitted(train, (train["x217"] > 0) + rng.normal(size=1500))
    assert np.mean((model.predict(rows_of(fresh))[:, 0] - (fresh["x217"] > 0)) ** 2) < 0.02


def test_the_labels_fit_is_the_posterior_mean():
    rng = np.random.default_rng(0)
    codes, ones = rng.integers(50, size=1000), np.ones(1000)
    target = 0.3 * EFFECTS[codes] + rng.normal(size=1000)
    target -= target.mean()
    column, prior = (
        _Column(Coding("c", tuple(map(str, range(50)))), codes, ones, ones, 1),
        _Prior(1000, 0),
    )
    prior.sizes, prior.chances = np.array([90.0]), np.array([1.0])
    column.refit(np.bincount(codes, target)[:, None], 1.0, prior)
    design = np.eye(50)[codes]
    ridge = np.linalg.solve(design.T @ design + np.eye(50) * 1000 / 90, design.T @ target)
    assert column.effect[:, 0] == pytest.approx(ridge - np.mean(ridge[codes]))


def test_exported_trees_predict_as_lightgbm_does():
    rng = np.random.default_rng(0)
    columns = {name: columns_of(rng, 3000)[name] for name in ("u", "gappy", "kind")}
    target = np.nan_to_num(columns["gappy"], nan=-3) * np.isin(columns["kind"], ["a", "d"])
    coded = Coded.of(rows_of(columns))
    boosting = Boosting(coded, np.ones(3000), coded)
    boosting.start(target + (columns["u"] < -2.5) + np.isnan(columns["gappy"]))
    expected = [boosting.advance() for _ in range(30)][-1]
    trees = boosting.trees(30, 0, 1.0)
    assert sum(tree.values(rows_of(columns)) for tree in trees) == pytest.approx(expected, abs=1e-6)
    assert {split.column for tree in trees for split in tree.splits} == set(columns)


@settings(max_examples=40, deadline=None)
@given(
    st.lists(st.floats() | st.integers(-3, 3).map(float), min_size=1, max_size=90),
    st.integers(0, 9),
)
def test_any_numbers_give_a_sound_model(values, seed):
    rng = np.random.default_rng(seed)
    columns = {"x": rng.choice(values, 200), "y": rng.choice(values, 200)}
    model = fitted(columns, (columns["x"] > values[0]) + 0.1 * rng.normal(size=200))
    assert model.is_sound()
    assert np.abs(model.predict(rows_of(columns))).max() < 10


def test_a_learner_that_memorises_cannot_pass_noise_off_as_signal():
    rng = np.random.default_rng(0)
    columns = {"x": rng.normal(size=1000)}
    noise = rng.normal(size=1000)
    model = fitted(columns, 2 * columns["x"] + noise, KNeighborsRegressor(1))
    assert np.mean((model.predict(rows_of(columns))[:, 0] - 2 * columns["x"]) ** 2) < 0.15


def log_of(columns, reward, **reading):
    actions = np.arange(len(reward)) % 2
    return armor.read_log({**columns, "action": actions, "reward": reward}, **reading)


def test_the_forecast_uses_adjusting_columns_and_survives_pickling():
    rng = np.random.default_rng(0)
    columns = {"x": rng.normal(size=2000), "risk": rng.normal(size=2000)}
    log = log_of(columns, columns["x"] + np.abs(columns["risk"]), state="x", adjust="risk")
    forecast = pickle.loads(pickle.dumps(Forecast.fit(log, Question())))
    assert np.var(log.reward - forecast.returns(log)) < 0.03 * np.var(log.reward)


@pytest.mark.parametrize(("values", "repeat"), [(10, True), (30, False), (10**9, False)])
def test_states_repeat_only_if_their_combinations_do(values, repeat):
    rng = np.random.default_rng(0)
    columns = {name: rng.integers(values, size=2000) / 8 for name in "xy"}
    log = log_of(columns, np.zeros(2000), state="x,y")
    assert states_repeat(log) == repeat
