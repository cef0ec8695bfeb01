import numpy as np
import pytest

import armor
from armor.bounds.wild_bootstrap import wild_forecast
from armor.estimators.drift import drifts
from tests.checks import assert_rate_at_most


def evaluated(slope, time, role="reward"):
    rng, size = np.random.default_rng(0), len(time)
    action = rng.integers(2, size=size)
    outcome = rng.random(size) < 0.3 + slope * action * time / time.max()
    columns = {"time": time, "action": action, "outcome": outcome}
    log = armor.read_log(columns, time="time", logging_policy="uniform", **{role: "outcome"})
    return armor.evaluate(log, {"action": [1]}, return_range=(0, 1))


@pytest.mark.parametrize("role", ["reward", "cost"])
def test_a_trend_is_forecast_and_the_interval_holds_the_mean_over_the_log(role):
    result = evaluated(0.4, np.random.default_rng(1).permutation(8000), role)
    found = result.policies[0]
    assert 0.6 < found.forecast.lower_bound < 0.72 < found.forecast.upper_bound < 0.85
    assert found.forecast.drifts
    assert "not stationary" in found.notes[0]
    assert found.lower_bound < 0.5 < found.upper_bound


def test_a_still_log_raises_no_alarm():
    result = evaluated(0, np.arange(8000))
    assert not result.policies[0].forecast.drifts
    assert result.guarantee == "finite-sample"


def test_with_few_dates_the_next_one_is_forecast():
    forecast = evaluated(0.3, np.repeat(np.arange(4), 5000)).policies[0].forecast
    assert forecast.lower_bound < 0.7 < forecast.upper_bound < 0.8
    assert "two times" in evaluated(0, np.ones(50)).policies[0].undefined["forecast"]


def test_false_alarms_are_rare():
    rng = np.random.default_rng(0)
    assert_rate_at_most(
        sum(drifts(rng.lognormal(size=200), np.arange(200)) for _ in range(2000)), 2000, 0.001
    )


def test_wild_bootstrap():
    features = np.cos(np.pi * np.outer(np.arange(1, 105), range(3)) / 104)
    past, future, rng = features[:100], features[100:].mean(axis=0), np.random.default_rng(0)
    means, truth = past @ [1, 2, 3], future @ [1, 2, 3]
    assert wild_forecast(means, past, future, delta=0.05) == pytest.approx([truth] * 3)
    noisy = (means + rng.normal(size=100) * np.linspace(1, 3, 100) for _ in range(200))
    misses = sum(wild_forecast(values, past, future, delta=0.05)[1] > truth for values in noisy)
    assert_rate_at_most(misses, 200, 0.06)
