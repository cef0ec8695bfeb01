"""The CUT bound (Thomas, Theocharous and Ghavamzadeh, 2015): cap the scores, then Bernstein."""

from dataclasses import replace

import numpy as np

from armor.bounds.bernstein import bernstein, from_moments
from armor.bounds.method import Sample
from armor.kernel.arrays import Floats

TUNING_SHARE = 0.2
_FEWEST_TO_TUNE = 2


def cut(sample: Sample) -> float:
    """For independent scores with no ceiling. A random fifth tunes the cap; the rest is bounded."""
    shuffled = np.random.default_rng(sample.seed).permutation(sample.values)
    tuning, rest = np.split(shuffled, [_tuning_size(sample.size)])
    cutoff, _ = best_cutoff(tuning, len(rest), sample.delta)
    return capped(replace(sample, values=rest), cutoff)


def predict_cut(sample: Sample, size: int) -> float:
    return best_cutoff(sample.values, size - _tuning_size(size), sample.delta)[1]


def capped(sample: Sample, cutoff: float) -> float:
    """The bound for a cap fixed without seeing the sample. Capping only lowers the mean."""
    return bernstein(replace(sample, values=np.minimum(sample.values, cutoff), ceiling=cutoff))


def best_cutoff(values: Floats, size: int, delta: float) -> tuple[float, float]:
    """The cap that promises the highest bound on `size` further scores, and that bound."""
    ordered, count = np.sort(values), len(values)
    if ordered[-1] == 0:
        return 1.0, float(from_moments(0.0, 0.0, 1.0, size, delta))
    # Each positive score is tried as the cap: it and all later ones then equal it.
    capped_count = count - np.arange(1, count + 1)
    mean = (np.cumsum(ordered) + capped_count * ordered) / count
    square = (np.cumsum(ordered**2) + capped_count * ordered**2) / count
    variance = np.maximum(square - mean**2, 0) * count / (count - 1)
    promised = np.where(ordered > 0, from_moments(mean, variance, ordered, size, delta), -np.inf)
    best = promised.argmax()
    return float(ordered[best]), float(promised[best])


def _tuning_size(size: int) -> int:
    return max(_FEWEST_TO_TUNE, round(TUNING_SHARE * size))
