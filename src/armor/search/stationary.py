"""Training steps, recast so that a model which knows nothing of the step number fits them well."""

from dataclasses import replace

import numpy as np

from armor.kernel.arrays import Floats
from armor.models.counts import AT_LIMIT, FIRST, LAST, UNKNOWN, Counts
from armor.search.cells import Cells

_AT_A_LIMIT = 0.05  # if this share of episodes is of the greatest length, time ended them
_MOST_WORK, _OVERHEAD = 5_000_000, 5000  # entries touched in planning, and for each step at least


def stationary(cells: Cells) -> tuple[Counts, float]:
    """The counts, and the discount.

    An episode that ran out of time says nothing about the state it was in, so such endings are
    spread evenly over all steps, as a discount. What every episode gets on its first or last step
    is taken out, since no policy can change it.
    """
    counts, gamma = cells.counts, cells.task.question.gamma
    if cells.task.log.one_step and cells.task.log.next_state is not None:  # rows have no episodes
        return counts, gamma * (1 - 1 / (cells.task.question.horizon or np.inf))
    following = counts.successor.copy()
    at_limit = counts.flagged(AT_LIMIT)
    if counts.count @ at_limit >= _AT_A_LIMIT * cells.episodes:
        met_earlier = counts.total(~at_limit).sum(axis=1) > 0
        following[at_limit & met_earlier[counts.state]] = UNKNOWN
    marks = [counts.flagged(FIRST)]
    if gamma == 1 and cells.task.log.truncated is None:
        marks.append(counts.flagged(LAST))
    reward = counts.reward - _explained(counts, np.column_stack(marks).astype(np.float64))
    unknown = float(np.average(following == UNKNOWN, weights=counts.count))
    return replace(counts, reward=reward, successor=following), gamma * (1 - unknown)


def as_declared(cells: Cells) -> tuple[Counts, float, int | None]:
    """The counts, the discount and the horizon. A discount stands in for a costly horizon."""
    counts, log, question = cells.counts, cells.task.log, cells.task.question
    gamma, horizon = question.gamma, question.horizon
    if log.lengths.max() == horizon and not log.one_step:
        successor = np.where(counts.flagged(AT_LIMIT), UNKNOWN, counts.successor)
        counts = replace(counts, successor=successor)
    if horizon and horizon * (len(counts.pair) + counts.visits.size + _OVERHEAD) > _MOST_WORK:
        return counts, gamma * (1 - 1 / horizon), None
    return counts, gamma, horizon


def _explained(counts: Counts, marks: Floats) -> Floats:
    """The part of the reward that goes with the marks, among steps of one state and action."""
    visits = np.maximum(counts.total(), 1)
    within = np.column_stack([m - (counts.total(m) / visits).ravel()[counts.pair] for m in marks.T])
    weighted = within.T * counts.count
    return marks @ np.linalg.lstsq(weighted @ within, weighted @ counts.reward)[0]
