from math import ceil, log2

import numpy as np
import pytest

from armor.bounds import running_lower_bound
from armor.bounds.anytime import _LOG_PRIOR, _POWERS
from tests.checks import assert_rate_at_most


def plain_bound(values, delta):
    """The first mean on a fine grid that the mixture does not reject."""
    for mean in np.geomspace(1e-3, values.mean(), 4000):
        stakes = 2.0 ** (_POWERS - ceil(log2(mean)))
        wealth = np.prod((1 + np.outer(values, stakes)) / (1 + stakes * mean), axis=0)
        if np.exp(_LOG_PRIOR) @ wealth < 1 / delta:
            break
    return mean


def test_agrees_with_a_plain_search():
    values = np.random.default_rng(0).exponential(3, 12)
    plain = max(plain_bound(values[:end], 0.1) for end in range(1, 13))
    assert running_lower_bound(values, floor=0, delta=0.1)[-1] == pytest.approx(plain, rel=3e-3)


def test_appending_rows_changes_no_earlier_bound():
    values = np.random.default_rng(1).lognormal(size=30_000) - 1
    whole = running_lower_bound(values, floor=-1, delta=0.05)
    assert np.all(np.diff(whole) >= 0)
    for size in (0, 1, 499, 1234, 20_001):
        assert np.array_equal(
            running_lower_bound(values[:size], floor=-1, delta=0.05), whole[:size]
        )


def test_holds_at_every_look():
    rng = np.random.default_rng(2)
    bounds = [running_lower_bound(rng.random(400) < 0.9, floor=0, delta=0.2) for _ in range(200)]
    assert_rate_at_most(sum(bound.max() > 0.9 for bound in bounds), 200, 0.2)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_is_about_twice_the_t_width_in_any_units(scale):
    values = np.random.default_rng(3).exponential(scale, 50_000)
    margin = values.mean() - running_lower_bound(values, floor=0, delta=0.05)[-1]
    assert margin < 3.6 * scale / np.sqrt(50_000)
