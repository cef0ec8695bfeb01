"""The betting bounds of Waudby-Smith and Ramdas (2024), with their plug-in stakes."""

from math import log

import numpy as np

from armor.bounds.method import Sample
from armor.kernel.arrays import Floats

_MOST_AT_RISK = 0.5
_HALVINGS = 30


def plug_in(sample: Sample) -> float:
    """Stakes tuned to the sample's size. Each score may depend on the earlier ones."""
    return _bound(sample, np.full(sample.size, float(sample.size)))


def plug_in_anytime(sample: Sample) -> float:
    rows = np.arange(1.0, sample.size + 1)
    return _bound(sample, rows * np.log1p(rows))


def _bound(sample: Sample, planned_rows: Floats) -> float:
    values, goal = sample.values / sample.largest_mean, log(1 / sample.delta)
    seen = np.arange(2, sample.size + 2)
    means = np.minimum(1, (0.5 + np.cumsum(values)) / seen)
    variances = (0.25 + np.cumsum((values - means) ** 2)) / seen
    stakes = np.sqrt(2 * goal / (planned_rows * np.append(0.25, variances[:-1])))
    rejected, kept = 0.0, 1.0
    for _ in range(_HALVINGS):
        mean = (rejected + kept) / 2
        wealth = np.cumsum(np.log1p(np.minimum(stakes, _MOST_AT_RISK / mean) * (values - mean)))
        rejected, kept = (mean, kept) if wealth.max() >= goal else (rejected, mean)
    return rejected * sample.largest_mean
