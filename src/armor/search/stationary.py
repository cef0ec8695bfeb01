"""A training log, recast so that a model which knows nothing of the step number fits it well."""

from dataclasses import replace

import numpy as np

from armor.arrays import Floats, Ints
from armor.logs.log import Log
from armor.models.counts import UNKNOWN
from armor.search.cells import Cells

_AT_A_LIMIT = 0.05  # if this share of episodes is of the greatest length, time ended them


def stationary(cells: Cells) -> tuple[Log, Ints, float]:
    """The log, each step's successor, and the discount.

    An episode that ran out of time says nothing about the state it was in, so such endings are
    spread evenly over all steps, as a discount. What every episode gets on its first or last step
    is taken out, since no policy can change it.
    """
    log, gamma, following = cells.task.log, cells.task.question.gamma, cells.following.copy()
    at_limit = log.step == log.lengths.max() - 1
    if at_limit.sum() >= _AT_A_LIMIT * log.episodes:
        met_earlier = np.bincount(cells.index, ~at_limit, cells.count) > 0
        following[at_limit & met_earlier[cells.index]] = UNKNOWN
    marks = [log.step == 0]
    if gamma == 1 and log.truncated is None:
        marks.append(np.roll(log.step == 0, -1))
    reward = log.reward - _explained(cells, np.column_stack(marks).astype(np.float64))
    return (
        replace(log, reward=reward),
        following,
        gamma * (1 - float(np.mean(following == UNKNOWN))),
    )


def _explained(cells: Cells, marks: Floats) -> Floats:
    """The part of the reward that goes with the marks, among steps of one state and action."""
    visits = np.maximum(cells.visits, 1)
    within = np.column_stack([m - (cells.total(m) / visits).ravel()[cells.pair] for m in marks.T])
    return marks @ np.linalg.lstsq(within.T @ within, within.T @ cells.task.log.reward)[0]
