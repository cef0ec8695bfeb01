import numpy as np

import armor
from tests.checks import assert_rate_at_most

ARMS = {"common": {"action": [0]}, "rare": {"action": [1]}}


def rare_best_arm(size, seed):
    action = np.random.default_rng(seed).choice(3, size, p=[0.5, 0.01, 0.49])
    logger = {"action": [0, 1, 2], "probability": [0.5, 0.01, 0.49]}
    columns = {"action": action, "reward": np.array([0.5, 1, 0])[action]}
    return armor.read_log(columns, logging_policy=logger)


def test_abstains_where_importance_sampling_is_unfair():
    results = [
        armor.evaluate(rare_best_arm(30, seed), ARMS, return_range=(0, 1), gap=0.5, bound="gaffke")
        for seed in range(20)
    ]
    misled = sum(r["common"].estimates["is"] > (r["rare"].estimates["is"] or 0) for r in results)
    assert misled > 10
    assert_rate_at_most(sum(r.selection.name == "common" for r in results), 20, 0.05)
    assert all(result.fair_selection.name is None for result in results)
    assert "cannot tell" in results[0].selection.reason


def test_chooses_the_best_in_either_order():
    log = rare_best_arm(70_000, 0)
    for arms in (ARMS, dict(reversed(ARMS.items()))):
        result = armor.evaluate(log, arms, return_range=(0, 1), gap=0.5)
        assert result.selection.name == result.fair_selection.name == "rare"


def test_equal_policies_cannot_be_told_apart():
    result = armor.evaluate(rare_best_arm(3000, 0), [ARMS["common"]] * 2, return_range=(0, 1))
    assert result.selection.name is None
    assert [policy.name for policy in result.policies] == ["policy 1", "policy 2"]


def test_several_policies_share_delta():
    log, options = rare_best_arm(500, 0), {"return_range": (0, 1)}
    together = armor.evaluate(log, ARMS, delta=0.1, **options)["common"]
    alone = armor.evaluate(log, ARMS["common"], delta=0.05, **options).policies[0]
    assert together.lower_bound == alone.lower_bound
    assert together.gain_lower_bound == alone.gain_lower_bound
