"""Linear softmax policies."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isfinite, isnan
from typing import Any

import numpy as np

from armor.kernel.arrays import Floats, Ints
from armor.policies.base import Policy
from armor.policies.coding import Coding, any_unseen, has_unseen, number_of, numbers_in
from armor.tables.columns import Rows
from armor.tables.labels import MISSING, label_of, shortest

_MOST_LABELS = 50  # of one column; rarer ones are not told apart
LARGEST = 1e100  # a number beyond this sets no scale
_SAMPLE = 50_000


@dataclass(frozen=True)
class Feature:
    """With a label, whether the column has it. Otherwise its standardised value, 0 if missing."""

    column: str
    label: str | None = None
    centre: float = 0.0
    scale: float = 1.0

    def standardised(self, rows: Rows) -> Floats:
        with np.errstate(over="ignore"):
            values = (numbers_in(rows, self.column) - self.centre) / self.scale
        return np.nan_to_num(values, copy=False, posinf=0, neginf=0)


def features_of(rows: Rows, *, whole_as_labels: bool = False) -> tuple[Feature, ...]:
    """Standardised numbers, whether they are missing, and the commonest labels of text.

    With `whole_as_labels`, a column of a few whole numbers gives labels as well.
    """
    features = []
    for name, column in rows.columns.items():
        if (numbers := column.numbers) is not None:
            present = numbers[np.abs(numbers) < LARGEST]
            if len(present) and present.min() < present.max() and present.std() > 0:
                features.append(Feature(name, None, float(present.mean()), float(present.std())))
            if len(present) and np.isnan(numbers).any():
                features.append(Feature(name, MISSING))
            whole = whole_as_labels and not np.any(present[:_SAMPLE] % 1)
            if not (whole and 2 < len(np.unique(present[:_SAMPLE])) <= _MOST_LABELS):
                continue
        codes, labels = column.labels
        counts = np.bincount(codes)
        common = np.argsort(-counts, kind="stable")[: min(_MOST_LABELS, np.count_nonzero(counts))]
        features += [Feature(name, labels[code]) for code in common.tolist() if len(common) > 1]
    return tuple(dict.fromkeys(features))


def indicators(features: tuple[Feature, ...], rows: Rows) -> Iterator[Ints]:
    """For each column with labels, the place among `features` of each row's label, or -1."""
    numeric = {each.column for each in features if each.label is None}
    labelled: dict[str, dict[str, int]] = {}
    for place, each in enumerate(features):
        if each.label == MISSING and each.column in numeric:
            yield np.where(np.isnan(numbers_in(rows, each.column)), place, -1)
        elif each.label is not None:
            labelled.setdefault(each.column, {})[each.label] = place
    for column, places in labelled.items():
        yield np.array([*places.values(), -1])[Coding(column, tuple(places)).codes(rows)]


def design_matrix(features: tuple[Feature, ...], rows: Rows) -> Floats:
    """A column of ones, then the features."""
    matrix = np.zeros((1 + len(features), rows.size))
    for place, each in enumerate(features, start=1):
        if each.label is None:
            matrix[place] = each.standardised(rows)
    for places in indicators(features, rows):
        matrix[1 + places, np.arange(rows.size)] = 1
    matrix[0] = 1
    return matrix.T


@dataclass(frozen=True, kw_only=True, eq=False)
class LinearPolicy(Policy):
    features: tuple[Feature, ...]
    weights: Floats  # (1 + features) × own_keys; the first row is the intercept
    known: tuple[Coding, ...] = ()  # a row with a value unseen by any of these gets the fallback

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        logits = design_matrix(self.features, rows) @ self.weights
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        seen = ~any_unseen(self.known, rows)
        return np.arange(rows.size), odds * (seen / odds.sum(axis=1))[:, None]

    def own_row(self, row: Mapping[str, Any]) -> Floats:
        numeric, labelled = self._lookups
        values = [1.0] + [0.0] * len(self.features)
        absent = set()
        for place, each in numeric:
            value = (number_of(row[each.column], each.column) - each.centre) / each.scale
            if isnan(value):
                absent.add(each.column)
            values[place] = value if isfinite(value) else 0
        for column, places in labelled.items():
            label = MISSING if column in absent else shortest(label_of(row[column]))
            for place in places.get(label, ()):
                values[place] = 1
        logits = np.dot(values, self.weights)
        odds = np.exp(logits - np.maximum.reduce(logits))
        return odds * ((not has_unseen(self.known, row)) / np.add.reduce(odds))

    @cached_property
    def _lookups(self) -> tuple[list[tuple[int, Feature]], dict[str, dict[str, list[int]]]]:
        """The numeric features with their rows of `weights`, and the rows for each label."""
        numeric = []
        labelled: dict[str, dict[str, list[int]]] = {}
        for place, each in enumerate(self.features, start=1):
            if each.label is None:
                numeric.append((place, each))
            else:
                places = labelled.setdefault(each.column, {})
                places.setdefault(shortest(each.label), []).append(place)
        return numeric, labelled

    def is_sound(self) -> bool:
        return (
            super().is_sound()
            and self.weights.shape == (1 + len(self.features), len(self.own_keys))
            and not np.isnan(self.weights).any()
            and all(coding.column in self.own_columns for coding in self.known)
            and all(each.column in self.own_columns and each.scale for each in self.features)
        )
