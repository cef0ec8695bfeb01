"""A betting bound that may be read after every row, for scores with a floor and no ceiling.

Against a candidate mean m, a gambler who stakes λ on every row holds Π (1 + λx)/(1 + λm). If m is
at least the true mean, a fixed mixture of such gamblers ever reaches 1/δ with probability at most
δ, by Ville's inequality (Waudby-Smith and Ramdas, 2024). Means in one octave share one set of
stakes, scaled to that octave. So the bound needs no units, and one pass over the rows for each
stake serves every m.
"""

from functools import cache
from math import log
from typing import Any

import numpy as np

from armor.bounds.method import Sample, checked
from armor.kernel.arrays import Floats, Ints

_POWERS = np.arange(-14, 6)  # in the octave up to 2^j, the stakes are 2^(power − j)
_PRIOR = 1 / (4 + np.abs(_POWERS + 1))
_LOG_PRIOR = np.log(_PRIOR / _PRIOR.sum())
_ROWS_PER_SKIP = 500  # after this many rows, the bound is renewed each time they grow by 1 in 500
_DEEPEST = 40  # octaves below the sample's mean; a lower bound is reported as the floor
_NEWTON_STEPS = 6


def running_lower_bound(scores: Any, *, floor: float, delta: float) -> Floats:
    """The bound after each row. With probability 1 − `delta`, none is above the true mean.

    Given the earlier rows, each score must have a mean of at most the true one. The bounds never
    fall, and appending rows never changes an earlier bound.
    """
    values = np.maximum(checked(scores, delta, floor) - floor, 0)
    ends = _checkpoints(len(values))
    bounds = np.maximum.accumulate(_bounds_at(values, ends, delta))
    return floor + np.repeat(bounds, np.diff(ends, append=len(values) + 1))


def anytime(sample: Sample) -> float:
    return float(_bounds_at(sample.values, _checkpoints(sample.size), sample.delta).max())


def _checkpoints(size: int) -> Ints:
    ends, end = [], 1
    while end <= size:
        ends.append(end)
        end += 1 + end // _ROWS_PER_SKIP
    return np.array(ends, dtype=np.int64)


def _bounds_at(values: Floats, ends: Ints, delta: float) -> Floats:
    """At each checkpoint, the greatest mean up to which all are rejected."""
    bounds = np.zeros(len(ends))
    if len(ends) == 0:
        return bounds
    # A score at the floor adds nothing to any sum, and with rare rewards most are.
    above = np.flatnonzero(values[: ends[-1]])
    values, stops = values[above], np.searchsorted(above, ends)
    stretch = np.repeat(np.arange(len(ends)), np.diff(stops, prepend=0))

    def sums(terms: Floats, count: int) -> Floats:
        return np.bincount(stretch[: len(terms)], terms, count).cumsum(dtype=np.float64)

    @cache
    def growth(power: int, count: int) -> Floats:
        """Σ ln(1 + 2^power·x) at the first `count` checkpoints."""
        # log is twice as quick as log1p, and its rounding is nothing beside ln(1/δ).
        factors = np.ldexp(1.0, power) * values[: stops[count - 1]] + 1
        return sums(np.log(factors, out=factors), count)

    def growths(octave: int, places: Ints) -> Floats:
        # Early checkpoints range over many octaves, and should not cost a pass over all rows.
        count = min(len(ends), (int(places[-1]) // 1024 + 1) * 1024)
        columns = [growth(int(power) - octave, count)[places] for power in _POWERS]
        return np.column_stack(columns) + _LOG_PRIOR + log(delta)

    means = sums(values, len(ends)) / ends
    own_octave = np.frexp(means)[1]
    pending = (means > 1e-250) & (means < 1e250)
    for octave in range(own_octave.max() - 1, own_octave.min() - _DEEPEST - 1, -1):
        places = np.flatnonzero(pending & (own_octave > octave) & (own_octave <= octave + _DEEPEST))
        if len(places) == 0:
            continue
        # Once an octave's top is rejected, so is every lower mean. The bound is in the next one.
        places = places[_log_wealth(growths(octave, places), ends[places], np.ones(1))[0] >= 0]
        if len(places):
            share = _last_rejected(growths(octave + 1, places), ends[places])
            bounds[places], pending[places] = np.ldexp(share, octave + 1), False
    return bounds


def _log_wealth(growths: Floats, rows: Ints, share: Floats) -> tuple[Floats, Floats]:
    """ln(δ·wealth) and its slope, at means given as shares of their octave's top."""
    stakes = np.ldexp(1.0, _POWERS)
    logs = growths - rows[:, None] * np.log1p(stakes * share[:, None])
    peak = logs.max(axis=1)
    parts = np.exp(logs - peak[:, None])
    total = parts.sum(axis=1)
    slope = -rows * (parts * stakes / (1 + stakes * share[:, None])).sum(axis=1) / total
    return peak + np.log(total), slope


def _last_rejected(growths: Floats, rows: Ints) -> Floats:
    """Log wealth is convex and falling, so Newton's steps from below never pass the root."""
    # One gambler's wealth alone rejects up to here, which is already close.
    alone = np.expm1(growths / rows[:, None]) / np.ldexp(1.0, _POWERS)
    share = np.clip(alone.max(axis=1), 0.5, 1)
    for _ in range(_NEWTON_STEPS):
        level, slope = _log_wealth(growths, rows, share)
        share = np.clip(share - level / slope, 0.5, 1)
    return share
