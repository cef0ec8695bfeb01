"""Columns, seen as labels or as numbers, and rows made of them. Needs only NumPy."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from armor.arrays import Floats, Ints, compact, pair_up
from armor.errors import InputError, suggest
from armor.tables.labels import MISSING, Key, label_of, rank, shortest


class Column(ABC):
    @property
    @abstractmethod
    def labels(self) -> tuple[Ints, Sequence[str]]:
        """Each row's code, and the labels in order. Some labels may be unused."""

    @property
    @abstractmethod
    def numbers(self) -> Floats | None:
        """The values, with NaN where missing; None if any is not a number."""

    @abstractmethod
    def take(self, rows: Ints) -> Column: ...


@dataclass(frozen=True, eq=False)
class NumberColumn(Column):
    values: np.ndarray[Any, Any]

    @cached_property
    def labels(self) -> tuple[Ints, Sequence[str]]:
        distinct, codes = np.unique(self.values, return_inverse=True)
        return codes, [label_of(value) for value in distinct]

    @cached_property
    def numbers(self) -> Floats:
        return self.values.astype(np.float64, copy=False)

    def take(self, rows: Ints) -> Column:
        return NumberColumn(self.values[rows])


@dataclass(frozen=True, eq=False)
class TextColumn(Column):
    codes: Ints
    texts: Sequence[str]  # distinct and in order

    @classmethod
    def of(cls, codes: Ints, texts: Sequence[str]) -> TextColumn:
        """From any coding. Numbers are shortened, unless that would merge `1.1` with `1.10`."""
        short = [shortest(text) for text in texts]
        fractions = {
            (brief, text) for brief, text in zip(short, texts, strict=True) if "." in brief
        }
        spelled = short if len(dict(fractions)) == len(fractions) else texts
        ordered = sorted(set(spelled), key=rank)
        place = {text: code for code, text in enumerate(ordered)}
        return cls(np.array([place[text] for text in spelled], dtype=np.int64)[codes], ordered)

    @property
    def labels(self) -> tuple[Ints, Sequence[str]]:
        return self.codes, self.texts

    @cached_property
    def numbers(self) -> Floats | None:
        used, codes = compact(self.codes, len(self.texts))
        texts = (self.texts[code] for code in used)
        try:
            return np.array([np.nan if text == MISSING else float(text) for text in texts])[codes]
        except ValueError:
            return None

    def take(self, rows: Ints) -> Column:
        return TextColumn(self.codes[rows], self.texts)


def column_of(values: Any) -> Column:
    """A column from a list, an array or a series."""
    if isinstance(values, Column):
        return values
    array = np.atleast_1d(np.asarray(values))
    if array.dtype.kind in "iuf":
        return NumberColumn(array)
    seen: dict[str, int] = {}
    cells = np.atleast_1d(np.asarray(values, dtype=object))
    codes = [seen.setdefault(label_of(value), len(seen)) for value in cells]
    return TextColumn.of(np.array(codes, dtype=np.int64), list(seen))


@dataclass(frozen=True, eq=False)
class Rows:
    columns: Mapping[str, Column]
    size: int
    _groups: dict[Key, tuple[Ints, tuple[Key, ...]]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, data: Any, names: Sequence[str]) -> Rows:
        """The named columns of a data frame, a dict of columns, or an array in that order."""
        if isinstance(data, Rows):
            return data
        if isinstance(data, np.ndarray):
            data = _name_columns(data, names)
        present = [
            str(name) for name in getattr(data, "column_names", getattr(data, "columns", data))
        ]
        for name in names:
            if name not in present:
                raise InputError("The rows lack this column.", suggest(name, present), column=name)
        sizes = {np.size(data[name]) for name in names or present[:1]} or {
            1 if isinstance(data, Mapping) else len(data)
        }
        if len(sizes) > 1:
            raise InputError("The columns differ in length.", "Give one value for every row.")
        return cls({name: column_of(data[name]) for name in names}, sizes.pop())

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    def take(self, rows: Ints) -> Rows:
        return Rows({name: column.take(rows) for name, column in self.columns.items()}, len(rows))

    def groups(self, names: Sequence[str] | None = None) -> tuple[Ints, tuple[Key, ...]]:
        """Each row's group, and the keys that occur, in order, over these columns or all."""
        names = self.names if names is None else tuple(names)
        if names not in self._groups:
            group = np.zeros(self.size, dtype=np.int64)
            keys: list[Key] = [()]
            for name in names:
                codes, labels = self.columns[name].labels
                group, earlier, own = pair_up(group, codes, max(len(labels), 1))
                pairs = zip(earlier.tolist(), own.tolist(), strict=True)
                keys = [(*keys[before], labels[code]) for before, code in pairs]
            self._groups[names] = group, tuple(keys)
        return self._groups[names]


def _name_columns(array: np.ndarray[Any, Any], names: Sequence[str]) -> dict[str, Any]:
    if not names:
        return {"": np.zeros(len(array))}
    matrix = array[:, None] if array.ndim == 1 and len(names) == 1 else np.atleast_2d(array)
    if matrix.shape[1:] != (len(names),):
        raise InputError(
            f"An array of shape {array.shape} does not fit {len(names)} state columns.",
            f"Give one column for each of: {', '.join(names)}.",
        )
    return dict(zip(names, matrix.T, strict=True))
