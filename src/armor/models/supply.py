"""How many steps a test part will offer to replay's riders, and how many they will ask for.

These are forecasts from the training part. They choose the riders and the policy, and no bound
rests on them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import log, sqrt

import numpy as np
from scipy.special import ndtr, ndtri

from armor.kernel.arrays import Floats, Ints
from armor.models.counts import Counts
from armor.models.mdp import MDP

FEWEST_RIDERS = 8
_RESERVE = 3  # standard deviations of the demand
_RIDER_STEP = 0.84  # between the numbers of riders that are compared


@dataclass(frozen=True, eq=False)
class Demand:
    """The steps that one pair of riders asks for in each state, counting shared steps once."""

    table: Floats  # the candidate's
    own: Floats  # a column: by the candidate's rider
    apart: Floats  # a column: by the baseline's, once the two have parted


@dataclass(frozen=True, kw_only=True, eq=False)
class Supply:
    """Arrays are states × actions, or columns by state."""

    counts: Counts
    growth: float  # test steps that riders can reach, for each training step
    shards: int  # each has that many, and riders of its own
    logger: Floats
    is_declared: bool  # whether `logger` is known, rather than counted
    baseline: Floats | None  # None if it is the logger
    paired: bool  # whether the baseline has riders
    limit: int | None  # of a rider's steps
    clumping: Floats  # the variance of an episode's visits to a state, over their mean
    most_riders: int
    spread: float  # of the returns
    shortfalls: tuple[float, float]  # from the mean return down to the least, and up to the most

    @cached_property
    def _model(self) -> MDP:
        return replace(self.counts.fitted(1.0, self.limit), rough=True)

    @cached_property
    def _steps(self) -> Floats:
        return self.counts.visits.sum(axis=1, keepdims=True)

    @cached_property
    def rival(self) -> Floats:
        return self.logger if self.baseline is None else self.baseline

    def visits(self, table: Floats) -> Floats:
        """A column of an episode's mean visits. An action never logged acts like the others."""
        seen = self.counts.visits > 0
        unseen = np.sum(table * ~seen, axis=1, keepdims=True)
        acting = table * seen + unseen * self.counts.visits / np.maximum(self._steps, 1)
        return np.maximum(self._model.visits(acting), 0)[:, None]

    @cached_property
    def _usual(self) -> Floats:
        return self.visits(self.rival)

    def demand(self, table: Floats, near: Demand | None = None) -> Demand:
        """With that of a table `near` this one, at half the cost."""
        if near:
            return Demand(table, self.visits(table), near.apart)
        shared = np.minimum(table, self.rival)
        apart = self._usual - self.visits(shared) * shared.sum(axis=1, keepdims=True)
        return Demand(table, self.visits(table), np.maximum(apart, 0) * self.paired)

    def _spare(self, demand: Demand, riders: float) -> Floats:
        """Each pair's steps that the baseline's draws leave over."""
        steps = self.growth * self._steps
        if self.baseline is None:  # a rider that accepts the logger's draw brings its own step
            return np.maximum(steps - riders * (demand.own + demand.apart), 0) * self.logger
        return np.maximum(steps * self.logger - riders * demand.apart * self.baseline, 0)

    @cached_property
    def _noise(self) -> Floats:
        """The deviation of √supply − √demand."""
        doubt = self.growth * (self.logger if self.is_declared else 1)
        return np.sqrt(self.clumping + (1 + self.logger * (self.clumping - 1)) * (1 + doubt)) / 2

    def caps(self, demand: Demand, riders: float) -> Callable[[Floats], Floats]:
        """From a chance that a pair's queue runs dry, to the probability that would risk it."""
        root, asking = np.sqrt(self._spare(demand, riders)), np.maximum(riders * demand.own, 1e-9)

        def cap(chance: Floats) -> Floats:
            extra = np.maximum(root + self._noise * ndtri(chance), 0) ** 2 / asking
            return self.logger + extra if self.baseline is None else np.maximum(self.logger, extra)

        return cap

    @cached_property
    def scarcity(self) -> Floats:
        """The chance that a pair has no step even for a rider that acts like the logger."""
        if self.baseline is None:
            return np.zeros_like(self.logger)
        return ndtr(-np.sqrt(self.growth * self.counts.visits) / self._noise)

    def reserve(self, demand: Demand, riders: int) -> Floats:
        """How many logged episodes should pause before a step of each pair."""
        asked = demand.own * np.maximum(demand.table - self.logger, 0)
        if self.baseline is not None:
            asked = demand.own * demand.table + demand.apart * self.baseline
        return _RESERVE * np.sqrt(riders * asked)

    def loss(self, demand: Demand, riders: int) -> float:
        """What riders left waiting will take off the mean score."""
        table, steps, (down, up) = demand.table, self.growth * self._steps, self.shortfalls
        extra = table if self.baseline is not None else np.maximum(table - self.logger, 0)
        own = self._dry(riders * demand.own * extra, self._spare(demand, riders), self._noise)
        if self.baseline is None:
            noise = np.sqrt(self.clumping * (2 + self.growth)) / 2
            both = self._dry(riders * (demand.own + demand.apart), steps, noise) / 2
        else:
            both = self._dry(riders * self._usual * self.baseline, steps * self.logger, self._noise)
            up *= self.paired
        return min((own * down + both * (up + down * (self.baseline is None))) / riders, up + down)

    def _dry(self, asked: Floats, offered: Floats, noise: Floats) -> float:
        """About how many riders these queues will fail."""
        wanted = np.nonzero(asked > 1e-3)
        clump = (1 + self.clumping[wanted[0], 0]) / 2
        asked, offered, noise = asked[wanted], offered[wanted], noise[wanted]
        z = (np.sqrt(offered) - np.sqrt(asked)) / noise
        tail = np.exp(-(z**2) / 2) / sqrt(2 * np.pi) - z * ndtr(-z)
        short = np.minimum(2 * np.sqrt(asked) * noise * tail, asked * ndtr(-z))
        return float(np.sum(np.where(offered > 0, short, asked) / clump))

    def margin(self, demand: Demand, riders: int, delta: float) -> float:
        """About how far below the true gain the bound will lie."""
        parted = demand.apart.sum() / self._usual.sum() if self.paired else 0.5
        normal = -ndtri(delta) * self.spread * sqrt(2 * parted / (riders * self.shards))
        ranged = log(1 / delta) * sum(self.shortfalls) / (0.9 * riders * self.shards)
        return float(np.hypot(normal, ranged)) + self.loss(demand, riders)

    def riders(self, demand: Demand, delta: float) -> int:
        """The number with the least margin."""
        best, least, riders = self.most_riders, np.inf, self.most_riders
        while riders >= FEWEST_RIDERS:
            margin = self.margin(demand, riders, delta)
            if margin > 1.2 * least:
                break
            if margin < least:
                best, least = riders, margin
            riders = int(riders * _RIDER_STEP)
        return best


def clumping_of(state: Ints, episode: Ints, states: int) -> Floats:
    codes, times = np.unique(episode * states + state, return_counts=True)
    total, squares = (np.bincount(codes % states, times**power, states) for power in (1, 2))
    mean = total / (episode[-1] + 1)
    return np.maximum((squares + 2) / (total + 1) - mean, 1)[:, None]
