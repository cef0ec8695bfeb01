import numpy as np
import pytest

import armor
from armor.bounds.fixed_stake import fixed_stake
from armor.evaluation.risk import tail
from tests.bounds.test_registry import V
from tests.checks import assert_rate_at_most


def risk_of(size, seed, share=0.2, role="reward", **options):
    """Under the policy, the outcome is uniform on [0, 1]."""
    rng = np.random.default_rng(seed)
    action = rng.integers(2, size=size)
    columns = {"action": action, "outcome": rng.random(size) ** np.where(action, 1, 3)}
    log = armor.read_log(columns, logging_policy="uniform", **{role: "outcome"})
    options = {"return_range": (0, 1), "risk": share, "bound": "cut", **options}
    return armor.evaluate(log, {"action": [1]}, **options).policies[0].risk


def test_fixed_stake_reference_values():
    assert [fixed_stake(V, stake, 0.05) for stake in (0.1, 1)] == pytest.approx(
        [0.089185, 0.330888], abs=1e-6
    )


def test_tail_splits_an_atom():
    assert tail(np.array([3.0, 0, 1]), np.array([6.0, 1, 3]), 0.2) == pytest.approx((1, 0.5))


def test_all_four_bounds_hold_together():
    def misses(risk):
        pairs = (risk.quantile, 0.2), (risk.tail_mean, 0.1)
        return any(not each.lower_bound <= truth <= each.upper_bound for each, truth in pairs)

    assert_rate_at_most(sum(misses(risk_of(400, seed, delta=0.2)) for seed in range(60)), 60, 0.2)


@pytest.mark.parametrize(("role", "quantile", "mean"), [("reward", 0.2, 0.1), ("cost", 0.8, 0.9)])
def test_bounds_close_in_on_the_worst_tail(role, quantile, mean):
    risk = risk_of(30_000, 0, role=role)
    for found, truth in (risk.quantile, quantile), (risk.tail_mean, mean):
        assert truth - 0.025 < found.lower_bound < truth < found.upper_bound < truth + 0.025
        assert found.estimate == pytest.approx(truth, abs=0.01)
