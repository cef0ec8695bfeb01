import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from armor.models.counts import Counts
from armor.pessimism.balls import Balls


@given(st.integers(0, 1000), st.integers(1, 2000))
def test_coarse_rewards_keep_means_and_only_loosen_a_bound(seed, steps):
    rng = np.random.default_rng(seed)
    pair, successor = rng.choice(3, steps, p=[0.8, 0.18, 0.02]), rng.integers(-1, 2, steps)
    fine = Counts.by_reward((3, 1), pair, successor, rng.beta(2, 5, steps))

    def summary(counts):
        move = counts.pair * 3 + counts.successor + 1
        totals = [np.bincount(move, counts.count * counts.reward**power, 9) for power in (0, 1)]
        balls = Balls.for_one_mean(counts.pair, counts.count, 3, 5.0)
        return totals, balls.lowest(counts.reward + counts.ahead(np.array([0.1, 0.5])), np.zeros(3))

    (totals, bound), (coarse_totals, coarse_bound) = summary(fine), summary(fine.coarse)
    assert np.array(coarse_totals) == pytest.approx(np.array(totals))
    assert ((bound - 0.002 < coarse_bound) & (coarse_bound < bound + 1e-6)).all()
    assert len(fine.coarse.pair) <= 9 * 17
