"""pandas frames and dicts of columns. pandas itself is never imported."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.tables.columns import Column, TextColumn, TimeColumn, column_of, labels_of
from armor.tables.ids import ranks_of
from armor.tables.source import Source

MAX_VECTOR = 2000  # numbers in one cell, each of which becomes a column
_MANY_ROWS = 100_000


class Frame(Source):
    """A column of vectors `a` becomes `a_0`, `a_1` and so on."""

    def __init__(self, data: Any, name: str = "the data frame") -> None:
        self.name = name
        pairs = list(data.items())
        if not isinstance(data, Mapping):
            levels = [level for level in data.index.names if level and level not in data.columns]
            pairs += [(level, data.index.get_level_values(level)) for level in levels]
        self._columns = [
            part for key, values in pairs for part in self._plain(str(key).strip(), values)
        ]
        sizes = {
            len(ranks_of(values) if isinstance(values, Column) else values)
            for _, values in self._columns
        }
        if len(sizes) > 1:
            raise InputError(
                "The columns differ in length.", "Give one value for every row.", file=name
            )
        self._size = max(sizes, default=0)

    def _plain(self, name: str, values: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(values, Column):
            yield name, values
            return
        if isinstance(values, str) or not hasattr(values, "__len__"):
            values = [values]
        first = (
            values[0]
            if isinstance(values, np.ndarray) and len(values)
            else next(iter(values), None)
        )
        if not isinstance(first, list | tuple | np.ndarray):
            yield name, values
            return
        try:
            matrix = np.asarray(
                values if isinstance(values, np.ndarray) and values.ndim > 1 else list(values)
            )
        except ValueError:
            matrix = np.array([], dtype=object)
        if matrix.dtype.kind in "biuf" and np.size(first) <= MAX_VECTOR:
            parts = matrix.reshape(len(matrix), -1).T
            yield from ((f"{name}_{place}", part) for place, part in enumerate(parts))
        elif matrix.dtype.kind in "biuf":
            problem = f"Each row holds {np.size(first):,} numbers, and the limit is {MAX_VECTOR:,}."
            raise InputError(problem, "Give features, not images.", file=self.name, column=name)
        if matrix.dtype.kind != "f":
            yield name, _Listed(values)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self._columns)

    @property
    def size(self) -> int:
        return self._size

    def load(self, name: str) -> Column:
        values = self._columns[self.names.index(name)][1]
        if isinstance(values, _Listed):
            return column_of(
                ["|".join(labels_of(np.ravel(cell).tolist())) for cell in values.cells]
            )
        if not hasattr(values, "factorize") or values.dtype.kind in "biuf":
            return column_of(values)
        if values.dtype.kind == "M":
            return TimeColumn(values.to_numpy(dtype="datetime64[us]"))
        if len(values) > _MANY_ROWS and values.dtype.name in ("str", "string"):
            from armor.tables.sql import read_frame

            return read_frame(self.name, values.to_frame(name="x")).load("x")
        try:
            codes, distinct = values.factorize(use_na_sentinel=False)
        except TypeError:
            return column_of(values.astype(str))
        return TextColumn.of(codes, labels_of(distinct.tolist()))


class _Listed:
    """Cells that list labels, such as the available actions."""

    def __init__(self, cells: Any) -> None:
        self.cells = cells

    def __len__(self) -> int:
        return len(self.cells)
