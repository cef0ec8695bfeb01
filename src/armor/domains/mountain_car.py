"""A shortened mountain car, after Thomas, Theocharous and Ghavamzadeh (2015)."""

from math import cos

import numpy as np
from scipy.special import softmax

from armor.domains.domain import Domain, Outcomes
from armor.models.counts import END
from armor.policies.table import TablePolicy
from armor.tables.columns import NumberColumn, Rows

_PUSHES = {"back": -1, "coast": 0, "forward": 1}
_DECISIONS = 20
_HOLD = 15  # physics steps for each decision
_GRID = (0.02, 0.002)  # the state is rounded after each decision, so that values are exact


def mountain_car() -> Domain:
    """Each decision costs 1 until the car reaches the top. The logger pushes at random."""
    cells = [(round(-0.5 / _GRID[0]), 0)]
    places = {cells[0]: 0}
    outcomes = []
    for state, cell in enumerate(cells):  # the list grows as new cells are reached
        for action, push in enumerate(_PUSHES.values()):
            reached = _drive(cell, push)
            if reached is not None and reached not in places:
                places[reached] = len(cells)
                cells.append(reached)
            following = END if reached is None else places[reached]
            outcomes.append((state * len(_PUSHES) + action, 1.0, following, -1.0))
    position, velocity = np.round(np.array(cells) * _GRID, 3).T
    columns = {"position": NumberColumn(position), "velocity": NumberColumn(velocity)}
    return Domain(
        name="mountain-car",
        outcomes=Outcomes.listed(outcomes),
        start=np.eye(1, len(cells))[0],
        observed=Rows(columns, len(cells)),
        actions=tuple(_PUSHES),
        logging=np.full((len(cells), len(_PUSHES)), 1 / len(_PUSHES)),
        horizon=_DECISIONS,
        return_range=(-_DECISIONS, 0),
        reward_range=(-1, 0),
    )


def natural_gradient_step(domain: Domain, size: float = 0.16) -> TablePolicy:
    """The logger, moved along its natural policy gradient: π ∝ π_b·exp(size·Q).

    The default size gives the mountain car the published value, 0.19 on a scale of 0 to 1.
    """
    q = domain.mdp.backup(domain.mdp.state_values(domain.logging))
    return domain.policy(softmax(np.log(domain.logging) + size * q, axis=1))


def _drive(cell: tuple[int, int], push: int) -> tuple[int, int] | None:
    """The cell that holding one push leads to, or None at the top."""
    position, velocity = cell[0] * _GRID[0], cell[1] * _GRID[1]
    for _ in range(_HOLD):
        velocity = min(max(velocity + 0.001 * push - 0.0025 * cos(3 * position), -0.07), 0.07)
        position += velocity
        if position >= 0.5:
            return None
        if position <= -1.2:
            position, velocity = -1.2, 0.0
    return round(position / _GRID[0]), round(velocity / _GRID[1])
