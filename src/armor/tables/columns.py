"""Columns, seen as labels or as numbers, and rows made of them. Needs only NumPy."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import lt
from typing import Any

import numpy as np

from armor.errors import InputError, suggest
from armor.kernel.arrays import Floats, Ints, compact, pair_up
from armor.tables.labels import (
    MISSING,
    PLAIN_NUMBER,
    TRUTHS,
    Key,
    find_name,
    label_of,
    rank,
    shortest,
)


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

    def trimmed(self) -> Column:
        """The same column in little space, with nothing left of rows that it was taken from."""
        return self


@dataclass(frozen=True, eq=False)
class NumberColumn(Column):
    values: np.ndarray[Any, Any]

    @cached_property
    def labels(self) -> tuple[Ints, Sequence[str]]:
        distinct, codes = distinct_values(self.values)
        if distinct.dtype.kind in "iu":
            return codes, list(map(str, distinct.tolist()))
        return codes, [label_of(value) for value in distinct]

    @cached_property
    def numbers(self) -> Floats:
        return self.values.astype(np.float64, copy=False)

    def take(self, rows: Ints) -> Column:
        return NumberColumn(self.values[rows])

    def trimmed(self) -> Column:
        if self.values.dtype.kind != "i" or len(self.values) == 0:
            return self
        reach = min(int(self.values.min()), ~int(self.values.max()))
        return NumberColumn(self.values.astype(np.min_scalar_type(reach)))


@dataclass(frozen=True, eq=False)
class TimeColumn(Column):
    values: np.ndarray[Any, Any]  # of datetime64

    @cached_property
    def labels(self) -> tuple[Ints, Sequence[str]]:
        distinct, codes = np.unique(self.values.astype("datetime64[us]"), return_inverse=True)
        texts = (
            text.replace("T", " ").removesuffix(".000000") for text in distinct.astype(str).tolist()
        )
        dates = [MISSING if text == "Na " else text.removesuffix(" 00:00:00") for text in texts]
        return TextColumn.of(codes, dates).labels

    @property
    def numbers(self) -> None:
        return None

    def take(self, rows: Ints) -> Column:
        return TimeColumn(self.values[rows])


@dataclass(frozen=True, eq=False)
class TextColumn(Column):
    codes: Ints
    texts: Sequence[str]  # distinct and in order

    @classmethod
    def of(cls, codes: Ints, texts: Sequence[str]) -> TextColumn:
        """From any coding. Numbers are shortened, unless that would merge `1.1` with `1.10`."""
        is_sorted = all(map(lt, texts, texts[1:]))
        before_letters = texts[: bisect_left(texts, ":")] if is_sorted else texts
        numbers = list(filter(PLAIN_NUMBER.fullmatch, before_letters))
        if is_sorted and not numbers and TRUTHS.keys().isdisjoint(texts):
            return cls(codes, texts)
        short = {text: shortest(text) for text in numbers if "." in text}
        fractions = [brief for brief in short.values() if "." in brief]
        respelled = TRUTHS | (short if len(set(fractions)) == len(fractions) else {})
        spelled = list(map(respelled.get, texts, texts))
        numeric = set(map(respelled.get, numbers, numbers))
        ordered = sorted(numeric, key=rank) + sorted(set(spelled) - numeric)
        return cls(_places(spelled, ordered)[codes], ordered)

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

    def trimmed(self) -> Column:
        used, codes = compact(self.codes, len(self.texts))
        narrow = codes.astype(np.min_scalar_type(~len(used)))
        return TextColumn(narrow, [self.texts[code] for code in used.tolist()])


def distinct_values(values: np.ndarray[Any, Any]) -> tuple[np.ndarray[Any, Any], Ints]:
    """The distinct numbers in order, and each row's place among them."""
    if values.dtype.kind == "i" and len(values):
        low, high = int(values.min()), int(values.max())
        if high - low < 4 * len(values):
            present, codes = compact(values.astype(np.int64, copy=False) - low, high - low + 1)
            return present + low, codes
    return np.unique(values, return_inverse=True)


def factorise(cells: Sequence[Any]) -> tuple[Ints, list[Any]]:
    """Each cell's code, and the distinct cells in order of appearance."""
    distinct = list(dict.fromkeys(cells))
    return _places(cells, distinct), distinct


def _places(cells: Sequence[Any], distinct: Sequence[Any]) -> Ints:
    place = dict(zip(distinct, range(len(distinct)), strict=True))
    return np.fromiter(map(place.__getitem__, cells), np.int64, len(cells))


def labels_of(values: Sequence[Any]) -> list[str]:
    try:
        is_ascii = "".join(values).isascii()
    except TypeError:
        is_ascii = False
    return list(map(str.strip if is_ascii else label_of, values))


def column_of(values: Any) -> Column:
    """A column from a list, an array or a series."""
    if isinstance(values, Column):
        return values
    array = np.atleast_1d(np.asarray(values))
    if array.dtype.kind in "iuf":
        return NumberColumn(array)
    if array.dtype.kind == "M":
        return TimeColumn(array)
    if array.dtype.kind == "b":
        return TextColumn(array.astype(np.int64), ["False", "True"])
    cells = array if array.dtype.kind == "O" else np.atleast_1d(np.asarray(values, dtype=object))
    try:
        codes, distinct = factorise(cells.tolist())
    except TypeError:  # cells that cannot be hashed, such as dicts
        codes, distinct = factorise(labels_of(cells.tolist()))
    return TextColumn.of(codes, labels_of(distinct))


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
        given = getattr(data, "column_names", getattr(data, "columns", data))
        present = {str(name): name for name in given}
        values = {}
        for name in names:
            found = name if name in present else find_name(name, list(present))
            if found is None:
                raise InputError("The rows lack this column.", suggest(name, present), column=name)
            values[name] = data[present[found]]
        counted = values.values() or [data[name] for name in present.values()][:1]
        sizes = set(map(np.size, counted)) or {1 if isinstance(data, Mapping) else len(data)}
        if len(sizes) > 1:
            raise InputError("The columns differ in length.", "Give one value for every row.")
        return cls({name: column_of(values[name]) for name in names}, sizes.pop())

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    def take(self, rows: Ints) -> Rows:
        return Rows({name: column.take(rows) for name, column in self.columns.items()}, len(rows))

    def trimmed(self) -> Rows:
        return Rows({name: column.trimmed() for name, column in self.columns.items()}, self.size)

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
