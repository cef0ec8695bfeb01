"""Group means, pulled towards 0 as far as their noise warrants."""

import numpy as np

from armor.kernel.arrays import Floats, Ints

_PRIOR_COUNTS = 2.0 ** np.arange(-3, 15, 0.5)


def prior_count(counts: Floats, sums: Floats, variance: Floats | float) -> float:
    """The k for which sum / (count + k) best estimates each group's mean (empirical Bayes).

    Means are taken as normal about 0 with variance `variance / k`, and `variance` is that of one
    observation. A few groups say little about k, so this averages over its posterior.
    """
    seen = (counts > 0) & (np.asarray(variance) > 0)
    squares = (sums**2 / np.maximum(counts * variance, 1e-300))[seen]
    sizes, group = np.unique(counts[seen], return_inverse=True)
    inflation = 1 + sizes / _PRIOR_COUNTS[:, None]
    fit = np.log(inflation) @ np.bincount(group) + (1 / inflation) @ np.bincount(group, squares)
    posterior = np.exp((fit.min() - fit) / 2)
    return float(np.exp(posterior @ np.log(_PRIOR_COUNTS) / posterior.sum()))


def shrunk_means(group: Ints, values: Floats, groups: int) -> Floats:
    counts = np.bincount(group, minlength=groups).astype(np.float64)
    sums = np.bincount(group, values, groups).astype(np.float64)
    return sums / (counts + prior_count(counts, sums, float(np.mean(values**2))))
