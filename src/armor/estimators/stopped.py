"""Importance sampling with a control variate that is stopped before it can pass a cap.

For a return G in [0, 1] and an episode's weight w, the score is w·G − C, with

    C = Σ over steps of (the weight so far) × noise × forecast.

E[w·G] is at most the policy's value, whatever the support. The forecast and the weight so far are
known before the step's action, and the noise has a mean of at least 0, so E[C] ≥ 0 for any
forecast. C stops before the first step that could take it past the cap, which is also known before
the action, so the score is at least −cap. A good forecast removes most of the variance.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from armor.estimators.weights import logged_propensity, ratios_of
from armor.kernel.arrays import Floats, Ints, pair_up, run_accumulate, run_previous, run_sums
from armor.logs.log import Log
from armor.policies.base import Choices

_LARGEST_WEIGHT = 1e100


@dataclass(frozen=True, eq=False)
class Weighted:
    """One policy on one log, with a forecast of G in [0, 1] before each step."""

    offsets: Ints
    weight: Floats  # by episode
    increment: Floats  # of C, by step
    reach: Floats  # by step: the most that C could have become by the end of this step

    @classmethod
    def of(cls, log: Log, policy: Choices, logger: Choices, forecast: Floats) -> Weighted:
        noise, most_noise = _noise(log, policy, logger)
        with np.errstate(over="ignore", invalid="ignore"):
            weight = run_accumulate(np.multiply, ratios_of(log, policy), log.offsets)
        # NaN is an overflow followed by a ratio of 0. Lowering a weight is always safe.
        weight = np.minimum(np.nan_to_num(weight, copy=False), _LARGEST_WEIGHT)
        stake = run_previous(weight, log.offsets, 1) * forecast
        increment = stake * noise
        so_far = run_previous(run_accumulate(np.add, increment, log.offsets), log.offsets, 0)
        return cls(log.offsets, weight[log.offsets[1:] - 1], increment, so_far + stake * most_noise)

    def scores(self, returns: Floats, cap: float) -> Floats:
        increment, passes = self.increment, self.reach > cap
        if passes.any():
            passed = np.cumsum(passes)
            earlier: Ints = (passed - passes)[self.offsets[:-1]]
            increment = increment * (passed == np.repeat(earlier, np.diff(self.offsets)))
        return self.weight * returns - run_sums(increment, self.offsets)


def _noise(log: Log, policy: Choices, logger: Choices) -> tuple[Floats, Floats]:
    """For each step, a quantity whose mean is at least 0, and the most that it could have been.

    With the logger known, it is the step's ratio less that ratio's mean. But `logger` may be a
    partial or mistaken guess. A step whose propensity the guess did not give is a surprise, and
    surprises have probability (the mass left unguessed) + (the mass guessed wrongly). The wrong
    part takes at most (the largest ratio) × its mass from the mean, and the last term returns it.
    """
    cell, own, other = pair_up(policy.cell, logger.cell, len(logger.table))
    guess = logger.over(log.actions)[other]
    ratio = np.divide(policy.over(log.actions)[own], guess, np.zeros_like(guess), where=guess > 0)
    mean, largest = (ratio * guess).sum(axis=1), ratio.max(axis=1)
    offset = (mean + largest * (1 - guess.sum(axis=1)))[cell]
    pair = cell * len(log.actions) + log.action
    if log.logging_policy is not None:
        return ratio.ravel()[pair] - offset, largest[cell] - offset
    surprise = guess.ravel()[pair] != logged_propensity(log)
    return np.where(surprise, largest[cell], ratio.ravel()[pair]) - offset, largest[cell] - offset
