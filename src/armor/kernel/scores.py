"""A score for each episode with a known floor, and a mean of at most the gain.

For a return G in [0, 1] and an episode's weight w, one policy's score is w·G − C, with

    C = Σ over steps of (the weight so far) × forecast × noise.

E[w·G] is at most the policy's value, whatever the support. The forecast and the weight so far are
known before the step's action, and the noise has a mean of at least 0, so E[C] ≥ 0 for any
forecast. C stops before the first step that could take it past a cap, which is also known before
the action, so the score is at least −cap. Forecasts, guesses and caps affect only power.

Where each step secures a part of G, that part takes the weight so far in place of w.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from armor.kernel.arrays import Bools, Floats, Ints, run_accumulate, run_previous, run_sums

_LARGEST_WEIGHT = 1e100
_ROUNDING = 1e-9


def running_weights(ratio: Floats, offsets: Ints) -> Floats:
    """The product of each episode's ratios, up to each step. Lowering a weight is always safe."""
    with np.errstate(over="ignore", invalid="ignore"):
        weight = run_accumulate(np.multiply, ratio, offsets)
    return np.fmin(np.fmax(weight, 0), _LARGEST_WEIGHT)  # NaN is an overflow, then a ratio of 0


def episode_weights(ratio: Floats, offsets: Ints) -> Floats:
    return running_weights(ratio, offsets)[offsets[1:] - 1]


@dataclass(frozen=True, eq=False)
class Weighted:
    """One policy's weights and control variate on one log."""

    offsets: Ints
    running: Floats  # the weight so far, by step
    increment: Floats  # of C, by step
    reach: Floats  # by step: the most that C could have become by the end of this step

    @classmethod
    def of(
        cls, offsets: Ints, ratio: Floats, noise: Floats, most_noise: Floats, forecast: Floats
    ) -> Weighted:
        """`most_noise` is the most that the noise could have been, whatever the action."""
        weight = running_weights(ratio, offsets)
        stake = run_previous(weight, offsets, 1) * np.fmin(np.fmax(forecast, 0), 1)
        increment = stake * noise
        so_far = run_previous(run_accumulate(np.add, increment, offsets), offsets, 0)
        return cls(offsets, weight, increment, so_far + stake * most_noise)

    @cached_property
    def weight(self) -> Floats:
        return self.running.take(self.offsets[1:] - 1)

    def scores(self, returns: Floats, cap: float, secured: Floats | None = None) -> Floats:
        """`secured` is the least that the return could be after each step, which never falls."""
        weighted = self.weight * returns
        if secured is not None:
            gains = secured - run_previous(secured, self.offsets, 0)
            if not gains.min() > -_ROUNDING:
                raise ValueError("A reward lies outside its limits.")
            weighted = run_sums(self.running * np.maximum(gains, 0), self.offsets)
        if not cap > 0:
            return weighted
        increment, passes = self.increment, self.reach > cap
        if passes.any():
            passed = np.cumsum(passes)
            earlier: Ints = (passed - passes)[self.offsets[:-1]]
            increment = increment * (passed == np.repeat(earlier, np.diff(self.offsets)))
        return weighted - run_sums(increment, self.offsets)


def guessed_noise(
    policy: Floats, guess: Floats, cell: Ints, action: Ints, propensity: Floats | None
) -> tuple[Floats, Floats]:
    """Each step's noise and its most, from tables of cells × actions.

    With the logger known (`propensity` is None), it is the step's ratio less that ratio's mean. But
    a guess may be partial or mistaken. A step whose propensity it did not give is a surprise, and
    surprises have probability (the mass left unguessed) + (the mass guessed wrongly). The wrong
    part takes at most (the largest ratio) × its mass from the mean, and the surprises return it.
    """
    ratio = np.divide(policy, guess, np.zeros_like(guess), where=guess > 0)
    mean, largest = (ratio * guess).sum(axis=1), ratio.max(axis=1)
    offset = mean + largest * (1 - np.maximum(guess, 0).sum(axis=1))
    pair, most = cell * guess.shape[1] + action, (largest - offset).take(cell)
    noise = ratio.take(pair) - offset.take(cell)
    if propensity is not None:
        np.copyto(noise, most, where=guess.take(pair) != propensity)
    return noise, most


def covered_noise(
    policy: Floats, least: float, cell: Ints, action: Ints, propensity: Floats
) -> tuple[Floats, Floats]:
    """The same, where the logger gives each action in `policy` a chance of at least `least`."""
    mean = policy.sum(axis=1)[cell]
    return policy[cell, action] / propensity - mean, (policy.max(axis=1) / least)[cell] - mean


@dataclass(frozen=True, eq=False)
class Paired:
    """The candidate's score on G, plus the baseline's on 1 − G, less `offset`.

    The second has a mean of at most 1 − the baseline's value, so the offset is 1. Against the
    logger or a fixed value, there is no second score and the offset is G or that value.
    """

    returns: Floats
    candidate: Weighted
    baseline: Weighted | None
    offset: Floats
    largest_offset: float = 1.0
    single: bool = False  # one step against a known logger: the score is −C, or w − 1 − C ≥ −1
    unfinished: Bools | None = None  # their later weights and control variates could be anything
    secured: tuple[Floats, Floats] | None = None  # of G and of 1 − G, by step

    def floor(self, cap: float) -> float:
        cap = cap if cap > 0 else 0.0
        if self.single:
            return -max(1, cap) - _ROUNDING
        return -self.largest_offset - cap * (1 if self.baseline is None else 2) - _ROUNDING

    def scores(self, cap: float) -> Floats:
        gained, lost = self.secured or (None, None)
        scores = self.candidate.scores(self.returns, cap, gained) - self.offset
        if self.baseline is not None:
            scores += self.baseline.scores(1 - self.returns, cap, lost)
        if self.unfinished is not None:
            scores[self.unfinished] = self.floor(cap)
        return scores
