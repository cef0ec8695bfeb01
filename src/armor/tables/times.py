"""Dates and times as seconds since 1970."""

import re

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.tables.columns import Rows, TimeColumn, column_of
from armor.tables.source import RowsSource, Source

_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %H:%M:%S%z", " %I:%M %p", " %I:%M:%S %p")
_YEARS = ("%y", "%Y")  # %Y would take 24 for the year 24
_NAMED = [
    layout.format(month=month, year=year)
    for layout in (
        "%d {month} {year}",
        "{month} %d {year}",
        "%a %d {month} {year}",
        "%A {month} %d {year}",
    )
    for month in ("%b", "%B")
    for year in _YEARS
]
_PARTS = r"^(\w+)[-./ ]+(\w+)[-./ ]+(\d+)[T:]?"
_SAS = r"^(\d\d?)([A-Za-z]{3})(\d\d)"
_RUN_TOGETHER = re.compile(r"([0-3]?[0-9])([0-3][0-9])((?:19[5-9]|20[0-9])[0-9])")
_YEAR = 365 * 86400


def seconds_of(text: str) -> float:
    """One date, read as `times_in` reads a column."""
    typed = RowsSource("", Rows({"": column_of([text])}, 1))
    try:
        return float(times_in(typed, "", exact=True)[0])
    except InputError as error:
        raise InputError(error.problem, error.cure) from None


def times_in(table: Source, name: str, *, exact: bool = False) -> Floats:
    """Numbers as they are, and dates as seconds, in UTC if no zone is given; NaN where missing.

    Dates that can be read in several ways are refused if their order depends on the way or, where
    the seconds must be `exact`, if those do.
    """
    if (seconds := table.iso_seconds(table.resolve(name))) is not None:
        return seconds
    column = table.column(name)
    if isinstance(column, TimeColumn):
        return (column.values - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    numbers = column.numbers
    if numbers is not None and not _may_be_dates(numbers):
        return numbers
    codes, labels = column.labels
    texts = list(labels)
    if numbers is not None:
        texts = [
            "/".join(found.groups()) if (found := _RUN_TOGETHER.fullmatch(x)) else "" for x in texts
        ]
    parsed, given = [times[codes] for times in _parsed(texts)], ~table.missing(name)
    readings = _plausible([times for times in parsed if not np.isnan(times[given]).any()])
    if not readings and numbers is not None:
        return numbers
    if not readings:
        row = max(np.argmax(np.isnan(times) & given) for times in parsed)
        problem = f"{labels[codes[row]][:60]!r} is not a date, or not spelled like the others."
        raise table.error(row, name, problem, "Write dates like 2024-02-01 13:45:00.")
    first, *others = readings
    for other in others:
        differs = (first != other) & given
        if differs.any() and (exact or (np.diff(other[np.argsort(first)]) < 0).any()):
            row = np.argmax(differs)
            problem = f"{labels[codes[row]]!r} is ambiguous: its parts fit in more than one order."
            raise table.error(row, name, problem, "Write dates like 2024-02-01.")
    return first


def _may_be_dates(numbers: Floats) -> bool:
    """Such as 31012024, which does not sort by time."""
    given = numbers[~np.isnan(numbers)]
    return len(given) > 0 and all(_RUN_TOGETHER.fullmatch(f"{x:.9g}") for x in given[:100])


def _plausible(readings: list[Floats]) -> list[Floats]:
    """Days taken for years would scatter a log over decades."""
    spans = [np.ptp(given) if len(given := times[~np.isnan(times)]) else 0 for times in readings]
    longest = max(10 * min(spans, default=0), _YEAR - 1)
    return [times for times, span in zip(readings, spans, strict=True) if span <= longest]


def _parsed(labels: list[str]) -> list[Floats]:
    """The seconds if days come first, if months do, and if years of two digits do."""
    from armor.tables.sql import connect, literal

    spaced = f"regexp_replace(replace(x, ',', ' '), '{_SAS}', '\\1 \\2 \\3')"
    spaced = f"regexp_replace({spaced}, '{_PARTS}', '\\1 \\2 \\3 ')"
    spaced = f"trim(regexp_replace({spaced}, ' +', ' ', 'g'))"
    iso = r"epoch(try_cast(regexp_replace(x, '^(.{4}).(\d+).', '\1-\2-') as timestamptz))"
    orders = [[f"{order} {year}" for year in _YEARS] + _NAMED for order in ("%d %m", "%m %d")]
    readings = []
    with connect() as connection:
        connection.register("labels", {"x": np.array(labels, dtype=object)})
        for dates in (*orders, ["%y %m %d"]):
            layouts = ", ".join(literal(date + clock) for date in dates for clock in _CLOCKS)
            other = f"epoch(try_strptime({spaced}, [{layouts}]))"
            seconds = f"case when regexp_matches(x, '^[0-9]{{4}}[-/.]') then {iso} else {other} end"
            query = f"select coalesce({seconds}, 'nan'::double) as x from labels"
            readings.append(np.asarray(connection.execute(query).fetchnumpy()["x"], np.float64))
            if len(readings) == 2 and not any(
                re.match(r"\d\d\D\d+\D\d\d?\b", x) for x in labels[-9:]
            ):
                break
    return readings
