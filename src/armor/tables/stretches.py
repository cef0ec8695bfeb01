"""Parquet and CSV files as one run of rows, of which any stretch can be read alone."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, SupportsInt

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Ints, offsets_of
from armor.tables.columns import Rows
from armor.tables.delimited import Delimited
from armor.tables.files import files_of, is_path, path_of, read_bytes, without_secrets
from armor.tables.read import format_of
from armor.tables.source import RowsSource, Source
from armor.tables.stack import Stack

BLOCK_BYTES = 2**23


@dataclass(frozen=True)
class _Piece:
    """A Parquet file, or a block of a CSV file."""

    path: Path
    size: int
    csv: Delimited | None = None
    start: int = 0  # in bytes
    first: int = 0  # the rows of the file before it

    def read(self, rows: range) -> Source:
        from armor.tables.cells import read_block
        from armor.tables.typed import read_parquet

        if self.csv is None:
            return read_parquet(self.path, rows)
        return read_block(next(self.csv.blocks(BLOCK_BYTES, self.start)), self.first, rows)


@dataclass(frozen=True, eq=False)
class Stretches:
    name: str
    files: tuple[Path, ...]  # absolute, so that any worker finds them
    pieces: tuple[_Piece, ...]
    offsets: Ints
    stacked: bool  # named as a folder or a pattern

    @classmethod
    def of(cls, source: Any, least_csv_rows: float = float("inf")) -> Stretches | None:
        """None unless `source` names Parquet files alone, or unpacked CSV of about that many rows.

        CSV files take a pass to count their rows.
        """
        if not is_path(source):
            return None
        found = files_of(name := str(source))
        files = tuple(file.absolute() for file in found)
        if all(format_of(file) == "parquet" for file in files):
            from armor.tables.typed import parquet_rows

            pieces = [_Piece(file, parquet_rows(file)) for file in files]
        elif all(map(_is_plain_csv, files)) and sum(map(_lines, files)) > least_csv_rows:
            pieces = [piece for file in files for piece in _blocks(file)]
        else:
            return None
        offsets = offsets_of(np.array([piece.size for piece in pieces]))
        return cls(without_secrets(name), files, tuple(pieces), offsets, found != [path_of(name)])

    @property
    def size(self) -> int:
        return int(self.offsets[-1])

    def stretch(self, start: int, stop: int) -> Source:
        places = range(self._place(start), self._place(min(stop, self.size) - 1) + 1)
        parts = [
            self.pieces[place].read(range(max(start - first, 0), stop - first))
            for place, first in zip(places, self.offsets[places].tolist(), strict=True)
        ]
        alone = len(parts) == 1 and not self.stacked
        return parts[0] if alone else Stack(self.name, parts, partitioned=self.stacked)

    def error(self, row: int, column: str | None, problem: str, cure: str) -> InputError:
        place = self._place(row)
        piece = self.pieces[place]
        file, index = str(piece.path), piece.first + row - int(self.offsets[place])
        number = piece.csv.row_number(index) if piece.csv else index + 1
        return InputError(
            problem, cure, file=file if self.stacked else self.name, row=number, column=column
        )

    def _place(self, row: int) -> int:
        return int(np.searchsorted(self.offsets, row, side="right")) - 1


def _is_plain_csv(path: Path) -> bool:
    if format_of(path) != "csv" or path.suffix.lower() not in (".csv", ".tsv"):
        return False
    return b"\0" not in read_bytes(path, 4096)


def _lines(path: Path) -> float:
    """An estimate."""
    start = read_bytes(path, 2**16)
    return start.count(b"\n") * path.stat().st_size / max(len(start), 1)


def _blocks(path: Path) -> list[_Piece]:
    from armor.tables.cells import read_block

    file, pieces, first = Delimited(str(path), path), [], 0
    for block in file.blocks(BLOCK_BYTES):
        pieces.append(_Piece(path, read_block(block).size, file, block.start, first))
        first += pieces[-1].size
    del file.head  # which would travel to every worker
    return pieces


class Excerpt(RowsSource):
    """Some rows of files, which still know where they stood."""

    def __init__(self, whole: Stretches, rows: Rows, row_places: Ints) -> None:
        super().__init__(whole.name, rows)
        self.whole, self.row_places, self.unmatched = whole, row_places, []

    def places(self, rows: Ints) -> Ints:
        return self.row_places[rows]

    def error(self, index: SupportsInt, column: str | None, problem: str, cure: str) -> InputError:
        return self.whole.error(int(self.row_places[int(index)]), column, problem, cure)
