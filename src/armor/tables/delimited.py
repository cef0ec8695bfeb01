"""CSV and its kin."""

import csv
from collections import Counter
from io import StringIO
from itertools import chain, islice
from pathlib import Path

from armor.errors import InputError
from armor.tables.files import decoded, read_bytes
from armor.tables.grid import SAMPLE_ROWS, Grid
from armor.tables.source import Source
from armor.tables.spellings import uses_decimal_commas


def read_delimited(path: Path) -> Source:
    text = decoded(read_bytes(path), str(path))
    separator = max("\t;,|", key=lambda mark: _evidence(text[: 2**16], mark))
    rows: list[list[str]] = []
    try:
        rows.extend(
            csv.reader(StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        )
    except csv.Error as error:
        raise InputError(
            f"{error}.", "Close the quote.", file=str(path), row=len(rows) + 1
        ) from None
    comma = separator != "," and uses_decimal_commas(chain.from_iterable(rows[:SAMPLE_ROWS]))
    return Grid(str(path), rows, decimal_comma=comma)


def _evidence(text: str, separator: str) -> int:
    rows = islice(csv.reader(StringIO(text, newline=""), delimiter=separator), SAMPLE_ROWS)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
