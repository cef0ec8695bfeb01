from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import rel_entr

from armor.pessimism.balls import (
    Balls,
    betting_regret,
    least_chances,
    pattern_log_probability,
    surprise,
)
from benchmarks import pessimism_sets
from tests.checks import assert_rate_at_most

COUNTS = st.lists(st.integers(1, 2000), min_size=1, max_size=6)


def one_ball(counts, budget):
    return Balls(np.zeros(len(counts), int), np.array(counts, float), np.array([float(budget)]))


@pytest.mark.parametrize(("hits", "misses"), [(5, 5), (1, 999), (100, 0), (10**7, 10**7), (30, 1)])
def test_a_least_chance_is_the_root_of_the_binary_divergence(hits, misses):
    n = hits + misses
    exact = brentq(
        lambda p: rel_entr(hits, n * p) + rel_entr(misses, n * (1 - p)) - 6,
        1e-15,
        hits / n - 1e-12,
        xtol=1e-18,
    )
    found = least_chances(np.array([hits]), np.array([misses]), np.array([6.0]))[0]
    assert found == pytest.approx(exact, rel=1e-4)
    assert found <= exact * (1 + 1e-9)


@given(COUNTS, st.floats(0.01, 50), st.integers(0, 1000))
def test_the_dual_bound_is_met_by_a_law_inside_the_ball(counts, budget, seed):
    rng = np.random.default_rng(seed)
    values, floor = rng.choice([-1, 0, 0.3, 2, rng.random()], len(counts)), np.array([-1.0])
    ball = one_ball(counts, budget)
    bound, law = ball.lowest(values, floor)[0], ball.worst_law(values, floor)
    assert law.sum() <= 1 + 1e-12
    assert ball.count @ np.log(ball.count / ball.count.sum() / law) <= budget * (1 + 1e-6)
    assert -1e-9 <= law @ values - (1 - law.sum()) - bound <= 1e-3


def test_groups_without_data_or_without_a_floor_get_no_bound():
    balls = Balls(np.array([1, 2, 3]), np.array([50.0, 50, 50]), np.full(4, 5.0))
    found = balls.lowest(np.array([1, 1, np.nan]), np.array([-2, 0, np.nan, 0]))
    np.testing.assert_allclose(found, [-2, np.exp(-0.1), np.nan, 0], atol=1e-6)


def test_the_chances_of_all_patterns_sum_to_one():
    patterns = [
        np.bincount(labels)
        for labels in product(range(5), repeat=5)
        if all(label <= max(labels[:place], default=-1) + 1 for place, label in enumerate(labels))
    ]
    group = np.repeat(np.arange(len(patterns)), [len(counts) for counts in patterns])
    assert len(patterns) == 52
    assert np.exp(pattern_log_probability(group, np.concatenate(patterns))).sum() == pytest.approx(
        1
    )


@given(COUNTS)
def test_the_pattern_law_is_the_product_of_its_predictions(counts):
    found = pattern_log_probability(np.zeros(len(counts), int), np.array(counts, float))
    assert found[0] == pytest.approx(pessimism_sets.pattern_log_probability(counts), abs=1e-7)


def test_the_shares_of_delta_sum_to_at_most_delta():
    assert sum(np.exp(-surprise(0.05, k)) for k in range(1, 3000)) == pytest.approx(
        0.05 * (1 - 3000**-0.2)
    )


def test_the_betting_regret_is_that_of_a_run_of_wins():
    assert np.exp(-betting_regret(np.array([0, 1, 3]))) == pytest.approx([1, 1 / 2, 5 / 16])


@pytest.mark.parametrize("law", [[0.5, 0.5], [0.98, 0.02], [0.4, 0.3, 0.2, 0.09, 0.01]])
def test_balls_cover_even_for_one_who_stops_at_the_first_miss(law):
    rng, runs, delta, law = np.random.default_rng(0), 1000, 0.3, np.array(law)
    group, values = np.repeat(np.arange(runs), len(law)), np.tile(np.linspace(1, 0, len(law)), runs)
    counts, missed = np.zeros((runs, len(law))), np.zeros((2, runs), bool)
    for more in [1] * 20 + [10] * 20:
        counts += rng.multinomial(more, law, runs)
        seen = counts.ravel() > 0
        data = group[seen], counts.ravel()[seen], runs, -np.log(delta)
        low = Balls.for_one_mean(*data).lowest(values[seen], np.zeros(runs))
        high = -Balls.for_one_mean(*data).lowest(-values[seen], -np.ones(runs))
        missed[0] |= np.clip(law @ values[: len(law)], low, high) != law @ values[: len(law)]
        # The function most flattered by this very sample.
        lucky = counts > law * counts.sum(axis=1, keepdims=True)
        low = Balls.for_every_mean(*data).lowest(lucky.ravel()[seen], np.zeros(runs))
        missed[1] |= low > lucky @ law
    for misses in missed.sum(axis=1):
        assert_rate_at_most(misses, runs, delta)
    assert missed[0].any()
