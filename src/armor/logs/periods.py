"""When episodes began, and ways to group them by that."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints
from armor.logs.log import Log
from armor.logs.suggestions import words_of
from armor.tables.source import Source
from armor.tables.times import times_in

PERIODS = 64
WEEKDAYS = ("Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed")  # from the first day of 1970
_DAY = 86_400
_SECONDS = (1e8, 1e11)  # numbers between these are taken for seconds since 1970
_CLOCK_WORDS = {"time", "timestamp", "ts", "date", "datetime", "dt", "day", "week", "month", "at"}
_START_WORDS = {"event", "created", "start", "started", "sent", "logged", "visit", "utc", "local"}
_START_WORDS |= {"assigned", "assignment", "exposure", "exposed", "enrolled", "enrolment", "send"}


def clock_like(table: Source, used: set[str]) -> list[str]:
    """Unused columns that are named as the date of a decision is."""
    named = ((name, set(words_of(name))) for name in table.names if name not in used)
    return [
        name
        for name, words in named
        if words & _CLOCK_WORDS and words <= _CLOCK_WORDS | _START_WORDS
    ]


def evident_times(table: Source, used: set[str], rows: Ints) -> Floats | None:
    """The times of these rows, from an unused column of dates, or of numbers that never fall."""
    for name in clock_like(table, used):
        try:
            times = times_in(table, name)[rows]
        except InputError:
            continue
        rising = (np.diff(times[np.argsort(rows)]) >= 0).all()
        if np.isfinite(times).all() and np.ptp(times) > 0 and (rising or times.min() > 1e7):
            return times
    return None


@dataclass(frozen=True, eq=False)
class Periods:
    """`PERIODS` stretches that hold about as many episodes each; for dates, also their cycles."""

    edges: Floats
    dated: bool
    hourly: bool  # only a declared time is known to precede the action, which may set its own hour

    @classmethod
    def of(cls, log: Log) -> Periods | None:
        if log.when is None:
            return None
        sample = log.when[:: 1 + log.episodes // 100_000]
        dated = bool(_SECONDS[0] < sample.min() and sample.max() < _SECONDS[1])
        edges = np.quantile(sample, np.arange(1, PERIODS) / PERIODS, method="higher")
        return cls(edges, dated, dated and log.time is not None)

    def groups(self, when: Floats) -> dict[str, tuple[Ints, int]]:
        """For each way of grouping, each episode's group and their number."""
        found = {"period": (np.searchsorted(self.edges, when, side="right"), PERIODS)}
        if self.dated:
            found["weekday"] = (when / _DAY).astype(np.int64) % 7, 7
        if self.hourly:
            found["hour"] = (when / 3600).astype(np.int64) % 24, 24
        return found
