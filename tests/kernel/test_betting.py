import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from armor.kernel import betting
from armor.kernel.betting import betting_lower_bound, drifting_lower_bound
from armor.kernel.blocks import spread_onto_knots
from tests.checks import assert_rate_at_most


def coin_weights(rng, size):
    heads = rng.binomial(10, 0.5, size)
    return 1.4**heads * 0.6 ** (10 - heads) * heads / 10


SAMPLERS = {
    "fair": (lambda rng, size: 1.0 * (rng.random(size) < 0.5), 0.5),
    "rare losses": (lambda rng, size: 1.0 * (rng.random(size) < 0.97), 0.97),
    "heavy tail": (coin_weights, 0.7),
}


def bound(scores, delta=0.05, **hints):
    return betting_lower_bound(scores, floor=0, delta=delta, mean_range=(0, 1), **hints)


@pytest.mark.parametrize("name", SAMPLERS)
def test_misses_stay_within_delta_even_with_a_misleading_spread(name):
    sample, mean = SAMPLERS[name]
    rng = np.random.default_rng(1)
    misses = sum(bound(sample(rng, 40), 0.2, spread=0.02, aim=mean) >= mean for _ in range(400))
    assert_rate_at_most(misses, 400, 0.2)


def test_it_is_nearly_as_tight_as_the_z_bound():
    rng = np.random.default_rng(2)
    samples = 1.0 * (rng.random((15, 5000)) < 0.3)
    errors = [(scores.mean() - bound(scores)) / (scores.std() / 5000**0.5) for scores in samples]
    assert 1.5 < np.mean(errors) < 1.85  # 1.645 for the z bound; 2.45 for plain betting


def test_constant_scores_get_nearly_the_best_possible_bound():
    best = 0.8 * 0.05 ** (1 / 100)  # any higher would miss when zeros are rare
    assert best - 0.01 < bound(np.full(100, 0.8)) <= best


def test_no_evidence_gives_the_lowest_mean():
    assert bound(np.array([])) == bound(np.zeros(50)) == 0


@pytest.mark.parametrize("bad", [-0.1, np.nan])
def test_a_score_below_the_floor_is_a_fault(bad):
    with pytest.raises(ValueError, match="below the floor"):
        bound(np.array([0.5, bad]))


@given(st.integers(0, 1000), st.floats(0.01, 0.95))
def test_knots_keep_the_sum_and_never_flatter_the_wealth(seed, stake):
    block = np.random.default_rng(seed).pareto(1.5, 500) - 1
    values, counts = spread_onto_knots(block)
    assert (counts.sum(), values @ counts) == pytest.approx((500, block.sum()))
    assert np.log1p(stake * values) @ counts <= np.log1p(stake * block).sum() + 1e-9


@pytest.mark.parametrize("spread", [np.nan, 0.0, -1.0, np.inf, 1e-9, 1e9])
def test_no_guess_at_the_spread_lifts_a_bound_above_the_mean(spread):
    scores = np.tile([0.0, 1.0], 200)
    assert 0 <= bound(scores, spread=spread) < 0.5
    assert 0 <= drifting_lower_bound(scores, floor=0, delta=0.05, spread=spread, aim=0.5) < 0.5


@pytest.mark.parametrize("noise", [0.0, 0.1, 0.5])
@pytest.mark.parametrize("high_share", [0.05, 0.5, 0.95])
def test_shuffled_units_whose_means_differ_are_covered(noise, high_share):
    """A log that drifted is drawn without replacement, which stakes could exploit."""
    rng, means = np.random.default_rng(0), np.where(np.arange(200) < 200 * high_share, 0.75, 0.25)

    def missed():
        scores = rng.permutation(means + noise * rng.uniform(-0.5, 0.5, 200))
        return bound(scores, 0.1, spread=scores.std(), aim=means.mean()) >= means.mean()

    assert_rate_at_most(sum(missed() for _ in range(200)), 200, 0.1)


def drifting(scores, delta=0.05):
    return drifting_lower_bound(scores, floor=0, delta=delta, spread=0.5, aim=0.5)


def test_the_bound_for_drift_matches_its_definition():
    scores, delta = np.random.default_rng(0).random(60), 0.05
    at_risk = min(np.sqrt(2 * np.log(1 / delta) / 60), 0.95)
    stakes = at_risk / (1 - at_risk) / 0.5 * 2 ** (betting._HALF_OCTAVES / 2)
    mean, wealth = drifting(scores), 0.0
    for stake, prior in zip(stakes, np.exp(betting._LOG_PRIOR), strict=True):
        wealth += prior * np.prod([(1 + stake * score) / (1 + stake * mean) for score in scores])
    assert np.exp(betting._LOG_PRIOR).sum() == pytest.approx(1)
    assert wealth == pytest.approx(1 / delta)


@pytest.mark.parametrize("drift", ["falls", "rises", "follows the past"])
def test_the_bound_for_drift_covers_the_periods_mean(drift):
    rng, misses = np.random.default_rng(0), 0
    for _ in range(300):
        early = 1.0 * (rng.random(200) < (first := 0.2 if drift == "rises" else 0.8))
        later = 1 - first if drift != "follows the past" else 1.0 * (early.mean() < first)
        scores = np.append(early, rng.random(200) < later)
        misses += drifting(scores, 0.2) > (first + later) / 2
    assert_rate_at_most(misses, 300, 0.2)


def test_the_bound_for_drift_is_near_the_best_constant_stake():
    scores = 1.0 * (np.random.default_rng(0).random(20_000) < 0.5)
    assert 2.45 < (scores.mean() - drifting(scores)) / (0.5 / 20_000**0.5) < 2.8
