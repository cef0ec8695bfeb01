"""The cap trades the scores' floor against their spread."""

import numpy as np
import pytest

import armor
from armor.domains import named_domain
from armor.inference.caps import Caps
from armor.kernel.scores import Paired, Weighted


def paired(returns):
    """One step each, with weights 0, 0, 0, 4 and a perfect forecast, against the logger."""
    weight, returns = np.tile([0.0, 0, 0, 4], 100), np.full(400, returns)
    weighted = Weighted(np.arange(401), weight, (weight - 1) * returns, reach=3 * returns)
    return Paired(returns, weighted, None, returns, single=False)


def test_a_cap_below_the_reach_leaves_the_weights_noise():
    caps = Caps.of(paired(1.0))
    noise = np.sqrt(3)
    assert list(caps.tried) == pytest.approx([1, 2, 3, 0])
    assert np.array([*caps.tried.values()])[:3] == pytest.approx(
        np.array([(noise, -2), (noise, -3), (0, -4)])
    )


@pytest.mark.parametrize(("units", "cap"), [(29, 1), (30, 3), (10**6, 3)])
def test_the_higher_cap_is_taken_once_it_pays(units, cap):
    # It pays when 3·units + (2.7·2)² exceeds (2.7·4)², which is at 29.2 units.
    assert Caps.of(paired(1.0)).best(units) == pytest.approx(cap)


def test_no_cap_exceeds_what_training_reached():
    assert Caps.of(paired(0.1)).best(10**6) == pytest.approx(0.3)


def test_returns_near_the_top_of_their_range_do_not_stop_a_bold_policy():
    world = named_domain("gridworld")
    verdict = armor.improve(world.simulate(2000, seed=3), return_range=(-550, 101))
    assert world.value(verdict.policy) - world.value() > 0.6 * (world.best_value - world.value())
