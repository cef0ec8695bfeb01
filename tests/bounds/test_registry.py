"""What every bound must do, and each one's published value."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from armor import InputError
from armor.bounds import BOUNDS, named
from armor.bounds.cut import best_cutoff, capped
from armor.bounds.gaffke import _exact, _simulated
from armor.bounds.method import Sample
from tests.checks import assert_rate_at_most

V = np.tile([0, 0.1, 0.2, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 1], 10)
UNIT = {"floor": 0, "ceiling": 1}
GUARANTEED = [name for name, method in BOUNDS.items() if method.guaranteed]


def heavy_tail(rng, size):
    heads = rng.binomial(10, 0.5, size)
    return 1.4**heads * 0.6 ** (10 - heads) * heads / 10


def rare_loss(rng, size):
    return (rng.random(size) < 0.97).astype(float)


@pytest.mark.parametrize(
    ("name", "value", "tolerance"),
    [
        ("hoeffding", 0.277613, 1e-6),
        ("bernstein", 0.233937, 1e-6),
        ("anderson", 0.284329, 1e-6),
        ("student-t", 0.351635, 1e-6),
        ("plug-in", 0.341599, 1e-6),
        ("plug-in-anytime", 0.317240, 1e-6),
        ("gaffke", 0.349606, 1e-6),
        ("percentile", 0.353, 3e-3),
        ("bca", 0.354, 3e-3),
    ],
)
def test_reference_values(name, value, tolerance):
    bounds = [BOUNDS[name].lower(V, **UNIT, seed=seed) for seed in range(5)]
    assert np.mean(bounds) == pytest.approx(value, abs=tolerance)


def test_cut_at_a_fixed_cap():
    assert capped(Sample(V, 0.05), 0.7) == pytest.approx(0.244481, abs=1e-6)


def test_cut_picks_the_best_cap():
    values = heavy_tail(np.random.default_rng(0), 400)
    best = max(capped(Sample(values, 0.05), cap) for cap in np.geomspace(0.01, 30, 500))
    assert best_cutoff(values, 400, 0.05)[1] >= best - 1e-9


def test_gaffke_special_cases():
    gaffke = BOUNDS["gaffke"]
    assert gaffke.lower([1] * 7 + [0] * 13, floor=0) == pytest.approx(0.177311, abs=1e-6)
    assert gaffke.lower([3.0], floor=0) == pytest.approx(0.15)
    assert gaffke.lower([2.0] * 9, floor=0) == pytest.approx(2 * 0.05 ** (1 / 9))
    sample = Sample(np.random.default_rng(0).exponential(size=300), 0.05)
    assert _simulated(sample) == pytest.approx(_exact(sample), abs=0.005)


def test_bca_agrees_with_scipy():
    values = np.random.default_rng(0).lognormal(size=200)
    theirs = stats.bootstrap((values,), np.mean, alternative="greater", rng=0)
    assert BOUNDS["bca"].lower(values) == pytest.approx(theirs.confidence_interval.low, abs=0.02)


def test_mountain_car_anchors():
    values = np.random.default_rng(0).beta(19, 81, 100_000)
    limits = {"floor": 0, "ceiling": 1.5068e9}
    assert BOUNDS["hoeffding"].lower(values, **limits) == pytest.approx(-5_831_000, rel=1e-3)
    assert BOUNDS["bernstein"].lower(values, **limits) == pytest.approx(-129_703, rel=1e-3)


@pytest.mark.parametrize("name", GUARANTEED)
@pytest.mark.parametrize(
    ("draw", "mean", "ceiling"), [(heavy_tail, 0.7, 1.4**10), (rare_loss, 0.97, 1)]
)
def test_coverage(name, draw, mean, ceiling):
    rng, trials = np.random.default_rng(1), 120
    given = {"floor": 0, "ceiling": ceiling, "mean_range": (0, 1), "delta": 0.1}
    misses = sum(BOUNDS[name].lower(draw(rng, 30), **given) > mean for _ in range(trials))
    assert_rate_at_most(misses, trials, 0.1)


def test_approximate_bounds_do_miss_rare_losses():
    rng = np.random.default_rng(2)
    assert sum(BOUNDS["student-t"].lower(rare_loss(rng, 50)) > 0.97 for _ in range(300)) > 45


@pytest.mark.parametrize("name", BOUNDS)
def test_narrows_with_more_scores(name):
    def margin(size):
        values = np.random.default_rng(3).beta(2, 3, size)
        return values.mean() - BOUNDS[name].lower(values, **UNIT)

    assert 0 < margin(6400) < 0.5 * margin(400)


@pytest.mark.parametrize("name", BOUNDS)
def test_upper_mirrors_lower_in_any_units(name):
    lower = BOUNDS[name].lower(V, **UNIT)
    assert BOUNDS[name].upper(5 - 8 * V, floor=-3, ceiling=5) == pytest.approx(5 - 8 * lower, 5e-3)


@pytest.mark.parametrize("name", ["cut", "student-t", "bca", "bernstein", "gaffke"])
def test_predicts_the_bound_of_a_larger_sample(name):
    values = np.random.default_rng(4).beta(2, 3, 8000)
    actual = values.mean() - BOUNDS[name].lower(values, **UNIT)
    predicted = values[:2000].mean() - BOUNDS[name].predicted(values[:2000], 8000, **UNIT)
    assert predicted == pytest.approx(actual, rel=0.25)


@given(st.sampled_from(GUARANTEED), st.lists(st.floats(0, 1), max_size=12))
def test_any_small_sample_gives_a_bound_within_its_span(name, values):
    bound = BOUNDS[name].lower(values, **UNIT, mean_range=(0, 1))
    assert 0 <= bound <= max(values, default=0)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: BOUNDS["cut"].lower(V), "known floor"),
        (lambda: BOUNDS["cut"].upper(V, floor=0), "known ceiling"),
        (lambda: BOUNDS["hoeffding"].lower(V, floor=0, mean_range=(0, 1)), "known ceiling"),
        (lambda: BOUNDS["betting"].lower(V, floor=0), "mean_range"),
        (lambda: BOUNDS["gaffke"].lower([1, -1], floor=0), "row 2"),
        (lambda: BOUNDS["student-t"].lower([1, np.nan]), "finite"),
        (lambda: BOUNDS["student-t"].lower(["a"]), "numbers"),
        (lambda: BOUNDS["student-t"].lower(V, delta=5), "delta"),
        (lambda: named("hoefding"), "hoeffding"),
    ],
)
def test_refuses_what_would_not_be_valid(call, words):
    with pytest.raises(InputError, match=words):
        call()


@pytest.mark.parametrize("name", ["gaffke", "percentile", "bca"])
def test_very_many_scores_are_pooled_at_no_cost_in_width(name):
    scores = np.sort(np.random.default_rng(0).exponential(size=250_001))
    width = scores.mean() - BOUNDS[name].lower(scores, floor=0)
    assert width == pytest.approx(1.645 * scores.std() / len(scores) ** 0.5, rel=0.1)
