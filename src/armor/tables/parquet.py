"""Parquet files as one run of rows, of which any stretch can be read alone."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, SupportsInt

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Ints, offsets_of
from armor.tables.columns import Rows
from armor.tables.files import files_of, is_parquet, is_path
from armor.tables.source import RowsSource, Source
from armor.tables.stack import Stack


@dataclass(frozen=True, eq=False)
class ParquetFiles:
    name: str
    files: tuple[Path, ...]  # absolute, so that any worker finds them
    offsets: Ints
    stacked: bool  # named as a folder or a pattern

    @classmethod
    def of(cls, source: Any) -> ParquetFiles | None:
        """None unless `source` names Parquet files alone."""
        if not is_path(source) or not all(map(is_parquet, files := files_of(str(source)))):
            return None
        from armor.tables.sql import parquet_rows

        offsets = offsets_of(np.array(list(map(parquet_rows, files))))
        stacked = files != [Path(source).expanduser()]
        return cls(str(source), tuple(file.absolute() for file in files), offsets, stacked)

    @property
    def size(self) -> int:
        return int(self.offsets[-1])

    def stretch(self, start: int, stop: int) -> Source:
        from armor.tables.sql import read_parquet

        places = range(self._place(start), self._place(stop - 1) + 1)
        firsts = self.offsets[places].tolist()
        parts = [
            read_parquet(self.files[place], range(max(start - first, 0), stop - first))
            for place, first in zip(places, firsts, strict=True)
        ]
        return Stack(self.name, parts) if self.stacked else parts[0]

    def error(self, row: int, column: str | None, problem: str, cure: str) -> InputError:
        place = self._place(row)
        file = str(self.files[place]) if self.stacked else self.name
        number = row - int(self.offsets[place]) + 1
        return InputError(problem, cure, file=file, row=number, column=column)

    def _place(self, row: int) -> int:
        return int(np.searchsorted(self.offsets, row, side="right")) - 1


class Excerpt(RowsSource):
    """Some rows of Parquet files, which still know where they stood."""

    def __init__(self, whole: ParquetFiles, rows: Rows, row_places: Ints) -> None:
        super().__init__(whole.name, rows)
        self.whole, self.row_places, self.unmatched = whole, row_places, []

    def places(self, rows: Ints) -> Ints:
        return self.row_places[rows]

    def error(self, index: SupportsInt, column: str | None, problem: str, cure: str) -> InputError:
        return self.whole.error(int(self.row_places[int(index)]), column, problem, cure)
