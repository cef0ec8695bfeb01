"""Bounds on values and gains that hold only for large samples."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from armor.bounds import Method
from armor.bounds.bootstrap import RESAMPLES, resample_counts
from armor.estimators.prepared import PreparedLog
from armor.estimators.registry import ESTIMATORS, SCORES
from armor.estimators.resampling import Grouped
from armor.estimators.target import Target
from armor.estimators.trace import Layout, Trace, UndefinedError, Weights
from armor.inference.finding import Guarantee
from armor.inference.large_sample import large_sample_evidence, likely_limits
from armor.kernel.arrays import Floats
from armor.models.table_model import TableModel

FEW_EPISODES = 30
_MODEL_RESAMPLES = 500


@dataclass(frozen=True, eq=False)
class LargeSample:
    """An approximate bound on the mean of any estimator's scores."""

    guarantee: ClassVar[Guarantee] = "approximate"

    prepared: PreparedLog
    method: Method
    on: str

    @property
    def name(self) -> str:
        return f"{self.method.name} on {self.on}"

    def value(self, target: Target, sign: int, delta: float) -> float:
        return sign * self._lower(sign * self._scores(target), delta)

    def gain(self, target: Target, baseline: Target, delta: float) -> float:
        return self._lower(self._scores(target) - self._scores(baseline), delta)

    def _scores(self, target: Target) -> Floats:
        return target.trace.returns if target.is_logger else SCORES[self.on](target)

    def _lower(self, scores: Floats, delta: float) -> float:
        influence = self._influence(scores)
        _require_spread(influence * len(influence), scores)
        by_unit = scores.mean() + influence * len(influence)
        return self.method.lower(by_unit, delta=delta, seed=self.prepared.question.seed)

    def _influence(self, scores: Floats) -> Floats:
        """Each unit's pull on the mean per episode, to first order."""
        return np.bincount(self.prepared.fit.unit, scores - scores.mean()) / len(scores)


@dataclass(frozen=True, eq=False)
class Guarded(LargeSample):
    """The default: Student's t, widened for an outcome too rare to have been logged."""

    def value(self, target: Target, sign: int, delta: float) -> float:
        scores = sign * self._scores(target)
        worst = min(sign * end for end in self._limits)
        return sign * self._widened(scores, max(scores.mean() - worst, 0), [target], delta)

    def gain(self, target: Target, baseline: Target, delta: float) -> float:
        low, high = self._limits
        scores = self._scores(target) - self._scores(baseline)
        return self._widened(scores, high - low, [target, baseline], delta)

    @property
    def _limits(self) -> tuple[float, float]:
        return likely_limits(self.prepared.log, self.prepared.question)

    def _widened(self, scores: Floats, harm: float, targets: list[Target], delta: float) -> float:
        effective = min(target.trace.weights.effective_episodes for target in targets)
        few = f"the weights rest on about {effective:.0f} episodes"
        evidence = large_sample_evidence(
            float(scores.mean()),
            self._influence(scores),
            worst_pull=harm / max(effective, 1),
            width=float(np.ptp(targets[0].trace.returns)),
            caveat=few if effective < FEW_EPISODES else "",
        )
        if evidence.caveat:
            raise UndefinedError(f"The sample is not large: {evidence.caveat}.")
        return evidence.lower_bound(delta)


@dataclass(frozen=True, eq=False)
class Resampled:
    """The percentile bootstrap of an estimator that is not a mean (Hanna et al., 2017).

    Every policy sees the same resamples, so their differences are paired.
    """

    guarantee: ClassVar[Guarantee] = "approximate"

    prepared: PreparedLog
    on: str
    _known: dict[Target, Floats] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"percentile bootstrap of {self.on}"

    def value(self, target: Target, sign: int, delta: float) -> float:
        return sign * _percentile(sign * self._estimates(target), delta)

    def gain(self, target: Target, baseline: Target, delta: float) -> float:
        return _percentile(self._estimates(target) - self._estimates(baseline), delta)

    def _estimates(self, target: Target) -> Floats:
        if target not in self._known:
            ESTIMATORS[self.on](target)  # an undefined estimate has no bootstrap
            self._known[target] = (
                self._refitted(target) if self.on == "am" else self._reweighted(target)
            )
        return self._known[target]

    def _reweighted(self, target: Target) -> Floats:
        trace = target.modelled if self.on == "wdr" else target.trace
        if self.on == "wis":
            one_step = Weights(
                Layout(np.arange(target.log.episodes + 1)), trace.weights.final_shares
            )
            trace = Trace(one_step, trace.returns, trace.start, 1.0)
        return Grouped.of(trace, self.prepared.group).resampled(
            RESAMPLES, self.prepared.question.seed
        )

    def _refitted(self, target: Target) -> Floats:
        prepared = self.prepared
        model = TableModel.of(prepared.log, prepared.group, prepared.fit.horizon)
        policy, (moves, groups) = model.policy_table(target.acting), model.counts.shape
        width = max(moves, policy.size)
        batches = resample_counts(groups, _MODEL_RESAMPLES, prepared.question.seed, width)
        gamma = prepared.question.gamma
        return np.concatenate([model.estimates(policy, counts.T, gamma) for counts in batches])


def _percentile(estimates: Floats, delta: float) -> float:
    _require_spread(estimates, estimates)
    return float(np.quantile(estimates, delta))


def _require_spread(values: Floats, scale: Floats) -> None:
    if np.ptp(values) <= 1e-12 * np.abs(scale).max():
        raise UndefinedError("Every episode scores alike, which a large-sample bound cannot judge.")
