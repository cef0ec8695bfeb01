"""Policies that a person can read as a few yes-or-no questions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, isnan
from typing import Any

import numpy as np

from armor.kernel.arrays import Bools, Floats, Ints
from armor.policies.base import Policy, holds_probabilities
from armor.policies.coding import Coding, any_unseen, has_unseen, number_of, numbers_in
from armor.tables.columns import Rows
from armor.tables.labels import KeyIndex, label_of

ANY_NUMBER = 1e300  # a threshold that parts the missing from the rest
_MOST_LISTED = 12  # labels, in a description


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
            return (self._index.find_all(zip(labels)) >= 0)[codes]
        numbers = numbers_in(rows, self.column)
        return ~(numbers > self.threshold) if self.missing_is_yes else numbers <= self.threshold

    def holds_for(self, value: Any) -> bool:
        if self.threshold is None:
            return self._index.find((label_of(value),)) >= 0
        number = number_of(value, self.column)
        return self.missing_is_yes if isnan(number) else number <= self.threshold

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex([(label,) for label in self.labels])


def leaves_of(splits: tuple[Split, ...], rows: Rows) -> Ints:
    node = np.full(rows.size, 0 if splits else ~0, dtype=np.int64)
    for place, split in enumerate(splits):
        node = np.where(node == place, np.where(split.holds(rows), split.yes, split.no), node)
    return ~node


def leaf_of(splits: tuple[Split, ...], row: Mapping[str, Any]) -> int:
    node = 0 if splits else ~0
    while node >= 0:
        split = splits[node]
        node = split.yes if split.holds_for(row[split.column]) else split.no
    return ~node


def is_tree(splits: tuple[Split, ...]) -> bool:
    """Whether every leaf, and every split but the first, is the child of one earlier split."""
    count = len(splits)
    children = [(place, child) for place, s in enumerate(splits) for child in (s.yes, s.no)]
    expected = [*range(~count, 0), *range(1, count)] if count else []
    return sorted(child for _, child in children) == expected and not any(
        0 <= child <= place for place, child in children
    )


def asked_of(codings: Iterable[Coding], splits: Iterable[Split]) -> tuple[Coding, ...]:
    """Those of the codings that the splits ask about, which is a tree's `known`."""
    asked = {(split.column, split.threshold is None) for split in splits}
    return tuple(replace(c, edges=()) for c in codings if (c.column, bool(c.labels)) in asked)


def leaf_descriptions(splits: tuple[Split, ...], known: tuple[Coding, ...] = ()) -> list[str]:
    """Each leaf in words, with all that its path says of one column in one phrase."""
    paths: dict[int, list[tuple[Split, bool]]] = {0 if splits else ~0: []}
    for place, split in enumerate(splits):
        paths[split.yes] = [*paths[place], (split, True)]
        paths[split.no] = [*paths[place], (split, False)]
    codings = {(coding.column, bool(coding.labels)): coding for coding in known}
    descriptions = []
    for leaf in range(len(splits) + 1):
        answers: dict[tuple[str, bool], list[tuple[Split, bool]]] = {}
        for split, answer in paths[~leaf]:
            answers.setdefault((split.column, split.threshold is None), []).append((split, answer))
        phrases = (
            (_among if labelled else _between)(column, own, codings.get((column, labelled)))
            for (column, labelled), own in answers.items()
        )
        descriptions.append("; ".join(phrases) or "everywhere")
    return descriptions


def _among(column: str, answers: list[tuple[Split, bool]], known: Coding | None) -> str:
    listed = next((s.labels for s, answer in answers if answer), known.labels if known else ())
    labels = [label for label in listed if all(s.holds_for(label) == yes for s, yes in answers)]
    words = [label or "(missing)" for label in labels or (x for s, _ in answers for x in s.labels)]
    more = f" and {len(words) - _MOST_LISTED} more" if len(words) > _MOST_LISTED else ""
    return f"{column} {'is' if labels else 'is not'} {', '.join(words[:_MOST_LISTED])}{more}"


def _between(column: str, answers: list[tuple[Split, bool]], known: Coding | None) -> str:
    low = max((s.threshold or 0.0 for s, answer in answers if not answer), default=-inf)
    high = min((s.threshold or 0.0 for s, answer in answers if answer), default=inf)
    gaps = (not known or known.missing) and all(s.missing_is_yes == yes for s, yes in answers)
    if low >= ANY_NUMBER:
        return f"{column} is missing"
    if high >= ANY_NUMBER:
        words = f"{column} > {low:.10g}" if low > -inf else f"{column} is not missing"
    else:
        words = f"{low:.10g} < " * (low > -inf) + f"{column} ≤ {high:.10g}"
    return words + " or missing" * gaps


@dataclass(frozen=True, kw_only=True, eq=False)
class TreePolicy(Policy):
    splits: tuple[Split, ...]  # the root first
    table: Floats  # leaves × own_keys
    known: tuple[Coding, ...] = ()  # a row with a value unseen by any of these gets the fallback

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        """The cells are the leaves, and then one for unseen values."""
        leaf = leaves_of(self.splits, rows)
        leaf[any_unseen(self.known, rows)] = len(self.table)
        return leaf, np.pad(self.table, ((0, 1), (0, 0)))

    def own_row(self, row: Mapping[str, Any]) -> Floats:
        return self.table[leaf_of(self.splits, row)] * (not has_unseen(self.known, row))

    def descriptions(self) -> list[str]:
        """Each of `own_choices`' cells in words."""
        return [*leaf_descriptions(self.splits, self.known), "a value not met in training"]

    def is_sound(self) -> bool:
        return (
            super().is_sound()
            and holds_probabilities(self.table, (len(self.splits) + 1, len(self.own_keys)))
            and is_tree(self.splits)
            and all(split.column in self.own_columns for split in self.splits)
            and all(coding.column in self.own_columns for coding in self.known)
        )
