"""Amendments: "in this state, where the running system would do X, do Y with this chance"."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from armor.kernel.arrays import Floats, Ints, pair_up
from armor.policies.base import (
    DEFER,
    PROPOSED,
    ROUNDING,
    Choices,
    Policy,
    allowed_by,
    availability,
    holds_probabilities,
    index_of,
    no_proposal,
    proposed_places,
)
from armor.policies.table import running_system
from armor.tables.columns import Rows
from armor.tables.labels import Key, KeyIndex, label_of


@dataclass(frozen=True, kw_only=True, eq=False)
class Amendment(Policy):
    """The fallback proposes an action. It stands with chance `keep`, or is drawn from `instead`.

    It also stands if the state or the proposal is unknown, or the action drawn is unavailable.
    """

    states: tuple[Key, ...]
    keep: Floats  # states × own_keys
    instead: Floats  # states × own_keys

    @cached_property
    def index(self) -> KeyIndex:
        return KeyIndex(self.states)

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        choices = self.choices(rows)
        return choices.cell, choices.table[:, : len(self.own_keys)]

    def choices(self, rows: Rows) -> Choices:
        assert self.fallback
        proposals = self.fallback.choices(rows)
        group, keys = rows.groups(self.own_columns)
        state = np.array(list(map(self.index.find, keys)), dtype=np.int64)[group]
        listing, allowed = np.zeros_like(state), np.ones((1, len(self.own_keys)), dtype=bool)
        if self.available:
            listing, allowed = availability(rows, self.available, self.own_keys)
        proposed = np.full(rows.size, -1)
        if proposals.defer[proposals.cell].any():
            proposed = proposed_places(rows, self.own_keys)
        cell = proposals.cell
        for codes in (state + 1, listing, proposed + 1):
            cell = pair_up(cell, codes, int(codes.max(initial=0)) + 1)[0]
        example = np.empty(cell.max(initial=-1) + 1, dtype=np.int64)  # a row of each cell
        example[cell] = np.arange(rows.size)
        chances = proposals.over(self.keys)[proposals.cell[example]]
        table = self._amended(chances, state[example], proposed[example], allowed[listing[example]])
        return Choices(cell, table, self.keys)

    def row_choices(self, row: Mapping[str, Any]) -> Floats:
        assert self.fallback
        chances, proposed = np.zeros(len(self.keys)), -1
        chances[self.fallback_places] = self.fallback.row_choices(row)
        if self._defer is not None and chances[self._defer]:
            if PROPOSED not in row:
                raise no_proposal()
            proposed = index_of(self.own_keys).find(row[PROPOSED])
        state = self.index.find(tuple([label_of(row[name]) for name in self.own_columns]))
        allowed = allowed_by(label_of(row[self.available]), self.own_keys) if self.available else 1
        return self._amended(chances, state, proposed, allowed)

    def _amended(self, chances: Floats, state: Any, proposed: Any, allowed: Any) -> Floats:
        """For one row or many. A `state` or `proposed` of -1 is unknown."""
        change, instead = self._padded
        own, instead = chances[..., : len(self.own_keys)], instead[state] * allowed
        taken = own * change[state, :-1]
        moved, reach = taken.sum(axis=-1), instead.sum(axis=-1)
        if self._defer is not None:
            deferred = chances[..., self._defer] * change[state, proposed]
            chances[..., self._defer] -= deferred * np.minimum(reach, 1)
            moved = moved + deferred
        own += moved[..., None] * instead - taken * np.minimum(reach, 1)[..., None]
        chances[chances < ROUNDING**1.5] = 0  # what rounding leaves of an action that is replaced
        return chances

    @cached_property
    def _padded(self) -> tuple[Floats, Floats]:
        """The chance of a change and `instead`, with zeros last for what is unknown."""
        return np.pad(1.0 - self.keep, (0, 1)), np.pad(1.0 * self.instead, ((0, 1), (0, 0)))

    @cached_property
    def _defer(self) -> int | None:
        return self.keys.index(DEFER) if DEFER in self.keys else None

    def is_sound(self) -> bool:
        shape = (len(self.states), len(self.own_keys))
        return (
            super().is_sound()
            and self.fallback is not None
            and DEFER not in self.own_keys
            and holds_probabilities(self.instead, shape)
            and self.keep.shape == shape
            and bool(np.all((self.keep >= 0) & (self.keep <= 1)))
            and all(len(state) == len(self.own_columns) for state in self.states)
        )


def amendment(
    *,
    action_columns: Sequence[str],
    actions: Sequence[Key],
    state_columns: Sequence[str],
    states: Sequence[Key],
    keep: Floats,
    instead: Floats,
    available: str | None = None,
) -> Amendment:
    """An amendment to the running system. `keep` and `instead` are states × actions."""
    return Amendment(
        action_columns=tuple(action_columns),
        own_keys=tuple(actions),
        own_columns=tuple(state_columns),
        states=tuple(states),
        keep=np.clip(keep, 0.0, 1.0),
        instead=instead,
        available=available,
        fallback=running_system(action_columns),
    )


def needs_proposal(policy: Policy) -> bool:
    """Whether the policy cannot act without knowing the running system's own action."""
    return any(isinstance(rule, Amendment) and DEFER in rule.keys for rule in policy.parts)
