"""Anderson's bound (1969): the least mean within a band around the distribution function."""

from math import log, sqrt

import numpy as np

from armor.bounds.method import Sample


def anderson(sample: Sample) -> float:
    """For independent, identically distributed scores. It discards the top of the sample."""
    # Massart's one-sided constant is proved only for delta up to a half.
    level = log((1 if sample.delta <= 0.5 else 2) / sample.delta)
    band = sqrt(level / (2 * sample.size))
    above = np.maximum(1 - np.arange(sample.size) / sample.size - band, 0)
    return float(np.diff(np.sort(sample.values), prepend=0) @ above)
