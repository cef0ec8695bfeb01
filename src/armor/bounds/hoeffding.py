"""Hoeffding's inequality (1963)."""

from math import log, sqrt

from armor.bounds.method import Sample


def hoeffding(sample: Sample) -> float:
    """For independent scores. Its width follows the ceiling, however rarely a score nears it."""
    width = sample.ceiling * sqrt(log(1 / sample.delta) / (2 * sample.size))
    return float(sample.values.mean()) - width
