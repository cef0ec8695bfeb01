"""Rows of cells as a person laid them out: titles above the header, and blank rows anywhere."""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from armor.errors import InputError
from armor.tables.columns import Column, factorise
from armor.tables.source import Source
from armor.tables.spellings import typed_column, unguarded

SAMPLE_ROWS = 200
Row = Sequence[str]


def filled_width(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def header_place(rows: Sequence[Row]) -> int | None:
    """The first row that is about as wide as the table; titles above it are narrower."""
    widths = [filled_width(row) for row in rows[:SAMPLE_ROWS]]
    counts = Counter(filter(None, reversed(widths)))
    if not counts:
        return None
    usual = max(counts, key=lambda width: counts[width] * width)
    for place, width in enumerate(widths):
        # Data frames leave the header of their index empty.
        indexed = width == usual - 1 > 0 and not rows[place][0].strip()
        if width >= usual or indexed or width > max(2, usual / 2):
            return place
    return None


def names_in(header: Row) -> tuple[str, ...]:
    return tuple(unguarded(" ".join(cell.split())) for cell in header)


class Grid(Source):
    """Row numbers are those that a spreadsheet shows."""

    def __init__(self, name: str, rows: Sequence[Row], *, decimal_comma: bool = False) -> None:
        self.name, self._decimal_comma = name, decimal_comma
        place = header_place(rows)
        if place is None:
            raise InputError("The file is empty.", "Give a header and rows.", file=name)
        header = rows[place]
        self._names = names_in(header)
        self._places = [
            index
            for index in range(place + 1, len(rows))
            if "".join(rows[index]).strip() and rows[index] != header
        ]
        body = [rows[index] for index in self._places]
        if set(map(len, body)) - {len(header)}:
            self._check_widths(body)
        self._cells = list(zip_longest(*body, fillvalue=""))

    def _check_widths(self, body: Sequence[Row]) -> None:
        named = max(place for place, name in enumerate(self._names) if name) + 1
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
        return typed_column(*factorise(cells), decimal_comma=self._decimal_comma)

    def row_number(self, index: int) -> int:
        return self._places[index] + 1
