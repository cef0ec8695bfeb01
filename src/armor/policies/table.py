"""Policies that look their state up in a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, SupportsIndex

import numpy as np

from armor.kernel.arrays import Floats, Ints
from armor.policies.base import DEFER, Policy, holds_probabilities
from armor.tables.columns import Rows
from armor.tables.labels import Key, KeyIndex, label_of

_LOGGERS: dict[tuple[str, ...], Policy] = {}


@dataclass(frozen=True, kw_only=True, eq=False)
class TablePolicy(Policy):
    states: tuple[Key, ...]
    table: Floats  # states × own_keys

    @cached_property
    def index(self) -> KeyIndex:
        return KeyIndex(self.states)

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        group, keys = rows.groups(self.own_columns)
        places = self.index.find_all(keys)
        table = np.zeros((len(places), len(self.own_keys)))
        table[places >= 0] = self.table[places[places >= 0]]
        return group, table

    def own_row(self, row: Mapping[str, Any]) -> Floats:
        place = self.index.find(tuple([label_of(row[name]) for name in self.own_columns]))
        return self.table[place] if place >= 0 else np.zeros(len(self.own_keys))

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """A log's logger is known by its identity, which must survive the way to a worker."""
        if _LOGGERS.get(self.action_columns) is self:
            return undeclared_logger, (self.action_columns,)
        return super().__reduce_ex__(protocol)

    def is_sound(self) -> bool:
        return (
            super().is_sound()
            and holds_probabilities(self.table, (len(self.states), len(self.own_keys)))
            and all(len(state) == len(self.own_columns) for state in self.states)
        )


def everywhere(
    action_columns: Sequence[str],
    probabilities: dict[Key, float],
    *,
    fallback: Policy | None = None,
    available: str | None = None,
) -> TablePolicy:
    """The same probabilities in every state."""
    return TablePolicy(
        action_columns=tuple(action_columns),
        own_keys=tuple(probabilities),
        states=((),),
        table=np.array([list(probabilities.values())], dtype=np.float64),
        fallback=fallback,
        available=available,
    )


def running_system(action_columns: Sequence[str]) -> TablePolicy:
    """The logging policy where only its propensities are known: it always defers."""
    return everywhere(action_columns, {DEFER: 1.0})


def undeclared_logger(action_columns: tuple[str, ...]) -> Policy:
    """The one running system that every part of a log has, in any process."""
    known = _LOGGERS.get(action_columns)
    return known or _LOGGERS.setdefault(action_columns, running_system(action_columns))
