"""A column's values as small whole numbers: bins for numbers, and places for labels."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import isnan, nan
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Bools, Floats, Ints
from armor.tables.columns import Rows
from armor.tables.labels import KeyIndex, is_absent, label_of

UNSEEN = -1  # the code of a value unlike any met in training


@dataclass(frozen=True)
class Coding:
    """With `labels`, a label's place among them. Otherwise, how many `edges` a number exceeds.

    A missing number takes the code after the last bin, if `missing` says that training had some.
    """

    column: str
    labels: tuple[str, ...] = ()
    edges: tuple[float, ...] = ()
    missing: bool = False

    @property
    def size(self) -> int:
        return len(self.labels) or len(self.edges) + 1 + self.missing

    def codes(self, rows: Rows) -> Ints:
        if self.labels:
            own, labels = rows.columns[self.column].labels
            return np.array([self._index.find((label,)) for label in labels], np.int64)[own]
        numbers = numbers_in(rows, self.column)
        codes = np.searchsorted(self.edges, numbers)
        codes[np.isnan(numbers)] = self._code_of_missing
        return codes

    def code(self, value: Any) -> int:
        if self.labels:
            return self._index.find((label_of(value),))
        number = number_of(value, self.column)
        return self._code_of_missing if isnan(number) else bisect_left(self.edges, number)

    def unseen(self, rows: Rows) -> Bools:
        if self.labels:
            return self.codes(rows) == UNSEEN
        return np.isnan(numbers_in(rows, self.column)) & (not self.missing)

    def is_sound(self) -> bool:
        return all(low < high for low, high in pairwise(self.edges))

    @property
    def _code_of_missing(self) -> int:
        return len(self.edges) + 1 if self.missing else UNSEEN

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex([(label,) for label in self.labels])


def any_unseen(codings: Sequence[Coding], rows: Rows) -> Bools:
    """The rows with a value that training never showed. A learned policy leaves them alone."""
    unseen = np.zeros(rows.size, dtype=bool)
    for coding in codings:
        unseen |= coding.unseen(rows)
    return unseen


def has_unseen(codings: Sequence[Coding], row: Mapping[str, Any]) -> bool:
    return any(coding.code(row[coding.column]) == UNSEEN for coding in codings)


def numbers_in(rows: Rows, column: str) -> Floats:
    numbers = rows.columns[column].numbers
    if numbers is None:
        raise _not_a_number(column)
    return numbers


def number_of(value: Any, column: str) -> float:
    if type(value) in (float, int) or isinstance(value, np.number):
        return float(value)
    try:
        return nan if is_absent(label := label_of(value)) else float(label or nan)
    except ValueError:
        raise _not_a_number(column) from None


def _not_a_number(column: str) -> InputError:
    return InputError(
        "The policy needs numbers here, and found text.",
        "Give numbers, and leave missing values empty.",
        column=column,
    )
