"""Several files as one table."""

from collections.abc import Sequence
from pathlib import Path
from typing import SupportsInt
from urllib.parse import unquote

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import offsets_of
from armor.tables.columns import Column, NumberColumn, TextColumn, TimeColumn, factorise
from armor.tables.packed import PackedColumn
from armor.tables.source import Source
from armor.tables.spellings import typed_column


class Stack(Source):
    """Columns are matched by name. A folder named `day=3` gives its files a column `day`."""

    def __init__(self, name: str, parts: Sequence[Source]) -> None:
        self.name = name
        self._parts = [part for part in parts if part.size] or parts[:1]
        self._offsets = offsets_of(np.array([part.size for part in self._parts]))
        self._partitions = [_partition(part) for part in self._parts]
        first = self._parts[0]
        self._names = (*first.names, *(key for key in self._partitions[0] if not first.has(key)))

    @property
    def names(self) -> tuple[str, ...]:
        return self._names

    @property
    def size(self) -> int:
        return int(self._offsets[-1])

    def load(self, name: str) -> Column:
        columns = [
            typed_column(np.zeros(part.size, dtype=np.int64), [partition[name]])
            if name in partition and not part.has(name)
            else part.column(name)
            for part, partition in zip(self._parts, self._partitions, strict=True)
        ]
        for part in self._parts:
            part._loaded.clear()  # the stack keeps the whole column
        return joined(columns, retype=True)

    def error(self, index: SupportsInt, column: str | None, problem: str, cure: str) -> InputError:
        place = int(np.searchsorted(self._offsets, int(index), side="right")) - 1
        return self._parts[place].error(int(index) - self._offsets[place], column, problem, cure)


def joined(columns: Sequence[Column], *, retype: bool = False) -> Column:
    """One after another. With `retype`, text that all spells numbers becomes numbers."""
    arrays = [each.values for each in columns if isinstance(each, NumberColumn | TimeColumn)]
    kinds = {"i" if array.dtype.kind == "i" else array.dtype for array in arrays}
    if len(arrays) == len(columns) and len(kinds) == 1:
        kind = TimeColumn if isinstance(columns[0], TimeColumn) else NumberColumn
        return kind(np.concatenate(arrays))
    if len(ids := [each for each in columns if isinstance(each, PackedColumn)]) == len(columns):
        return PackedColumn.joined(ids)
    labelled = [column.labels for column in columns]
    starts = offsets_of(np.array([len(labels) for _, labels in labelled]))
    codes = np.concatenate([own + starts[place] for place, (own, _) in enumerate(labelled)])
    place, texts = factorise([label for _, labels in labelled for label in labels])
    return (typed_column if retype or arrays else TextColumn.of)(place[codes], texts)


def _partition(part: Source) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in Path(part.name).parts[:-1])
    return {key: unquote(value) for key, equals, value in pairs if key and equals}
