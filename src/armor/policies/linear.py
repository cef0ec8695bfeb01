"""Linear softmax policies."""

from dataclasses import dataclass

import numpy as np

from armor.arrays import Floats, Ints
from armor.policies.base import Policy
from armor.policies.tree import numbers_in
from armor.tables.columns import Rows
from armor.tables.labels import KeyIndex


@dataclass(frozen=True)
class Feature:
    """With a label, whether the column has it. Otherwise the column, standardised; 0 if missing."""

    column: str
    label: str | None = None
    centre: float = 0.0
    scale: float = 1.0

    def values(self, rows: Rows) -> Floats:
        if self.label is None:
            return np.nan_to_num((numbers_in(rows, self.column) - self.centre) / self.scale)
        column = rows.columns[self.column]
        if not self.label and column.numbers is not None:
            return np.isnan(column.numbers).astype(np.float64)
        codes, labels = column.labels
        index = KeyIndex([(self.label,)])
        return np.array([index.find((label,)) == 0 for label in labels], dtype=np.float64)[codes]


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

    def is_sound(self) -> bool:
        return (
            super().is_sound()
            and self.weights.shape == (1 + len(self.features), len(self.own_keys))
            and not np.isnan(self.weights).any()
            and all(each.column in self.own_columns and each.scale for each in self.features)
        )
