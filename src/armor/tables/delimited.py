"""CSV and its kin. Python's reader defines the result; DuckDB speeds up large, regular files."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from io import StringIO
from itertools import chain, islice
from pathlib import Path

from armor.errors import InputError
from armor.tables.files import decoded, read_bytes
from armor.tables.grid import (
    SAMPLE_ROWS,
    Grid,
    Row,
    data_places,
    decimal_mark_of,
    header_place,
    names_in,
)
from armor.tables.source import Source

SMALL_BYTES = 2**20  # below this, loading DuckDB takes longer than reading the file
_SAMPLE_BYTES = 2**20


def read_delimited(path: Path) -> Source:
    start = read_bytes(path, _SAMPLE_BYTES)
    if len(start) >= SMALL_BYTES and (table := _read_large(path, start)):
        return table
    text = decoded(read_bytes(path), str(path))
    separator, sample = _layout(text)
    table = Grid(str(path), _rows(str(path), text, separator))
    return _with_doubts(table, separator, sample)


def _reader(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    lines = StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _rows(name: str, text: str, separator: str) -> list[Row]:
    rows: list[Row] = []
    try:
        # The garbage collector stops tracking tuples of text, and would rescan lists.
        rows.extend(map(tuple, _reader(text, separator, strict=True)))
    except csv.Error:
        raise InputError(
            "A quote is left open or has text after it, or a cell is over 128 KiB.",
            'Put quotes around the whole cell, and write a quote inside it as "".',
            file=name,
            row=len(rows) + 1,
        ) from None
    return rows


def _layout(text: str) -> tuple[str, list[Row]]:
    """The separator that cuts most of the first rows into equally many cells, and those rows."""
    samples: dict[str, list[Row]] = {}
    for separator in "\t;,|":
        samples[separator] = []
        with suppress(csv.Error):
            rows = _reader(text[:_SAMPLE_BYTES], separator, strict=False)
            samples[separator].extend(islice(rows, SAMPLE_ROWS))
    return max(samples.items(), key=lambda sample: _evenness(sample[1]))


def _evenness(rows: list[Row]) -> int:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values(), default=0)


def _with_doubts(table: Source, separator: str, sample: list[Row]) -> Source:
    """Semicolons come from places where 1.234 is over a thousand, but not only from those."""
    if separator == ";" and decimal_mark_of(sample) is None:
        table.doubts = {
            name: f"Row {number} holds {cell}, whose point may mark decimals or thousands."
            for number, row in reversed(list(enumerate(sample, 1)))
            for name, cell in zip(table.names, row, strict=False)
            if re.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{3}", cell)
        }
    return table


def _read_large(path: Path, start: bytes) -> Source | None:
    from armor.tables.sql import SqlTable, load_csv

    separator, sample = _layout(start.decode("utf-8-sig", errors="replace"))
    place = header_place(sample)
    if place is None or len(header := sample[place]) == 1 or b"\0" in start:
        return None
    if path.stat().st_size < len(header) * SMALL_BYTES / 100:  # DuckDB takes time for each column
        return None
    # DuckDB skips lines, not rows, and does not check their encoding.
    if {"\n", "\r", "\ufffd"} & set("".join(chain.from_iterable(sample[: place + 1]))):
        return None
    connection = load_csv(path, separator, place + 1, header)
    if connection is None:
        return None

    def row_number(index: int) -> int:
        rows = _rows(str(path), decoded(read_bytes(path), str(path)), separator)
        return data_places(rows, place)[index] + 1

    names, mark = names_in(header), decimal_mark_of(sample)
    table = SqlTable(str(path), connection, header=names, row_number=row_number, decimal_mark=mark)
    return _with_doubts(table, separator, sample)
