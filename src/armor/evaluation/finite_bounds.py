"""Bounds on values and gains that hold at every sample size.

They never assume support. With returns G scaled to [0, 1], the mean of w·G is at
most the policy's value and the mean of w·(1 − G) at most 1 less it, whatever the logger left out.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Any, ClassVar

import numpy as np

from armor.bounds import BOUNDS, Method
from armor.errors import InputError
from armor.estimators.prepared import PreparedLog
from armor.estimators.support import largest_weight
from armor.estimators.target import Target
from armor.inference.evidence import Aim
from armor.inference.finding import Guarantee
from armor.inference.paired import PairedTest
from armor.kernel.arrays import Floats, Ints, run_sums
from armor.logs.log import Log

_PLAIN_SHARE = 0.25  # of δ


@dataclass(frozen=True, eq=False)
class Paired:
    """The default: the better of two bets, which share δ.

    One is the test that `improve` uses, with a fixed value in place of a baseline. Its control
    variate forecasts the logger's returns, so for a very different policy the plain bet can win.
    """

    guarantee: ClassVar[Guarantee] = "finite-sample"
    name: ClassVar[str] = "betting on importance sampling"

    prepared: PreparedLog

    def value(self, target: Target, sign: int, delta: float) -> float:
        plain = self._plain.value(target, sign, delta * _PLAIN_SHARE)
        pilot, rest = self.prepared.parts if sign > 0 else self._reversed_parts
        if rest.episodes == 0:
            return plain
        aim = value_aim(target, pilot, sign)
        evidence = PairedTest(pilot, aim).weigh(target.discrete, rest)
        bound = (aim.benchmark or 0) + evidence.lower_bound(delta * (1 - _PLAIN_SHARE))
        return sign * max(bound, sign * plain)

    def gain(self, target: Target, baseline: Target, delta: float) -> float:
        plain = self._plain.gain(target, baseline, delta * _PLAIN_SHARE)
        pilot, rest = self.prepared.parts
        if rest.episodes == 0:
            return plain
        aim = Aim(question=self.prepared.question, baseline=baseline.discrete)
        evidence = PairedTest(pilot, aim).weigh(target.discrete, rest)
        return max(evidence.lower_bound(delta * (1 - _PLAIN_SHARE)), plain)

    @cached_property
    def _plain(self) -> FiniteSample:
        return FiniteSample(self.prepared, BOUNDS["betting"], "is")

    @cached_property
    def _reversed_parts(self) -> list[Log]:
        return list(map(reversed_rewards, self.prepared.parts))


def reversed_rewards(log: Log) -> Log:
    return replace(log, reward=-log.reward, is_cost=not log.is_cost)


def value_aim(target: Target, pilot: Log, sign: int) -> Aim:
    """The gain over the top of the range. The bet's grid is finest at the pilot's estimate."""
    prepared, (low, high) = target.prepared, target.prepared.question.required_limits(pilot)
    guess = sign * _weighted_mean(target, prepared.units.order[: pilot.episodes])
    required = float(np.clip(guess, low, high)) - high
    return Aim(question=prepared.question, baseline=pilot.logger, benchmark=high, required=required)


@dataclass(frozen=True, eq=False)
class FiniteSample:
    """A named bound on IS or PDIS scores, shifted so that none is negative."""

    guarantee: ClassVar[Guarantee] = "finite-sample"

    prepared: PreparedLog
    method: Method
    on: str

    @property
    def name(self) -> str:
        return f"{self.method.name} on {self.on}"

    def value(self, target: Target, sign: int, delta: float) -> float:
        low, high = self._limits
        excess = self._lower([(target, sign)], delta)
        bound = low + excess if sign > 0 else high - excess
        return float(np.clip(bound, *self.prepared.question.required_limits(target.log)))

    def gain(self, target: Target, baseline: Target, delta: float) -> float:
        low, high = self._limits
        return self._lower([(target, 1), (baseline, -1)], delta) - (high - low)

    def _lower(self, sides: list[tuple[Target, int]], delta: float) -> float:
        prepared, (low, high) = self.prepared, self._limits
        scores = np.sum([self._excess(target, sign) for target, sign in sides], axis=0)
        units, size = prepared.units, prepared.log.max_cluster_size or 1
        needs_ceiling = self.method.needs == "ceiling"
        weights = sum(largest_weight(target) for target, _ in sides) if needs_ceiling else inf
        share = 1 if size == 1 else 0.9  # of δ; the rest bounds the mean size of a cluster
        per_slot = self.method.lower(
            run_sums(scores[units.order], units.offsets) / size,
            delta=delta * share,
            floor=0,
            ceiling=weights * (high - low),
            mean_range=(0, len(sides) * (high - low)),
            seed=prepared.question.seed,
        )
        if size == 1:
            return per_slot
        fullness = np.diff(units.offsets) / size
        limits = {"floor": 1 / size, "ceiling": 1, "delta": delta * (1 - share)}
        return per_slot / BOUNDS["betting"].upper(fullness, **limits)

    def _excess(self, target: Target, sign: int) -> Floats:
        """Weighted distances from the lowest return, or for an upper bound from the highest."""
        trace, layout, end = target.trace, target.trace.layout, int(sign < 0)
        weight = trace.weights.capped()  # which can only lower a bound
        if self.on == "is":
            return layout.last(weight) * np.maximum(sign * (trace.returns - self._limits[end]), 0)
        limit, steps = self._reward_limits[end], self._steps
        excess = layout.discounted(np.maximum(sign * (target.log.reward - limit), 0), trace.gamma)
        after_end = abs(limit) * (steps - _discounted_count(layout.lengths, trace.gamma))
        return run_sums(weight * excess, layout.offsets) + layout.last(weight) * after_end

    @cached_property
    def _limits(self) -> tuple[float, float]:
        if self.on == "is":
            return self.prepared.question.required_limits(self.prepared.log)
        return self._reward_limits[0] * self._steps, self._reward_limits[1] * self._steps

    @cached_property
    def _steps(self) -> float:
        question = self.prepared.question
        return float(_discounted_count(question.steps(self.prepared.log) or inf, question.gamma))

    @cached_property
    def _reward_limits(self) -> tuple[float, float]:
        """An episode that has ended earns 0, so 0 is among its rewards."""
        limits = self.prepared.question.reward_limits(self.prepared.log)
        if limits is None or self._steps == inf:
            raise InputError(
                "A finite-sample bound on pdis needs limits on each reward and on their number.",
                "Add --reward-range and --horizon, or use --bound-on is.",
            )
        return limits if self._steps == 1 else (min(limits[0], 0), max(limits[1], 0))


def _discounted_count(steps: Any, gamma: float) -> Any:
    return steps if gamma == 1 else (1 - gamma**steps) / (1 - gamma)


def _weighted_mean(target: Target, episodes: Ints) -> float:
    """WIS on these episodes alone."""
    weights = target.trace.layout.last(target.trace.weights.capped())[episodes]
    return float(np.average(target.trace.returns[episodes], weights=weights + 1e-300))
