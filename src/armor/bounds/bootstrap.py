"""Bootstrap bounds: percentile, and Efron's bias-corrected and accelerated one (1987)."""

from collections.abc import Iterator
from math import sqrt

import numpy as np
from scipy.special import ndtr, ndtri

from armor.bounds.method import Sample
from armor.kernel.arrays import Floats, Ints

RESAMPLES = 2000
_BATCH = 2**17  # draws at a time, so that they stay in the cache
_MOST_FOR_32_BITS = 2**20
_FEW_VALUES = 30  # with this many rows to a distinct value, drawing counts is the quicker way


def percentile(sample: Sample) -> float:
    sample = sample.pooled()
    return float(np.quantile(_resampled_means(sample, sample.size), sample.delta))


def bca(sample: Sample) -> float:
    sample = sample.pooled()
    return predict_bca(sample, sample.size)


def predict_bca(sample: Sample, size: int) -> float:
    mean = float(sample.values.mean())
    if np.ptp(sample.values) == 0:
        return float(sample.values[0])
    means = _resampled_means(sample, size)
    deviation = sample.values - mean
    deviation /= np.abs(deviation).max()
    skew = (deviation**2 @ deviation) / (deviation @ deviation) ** 1.5
    acceleration = skew / 6 * sqrt(sample.size / size)
    tied = np.abs(means - mean) <= 1e-9 * means.std()
    below = np.where(tied, 0.5, means < mean).mean()
    bias = ndtri(np.clip(below, 0.5 / RESAMPLES, 1 - 0.5 / RESAMPLES))
    z = bias + ndtri(sample.delta)
    stretch = 1 - acceleration * z
    return float(np.quantile(means, ndtr(bias + z / stretch) if stretch > 0 else sample.delta))


def resample_counts(size: int, resamples: int, seed: int, width: int) -> Iterator[Floats]:
    """Batches of resamples, each a row that says how often every item was drawn.

    `width` is how many numbers the caller will hold for each resample.
    """
    rng = np.random.default_rng(seed)
    rows = max(1, 2**21 // max(size, width))
    for done in range(0, resamples, rows):
        counts = np.empty((min(rows, resamples - done), size))
        drawn = (row for batch in _draws(size, size, len(counts), rng) for row in batch)
        for place, row in enumerate(drawn):
            counts[place] = np.bincount(row, minlength=size)
        yield counts


def _resampled_means(sample: Sample, size: int) -> Floats:
    rng = np.random.default_rng(sample.seed)
    distinct, counts = np.unique(sample.values, return_counts=True)
    if len(distinct) * _FEW_VALUES <= size:
        shares = counts / sample.size
        sums = [rng.multinomial(size, shares, 100) @ distinct for _ in range(RESAMPLES // 100)]
    else:
        batches = _draws(sample.size, size, RESAMPLES, rng)
        sums = [sample.values.take(batch, mode="wrap").sum(axis=1) for batch in batches]
    return np.concatenate(sums) / size


def _draws(items: int, size: int, resamples: int, rng: np.random.Generator) -> Iterator[Ints]:
    rows = max(1, _BATCH // size)
    for done in range(0, resamples, rows):
        count = min(rows, resamples - done) * size
        if items > _MOST_FOR_32_BITS:
            yield rng.integers(items, size=count).reshape(-1, size)
            continue
        # Twice as quick as `integers`; each item's chance is off by under items/2³² of itself.
        bits = rng.bit_generator.random_raw((count + 1) // 2).view(np.uint32)[:count]
        drawn = bits.astype(np.int64)
        drawn *= items
        drawn >>= 32
        yield drawn.reshape(-1, size)
