"""Several files as one table."""

from collections.abc import Sequence
from pathlib import Path
from typing import SupportsInt
from urllib.parse import unquote

import numpy as np

from armor.arrays import offsets_of
from armor.errors import InputError
from armor.tables.columns import Column, NumberColumn, TimeColumn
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
        values = [
            column.values for column in columns if isinstance(column, NumberColumn | TimeColumn)
        ]
        if len(values) == len(columns) and len({part.dtype for part in values}) == 1:
            return (TimeColumn if isinstance(columns[0], TimeColumn) else NumberColumn)(
                np.concatenate(values)
            )
        labelled = [column.labels for column in columns]
        starts = offsets_of(np.array([len(labels) for _, labels in labelled]))
        codes = np.concatenate([own + starts[place] for place, (own, _) in enumerate(labelled)])
        return typed_column(codes, [label for _, labels in labelled for label in labels])

    def error(self, index: SupportsInt, column: str | None, problem: str, cure: str) -> InputError:
        place = int(np.searchsorted(self._offsets, int(index), side="right")) - 1
        return self._parts[place].error(int(index) - self._offsets[place], column, problem, cure)


def _partition(part: Source) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in Path(part.name).parts[:-1])
    return {key: unquote(value) for key, equals, value in pairs if key and equals}
