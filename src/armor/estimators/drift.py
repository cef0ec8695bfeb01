"""A policy's value over time: a forecast, and a check that it stands still."""

from dataclasses import dataclass

import numpy as np

from armor.bounds.wild_bootstrap import wild_forecast
from armor.estimators.registry import SCORES
from armor.estimators.target import Target
from armor.estimators.trace import UndefinedError
from armor.kernel.arrays import Floats, Ints

_MOST_BINS, _FEWEST_BINS = 200, 10
_DEGREE = 2  # of the trend
_WAVES = 8
_PLAIN_DRIFT = 3.9  # standard errors in any one wave: about one false alarm in a thousand


@dataclass(frozen=True, kw_only=True)
class NextPeriod:
    """Always approximate: it assumes that a smooth trend goes on."""

    estimate: float
    lower_bound: float
    upper_bound: float
    drifts: bool  # the log is plainly not stationary


def next_period(target: Target, delta: float) -> NextPeriod:
    """Predictive evaluation (Thomas et al., 2017). Each bound misses with chance about `delta`."""
    prepared = target.prepared
    assert target.log.time is not None
    order, unit = np.argsort(target.log.time, kind="stable"), prepared.fit.unit
    moments, time, units = np.unique(target.log.time), target.log.time[order], unit.max() + 1
    if len(moments) < 2 or units < _FEWEST_BINS:
        raise UndefinedError(f"A forecast needs two times and {_FEWEST_BINS} episodes or more.")
    try:
        scores = SCORES["dr"](target)[order]
    except UndefinedError:
        scores = SCORES["pdis"](target)[order]
    if np.ptp(scores) == 0:
        raise UndefinedError("Every episode scores alike, so the noise cannot be measured.")
    bins = min(_MOST_BINS, units)
    starts = np.arange(bins) * len(order) // bins

    # Time runs from 0 to 1 over the log. The next period holds at least the next usual moment.
    time, gap = (time - moments[0]) / np.ptp(moments), 1 / (len(moments) - 1)
    coming = 1 + np.linspace(gap, max(gap, prepared.methods.ahead), 20)
    powers = np.arange(min(_DEGREE, len(moments) - 1) + 1)
    values, past = _means(scores, starts), _means(time[:, None] ** powers, starts)
    future = (coming[:, None] ** powers).mean(axis=0)
    forecast = wild_forecast(values, past, future, delta=delta, seed=prepared.question.seed)
    value, lower, upper = np.clip(
        forecast, *prepared.question.return_limits(target.log) or (-np.inf, np.inf)
    ).tolist()
    return NextPeriod(
        estimate=value,
        lower_bound=lower,
        upper_bound=upper,
        drifts=drifts(scores, unit[order]),
    )


def drifts(scores: Floats, unit: Ints) -> bool:
    """Whether scores in order of time follow any slow wave beyond the noise of their units."""
    if np.ptp(scores) <= 1e-12 * np.abs(scores).max():
        return False
    places, centred = np.pi * (np.arange(len(scores)) + 0.5) / len(scores), scores - scores.mean()
    waves = (np.bincount(unit, np.cos(wave * places) * centred) for wave in range(1, _WAVES + 1))
    return any(abs(parts.sum()) > _PLAIN_DRIFT * np.linalg.norm(parts) for parts in waves)


def _means(values: Floats, starts: Ints) -> Floats:
    return (np.add.reduceat(values, starts).T / np.diff(starts, append=len(values))).T
