"""What every policy over discrete actions shares."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any

import numpy as np

from armor.errors import InputError, suggest
from armor.kernel.arrays import Bools, Floats, Hashes, Ints, draw, pair_up
from armor.policies.decision import DEFERRED, Decision, decision_of, drawn_place, fresh_uniform
from armor.policies.packing import save_policy
from armor.tables.columns import Rows, column_of
from armor.tables.labels import Key, KeyIndex, describe, label_of, native

DEFER: Key = (DEFERRED,)
ROUNDING = 1e-9
PROPOSED = "(proposed)"  # in a row, the key of the running system's own action


@dataclass(frozen=True, eq=False)
class Choices:
    """A policy's probabilities on some rows: row i follows `table[cell[i]]`."""

    cell: Ints
    table: Floats  # cells × keys
    keys: tuple[Key, ...]

    def over(self, keys: Sequence[Key]) -> Floats:
        """The table with these actions as columns. Probability on any other is left out."""
        if self.keys == keys:
            return self.table.astype(np.float64)
        places = _places_among(self.keys, tuple(keys))
        if not self.keys:
            return np.zeros((len(self.table), len(keys)))
        table = self.table.take(places, axis=1).astype(np.float64, copy=False)
        table[:, places < 0] = 0
        return table

    @property
    def defer(self) -> Floats:
        return self.over([DEFER])[:, 0]


@dataclass(frozen=True, kw_only=True, eq=False)
class Policy(ABC):
    """A rule that gives each row a probability for each action.

    A rule may leave probability over: in a state that it does not know, on an action that is
    unavailable, or by design. That part goes to `fallback`.
    """

    action_columns: tuple[str, ...]
    own_keys: tuple[Key, ...]
    own_columns: tuple[str, ...] = ()
    fallback: Policy | None = None
    available: str | None = None  # a column that lists each row's actions, as "a|b|c"
    baseline: Policy | None = None  # what it was tested against; never affects its own choices
    remark: str = ""  # for whoever runs it: that it is uncertified, or tested only on some episodes
    chosen_by: Hashes | None = None  # of the units that chose it, on which it cannot be judged

    @abstractmethod
    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        """Each row's cell, and each cell's probabilities over `own_keys`, summing to at most 1."""

    def own_row(self, row: Mapping[str, Any]) -> Floats:
        """`own_choices` for one row. Kinds replace this with something quicker."""
        cell, table = self.own_choices(Rows.of({n: [row[n]] for n in self.columns}, self.columns))
        return table[cell[0]]

    def is_sound(self) -> bool:
        """Whether the fields fit together. Asked of every rule that comes from a file."""
        return bool(self.action_columns and self.own_keys) and all(
            len(key) == len(self.action_columns) or key == DEFER for key in self.own_keys
        )

    @cached_property
    def rules(self) -> tuple[Policy, ...]:
        """This policy, its fallback, that one's fallback, and so on."""
        return (self, *(self.fallback.rules if self.fallback else ()))

    @cached_property
    def parts(self) -> tuple[Policy, ...]:
        """`rules`, and the rules of any policy that one of them holds. Not the baseline's."""
        held = (getattr(self, part.name) for part in fields(self) if part.name != "baseline")
        return (self, *(rule for each in held if isinstance(each, Policy) for rule in each.parts))

    @cached_property
    def keys(self) -> tuple[Key, ...]:
        inherited = self.fallback.keys if self.fallback else ()
        new = _places_among(self.own_keys, inherited) < 0 if inherited else ()
        return self.own_keys + tuple(compress(inherited, new))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Every column that the policy reads."""
        inherited = self.fallback.columns if self.fallback else ()
        listed = (self.available,) if self.available else ()
        return tuple(dict.fromkeys(self.own_columns + listed + inherited))

    @cached_property
    def actions(self) -> tuple[Any, ...]:
        """The actions in the user's labels; a tuple each, where an action has several columns."""
        return actions_of(self.keys)

    def choices(self, rows: Rows) -> Choices:
        cell, table = self.own_choices(rows)
        if self.available:
            listing, allowed = availability(rows, self.available, self.own_keys)
            cell, own, listed = pair_up(cell, listing, max(len(allowed), 1))
            table = table[own] * allowed[listed]
        table = np.pad(table, ((0, 0), (0, len(self.keys) - len(self.own_keys))))
        left_over = 1 - table.sum(axis=1)
        short = np.flatnonzero((left_over > ROUNDING)[cell])
        if len(short) == 0:
            return Choices(cell, table, self.keys)
        if self.fallback is None:
            raise self._unknown(rows.take(short[:1]).groups(self.columns)[1][0])
        backup = self.fallback.choices(self.fallback._needed(rows, short))
        backup_cell = np.zeros(rows.size, dtype=np.int64)
        backup_cell[short] = backup.cell
        cell, own, other = pair_up(cell, backup_cell, len(backup.table))
        share = np.where(left_over > ROUNDING, left_over, 0)[own, None]
        return Choices(cell, table[own] + share * backup.over(self.keys)[other], self.keys)

    def _needed(self, rows: Rows, places: Ints) -> Rows:
        """These rows, with only the columns that the policy reads."""
        if len(places) == rows.size:
            return rows
        names = [*self.columns, *(name for name in rows.names if name.startswith(PROPOSED))]
        return Rows({name: rows.columns[name] for name in names}, rows.size).take(places)

    def probabilities(self, rows: Any, *, proposed: Any = None) -> Floats:
        """One row of probabilities over `actions` for each row of a frame, dict or array.

        `proposed` is the running system's own action in each row. It takes the place of "(defer)"
        wherever it is among `actions`.
        """
        rows = Rows.of(rows, self.columns)
        if proposed is None or DEFER not in self.keys:
            choices = self.choices(rows)
            return choices.table[choices.cell]
        rows = _with_proposals(rows, proposed, len(self.action_columns))
        choices, defer = self.choices(rows), self.keys.index(DEFER)
        chances, place = choices.table[choices.cell], proposed_places(rows, self.keys)
        known = np.flatnonzero(place >= 0)
        chances[known, place[known]] += chances[known, defer]
        chances[known, defer] = 0
        return chances

    def act(
        self, rows: Any, seed: int | np.random.Generator | None = None, *, proposed: Any = None
    ) -> np.ndarray[Any, Any]:
        """One sampled action for each row."""
        probabilities = self.probabilities(rows, proposed=proposed)
        drawn = draw(probabilities, np.random.default_rng(seed).random(len(probabilities)))
        numeric = all(isinstance(action, int | float) for action in self.actions)
        actions = (np.array(self.actions) if numeric else np.fromiter(self.actions, object))[drawn]
        if proposed is not None and DEFER in self.keys:
            kept = drawn == self.keys.index(DEFER)
            actions[kept] = np.fromiter(proposed, object)[kept]
        return actions

    def decide(
        self,
        row: Mapping[str, Any],
        rng: np.random.Generator | None = None,
        *,
        proposed: Any = None,
    ) -> Decision:
        """Draw an action for one row, given as a dict, and say what propensity to log.

        With the running system's own action as `proposed`, the policy never defers.
        """
        actions, chances = self.actions, self.row_probabilities(row, proposed)
        if proposed is not None and DEFER in self.keys:
            actions, chances = following(proposed, self.keys, actions, chances)
        uniform = rng.random() if rng else fresh_uniform()
        return decision_of(actions, chances, drawn_place(chances, uniform))

    def row_probabilities(self, row: Mapping[str, Any], proposed: Any = None) -> Floats:
        """One row's probabilities over `keys`, without the cost of setting up columns."""
        for name in self.columns:
            if name not in row:
                self.check_scope_columns(row.__contains__)
                cure = suggest(name, map(str, dict(row)))
                raise InputError("The row lacks this column.", cure, column=name)
        if proposed is not None:
            row = {**row, PROPOSED: _key_of(proposed, len(self.action_columns))}
        return self.row_choices(row)

    def check_scope_columns(self, has: Callable[[str], bool]) -> None:
        """A column's nearest spelling, such as x for first_x, would be the wrong cure here."""
        for rule in self.parts:
            for condition in getattr(rule, "conditions", ()):
                if not has(condition.column):
                    raise InputError(
                        "The row lacks this column.", rule.remark, column=condition.column
                    )

    def row_choices(self, row: Mapping[str, Any]) -> Floats:
        """`choices` for one row, which has every column."""
        own = self.own_row(row)
        if self.available:
            own = own * allowed_by(label_of(row[self.available]), self.own_keys)
        total = np.zeros(len(self.keys))
        total[: len(own)] = own
        left_over = 1 - float(np.add.reduce(own))
        if left_over > ROUNDING:
            if self.fallback is None:
                raise self._unknown(tuple(label_of(row[name]) for name in self.columns))
            total[self.fallback_places] += left_over * self.fallback.row_choices(row)
        return total

    @cached_property
    def fallback_places(self) -> Ints:
        """Where the fallback's actions stand among `keys`."""
        inherited = self.fallback.keys if self.fallback else ()
        return np.array(list(map(KeyIndex(self.keys).find, inherited)), dtype=np.int64)

    def _unknown(self, state: Key) -> InputError:
        return InputError(
            f"The policy does not say what to do where {describe(self.columns, state)}.",
            "Add that state to the policy.",
        )

    def tested_against(self, baseline: Policy) -> Policy:
        """The same policy, recording the baseline that a holdout and the monitor compare with."""
        return replace(self, baseline=baseline)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy and its fallbacks as one file, which `load_policy` reads."""
        save_policy(self, path)


def actions_of(keys: Sequence[Key]) -> tuple[Any, ...]:
    return tuple(native(key[0]) if len(key) == 1 else tuple(map(native, key)) for key in keys)


def _key_of(proposed: Any, width: int) -> Key:
    key = tuple(map(label_of, proposed if width > 1 and np.ndim(proposed) else (proposed,)))
    if len(key) != width or not all(key) or key == DEFER:
        cure = "Give the action that the running system would take" + ", as a tuple" * (width > 1)
        raise InputError(f"The proposed action is {proposed!r}.", f"{cure}.")
    return key


def _with_proposals(rows: Rows, proposed: Any, width: int) -> Rows:
    if np.ndim(proposed) == 0 or len(proposed) != rows.size:
        raise InputError("The proposed actions do not match the rows.", "Give one for every row.")
    parts = [proposed] if width == 1 else zip(*(_key_of(a, width) for a in proposed), strict=True)
    columns = {f"{PROPOSED}{place}": column_of(part) for place, part in enumerate(parts)}
    for key in Rows(columns, rows.size).groups()[1]:
        _key_of(key if width > 1 else key[0], width)
    return Rows({**rows.columns, **columns}, rows.size)


def proposed_places(rows: Rows, keys: tuple[Key, ...]) -> Ints:
    """Where each row's proposed action stands among `keys`, or -1."""
    names = [name for name in rows.names if name.startswith(PROPOSED)]
    if not names:
        raise no_proposal()
    group, proposals = rows.groups(names)
    return np.array(list(map(index_of(keys).find, proposals)), dtype=np.int64)[group]


def no_proposal() -> InputError:
    return InputError(
        "This policy amends what the running system would do, so it must be told what that is.",
        "Name the column of that system's own actions with --proposed.",
    )


def following(
    proposed: Any, keys: tuple[Key, ...], actions: tuple[Any, ...], chances: Floats
) -> tuple[tuple[Any, ...], Floats]:
    """The actions and their chances (in the last axis) once "(defer)" means `proposed`."""
    key = _key_of(proposed, len(proposed) if isinstance(proposed, tuple | list) else 1)
    defer, place = map(index_of(keys).find, (DEFER, key))
    if place < 0:
        return (*actions[:defer], *actions_of([key]), *actions[defer + 1 :]), chances
    chances[..., place] += chances[..., defer]
    return actions[:defer] + actions[defer + 1 :], np.delete(chances, defer, axis=-1)


def holds_probabilities(table: Floats, shape: tuple[int, int]) -> bool:
    """Whether `table` has this shape, and rows of probabilities that sum to at most 1."""
    return table.shape == shape and bool(
        np.all(table >= -ROUNDING) and np.all(table.sum(axis=1) <= 1 + 1e-6)
    )


def availability(rows: Rows, column: str, keys: Sequence[Key]) -> tuple[Ints, Bools]:
    """Each row's listing, and which of `keys` each listing allows. An empty one allows all."""
    listing, texts = rows.groups([column])
    allowed = [allowed_by(text, tuple(keys)) for (text,) in texts]
    return listing, np.array(allowed, dtype=bool).reshape(len(texts), len(keys))


@lru_cache(maxsize=1024)
def allowed_by(listing: str, keys: tuple[Key, ...]) -> Bools:
    items = listing.split("|")
    named = [tuple(part.strip() for part in item.split("+")) for item in items]
    index = index_of(keys)
    allowed = np.full(len(keys) + 1, not listing)
    allowed[[index.find(key) for key in [*named, *((item.strip(),) for item in items), DEFER]]] = 1
    return allowed[:-1]


@lru_cache(maxsize=64)
def _places_among(known: tuple[Key, ...], keys: tuple[Key, ...]) -> Ints:
    return index_of(known).find_all(keys)


index_of = lru_cache(maxsize=64)(KeyIndex)
