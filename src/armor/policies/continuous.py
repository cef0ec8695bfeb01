"""The kinds of policy over continuous actions that need no network."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.policies.base import Policy
from armor.policies.coding import numbers_in
from armor.policies.controller import Controller, Distribution, Normal, Uniform
from armor.policies.linear import Feature, design_matrix
from armor.policies.tree import Split, is_tree, leaf_descriptions, leaves_of
from armor.tables.columns import Rows
from armor.tables.labels import describe

NOISES: dict[str, type[Distribution]] = {"normal": Normal, "uniform": Uniform}


@dataclass(frozen=True, kw_only=True, eq=False)
class ColumnController(Controller):
    """Normal noise. Each action column's centre and spread is a number, or one of `own_columns`."""

    centre: tuple[str, ...]
    spread: tuple[str, ...]

    def distribution(self, rows: Rows) -> Normal:
        centre, spread = (
            np.column_stack([self._values(rows, item) for item in items])
            for items in (self.centre, self.spread)
        )
        if np.any(spread < 0):
            raise InputError("The policy's spread is negative.", "Give 0 or more.")
        return Normal(centre, spread)

    def _values(self, rows: Rows, item: str) -> Floats:
        return _finite(rows, item) if item in self.own_columns else np.full(rows.size, float(item))

    def is_sound(self) -> bool:
        return (
            super().is_sound()
            and len(self.centre) == len(self.spread) == len(self.action_columns)
            and all(is_number(i) or i in self.own_columns for i in self.centre + self.spread)
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class DensityColumn(Controller):
    """A policy known only by its density at each logged action, which `own_columns` holds."""

    def densities(self, rows: Rows) -> Floats:
        if np.any((values := _finite(rows, self.own_columns[0])) < 0):
            raise InputError("A density is negative.", "Correct it.", column=self.own_columns[0])
        return values

    def has_density(self, rows: Rows) -> bool:
        return True

    def distribution(self, rows: Rows) -> Distribution:
        raise InputError(
            "A policy given as density:COLUMN is known only at the logged actions.",
            "Give it as normal:MEAN:SD or, in Python, as a function.",
        )

    def is_sound(self) -> bool:
        return super().is_sound() and len(self.own_columns) == 1


@dataclass(frozen=True, kw_only=True, eq=False)
class NoisyController(Controller):
    """A rule's action, held between `low` and `high`, plus noise. Each is by action column."""

    low: Floats
    high: Floats
    spread: Floats
    noise: str = "uniform"  # one of NOISES

    @abstractmethod
    def centres(self, rows: Rows) -> Floats:
        """The rule's action, as rows × action columns."""

    def distribution(self, rows: Rows) -> Distribution:
        return NOISES[self.noise](np.clip(self.centres(rows), self.low, self.high), self.spread)

    @property
    def noise_words(self) -> str:
        sizes = " and ".join(f"{spread:.2g}" for spread in self.spread)
        if self.noise == "uniform":
            return f"give or take up to {sizes}"
        return f"plus normal noise of standard deviation {sizes}"

    def _setting(self, values: Iterable[str]) -> str:
        pairs = zip(self.action_columns, values, strict=True)
        return ", ".join([*map(" = ".join, pairs), self.noise_words])

    def is_sound(self) -> bool:
        parts, shape = (self.low, self.high, self.spread), (len(self.action_columns),)
        return (
            super().is_sound()
            and self.noise in NOISES
            and all(part.shape == shape and np.isfinite(part).all() for part in parts)
            and bool(np.all(self.low <= self.high) and np.all(self.spread >= 0))
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class LinearController(NoisyController):
    features: tuple[Feature, ...]
    weights: Floats  # (1 + features) × action columns; the first row is the intercept

    def centres(self, rows: Rows) -> Floats:
        return design_matrix(self.features, rows) @ self.weights

    @property
    def formula(self) -> str:
        """The rule in the columns' own units."""
        scales, centres = np.array([(1, 0), *((f.scale, f.centre) for f in self.features)]).T
        weights = self.weights / scales[:, None]
        weights[0] -= centres @ weights
        names = [
            f.column if f.label is None else f"[{describe([f.column], (f.label,))}]"
            for f in self.features
        ]
        return self._setting(
            f"{own[0]:.4g}"
            + "".join(
                f" {'−' if weight < 0 else '+'} {abs(weight):.3g} × {name}"
                for weight, name in zip(own[1:], names, strict=True)
            )
            for own in weights.T
        )

    def is_sound(self) -> bool:
        return (
            super().is_sound()
            and self.weights.shape == (1 + len(self.features), len(self.action_columns))
            and bool(np.isfinite(self.weights).all())
            and all(each.column in self.own_columns and each.scale for each in self.features)
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class TreeController(NoisyController):
    splits: tuple[Split, ...]  # the root first
    table: Floats  # leaves × action columns

    def centres(self, rows: Rows) -> Floats:
        return self.table[leaves_of(self.splits, rows)]

    def descriptions(self) -> list[str]:
        """Each leaf and its action, in words."""
        actions = np.clip(self.table, self.low, self.high)
        return [
            f"{leaf}: {self._setting(f'{value:.4g}' for value in action)}"
            for leaf, action in zip(leaf_descriptions(self.splits), actions, strict=True)
        ]

    def is_sound(self) -> bool:
        return (
            super().is_sound()
            and self.table.shape == (len(self.splits) + 1, len(self.action_columns))
            and bool(np.isfinite(self.table).all())
            and is_tree(self.splits)
            and all(split.column in self.own_columns for split in self.splits)
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class JitteredController(NoisyController):
    """Noise about the centre of another policy, which needs it to be tested."""

    rule: Policy

    def centres(self, rows: Rows) -> Floats:
        assert isinstance(self.rule, Controller)
        return self.rule.distribution(rows).centre

    def is_sound(self) -> bool:
        own, its = ((each.columns, len(each.action_columns)) for each in (self, self.rule))
        return super().is_sound() and isinstance(self.rule, Controller) and own == its


def is_number(item: str) -> bool:
    try:
        return bool(np.isfinite(float(item)))
    except ValueError:
        return False


def _finite(rows: Rows, column: str) -> Floats:
    if not np.isfinite(values := numbers_in(rows, column)).all():
        raise InputError("The policy needs a number in every row.", "Fill them in.", column=column)
    return values
