"""Dates and times as seconds since 1970."""

import numpy as np

from armor.kernel.arrays import Floats
from armor.tables.columns import NumberColumn, TimeColumn
from armor.tables.source import Source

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
_SEPARATORS = r"^(\w+)[-./ ]+(\w+)[-./ ]+(\d+)T?"


def times_in(table: Source, name: str) -> Floats:
    """Numbers as they are, and dates as seconds, in UTC if no zone is given; NaN where missing."""
    if (seconds := table.iso_seconds(table.resolve(name))) is not None:
        return seconds
    column = table.column(name)
    if isinstance(column, NumberColumn):
        return column.numbers
    if isinstance(column, TimeColumn):
        return (column.values - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    codes, labels = column.labels
    if not any(":" in label for label in labels[-9:]) and column.numbers is not None:
        return column.numbers
    day_first, month_first = (times[codes] for times in _parsed(list(labels)))
    given = ~table.missing(name)
    readings = [times for times in (day_first, month_first) if not np.isnan(times[given]).any()]
    if not readings:
        row = max(np.argmax(np.isnan(times) & given) for times in (day_first, month_first))
        problem = f"{labels[codes[row]][:60]!r} is not a date, or not spelled like the others."
        raise table.error(row, name, problem, "Write dates like 2024-02-01 13:45:00.")
    if (np.diff(readings[-1][np.argsort(readings[0])]) < 0).any():
        row = np.argmax((day_first != month_first) & given)
        problem = f"{labels[codes[row]]!r} is ambiguous: the day or the month may come first."
        raise table.error(row, name, problem, "Write dates like 2024-02-01.")
    return readings[0]


def _parsed(labels: list[str]) -> list[Floats]:
    """The seconds if days come first, and if months do."""
    from armor.tables.sql import connect, literal

    spaced = f"regexp_replace(replace(x, ',', ' '), '{_SEPARATORS}', '\\1 \\2 \\3 ')"
    spaced = f"trim(regexp_replace({spaced}, ' +', ' ', 'g'))"
    iso = r"epoch(try_cast(regexp_replace(x, '^(.{4}).(\d+).', '\1-\2-') as timestamptz))"
    readings = []
    with connect() as connection:
        connection.register("labels", {"x": np.array(labels, dtype=object)})
        for order in ("%d %m", "%m %d"):
            dates = [f"{order} {year}" for year in _YEARS] + _NAMED
            layouts = ", ".join(literal(date + clock) for date in dates for clock in _CLOCKS)
            other = f"epoch(try_strptime({spaced}, [{layouts}]))"
            seconds = f"case when regexp_matches(x, '^[0-9]{{4}}[-/.]') then {iso} else {other} end"
            query = f"select coalesce({seconds}, 'nan'::double) as x from labels"
            readings.append(
                np.asarray(connection.execute(query).fetchnumpy()["x"], dtype=np.float64)
            )
    return readings
