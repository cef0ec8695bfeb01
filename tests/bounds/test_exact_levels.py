"""Exact checks of what a simulation is too coarse to see."""

from itertools import product
from math import exp, log, sqrt
from statistics import NormalDist

import numpy as np
import pytest
from scipy import stats

from armor.bounds import BOUNDS
from armor.bounds.cut import best_cutoff, capped
from armor.bounds.method import Sample
from armor.bounds.wild_bootstrap import wild_forecast
from armor.kernel import betting
from armor.kernel.betting import betting_lower_bound
from armor.kernel.blocks import CompressedScores

UNIT = {"floor": 0, "ceiling": 1}


@pytest.mark.parametrize("name", [name for name, method in BOUNDS.items() if method.guaranteed])
def test_the_exact_chance_of_a_miss_is_within_delta_for_every_coin(name):
    tosses = np.array(list(product((0.0, 1.0), repeat=7)))
    bounds = np.array([BOUNDS[name].lower(each, delta=0.2, **UNIT) for each in tosses])
    heads = tosses.sum(axis=1)
    # The chance of a miss peaks just below each bound that can occur.
    for mean in np.unique(bounds[bounds > 1e-6]) - 1e-9:
        assert (mean**heads * (1 - mean) ** (7 - heads)) @ (bounds > mean) <= 0.2


def plain_bet_rejects(blocks, mean, floor, spread, delta):
    """One gambler, who sees nothing of a block before staking on it."""
    normal, wealth, seen, left = NormalDist(), 1.0, [], sum(map(len, blocks))
    for block in blocks:
        squares = sum((score - mean) ** 2 for score in seen) + betting._PRIOR_SCORES * spread**2
        variance = squares / (len(seen) + betting._PRIOR_SCORES)
        chance = wealth * delta / betting._OVERSHOOT
        stake = normal.pdf(normal.inv_cdf(chance)) / chance / sqrt(variance * (left - len(seen)))
        stake = min(stake, betting._MOST_AT_RISK / (mean - floor))
        wealth *= np.prod(1 + stake * (block - mean))
        seen += block.tolist()
        if wealth >= 1 / delta:
            return True
    return False


@pytest.mark.parametrize(("seed", "spread"), [(0, 1.0), (1, 0.05), (2, 3.0)])
def test_the_bet_ends_at_the_last_mean_that_a_plain_gambler_rejects(seed, spread):
    scores = np.random.default_rng(seed).exponential(size=60) - 1
    blocks = [block.values for block in CompressedScores.of(scores).blocks]
    assert np.array_equal(np.concatenate(blocks), scores)
    bound = betting_lower_bound(scores, floor=-1, delta=0.1, mean_range=(-1, 1), spread=spread)
    grid = betting._grid(-1, 1, spread / sqrt(60), None, 60)
    assert plain_bet_rejects(blocks, bound, -1, spread, 0.1)
    assert not plain_bet_rejects(blocks, grid[grid > bound][0], -1, spread, 0.1)


def test_the_named_betting_bound_is_that_bet_at_the_same_level():
    scores = np.random.default_rng(0).random(200)
    plain = betting_lower_bound(scores, floor=0, delta=0.1, mean_range=(0, 1))
    assert BOUNDS["betting"].lower(scores, delta=0.1, **UNIT) == plain


def test_a_condensed_tape_turned_over_is_that_of_the_scores_turned_over():
    scores = np.random.default_rng(0).random(5000)
    given = {"floor": -1, "delta": 0.1, "mean_range": (-1, 0)}
    turned = betting_lower_bound(-CompressedScores.of(scores).compressed(), **given)
    assert turned == pytest.approx(betting_lower_bound(-scores, **given))


@pytest.mark.parametrize(("delta", "sides"), [(0.5, 1), (0.6, 2)])
def test_anderson_takes_the_two_sided_band_above_a_half(delta, sides):
    bound = BOUNDS["anderson"].lower(np.ones(50), floor=0, delta=delta)
    assert bound == pytest.approx(1 - sqrt(log(sides / delta) / 100))


def test_hoeffding_pays_for_the_whole_declared_range():
    bound = BOUNDS["hoeffding"].lower(np.zeros(200), floor=-3, ceiling=5, delta=exp(-4))
    assert bound == pytest.approx(-0.8)


def test_cut_leaves_out_the_scores_that_chose_its_cap():
    scores = np.random.default_rng(0).lognormal(size=500)
    tuning, rest = np.split(np.random.default_rng(7).permutation(scores), [100])
    plain = capped(Sample(rest, 0.1), best_cutoff(tuning, 400, 0.1)[0])
    assert BOUNDS["cut"].lower(scores, floor=0, delta=0.1, seed=7) == pytest.approx(plain)


def test_simulated_gaffke_allows_for_a_loss_that_it_never_saw():
    bound = BOUNDS["gaffke"].lower(np.ones(200), floor=0)
    assert bound == pytest.approx(0.05 ** (1 / 200), abs=3e-4)


def test_simulated_gaffke_claims_nothing_at_a_level_finer_than_its_draws():
    assert BOUNDS["gaffke"].lower(np.ones(200), floor=0, delta=1e-6) == 0


def test_bca_leans_towards_a_long_tail_of_losses():
    scores = -np.random.default_rng(0).lognormal(0, 1.5, 40)
    theirs = stats.bootstrap((scores,), np.mean, alternative="greater", rng=0)
    ours = np.mean([BOUNDS["bca"].lower(scores, seed=seed) for seed in range(5)])
    assert ours == pytest.approx(theirs.confidence_interval.low, abs=0.15 * stats.sem(scores))


def test_the_wild_bootstrap_of_a_plain_mean_gives_the_z_interval():
    values = np.random.default_rng(0).normal(size=300)
    forecast, *ends = wild_forecast(values, np.ones((300, 1)), np.ones(1), delta=0.05)
    errors = (np.array(ends) - forecast) / stats.sem(values)
    assert errors == pytest.approx([-1.645, 1.645], abs=0.15)
