"""A policy's estimates on one shard, in a form that adds up over shards."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from armor.estimators import importance
from armor.estimators.magic import magic
from armor.estimators.resampling import Grouped
from armor.estimators.support import Diagnostics, diagnostics
from armor.estimators.target import Target
from armor.estimators.trace import UndefinedError
from armor.kernel.arrays import Floats

_GROUPS = 200  # for MAGIC's bootstrap


@dataclass(frozen=True, kw_only=True, eq=False)
class Summary:
    steps: int
    log_totals: Floats  # ln Σρ at each time
    terms: Floats  # at each time, the mean reward by shares of weight
    weighted: float  # WIS
    sums: dict[str, float]  # of the estimators that are means of scores
    undefined: dict[str, str]
    grouped: Grouped | None  # the model's errors
    found: Diagnostics

    @classmethod
    def of(cls, target: Target, model_name: str | None) -> Summary:
        """The model is cross-fitted within the shard. Without a name, none is fitted."""
        trace, weights, sums, undefined, grouped = target.trace, target.trace.weights, {}, {}, None
        try:
            if model_name:
                grouped = Grouped.of(target.modelled, target.prepared.fit.unit % _GROUPS)
                sums[model_name] = float(target.modelled.start.sum())
        except UndefinedError as error:
            undefined = dict.fromkeys([str(model_name), "dr", "wdr", "magic"], str(error))
        try:
            sums["is"] = float(importance.ordinary(trace).sum())
            sums["pdis"] = float(importance.per_decision(trace).sum())
            if grouped:
                sums["dr"] = float(importance.per_decision(target.modelled).sum())
        except UndefinedError as error:
            undefined |= dict.fromkeys(["is", "pdis", "dr"], str(error))
        return cls(
            steps=target.log.steps,
            log_totals=weights.log_totals,
            terms=trace.layout.totals(weights.shares * trace.terms),
            weighted=float(weights.final_shares @ trace.returns),
            sums=sums,
            undefined=undefined,
            grouped=grouped,
            found=diagnostics(target),
        )

    def __add__(self, other: Summary) -> Summary:
        times = max(len(self.terms), len(other.terms))
        # An episode that has ended keeps its weight, and earns nothing more.
        own, others = (_padded(each.log_totals, (times,), "edge") for each in (self, other))
        log_totals = np.logaddexp(own, others)
        total = np.where(log_totals > -np.inf, log_totals, 0)
        parts = np.exp(own - total), np.exp(others - total)
        grouped = self.grouped and other.grouped and _pooled(self.grouped, other.grouped, parts)
        return Summary(
            steps=self.steps + other.steps,
            log_totals=log_totals,
            terms=parts[0] * _padded(self.terms, (times,))
            + parts[1] * _padded(other.terms, (times,)),
            weighted=parts[0][-1] * self.weighted + parts[1][-1] * other.weighted,
            sums={
                name: self.sums[name] + other.sums[name] for name in self.sums.keys() & other.sums
            },
            undefined=other.undefined | self.undefined,
            grouped=grouped,
            found=_merged(self, other, parts[0][-1], parts[1][-1]),
        )

    def estimates(self, seed: int) -> tuple[dict[str, float], dict[str, str]]:
        """The estimates that exist, and why each of the others does not."""
        values = {name: total / self.found.episodes for name, total in self.sums.items()}
        values |= {"wis": float(self.weighted), "cwpdis": float(self.terms.sum())}
        if grouped := self.grouped:
            values["wdr"] = float(grouped.starts.sum() / grouped.sizes.sum() + grouped.terms.sum())
            values["magic"] = magic(grouped, seed)
        undefined = dict(self.undefined)
        for time, names in ((-1, ("is", "wis")), (0, ("pdis", "cwpdis"))):
            if self.log_totals[time] == -np.inf:
                undefined |= dict.fromkeys(names, importance.NO_WEIGHT)
        return {name: values[name] for name in values.keys() - undefined}, undefined


def _padded(values: Floats, shape: tuple[int, ...], mode: str = "constant") -> Floats:
    widths = [(0, size - own) for size, own in zip(shape, values.shape, strict=True)]
    return np.pad(values, widths, "edge" if mode == "edge" else "constant")


def _pooled(first: Grouped, second: Grouped, parts: tuple[Floats, Floats]) -> Grouped:
    """Each group of one is resampled with its namesake in the other."""
    groups, times = max(len(first.sizes), len(second.sizes)), len(parts[0])
    own, other = (
        (
            _padded(each.sizes, (groups,)),
            _padded(each.starts, (groups,)),
            part * _padded(each.terms, (groups, times)),
            part * _padded(_padded(each.shares, (len(each.sizes), times), "edge"), (groups, times)),
        )
        for each, part in zip((first, second), parts, strict=True)
    )
    return Grouped(*map(np.add, own, other))


def _merged(first: Summary, second: Summary, *parts: float) -> Diagnostics:
    """`parts` are their shares of all the weight."""
    found, steps = (first.found, second.found), (first.steps, second.steps)
    episodes = [each.episodes for each in found]
    shared = list(zip(parts, found, strict=True))
    squares = sum(part**2 / (each.effective_episodes or 1) for part, each in shared)
    return replace(
        first.found,
        episodes=sum(episodes),
        effective_episodes=float(1 / squares) if squares else 0.0,
        mean_weight=float(np.average([each.mean_weight for each in found], weights=episodes)),
        largest_weight=max(each.largest_weight for each in found),
        largest_share=float(max(part * each.largest_share for part, each in shared)),
        unsupported=float(np.average([each.unsupported or 0 for each in found], weights=steps)),
        support_known=all(each.support_known for each in found),
    )
