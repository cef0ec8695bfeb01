"""When episodes began, and ways to group them by that."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints
from armor.logs.log import Log
from armor.logs.suggestions import words_of
from armor.tables.columns import Column, TimeColumn
from armor.tables.source import Source
from armor.tables.times import times_in

PERIODS = 64
WEEKDAYS = ("Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed")  # from the first day of 1970
DAY = 86_400
EPOCH_SECONDS = (1e8, 1e11)  # numbers between these are taken for seconds since 1970
_CLOCK_WORDS = {"time", "timestamp", "ts", "date", "datetime", "dt", "day", "week", "month", "at"}
_START_WORDS = {"event", "created", "start", "started", "sent", "logged", "visit", "utc", "local"}
_START_WORDS |= {"assigned", "assignment", "exposure", "exposed", "enrolled", "enrolment", "send"}
_START_WORDS |= {"ms", "us", "ns", "unix", "epoch"}
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4}|20\d\d[01]\d[0-3]\d$")


def clock_like(table: Source, used: set[str]) -> list[str]:
    """Unused columns that are named as the date of a decision is."""
    named = ((name, set(words_of(name))) for name in table.names if name not in used)
    return [
        name
        for name, words in named
        if words & _CLOCK_WORDS and words <= _CLOCK_WORDS | _START_WORDS
    ]


def is_dated(column: Column) -> bool:
    """By its first value."""
    first = column.take(np.arange(1))
    return isinstance(first, TimeColumn) or bool(_DATE.match(first.labels[1][first.labels[0][0]]))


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


def seconds_of(times: Floats) -> Floats | None:
    """Since 1970, if all these times are that, or a finer count of it."""
    return times / second if (second := _second(times)) else None


def _second(times: Floats) -> float | None:
    first, last = times.min(), times.max()
    units = (1, 1e3, 1e6, 1e9)
    return next(
        (u for u in units if EPOCH_SECONDS[0] * u < first and last < EPOCH_SECONDS[1] * u), None
    )


def timeline(log: Log) -> Floats | None:
    """When episodes began; or else their rows, unless those are in an order of their own."""
    if log.when is not None or log.settings.get("time") == "" or log.source.unmatched is not None:
        return log.when
    return None if is_sorted(log) else log.origin[log.offsets[:-1]].astype(np.float64)


def is_sorted(log: Log) -> bool:
    """Whether the rows stand by action or by reward, so that neighbours nearly always agree."""
    first = log.offsets[:-1]
    order = np.argsort(log.origin[first], kind="stable")
    for values in (log.action[first][order], np.add.reduceat(log.reward, first)[order]):
        changes = np.diff(values)
        counts = np.unique(values[:: 1 + len(values) // 10_000], return_counts=True)[1]
        usual = len(values) * (1 - counts @ counts / counts.sum() ** 2) / 2  # falls, if shuffled
        if min(np.sum(changes < 0), np.sum(changes > 0)) < (usual - 10) / 30:
            return True
    return False


@dataclass(frozen=True, eq=False)
class Periods:
    """`PERIODS` stretches that hold about as many episodes each; for dates, also their cycles."""

    edges: Floats
    second: float | None  # in the units of the times, if they are dates
    declared: bool  # only such a time is known to precede the action, which may set its own hour

    @classmethod
    def of(cls, log: Log) -> Periods | None:
        return None if log.when is None else cls.along(log.when, declared=log.time is not None)

    @classmethod
    def along(cls, when: Floats, *, declared: bool = True) -> Periods:
        sample = when[:: 1 + len(when) // 100_000]
        edges = np.quantile(sample, np.arange(1, PERIODS) / PERIODS, method="higher")
        return cls(edges, _second(when), declared)

    def period(self, when: Floats) -> Ints:
        return np.searchsorted(self.edges, when, side="right")

    def groups(self, when: Floats) -> dict[str, tuple[Ints, int]]:
        """For each way of grouping, each episode's group and their number."""
        if not self.second:
            return {"period": (self.period(when), PERIODS)}
        day, edges = (when / self.second // DAY).astype(np.int64), self.edges / self.second // DAY
        period = self.period(when) if self.declared else np.searchsorted(edges, day, side="right")
        found = {"period": (period, PERIODS), "weekday": (day % 7, 7)}
        if self.declared:
            found["hour"] = (when / self.second / 3600).astype(np.int64) % 24, 24
        return found
