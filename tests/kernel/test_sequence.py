from math import inf
from statistics import NormalDist

import numpy as np
import pytest

from armor.kernel.sequence import fixed_sequence
from tests.checks import assert_rate_at_most


def z_tests(estimates, delta, threshold=0.2):
    """Exact z tests of independent estimates, candidates × claims: errors add up fastest so."""
    bounds = [[lambda d, e=e: e + NormalDist().inv_cdf(d) for e in row] for row in estimates]
    thresholds = np.full(np.shape(estimates), threshold)
    thresholds[-1, -1] = inf
    return list(fixed_sequence(bounds, thresholds, delta))


@pytest.mark.parametrize("gains", [[0] * 6, [6] * 6, [6, 5, 4, 3, 0.21, 0], [0.19] * 6, [0.21]])
@pytest.mark.parametrize("claims", [1, 4])
def test_all_reported_bounds_hold_together(gains, claims):
    rng, errors = np.random.default_rng(0), 0
    for _ in range(2000):
        found = z_tests(rng.normal(np.tile(np.c_[gains], claims)), 0.2)
        errors += any(max(bounds) > gain for (_, bounds), gain in zip(found, gains, strict=False))
    assert_rate_at_most(errors, 2000, 0.2)


def test_the_first_candidate_has_all_of_delta_and_a_failure_ends_the_sequence():
    levels, bounds = zip(*z_tests([[1.9], [9], [0], [9]], 0.05), strict=True)
    assert levels == pytest.approx([0.05, 0.045, 0.0405])
    z = NormalDist().inv_cdf
    assert np.ravel(bounds) == pytest.approx([0.2, 9 + z(0.0045), z(0.0405)])


def test_each_claim_is_tested_at_nearly_the_whole_level():
    ((level, bounds),) = z_tests([[1.9, 1.9, 1.9, 9]], 0.05)
    assert level == pytest.approx(0.05 * (1 - 0.1 * 3 / 4))
    assert bounds == pytest.approx([0.2, 0.2, 0.2, 9 + NormalDist().inv_cdf(level)])


@pytest.mark.parametrize("failing", [0, 1])
def test_one_claim_that_fails_ends_the_sequence(failing):
    assert len(z_tests([[9 * (place != failing) for place in range(2)], [9, 9]], 0.05)) == 1


def test_a_claim_that_is_never_reached_reports_its_small_part():
    ((_, bounds),) = z_tests([[0, 9]], 0.05)
    assert bounds[1] == pytest.approx(9 + NormalDist().inv_cdf(0.0025))
