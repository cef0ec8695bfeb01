"""Other orders in which to take a log: time by time, and unit by unit at random."""

from collections.abc import Iterator

import numpy as np

from armor.kernel.arrays import Ints
from armor.kernel.order import shuffled
from armor.logs.log import Log


def steps_by_time(offsets: Ints, *, backwards: bool = False) -> Iterator[Ints]:
    """Every episode's first step, then the second of those that have one, and so on."""
    lengths = np.diff(offsets)
    starts = offsets[:-1][np.argsort(-lengths, kind="stable")]
    running = len(lengths) - np.cumsum(np.bincount(lengths))[:-1]
    times = range(len(running))
    return (starts[: running[time]] + time for time in (reversed(times) if backwards else times))


def folds(log: Log, count: int, seed: int) -> Ints:
    """Each episode's fold. The folds have equally many units, and no cluster is divided."""
    return unit_numbers(log, seed) % count


def unit_numbers(log: Log, seed: int) -> Ints:
    """For each episode, its unit's place in an order that is blind to its contents and its time."""
    hashes = shuffled(log.unit_id, seed)
    return log.cached((unit_numbers, seed), lambda: np.unique(hashes, return_inverse=True)[1])
