"""A growing log's episodes, up to the first to arrive that may be unfinished.

Taking every finished one would favour those that end soon, which is itself an outcome.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from math import inf

import numpy as np

from armor.kernel.arrays import Bools, Floats, Ints
from armor.logs.arrival import arrival_order
from armor.logs.log import Log
from armor.logs.shards import Shards, over_chunks


@dataclass(frozen=True)
class Queue:
    """The time and the row at which the wait begins, in every shard alike."""

    end: tuple[float, float]

    @classmethod
    def of(cls, head: Log, whole: Log | Shards, horizon: int | None) -> Queue:
        since = inf
        if head.truncated is None:
            if head.end_time is None or head.one_step or head.waiting is not None:
                return cls((inf, inf))
            # Nothing says which have ended, so wait as long as the longest episode has lasted.
            latest, longest = np.max(list(over_chunks(whole, _reach, "Timing episodes")), axis=0)
            since = latest - longest if longest > 0 else inf
        first = partial(_first_running, horizon, since)
        return cls(min(over_chunks(whole, first, "Finding running episodes")))

    def finished(self, log: Log) -> Ints:
        """In order of arrival, where clusters make that matter."""
        time, row = arrivals(log)
        early = (time < self.end[0]) | ((time == self.end[0]) & (row < self.end[1]))
        order = arrival_order(log) if log.max_cluster_size else np.arange(log.episodes)
        return order[early[order]]


def arrivals(log: Log) -> tuple[Floats, Floats]:
    """Each episode's time, or else its row, and its row in the whole log."""
    row = log.source.places(log.origin[log.offsets[:-1]]).astype(np.float64)
    return row if log.time is None else log.time, row


def _reach(log: Log, _: int) -> tuple[float, float]:
    assert log.time is not None
    assert log.end_time is not None
    return log.end_time.max(), np.max(log.end_time - log.time)


def _first_running(horizon: int | None, since: float, log: Log, _: int) -> tuple[float, float]:
    time, row = arrivals(log)
    # A mark at the horizon means a time limit, but on a lone step, a reward still to come.
    running: Bools = (log.lengths != horizon) | log.one_step
    running &= time >= since if log.truncated is None else log.truncated
    first = float(time[running].min(initial=inf))
    return first, float(row[running & (time == first)].min(initial=inf))
