"""MAGIC (Thomas and Brunskill, 2016): weights for the first steps, and the model for the rest."""

from math import sqrt

import numpy as np

from armor.estimators.resampling import Grouped
from armor.estimators.trace import UndefinedError
from armor.kernel.arrays import Floats

_RESAMPLES = 200
_MOST_LENGTHS = 40


def magic(grouped: Grouped, seed: int = 0) -> float:
    """The blend of switching times with the least estimated error. Consistent, and biased."""
    if len(grouped.sizes) < 2:
        raise UndefinedError("MAGIC needs two or more independent episodes.")
    low, high = np.quantile(grouped.resampled(_RESAMPLES, seed), [0.05, 0.95])
    returns, blend = blended(grouped, low, high)
    return float(returns @ blend)


def blended(grouped: Grouped, low: float, high: float) -> tuple[Floats, Floats]:
    """Estimates from the model's alone to WDR, and their weights, given an interval for WDR."""
    from scipy.optimize import nnls

    groups, longest = grouped.terms.shape
    parts = np.column_stack([grouped.starts / grouped.sizes.sum(), grouped.terms]).cumsum(axis=1)
    if longest > _MOST_LENGTHS:
        lengths = np.geomspace(1, longest + 1, _MOST_LENGTHS).round().astype(np.int64) - 1
        parts = parts[:, np.unique(lengths)]
    returns = parts.sum(axis=0)
    low, high = min(low, returns[-1]), max(high, returns[-1])
    bias = np.maximum(0, np.maximum(low - returns, returns - high))
    noise = parts - np.outer(grouped.sizes / grouped.sizes.sum(), returns)
    # |error·x|² is the estimated squared error of a blend x. The last row asks that x sum to 1.
    error = np.vstack([sqrt(groups / (groups - 1)) * noise, bias])
    system = np.vstack([error / (np.abs(error).max() or 1), np.ones(len(returns))])
    blend, _ = nnls(system, np.eye(1, len(system), len(system) - 1)[0], maxiter=100 * len(returns))
    return returns, blend / blend.sum()
