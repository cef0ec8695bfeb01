"""Rows of cells as a person laid them out: titles above the header, and blank rows anywhere."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, zip_longest

from armor.errors import InputError
from armor.tables.columns import Column, factorise
from armor.tables.source import Source
from armor.tables.spellings import NUMBER_PATTERN, evident_mark, typed_column, unguarded

SAMPLE_ROWS = 200
Row = Sequence[str]


def filled_width(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def header_place(rows: Sequence[Row]) -> int | None:
    """The first row as full as most are, or a fairly full one above it that alone has no number."""
    widths = [filled_width(row) for row in rows[:SAMPLE_ROWS]]
    counts = Counter(filter(None, reversed(widths)))
    if not counts:
        return None
    usual = max(counts, key=lambda width: counts[width] * width)
    full = next(place for place, width in enumerate(widths) if width >= usual)
    # A header may leave cells empty, as data frames do above their index.
    wordy = [
        place
        for place in range(full + 1)
        if widths[place] > usual / 2
        and not any(NUMBER_PATTERN.fullmatch(cell.strip()) for cell in rows[place])
    ]
    return max(wordy, key=widths.__getitem__, default=full)


def data_places(rows: Sequence[Row], header: int) -> list[int]:
    """The rows below the header, but for blank ones and repeats of the header."""
    names = rows[header]
    if len(names) == 1:  # only `""` can mark a missing value here
        return [place for place in range(header + 1, len(rows)) if rows[place]]
    places = range(header + 1, len(rows))
    return [place for place in places if "".join(rows[place]).strip() and rows[place] != names]


def decimal_mark_of(rows: Sequence[Row]) -> str | None:
    return evident_mark(chain.from_iterable(rows[(header_place(rows) or 0) + 1 : SAMPLE_ROWS]))


def names_in(header: Row) -> tuple[str, ...]:
    return tuple(unguarded(" ".join(cell.split())) for cell in header)


class Grid(Source):
    """Row numbers are those that a spreadsheet shows."""

    def __init__(self, name: str, rows: Sequence[Row]) -> None:
        self.name, self._decimal_mark = name, decimal_mark_of(rows)
        place = header_place(rows)
        if place is None:
            raise InputError("The file is empty.", "Give a header and rows.", file=name)
        header = rows[place]
        self._names = names_in(header)
        self._places = data_places(rows, place)
        body = [rows[index] for index in self._places]
        if set(map(len, body)) - {len(header)}:
            self._check_widths(body)
        self._cells = list(zip_longest(*body, fillvalue=""))

    def _check_widths(self, body: Sequence[Row]) -> None:
        named = max((place + 1 for place, name in enumerate(self._names) if name), default=0)
        for index, row in enumerate(body):
            if len(row) < named or filled_width(row[len(self._names) :]):
                raise self.error(
                    index,
                    None,
                    f"The header has {named} cells, but this row has {len(row)}.",
                    "Complete or remove the row, and quote any cell that holds the separator.",
                )

    @property
    def names(self) -> tuple[str, ...]:
        return self._names

    @property
    def size(self) -> int:
        return len(self._places)

    def load(self, name: str) -> Column:
        place = self._names.index(name)
        cells = self._cells[place] if place < len(self._cells) else [""] * self.size
        return typed_column(*factorise(cells), self._decimal_mark)

    def row_number(self, index: int) -> int:
        return self._places[index] + 1
