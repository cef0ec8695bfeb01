from math import exp, log

import numpy as np
import pytest

from armor.kernel import anytime
from armor.kernel.anytime import Bet, total_lower_bound
from tests.checks import assert_rate_at_most


def bet(scores, floors, prior=1.0):
    return Bet(scores.sum(axis=1), scores @ scores.T, floors, prior)


def bound(scores, floor=-1.0, delta=0.05):
    return total_lower_bound([bet(np.array([scores, scores]), (floor, floor))], delta)


def test_the_bound_is_where_a_plain_sum_of_gamblers_reaches_one_over_delta():
    scores, floors = np.random.default_rng(0).uniform(-1, 2, (2, 40)), (-1.0, -3.0)
    total = total_lower_bound([bet(scores, floors, prior=0.5)], 0.05)
    wealth = 0
    for blend, priors in zip(anytime._BLENDS, np.exp(anytime._LOG_PRIOR), strict=True):
        depth, rows = 1 + 2 * blend, (1 - blend) * scores[0] + blend * scores[1]
        for stake, prior in zip(anytime._STAKES, priors, strict=True):
            if stake * depth < 1:
                charge = (-log(1 - stake * depth) - stake * depth) / depth**2
                gains = [stake * row - charge * row**2 for row in rows]
                assert np.all(gains <= np.log1p(stake * rows) + 1e-12)
                wealth += 0.5 * prior * exp(sum(gains) - stake * total)
    assert wealth == pytest.approx(20)
    assert np.exp(anytime._LOG_PRIOR).sum() == pytest.approx(1)


@pytest.mark.parametrize("loss_chance", [0.5, 0.01])
def test_it_holds_over_all_looks(loss_chance):
    rng, misses = np.random.default_rng(0), 0
    for _ in range(150):
        scores = np.where(rng.random(2048) < loss_chance, -1, loss_chance / (1 - loss_chance))
        misses += any(bound(scores[: 2**power], delta=0.2) > 0 for power in range(3, 12))
    assert_rate_at_most(misses, 150, 0.2)


def test_it_is_within_a_few_standard_errors_and_finds_the_quieter_blend():
    noise = np.random.default_rng(0).choice([-1.0, 1.0], 40_000)
    assert -3.8 < (bound(noise) - noise.sum()) / 200 < -2
    either = bet(np.array([0.3 * noise, -0.7 * noise]), (-1, -1))
    assert total_lower_bound([either], 0.05) > bound(0.3 * noise) / 3


def test_a_floor_too_deep_for_any_stake_gives_no_bound():
    assert bound(np.ones(5), floor=-1e9) == -np.inf
