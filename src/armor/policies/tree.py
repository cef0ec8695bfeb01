"""Policies that a person can read as a few yes-or-no questions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isnan, nan
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Bools, Floats, Ints
from armor.policies.base import Policy, holds_probabilities
from armor.tables.columns import Rows
from armor.tables.labels import MISSING, KeyIndex, label_of


@dataclass(frozen=True)
class Split:
    """Is the column at most `threshold`, or, without one, is it among `labels`?

    A child is the place of a later split, or ~leaf (a negative number).
    """

    column: str
    yes: int
    no: int
    threshold: float | None = None
    labels: tuple[str, ...] = ()
    missing_is_yes: bool = False  # for thresholds; among labels, a missing value is ""

    def holds(self, rows: Rows) -> Bools:
        if self.threshold is None:
            codes, labels = rows.columns[self.column].labels
            return np.array([self.holds_for(label) for label in labels], dtype=bool)[codes]
        numbers = numbers_in(rows, self.column)
        return np.where(np.isnan(numbers), self.missing_is_yes, numbers <= self.threshold)

    def holds_for(self, value: Any) -> bool:
        if self.threshold is None:
            return self._index.find((label_of(value),)) >= 0
        number = number_of(value, self.column)
        return self.missing_is_yes if isnan(number) else number <= self.threshold

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex([(label,) for label in self.labels])

    def words(self, answer: bool) -> str:
        if self.threshold is None:
            listed = ", ".join("(missing)" if label == MISSING else label for label in self.labels)
            return f"{self.column} {'is' if answer else 'is not'} {listed}"
        or_missing = " or missing" if self.missing_is_yes == answer else ""
        return f"{self.column} {'≤' if answer else '>'} {self.threshold:.10g}{or_missing}"


def numbers_in(rows: Rows, column: str) -> Floats:
    numbers = rows.columns[column].numbers
    if numbers is None:
        raise _not_a_number(column)
    return numbers


def number_of(value: Any, column: str) -> float:
    if type(value) in (float, int) or isinstance(value, np.number):
        return float(value)
    try:
        return float(label_of(value) or nan)
    except ValueError:
        raise _not_a_number(column) from None


def _not_a_number(column: str) -> InputError:
    return InputError(
        "The policy needs numbers here, and found text.",
        "Give numbers, and leave missing values empty.",
        column=column,
    )


def leaves_of(splits: tuple[Split, ...], rows: Rows) -> Ints:
    node = np.full(rows.size, 0 if splits else ~0, dtype=np.int64)
    for place, split in enumerate(splits):
        node = np.where(node == place, np.where(split.holds(rows), split.yes, split.no), node)
    return ~node


def leaf_descriptions(splits: tuple[Split, ...]) -> list[str]:
    paths: dict[int, list[str]] = {0 if splits else ~0: []}
    for place, split in enumerate(splits):
        paths[split.yes] = [*paths[place], split.words(True)]
        paths[split.no] = [*paths[place], split.words(False)]
    return ["; ".join(paths[~leaf]) or "everywhere" for leaf in range(len(splits) + 1)]


@dataclass(frozen=True, kw_only=True, eq=False)
class TreePolicy(Policy):
    splits: tuple[Split, ...]  # the root first
    table: Floats  # leaves × own_keys

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        return leaves_of(self.splits, rows), self.table

    def own_row(self, row: Mapping[str, Any]) -> Floats:
        node = 0 if self.splits else ~0
        while node >= 0:
            split = self.splits[node]
            node = split.yes if split.holds_for(row[split.column]) else split.no
        return self.table[~node]

    def is_sound(self) -> bool:
        count = len(self.splits)
        links = [(place, s.yes, s.no) for place, s in enumerate(self.splits)]
        children = sorted(child for _, *pair in links for child in pair)
        return (
            super().is_sound()
            and holds_probabilities(self.table, (count + 1, len(self.own_keys)))
            and (not count or children == [*range(~count, 0), *range(1, count)])
            and not any(0 <= child <= place for place, *pair in links for child in pair)
            and all(split.column in self.own_columns for split in self.splits)
        )
