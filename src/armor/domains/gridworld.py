"""The 4 × 4 gridworld of Thomas and Brunskill (2016)."""

import numpy as np
from scipy.special import softmax

from armor.domains.domain import Domain, Outcomes, numbered_states
from armor.kernel.arrays import Floats
from armor.models.counts import END

_MOVES = {"right": (1, 0), "left": (-1, 0), "down": (0, 1), "up": (0, -1)}
_SIDE = 4
_PIT, _TRICKLE, _GOAL = 5, 13, 15
_REWARDS = {_PIT: -10.0, _TRICKLE: 1.0, _GOAL: 10.0}


def gridworld(sharpness: float = 1.0) -> Domain:
    """Moves are deterministic, and the cell entered sets the reward. Episodes last 100 steps.

    The logger is `gridworld_table(sharpness)`.
    """
    outcomes = []
    for state in range(_SIDE**2):
        y, x = divmod(state, _SIDE)
        for action, (across, down) in enumerate(_MOVES.values()):
            inside = 0 <= x + across < _SIDE and 0 <= y + down < _SIDE
            cell = state + across + _SIDE * down if inside else state
            following = END if cell == _GOAL else cell
            outcomes.append((state * len(_MOVES) + action, 1.0, following, _REWARDS.get(cell, -1)))
    return Domain(
        name="gridworld",
        outcomes=Outcomes.listed(outcomes),
        start=np.eye(1, _SIDE**2)[0],
        observed=numbered_states(_SIDE**2),
        actions=tuple(_MOVES),
        logging=gridworld_table(sharpness),
        horizon=100,
        return_range=(-550, 101),
        reward_range=(-10, 10),
    )


def gridworld_table(sharpness: float) -> Floats:
    """Go down, then linger on the paying cell. 0 is the paper's uniform π1, 1 its π4, 2 its π5."""
    right, down = 0, 2
    logits = np.full((_SIDE**2, len(_MOVES)), -10.0)
    logits[:12, down] = 5
    logits[_TRICKLE, [right, down]] = 5, 10
    return softmax(sharpness * logits, axis=1)
