"""Policies that each row spells out in its own columns."""

from dataclasses import dataclass

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Bools, Floats, Ints
from armor.policies.base import Policy, availability
from armor.policies.coding import numbers_in
from armor.tables.columns import Rows
from armor.tables.labels import KeyIndex

SUM_TOLERANCE = 0.011  # three thirds, typed as 0.33, are within it


@dataclass(frozen=True, kw_only=True, eq=False)
class ActionColumnPolicy(Policy):
    """Takes the action that `own_columns` name."""

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        group, keys = rows.groups(self.own_columns)
        index = KeyIndex(self.own_keys)
        places = np.array([index.find(key) for key in keys], dtype=np.int64)
        return group, (places[:, None] == np.arange(len(self.own_keys))).astype(np.float64)


@dataclass(frozen=True, kw_only=True, eq=False)
class ProbabilityColumnsPolicy(Policy):
    """Each of `own_columns` holds the probability of the matching one of `own_keys`."""

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        table = np.column_stack([numbers_in(rows, name) for name in self.own_columns])
        if not (sound := sums_to_one(table)).all():
            raise InputError(
                f"The probabilities in {', '.join(self.own_columns)} are not a distribution.",
                "Give numbers from 0 to 1 that sum to 1.",
                row=int(np.argmin(sound)) + 1,
            )
        return np.arange(rows.size), table / table.sum(axis=1, keepdims=True)


def sums_to_one(table: Floats) -> Bools:
    in_range = ((table >= 0) & (table <= 1 + SUM_TOLERANCE)).all(axis=1)
    return in_range & (np.abs(np.clip(table, 0, 2).sum(axis=1) - 1) <= SUM_TOLERANCE)


@dataclass(frozen=True, kw_only=True, eq=False)
class UniformAvailablePolicy(Policy):
    """Equal chances for the actions that the one of `own_columns` lists, as "a|b|c"."""

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        listing, allowed = availability(rows, self.own_columns[0], self.own_keys)
        return listing, allowed / np.maximum(allowed.sum(axis=1, keepdims=True), 1)
