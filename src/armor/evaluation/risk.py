"""Risk to a single episode: a quantile of the return, and the mean of the worst tail.

Both come from bounds on means, as in universal off-policy evaluation (Chandak et al., 2021).
Each bound rises with every score, so searching it over thresholds errs only if it errs at the true
quantile. Stakes and caps come from the pilot. Support is not assumed.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from armor.bounds.fixed_stake import best_stake, fixed_stake
from armor.estimators.target import Target
from armor.estimators.trace import UndefinedError
from armor.inference.scoring import LoggerModel
from armor.kernel.arrays import Floats, Ints, run_sums
from armor.kernel.betting import fullness_limit
from armor.kernel.blocks import CompressedScores
from armor.kernel.scores import Weighted
from armor.logs.log import Log
from armor.logs.split import unit_offsets

_CAPS = (0.0, 1.0, 4.0, 16.0, 64.0)
_STRETCHES = 32  # between the quantile's bounds
_SIZE_SHARE = 0.1  # of δ, to bound the mean size of a cluster
_ROUNDING = 1e-9

Outcome = Callable[[Floats], Any]  # from scaled returns to numbers in [0, 1]


@dataclass(frozen=True, kw_only=True)
class Bounded:
    estimate: float | None
    lower_bound: float
    upper_bound: float


@dataclass(frozen=True, kw_only=True)
class Risk:
    share: float  # of episodes, the worst
    quantile: Bounded
    tail_mean: Bounded


def risk(target: Target, share: float, delta: float) -> Risk:
    """All four bounds hold together with probability 1 − `delta`."""
    prepared, delta = target.prepared, delta / 4
    low, high = prepared.question.required_limits(target.log)
    if prepared.parts[1].episodes == 0:
        raise UndefinedError("Bounds on risk need two or more independent episodes.")
    returns = np.clip((target.trace.returns - low) / (high - low), 0, 1)
    pilot, rest = _parts(target, returns)
    guess = tail(pilot.returns, pilot.weight, share)[0] or 0.0

    def bet(outcome: Outcome) -> _Bet:
        return _Bet.tuned(pilot, rest, outcome, delta)

    levels = np.unique(np.append(rest.returns, [0, 1]))
    at_least, at_most = (
        bet(lambda scaled: 1.0 * (scaled >= guess)),
        bet(lambda g: 1.0 * (g <= guess)),
    )
    unproven = bisect_left(
        levels,
        True,
        key=lambda level: not at_least.exceeds(1.0 * (rest.returns >= level), 1 - share),
    )
    proven = bisect_left(
        levels, True, key=lambda level: at_most.exceeds(1.0 * (rest.returns <= level), share)
    )
    least, most = levels[max(unproven - 1, 0)], levels[min(proven, len(levels) - 1)]

    # The tail's mean is the greatest v − E(v − G)⁺ / share over v, reached at the quantile.
    cut = guess or 1.0

    def kept(scaled: Floats) -> Floats:
        return np.minimum(scaled / cut, 1)

    worst = cut - cut * (1 - bet(kept).lower(kept(rest.returns))) / share
    shortfall = bet(lambda scaled: np.maximum(guess - scaled, 0))
    best = max(
        stop - max(0, shortfall.lower(np.maximum(start - rest.returns, 0))) / share
        for start, stop in pairwise(np.linspace(least, most, _STRETCHES + 1))
    )

    def bounded(estimate: float | None, *ends: float) -> Bounded:
        lower, upper = (low + (high - low) * np.clip(ends, 0, 1)).tolist()
        estimate = None if estimate is None else low + (high - low) * estimate
        return Bounded(estimate=estimate, lower_bound=lower, upper_bound=upper)

    quantile, mean = tail(returns, target.trace.weights.final_shares, share)
    return Risk(
        share=share, quantile=bounded(quantile, least, most), tail_mean=bounded(mean, worst, best)
    )


def tail(values: Floats, weights: Floats, share: float) -> tuple[float | None, float | None]:
    """The weighted quantile, and the mean of the lowest `share` of the weight."""
    if not weights.any():
        return None, None
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    below /= below[-1]
    quantile = values[order[np.searchsorted(below, share - 1e-12)]]
    taken = np.diff(np.minimum(below, share), prepend=0)
    return float(quantile), float(taken @ values[order] / share)


@dataclass(frozen=True, eq=False)
class _Part:
    returns: Floats
    weight: Floats
    stopped: Weighted | None  # None for continuous actions, which have no control variate here
    offsets: Ints  # of the units
    size: int  # the most episodes in a unit
    _controls: dict[float, Floats] = field(default_factory=dict)

    def slots(self, outcome: Floats, forecast: float, cap: float, centre: float) -> Floats:
        """Each unit's sum of (score − centre) over its largest size, lifted to a floor of 0."""
        scores = self.weight * outcome - centre
        if self.stopped and cap:
            if cap not in self._controls:
                self._controls[cap] = self.stopped.scores(np.zeros(len(scores)), cap)
            scores += forecast * self._controls[cap]
        return run_sums(scores, self.offsets) / self.size + _lift(forecast, cap, centre)


def _lift(forecast: float, cap: float, centre: float) -> float:
    return forecast * cap + centre + _ROUNDING


def _parts(target: Target, returns: Floats) -> list[_Part]:
    prepared, units = target.prepared, target.prepared.units.order
    logger = LoggerModel.of(prepared.parts[0]) if target.log.actions else None
    weight = target.trace.layout.last(target.trace.weights.capped())

    def part(log: Log, episodes: Ints) -> _Part:
        stopped = logger.weighted(log, target.policy, np.ones(log.steps)) if logger else None
        size = log.max_cluster_size or 1
        return _Part(returns[episodes], weight[episodes], stopped, unit_offsets(log), size)

    return list(
        map(part, prepared.parts, np.split(units.episodes, [units.offsets[prepared.pilot_size]]))
    )


@dataclass(frozen=True, eq=False)
class _Bet:
    part: _Part
    forecast: float
    cap: float
    stake: float
    delta: float
    fullness: tuple[float, float]  # bounds on the mean size of a unit, over the largest

    @classmethod
    def tuned(cls, pilot: _Part, rest: _Part, outcome: Outcome, delta: float) -> _Bet:
        fullness, values = (1.0, 1.0), outcome(pilot.returns)
        if rest.size > 1:
            sizes = CompressedScores.of(np.diff(rest.offsets) / rest.size)
            limit = partial(fullness_limit, sizes, rest.size, delta * _SIZE_SHARE / 2)
            fullness = limit(upper=False), limit(upper=True)
            delta *= 1 - _SIZE_SHARE
        forecast = float(pilot.weight @ values / (pilot.weight.sum() or 1))
        options = []
        for cap in _CAPS:
            slots = pilot.slots(values, forecast, cap, forecast)
            promised, stake = best_stake(slots, delta, len(rest.offsets) - 1)
            # Compare margins: the pilot's own mean is noise that differs from cap to cap.
            options.append((slots.mean() - promised, cap, stake))
        _, cap, stake = min(options)
        return cls(rest, forecast, cap, stake, delta, fullness)

    def exceeds(self, outcome: Floats, level: float) -> bool:
        return self._per_slot(outcome, level) > 0

    def lower(self, outcome: Floats) -> float:
        per_slot = self._per_slot(outcome, self.forecast)
        return self.forecast + per_slot / self.fullness[per_slot > 0]

    def _per_slot(self, outcome: Floats, centre: float) -> float:
        slots = self.part.slots(outcome, self.forecast, self.cap, centre)
        return fixed_stake(slots, self.stake, self.delta) - _lift(self.forecast, self.cap, centre)
