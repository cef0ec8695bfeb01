"""The empirical Bernstein bound of Maurer and Pontil (2009)."""

from math import log
from typing import Any

import numpy as np

from armor.bounds.method import Sample


def bernstein(sample: Sample) -> float:
    """For independent scores. The ceiling counts as 1/n rather than Hoeffding's 1/√n."""
    return predict_bernstein(sample, sample.size)


def predict_bernstein(sample: Sample, size: int) -> float:
    mean, variance = sample.values.mean(), sample.values.var(ddof=1)
    return float(from_moments(mean, variance, sample.ceiling, size, sample.delta))


def from_moments(mean: Any, variance: Any, ceiling: Any, size: int, delta: float) -> Any:
    """The bound for one set of moments, or for arrays of them."""
    level = log(2 / delta)
    return mean - np.sqrt(2 * variance * level / size) - 7 * ceiling * level / (3 * (size - 1))
