"""Policy iteration in the maximum-likelihood model, as the published model-based searches use."""

from collections.abc import Callable

import numpy as np

from armor.kernel.arrays import Floats
from armor.models.mdp import MDP
from armor.search.cells import Cells
from armor.search.task import Proposal

_MOST_GAMMA = 0.9999  # a fitted model may hold a loop that never ends
_MOST_ROUNDS = 200
_TOLERANCE = 1e-9


def fitted_model(cells: Cells) -> MDP:
    return cells.counts.fitted(min(cells.task.question.gamma, _MOST_GAMMA))


def iterated(model: MDP, table: Floats, improved: Callable[[Floats], Floats]) -> Floats:
    """From `table`, take the rows that `improved` makes of Q until no state gains."""
    for _ in range(_MOST_ROUNDS):
        q = model.backup(model.state_values(table))
        rows = improved(q)
        gains = np.sum((rows - table) * q, axis=1) > _TOLERANCE * np.abs(q).max()
        if not gains.any():
            break
        table = np.where(gains[:, None], rows, table)
    return table


def proposed(cells: Cells, table: Floats) -> list[Proposal]:
    """Nothing, if the table is the baseline's."""
    unchanged = np.allclose(table, cells.baseline, rtol=0, atol=_TOLERANCE)
    return [] if unchanged else [Proposal(cells.policy(table))]


def offered(cells: Cells, q: Floats) -> Floats:
    """Q, closed to the actions of which only the test episodes know."""
    known = [key in cells.task.known_actions for key in cells.task.log.actions]
    return np.where(known, q, -np.inf)
