"""Training steps, recast so that a model which knows nothing of the step number fits them well."""

from dataclasses import replace

import numpy as np

from armor.kernel.arrays import Floats
from armor.models.counts import UNKNOWN
from armor.models.moves import Moves
from armor.search.cells import Cells

_AT_A_LIMIT = 0.05  # if this share of episodes is of the greatest length, time ended them


def stationary(cells: Cells) -> tuple[Moves, float]:
    """The moves, and the discount.

    An episode that ran out of time says nothing about the state it was in, so such endings are
    spread evenly over all steps, as a discount. What every episode gets on its first or last step
    is taken out, since no policy can change it.
    """
    moves, gamma = cells.moves, cells.task.question.gamma
    following = moves.following.copy()
    if moves.count @ moves.at_limit >= _AT_A_LIMIT * cells.episodes:
        met_earlier = moves.total(~moves.at_limit).sum(axis=1) > 0
        following[moves.at_limit & met_earlier[moves.state]] = UNKNOWN
    marks = [moves.is_first]
    if gamma == 1 and cells.task.log.truncated is None:
        marks.append(moves.is_last)
    reward = moves.reward - _explained(moves, np.column_stack(marks).astype(np.float64))
    unknown = float(np.average(following == UNKNOWN, weights=moves.count))
    return replace(moves, reward=reward, following=following), gamma * (1 - unknown)


def _explained(moves: Moves, marks: Floats) -> Floats:
    """The part of the reward that goes with the marks, among steps of one state and action."""
    visits = np.maximum(moves.total(), 1)
    within = np.column_stack([m - (moves.total(m) / visits).ravel()[moves.pair] for m in marks.T])
    weighted = within.T * moves.count
    return marks @ np.linalg.lstsq(weighted @ within, weighted @ moves.reward)[0]
