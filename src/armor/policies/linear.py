"""Linear softmax policies."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np

from armor.kernel.arrays import Floats, Ints
from armor.policies.base import Policy
from armor.policies.coding import number_of, numbers_in
from armor.tables.columns import Rows
from armor.tables.labels import MISSING, KeyIndex, label_of, shortest

_MOST_LABELS = 30  # of a text column; rarer ones are not told apart


@dataclass(frozen=True)
class Feature:
    """With a label, whether the column has it. Otherwise its standardised value, 0 if missing."""

    column: str
    label: str | None = None
    centre: float = 0.0
    scale: float = 1.0

    def values(self, rows: Rows) -> Floats:
        if self.label is None:
            return np.nan_to_num(
                (numbers_in(rows, self.column) - self.centre) / self.scale, posinf=0, neginf=0
            )
        column = rows.columns[self.column]
        if not self.label and column.numbers is not None:
            return np.isnan(column.numbers).astype(np.float64)
        codes, labels = column.labels
        index = KeyIndex([(self.label,)])
        return np.array([index.find((label,)) == 0 for label in labels], dtype=np.float64)[codes]


def features_of(rows: Rows) -> tuple[Feature, ...]:
    features = []
    for name, column in rows.columns.items():
        if (numbers := column.numbers) is None or np.isinf(numbers).any():
            codes, labels = column.labels
            counts = np.bincount(codes)
            common = np.argsort(-counts, kind="stable")[
                : min(_MOST_LABELS, np.count_nonzero(counts))
            ]
            features += [Feature(name, labels[code]) for code in common.tolist() if len(common) > 1]
            continue
        present = numbers[~np.isnan(numbers)]
        if len(present) and present.min() < present.max():
            features.append(Feature(name, None, float(present.mean()), float(present.std())))
        if 0 < len(present) < len(numbers):
            features.append(Feature(name, MISSING))
    return tuple(features)


def design_matrix(features: tuple[Feature, ...], rows: Rows) -> Floats:
    """A column of ones, then the features."""
    return np.column_stack([np.ones(rows.size), *(feature.values(rows) for feature in features)])


@dataclass(frozen=True, kw_only=True, eq=False)
class LinearPolicy(Policy):
    features: tuple[Feature, ...]
    weights: Floats  # (1 + features) × own_keys; the first row is the intercept

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        logits = design_matrix(self.features, rows) @ self.weights
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.arange(rows.size), odds / odds.sum(axis=1, keepdims=True)

    def own_row(self, row: Mapping[str, Any]) -> Floats:
        numeric, labelled = self._lookups
        values = [1.0] + [0.0] * len(self.features)
        for place, each in numeric:
            value = (number_of(row[each.column], each.column) - each.centre) / each.scale
            values[place] = value if isfinite(value) else 0
        for column, places in labelled.items():
            for place in places.get(shortest(label_of(row[column])), ()):
                values[place] = 1
        logits = np.dot(values, self.weights)
        odds = np.exp(logits - np.maximum.reduce(logits))
        return odds / np.add.reduce(odds)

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
            and all(each.column in self.own_columns and each.scale for each in self.features)
        )
