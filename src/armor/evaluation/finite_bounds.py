"""Bounds on values and gains that hold at every sample size.

They never assume support. With returns G scaled to [0, 1], the mean of w·G is at
most the policy's value and the mean of w·(1 − G) at most 1 less it, whatever the logger left out.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf
from typing import Any, ClassVar

import numpy as np

from armor.bounds import Method
from armor.errors import DesignError, InputError
from armor.estimators.prepared import PreparedLog
from armor.estimators.support import largest_weight
from armor.estimators.target import Target
from armor.estimators.trace import UndefinedError
from armor.estimators.weights import step_ratios
from armor.inference.claim import Claim
from armor.inference.finding import Candidate, Guarantee
from armor.inference.paired import PairedTest
from armor.inference.plan import FixedSequence, Plan, run
from armor.inference.tuning import fit_tests
from armor.inference.vetoes import vetted
from armor.kernel.arrays import Floats, run_sums
from armor.kernel.betting import per_episode_bound
from armor.kernel.blocks import CompressedScores
from armor.kernel.order import Order
from armor.kernel.scores import episode_weights
from armor.logs.log import Log
from armor.logs.population import shares_of
from armor.logs.split import Split


@dataclass(frozen=True, eq=False)
class Planned:
    """The default: the plan that `improve` makes for a given candidate.

    For a value, the rival is a fixed number: the pilot's estimate, near which the bet is sharpest.
    """

    guarantee: ClassVar[Guarantee] = "finite-sample"
    name: ClassVar[str] = "betting on importance sampling"

    log: Log  # with its gaps
    prepared: PreparedLog
    split: Split

    def value(self, target: Target, sign: int, delta: float) -> float:
        claim = Claim(question=self.prepared.question, baseline=self.log.logger, reverse=sign < 0)
        pilot = claim.view(self.split.train)
        weights = episode_weights(step_ratios(pilot, target.policy), pilot.offsets)
        mean = np.average(
            claim.question.returns(pilot), weights=weights * shares_of(pilot) + 1e-300
        )
        guess = float(np.clip(mean, *claim.question.required_limits(pilot)))
        return sign * (guess + self._bound(target, replace(claim, benchmark=guess), delta))

    def gain(self, target: Target, baseline: Target, delta: float) -> float:
        claim = Claim(question=self.prepared.question, baseline=baseline.policy)
        return self._bound(target, claim, delta)

    def _bound(self, target: Target, claim: Claim, delta: float) -> float:
        tests = fit_tests(PairedTest, [claim], self.split.train)
        candidates = [Candidate(target.name, target.policy)]
        plan = Plan(delta, [FixedSequence.of(candidates, tests, self.split.rest, delta)])
        try:
            (finding,) = vetted(plan, run(plan), self.log, 0.0)
        except DesignError as error:
            raise UndefinedError(f"{error.problem} {error.cure}") from error
        return min(finding.lower_bound, 0.0) if finding.veto else finding.lower_bound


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
        units, size = (
            Order.by_hash(prepared.log.unit_id, prepared.question.seed),
            prepared.log.max_cluster_size or 1,
        )
        needs_ceiling = self.method.needs == "ceiling"
        weights = sum(largest_weight(target) for target, _ in sides) if needs_ceiling else inf
        bound = partial(
            self.method.lower,
            run_sums(scores[units.episodes], units.offsets) / size,
            floor=0,
            ceiling=weights * (high - low),
            mean_range=(0, len(sides) * (high - low)),
            seed=prepared.question.seed,
        )
        fullness = CompressedScores.of(np.diff(units.offsets) / size) if size > 1 else None
        return per_episode_bound(lambda level: bound(delta=level), fullness, size, delta)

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
