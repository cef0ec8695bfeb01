"""Weights on states rather than histories, for Markov table states.

With rewards this is marginalised IS (Xie, Ma and Wang, 2019). With a model's errors, and ratios
fitted on other episodes, it is double RL (Kallus and Uehara, 2020).
"""

import numpy as np

from armor.estimators.trace import Trace
from armor.kernel.arrays import Bools, Floats, Ints, compact
from armor.logs.orders import steps_by_time


def marginal_scores(trace: Trace, ratios: Floats) -> Floats:
    return trace.start + trace.layout.sums(ratios * trace.terms)


def marginal_ratios(trace: Trace, state: Ints, fitted_on: Bools) -> Floats:
    """For each step, how much likelier its state and action are at that time under the policy.

    Only the episodes in `fitted_on` shape the estimate. A state that they lack gets 0.
    """
    layout, states = trace.layout, int(state.max()) + 1
    used, remaining = layout.per_episode(fitted_on), layout.per_episode(layout.lengths)
    ratios = np.zeros(len(state))
    ended = 0.0  # the policy's mass on episodes that are over
    for time, rows in enumerate(steps_by_time(layout.offsets)):
        arriving = used[rows] * (ratios[rows - 1] if time else 1.0)
        # Keeping the total mass fixed stops errors from compounding over a long episode.
        scale = fitted_on.sum() / ((arriving.sum() + ended) or 1)
        _, place = compact(state[rows], states)
        share = np.bincount(place, arriving) / np.maximum(np.bincount(place, used[rows]), 1)
        ratios[rows] = scale * share[place] * trace.weights.ratio[rows]
        ended = scale * ended + ratios[rows] @ (used[rows] & (remaining[rows] == time + 1))
    return ratios


def cross_fitted_ratios(trace: Trace, state: Ints, fold: Ints) -> Floats:
    ratios, step_fold = np.zeros(len(state)), trace.layout.per_episode(fold)
    for held_out in np.unique(fold):
        own = step_fold == held_out
        ratios[own] = marginal_ratios(trace, state, fold != held_out)[own]
    return ratios
