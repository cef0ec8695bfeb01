import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import armor
from armor.models.propensities import estimate_logger
from tests.small_mdp import POLICY, VALUE, WORLD, simulated_columns


def confounded_by_x(size):
    rng = np.random.default_rng(0)
    x = rng.normal(size=size)
    chance = 1 / (1 + np.exp(-x))
    action = 1 * (rng.random(size) < chance)
    log = armor.read_log({"x": x, "action": action, "reward": x + action}, state="x")
    return log, np.where(action, chance, 1 - chance)


@pytest.mark.parametrize("method", ["neighbours", "classifier", LogisticRegression()])
def test_estimates_are_calibrated(method):
    log, truth = confounded_by_x(4000)
    logger = estimate_logger(log, method)
    assert np.abs(logger.propensity - truth).mean() < 0.055
    assert logger.calibration.calibration_error < 0.05
    assert logger.calibration.log_loss < logger.calibration.log_loss_without_state - 0.05
    result = armor.evaluate(log, {"action": [1]}, propensity_model=method)
    assert result.guarantee == "approximate"
    assert result.policies[0].estimate == pytest.approx(1, abs=0.06)


def test_counts_are_exact_for_fixed_rewards():
    log = armor.read_log({"action": list("aaabbc") * 10, "reward": [1, 1, 1, 2, 2, 6] * 10})
    found = armor.evaluate(log, "uniform", approximate=True)
    assert found.policies[0].estimates["is"] == pytest.approx(3)
    assert found.calibration.method == "counts"


def test_an_unknown_logger_needs_consent_and_is_never_guaranteed():
    log = armor.read_log(simulated_columns(WORLD, 5000), propensity="")
    with pytest.raises(armor.InputError, match="approximate"):
        armor.evaluate(log, POLICY, **WORLD.declared)
    with pytest.raises(armor.InputError, match="guarantees nothing"):
        armor.evaluate(log, POLICY, approximate=True, bound="cut", **WORLD.declared)
    result = armor.evaluate(log, POLICY, approximate=True, **WORLD.declared)
    assert result.guarantee == "approximate"
    assert result.policies[0].lower_bound < VALUE < result.policies[0].upper_bound
    assert "Nothing outside the state" in result.assumptions[0]


@pytest.mark.parametrize("method", ["neighbours", "classifier", "counts"])
def test_rare_and_single_actions(method):
    x = np.random.default_rng(0).random(200)
    for action in (np.zeros(200), np.r_[np.arange(199) % 2, 2]):
        log = armor.read_log({"x": x, "action": action, "reward": x}, state="x")
        propensity = estimate_logger(log, method).propensity
        assert np.all((propensity > 0) & (propensity <= 1))


@pytest.mark.parametrize(
    ("odds", "most"),
    [
        (lambda x: [0 * x[0], 1.2 * x[0]], 0.02),
        (lambda x: [0 * x[0], 3 * (x[0] > 0.5) - 2], 0.07),
        (lambda x: [0 * x[0], x[0], np.abs(x[1]) - 1, (x[2] > 0) * x[3]], 0.12),
    ],
)
def test_the_classifier_gets_even_small_chances_about_right(odds, most):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(4, 6000))
    chances = np.exp(odds(x)) / np.exp(odds(x)).sum(axis=0)
    action = np.sum(rng.random(6000) > chances.cumsum(axis=0), axis=0)
    columns = {f"x{place}": each for place, each in enumerate(x)}
    log = armor.read_log({**columns, "action": action, "reward": x[0]}, state="x*")
    assert np.mean((chances.T / estimate_logger(log).choices.table - 1) ** 2) < most
