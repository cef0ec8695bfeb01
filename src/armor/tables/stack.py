"""Several files as one table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, SupportsInt
from urllib.parse import unquote

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import offsets_of
from armor.tables.columns import Column, NumberColumn, TextColumn, TimeColumn, factorise
from armor.tables.ids import IdColumn
from armor.tables.source import Originals, Source
from armor.tables.spellings import typed_column


class Stack(Source):
    """Columns are matched by name. A folder named `day=3` gives its files a column `day`."""

    def __init__(self, name: str, parts: Sequence[Source], *, partitioned: bool = True) -> None:
        self.name = name
        self._parts = [part for part in parts if part.size] or parts[:1]
        self._offsets = offsets_of(np.array([part.size for part in self._parts]))
        self._partitions = [_partition(part) if partitioned else {} for part in self._parts]
        first = self._parts[0]
        self._names = (*first.names, *(key for key in self._partitions[0] if not first.has(key)))

    @property
    def names(self) -> tuple[str, ...]:
        return self._names

    @property
    def size(self) -> int:
        return int(self._offsets[-1])

    @property
    def original_names(self) -> tuple[str, ...]:
        return (*self._parts[0].original_names, *self._names[len(self._parts[0].names) :])

    def originals(self, *, as_text: bool) -> Iterator[Originals]:
        for part, partition in zip(self._parts, self._partitions, strict=True):
            for run in part.originals(as_text=as_text):
                codes = np.zeros(run.size, dtype=np.int64)
                keys = (key for key in partition if not part.has(key))
                run.columns.extend((key, TextColumn(codes, [partition[key]])) for key in keys)
                yield run

    def preload(self, names: Sequence[str]) -> None:
        wanted = [name for name in names if name not in self._loaded]
        for part in self._parts:
            part.preload(wanted)

    def load(self, name: str) -> Column:
        columns = [
            typed_column(np.zeros(part.size, dtype=np.int64), [partition[name]])
            if name in partition and not part.has(name)
            else part.column(name)
            for part, partition in zip(self._parts, self._partitions, strict=True)
        ]
        for part in self._parts:
            if part.has(name):
                part._loaded.pop(part.resolve(name), None)  # the stack keeps the whole column
        return joined(columns)

    def row_number(self, index: int) -> int:
        return self._parts[0].row_number(index) if len(self._parts) == 1 else index + 1

    def error(self, index: SupportsInt, column: str | None, problem: str, cure: str) -> InputError:
        place = int(np.searchsorted(self._offsets, int(index), side="right")) - 1
        return self._parts[place].error(int(index) - self._offsets[place], column, problem, cure)


def joined(columns: Sequence[Column]) -> Column:
    """One after another, with every label as it was."""
    if len(columns) == 1:  # `trimmed` may have narrowed its codes
        only = columns[0]
        return (
            replace(only, codes=only.codes.astype(np.int64))
            if isinstance(only, TextColumn)
            else only
        )
    if len(times := [each.values for each in columns if isinstance(each, TimeColumn)]) == len(
        columns
    ):
        return TimeColumn(np.concatenate(times))
    if len(ids := [each.ids for each in columns if isinstance(each, IdColumn)]) == len(columns):
        return IdColumn(np.concatenate(ids))
    numbers = [each for each in columns if isinstance(each, NumberColumn)]
    if len(numbers) == len(columns):
        values = np.concatenate([each.values for each in numbers])
        if all(_survives(each.values, values.dtype) for each in numbers):
            if all(each.forms is None for each in numbers):
                return NumberColumn(values)
            forms = [
                np.zeros(len(each.values), np.int8) if each.forms is None else each.forms
                for each in numbers
            ]
            return NumberColumn(values, np.concatenate(forms))
    labelled = [column.labels for column in columns]
    starts = offsets_of(np.array([len(labels) for _, labels in labelled]))
    codes = np.concatenate([own + starts[place] for place, (own, _) in enumerate(labelled)])
    place, texts = factorise([label for _, labels in labelled for label in labels])
    marks = {each.mark for each in columns if isinstance(each, TextColumn)} - {None}
    return typed_column(place[codes], texts, marks.pop() if len(marks) == 1 else None)


def _survives(values: np.ndarray[Any, Any], kind: np.dtype[Any]) -> bool:
    """Whether these numbers have the same labels in a wider type."""
    if values.dtype == kind or kind.kind != "f":
        return True
    return values.dtype.kind != "f" and bool((np.abs(values.astype(kind)) < 2**24).all())


def _partition(part: Source) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in Path(part.name).parts[:-1])
    return {
        unquote(key): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }
