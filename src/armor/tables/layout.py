"""How a person laid a table out: its separator, titles above the header, and notes below it."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import StringIO
from itertools import chain, islice

from armor.errors import InputError
from armor.tables.spellings import NUMBER, evident_mark, unguarded

SAMPLE_ROWS = 200
Row = Sequence[str]
_FLOAT = re.compile(r"(?=.{16})-?[0-9]{1,7}\.[0-9]+")
_NOTE = re.compile(r"```|\(\d+ rows?|(?:sources?|notes?) ?:|[*#†]+ ?\w+ \w", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Row
    header_rows: int  # down to the header
    header_lines: int  # more, where cells hold line breaks
    mark: str | None  # of decimals
    doubts: dict[str, str]
    is_padded: bool  # with a space after the separator
    floats: tuple[int, ...]  # the columns that seem to hold floats printed in full

    @classmethod
    def of(cls, name: str, text: str, separators: str = "\t;,|") -> Layout:
        """From a file's start. The separator is the one that cuts most rows into equal parts."""
        present = [mark for mark in separators if mark in text or mark == separators[0]]
        samples = {mark: list(islice(rows_in(text, mark), SAMPLE_ROWS)) for mark in present}
        separator, sample = max(samples.items(), key=lambda sample: _evenness(sample[1]))
        place = header_place(sample)
        if place is None:
            problem = "Its first rows hold no header." if text.strip() else "The file is empty."
            raise InputError(problem, "Give a header and rows.", file=name)
        header, body = list(sample[place]), sample[place + 1 :]
        while not header[-1].strip() and not any(filled_width(r[len(header) - 1 :]) for r in body):
            header.pop()
        above = (re.findall(r"\r\n?|\n", cell) for cell in chain(*sample[: place + 1]))
        mark, doubts = evident_mark(chain(*body)), {}
        # Semicolons come from places where 1.234 is over a thousand, but not only from those.
        if separator == ";" and mark is None:
            doubts = {
                _name(
                    title
                ): f"Row {number} holds {cell}, whose point may mark decimals or thousands."
                for number, row in reversed(list(enumerate(body, place + 2)))
                for title, cell in zip(header, row, strict=False)
                if re.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{3}", cell)
            }
        floats = tuple(
            place
            for place, cells in zip(range(len(header)), zip(*body[:9], strict=False), strict=False)
            if len(set(filter(_FLOAT.fullmatch, cells))) > 4
        )
        lines = place + 1 + sum(map(len, above))
        return cls(
            separator,
            header,
            place + 1,
            lines,
            mark,
            doubts,
            f"{separator} " in text[:9999],
            floats,
        )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(_name, self.header))

    def is_data(self, row: Row) -> bool:
        """Not blank, nor the header again. In a single column, `""` is a missing value."""
        if len(self.header) == 1:
            return bool(row)
        return filled_width(row) > 0 and list(row[: len(self.header)]) != self.header

    def footnote_lines(self, last_lines: Sequence[str]) -> int:
        """How many of a file's last lines are remarks in one cell each, such as `Source: CRM`."""
        rows = [next(rows_in(line, self.separator), []) for line in last_lines]
        count = 0
        for back, row in enumerate(reversed(rows if len(self.header) > 1 else []), 1):
            if filled_width(row[1:]) or last_lines[-back].count('"') % 2:
                break
            if filled_width(row):
                apart = back < len(rows) and not filled_width(rows[-back - 1])
                if not re.search(r"\S \S|^```", row[0]):
                    break
                count = back if apart or _NOTE.match(row[0]) else count
        return count


def rows_in(text: str, separator: str) -> Iterator[Row]:
    """For the layout and for row numbers. No value is read this way."""
    with suppress(csv.Error):
        yield from csv.reader(
            StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
        )


def filled_width(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def header_place(rows: Sequence[Row]) -> int | None:
    """The first row as full as most are, or a fairly full one above it that alone has no number."""
    widths = [filled_width(row) for row in rows[:SAMPLE_ROWS]]
    counts = Counter(filter(None, reversed(widths)))
    if not counts:
        return None
    usual = max(counts, key=lambda width: counts[width] * width)
    full = next(place for place, width in enumerate(widths) if width >= usual)
    wordy = [not any(NUMBER.fullmatch(cell.strip()) for cell in row) for row in rows[: full + 2]]
    # A data frame leaves the cell above its index empty.
    above = rows[full - 1] if full else ()
    indexed = len(above) == usual > 1 and not above[0].strip() and widths[full - 1] == usual - 1
    if indexed and (wordy[-1] or not wordy[full]):
        return full - 1
    fitting = [place for place in range(full + 1) if widths[place] > usual / 2 and wordy[place]]
    return max(fitting, key=widths.__getitem__, default=full)


def _name(cell: str) -> str:
    return unguarded(" ".join(cell.split()))


def _evenness(rows: list[Row]) -> int:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values(), default=0)
