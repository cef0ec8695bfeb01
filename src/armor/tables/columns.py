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
    Key,
    find_name,
    is_absent,
    label_of,
    labels_of,
    pointed,
    rank,
)

MAX_VECTOR = 2000  # numbers in one cell, each of which becomes a column
# How a number may have been written, where its label shows that: with a last zero, with a decimal
# comma, or as a gap.
COMMA_FORMS = 16
FORMS = ("", *(f"{{:.{places}f}}" for places in range(1, COMMA_FORMS)))
FORMS += (*FORMS, "NA", "NaN", "nan", "N/A", "#N/A", "NULL", "null", "<NA>", "\\N")


class Column(ABC):
    @property
    @abstractmethod
    def labels(self) -> tuple[Ints, Sequence[str]]:
        """Each row's code, and the labels in order. Some labels may be unused."""

    @property
    @abstractmethod
    def numbers(self) -> Floats | None:
        """The values, with NaN where missing; None if any is not a number."""

    @property
    def ranks(self) -> Ints:
        """Codes that sort as the labels do, without spelling the labels out."""
        return self.labels[0]

    @abstractmethod
    def take(self, rows: Ints) -> Column: ...

    def trimmed(self) -> Column:
        """The same column in little space, with nothing left of rows that it was taken from."""
        return self


@dataclass(frozen=True, eq=False)
class NumberColumn(Column):
    """Labels are spelled only on demand."""

    values: np.ndarray[Any, Any]
    forms: np.ndarray[Any, Any] | None = None  # each row's place in FORMS

    @cached_property
    def labels(self) -> tuple[Ints, Sequence[str]]:
        distinct, codes = distinct_values(self.values)
        if distinct.dtype.kind in "iu":
            return codes, list(map(str, distinct.tolist()))
        if self.forms is None:
            return codes, _float_labels(distinct)
        codes, places, forms = pair_up(codes, self.forms, len(FORMS))
        pairs = zip(distinct[places].tolist(), forms.tolist(), strict=True)
        return codes, [
            FORMS[form].format(value + 0).replace(".", ".,"[form > COMMA_FORMS]) or label_of(value)
            for value, form in pairs
        ]

    @property
    def ranks(self) -> Ints:
        codes = distinct_values(self.values)[1]
        return codes if self.forms is None else pair_up(codes, self.forms, len(FORMS))[0]

    @cached_property
    def numbers(self) -> Floats:
        return self.values.astype(np.float64, copy=False)

    def take(self, rows: Ints) -> Column:
        return NumberColumn(
            _at(self.values, rows), self.forms if self.forms is None else self.forms[rows]
        )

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
    mark: str | None = None  # the decimal mark, if these are numbers like 1,234.5

    @classmethod
    def of(cls, codes: Ints, texts: Sequence[str], mark: str | None = None) -> TextColumn:
        """From labels in any order, perhaps with repeats."""
        is_sorted = all(map(lt, texts, texts[1:]))
        before_letters = texts[: bisect_left(texts, ":")] if is_sorted else texts
        numbers = set(filter(PLAIN_NUMBER.fullmatch, before_letters))
        if is_sorted and not numbers:
            return cls(codes, texts, mark)
        ordered = sorted(numbers, key=rank) + sorted(set(texts) - numbers)
        return cls(_places(texts, ordered)[codes], ordered, mark)

    @property
    def labels(self) -> tuple[Ints, Sequence[str]]:
        return self.codes, self.texts

    @cached_property
    def numbers(self) -> Floats | None:
        used, codes = compact(self.codes, len(self.texts))
        texts = (self.texts[code] for code in used)
        if mark := self.mark:
            texts = (pointed(text, mark) or text for text in texts)
        try:
            return np.array([np.nan if is_absent(text) else float(text) for text in texts])[codes]
        except ValueError:
            return None

    def take(self, rows: Ints) -> Column:
        return TextColumn(_at(self.codes, rows), self.texts, self.mark)

    def trimmed(self) -> Column:
        used, codes = compact(self.codes, len(self.texts))
        narrow = codes.astype(np.min_scalar_type(~len(used)))
        return TextColumn(narrow, [self.texts[code] for code in used.tolist()], self.mark)


def _float_labels(values: np.ndarray[Any, Any]) -> list[str]:
    """`label_of` each, sooner: where Python writes no exponent, it writes the same digits."""
    if values.dtype != np.float64:
        return list(map(label_of, values))
    labels = [text.removesuffix(".0") for text in map(repr, values.tolist())]
    for place in np.flatnonzero(~((np.abs(values) > 1e-3) & (np.abs(values) < 1e15))).tolist():
        labels[place] = label_of(values[place])
    return labels


def distinct_values(values: np.ndarray[Any, Any]) -> tuple[np.ndarray[Any, Any], Ints]:
    """The distinct numbers in order, and each row's place among them."""
    if values.dtype.kind == "i" and len(values):
        low, high = int(values.min()), int(values.max())
        if high - low < 4 * len(values):
            present, codes = compact(values.astype(np.int64, copy=False) - low, high - low + 1)
            return present + low, codes
        if (values[1:] >= values[:-1]).all():  # as ids often are
            is_new = np.append(True, values[1:] != values[:-1])
            return values.compress(is_new), np.cumsum(is_new) - 1
    return np.unique(values, return_inverse=True)


def _at(values: np.ndarray[Any, Any], rows: Ints) -> np.ndarray[Any, Any]:
    """`take` is the quicker, but would first copy a column of a matrix whole."""
    return values.take(rows) if values.flags.c_contiguous else values[rows]


def factorise(cells: Sequence[Any]) -> tuple[Ints, list[Any]]:
    """Each cell's code, and the distinct cells in order of appearance."""
    distinct = list(dict.fromkeys(cells))
    return _places(cells, distinct), distinct


def _places(cells: Sequence[Any], distinct: Sequence[Any]) -> Ints:
    place = dict(zip(distinct, range(len(distinct)), strict=True))
    return np.fromiter(map(place.__getitem__, cells), np.int64, len(cells))


def column_of(values: Any) -> Column:
    """A column from a list, an array or a series."""
    if isinstance(values, Column):
        return values
    is_list = isinstance(values, list | tuple)
    types = set(map(type, values)) if is_list else set()
    if types == {str} or (len(types) > 1 and types != {int, float}):
        return _from_cells(values, types)
    array = np.atleast_1d(np.asarray(values))
    # Beside a gap or a fraction, NumPy turns whole numbers into floats, which may round them.
    whole = (
        int in types or "int" in str(getattr(values, "dtype", getattr(values, "type", ""))).lower()
    )
    if array.dtype.kind == "f" and whole and (np.abs(array) >= 2**53).any():
        cells = values.to_pylist() if hasattr(values, "to_pylist") else list(values)
        return _from_cells(cells, {int, float})
    if array.dtype.kind in "iuf":
        return NumberColumn(array)
    if array.dtype.kind == "M":
        return TimeColumn(array)
    if array.dtype.kind == "b":
        return TextColumn(array.astype(np.int64), ["False", "True"])
    cells = array.tolist()
    return _from_cells(cells, set(map(type, cells)))


def _from_cells(cells: Sequence[Any], types: set[type]) -> Column:
    if types <= {float, type(None)}:
        return NumberColumn(np.array(cells, dtype=np.float64))
    if not types <= {str, int, float, type(None)}:  # True equals 1, and a dict has no hash
        cells = labels_of(cells)
    codes, distinct = factorise(cells)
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
            labelled, count = [self.columns[name].labels for name in names], 1
            steps = []
            for codes, labels in labelled:
                group, earlier, own = pair_up(group, codes, max(len(labels), 1))
                steps.append((earlier, own, labels))
                count = len(own)
            place, parts = np.arange(count), []
            for earlier, own, labels in reversed(steps):
                parts.append(list(map(labels.__getitem__, own[place].tolist())))
                place = earlier[place]
            self._groups[names] = group, tuple(zip(*parts[::-1], strict=True)) if names else ((),)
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
