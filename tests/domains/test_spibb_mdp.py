import numpy as np
import pytest

from armor.domains.random_mdp import random_mdp
from armor.domains.spibb_mdp import spibb_mdp


def test_the_goal_is_the_hardest_to_reach():
    values = [random_mdp(2, goal=goal).best_value for goal in range(1, 50)]
    assert spibb_mdp(2).best_value == pytest.approx(min(v for v in values if v > 0.95**50))


@pytest.mark.parametrize("quality", [0.1, 0.5, 0.9])
def test_the_logger_has_just_under_the_quality_asked_for(quality):
    world = spibb_mdp(4, quality=quality)
    uniform = world.mdp.value(np.full((50, 4), 0.25))
    assert quality - 0.03 < (world.value() - uniform) / (world.best_value - uniform) <= quality
