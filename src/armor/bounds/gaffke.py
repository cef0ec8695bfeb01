"""Gaffke's bound (2005): the Bayesian bootstrap, with one more observation at the floor.

It is Clopper and Pearson's bound on scores of 0 and 1. Its validity for all independent scores
was long a conjecture; the proof is a 2026 preprint by Vlassis and Thomas.
"""

from math import ceil, floor

import numpy as np

from armor.bounds.method import Sample
from armor.kernel.arrays import Floats

_EXACT_UP_TO = 100  # scores; the exact chance costs their number squared
_FEWEST_DRAWS, _MOST_DRAWS = 2000, 50_000
_WORK = 2_000_000  # random numbers, where that buys more than the fewest draws
_BATCH = 2**17


def gaffke(sample: Sample) -> float:
    """For independent scores with no ceiling, in any order. Not for a logger that adapts."""
    if sample.values.max() == 0:
        return 0.0
    return _exact(sample) if sample.size <= _EXACT_UP_TO else _simulated(sample.pooled())


def _exact(sample: Sample) -> float:
    from scipy.optimize import brentq

    top = sample.values.max()
    values = np.append(sample.values / top, 0)
    root = brentq(lambda mean: _chance_below(values - mean) - sample.delta, 0, 1, xtol=1e-13)
    return float(top * root)


def _chance_below(gaps: Floats) -> float:
    """The chance that Σ gap·E < 0 for independent exponentials E.

    The positive and negative terms race. Exponentials have no memory, so the state is only how
    many terms each side has used; one pass advances every state with the same total.
    """
    ups, downs = gaps[gaps > 0], -gaps[gaps < 0]
    if len(ups) == 0 or len(downs) == 0:
        return float(len(ups) == 0)
    chance = np.zeros(len(ups) + 1)
    chance[0] = 1
    for total in range(2, len(ups) + len(downs) + 1):
        first, last = max(1, total - len(downs)), min(len(ups), total - 1)
        up, down = ups[first - 1 : last], downs[total - last - 1 : total - first][::-1]
        mixed = down * chance[first - 1 : last] + up * chance[first : last + 1]
        chance[first : last + 1] = mixed / (up + down)
    return float(chance[-1])


def _simulated(sample: Sample) -> float:
    """An order statistic of simulated means, at a rank that keeps the bound valid."""
    rng = np.random.default_rng(sample.seed)
    values, counts = np.unique(np.append(sample.values, 0), return_counts=True)
    draws = max(_FEWEST_DRAWS, min(_MOST_DRAWS, _WORK // len(values)))
    draws = max(draws, min(_MOST_DRAWS, ceil(20 / sample.delta)))
    tied = np.flatnonzero(counts > 1)
    rows = max(1, _BATCH // len(values))
    means = []
    for done in range(0, draws, rows):
        weights = rng.standard_exponential((min(rows, draws - done), len(values)))
        weights[:, tied] = rng.standard_gamma(counts[tied], (len(weights), len(tied)))
        means.append(weights @ values / weights.sum(axis=1))
    rank = floor(sample.delta * (draws + 1))
    return float(np.sort(np.concatenate(means))[rank - 1]) if rank else 0.0
