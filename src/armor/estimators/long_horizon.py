"""Importance sampling that forgets early ratios (Guo, Thomas and Brunskill, 2017)."""

import numpy as np

from armor.estimators.trace import Layout, Trace, UndefinedError, Weights
from armor.kernel.arrays import Bools, Floats, run_sums

_MOST_KEPT = 64  # INCRIS tries every number of recent ratios up to this, and all of them


def incris(trace: Trace) -> float:
    """Each reward keeps the number of recent ratios with the least estimated error.

    Biased and consistent.
    """
    layout, weights = trace.layout, trace.weights
    count, times = layout.episodes, np.arange(layout.longest)
    if count < 2:
        raise UndefinedError("INCRIS needs two or more episodes.")
    best, least = np.zeros(layout.longest), np.full(layout.longest, np.inf)
    with np.errstate(over="ignore", invalid="ignore"):
        full = np.exp(weights.logs) * trace.terms
        full_mean = layout.totals(full) / count
        mean_weight = np.append(1, np.exp(weights.log_totals) / count)  # of the first k ratios

        def consider(values: Floats, dropped_mean: Floats) -> None:
            mean = layout.totals(values) / count
            variance = np.maximum(layout.totals(values**2) / count - mean**2, 0) / (count - 1)
            error = ((full_mean - dropped_mean * mean) * count / (count - 1)) ** 2 + variance
            better = (error <= least) & np.isfinite(error)
            best[better], least[better] = mean[better], error[better]

        values = trace.terms
        for kept in range(min(layout.longest, _MOST_KEPT + 1)):
            consider(values, mean_weight[np.maximum(times + 1 - kept, 0)])
            values = values * np.where(layout.step >= kept, np.roll(weights.ratio, kept), 1)
        consider(full, np.ones(layout.longest))
    if not np.isfinite(least).all():
        raise UndefinedError("The weights are too large to estimate INCRIS's errors.")
    return float(best.sum())


def restarted(trace: Trace, resets: Bools) -> Floats:
    """PDIS whose weight starts afresh at these steps.

    Unbiased if the state there is Markov and has the same distribution under both policies.
    """
    offsets = trace.layout.offsets
    pieces = Layout(np.union1d(offsets, np.flatnonzero(resets)))
    return run_sums(Weights(pieces, trace.weights.ratio).running * trace.terms, offsets)
