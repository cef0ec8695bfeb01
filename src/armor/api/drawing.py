"""Drawing an action for each row of one table, a block of rows at a time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Bools, Floats, Ints, mix
from armor.logs.episodes import Episodes
from armor.logs.roles import Roles
from armor.policies.base import DEFER, Policy
from armor.policies.controller import Controller
from armor.policies.decision import SYSTEM_COLUMN
from armor.policies.holdout import (
    CHANCE,
    COUNTED_STEP,
    HELD_OUT,
    NEXT_CHANCE,
    SHARE,
    Sides,
    chances_given,
    foreign_chance,
    joined,
    positions_of,
)
from armor.tables.columns import Column, NumberColumn, Rows, TextColumn
from armor.tables.ids import hashes_of
from armor.tables.labels import Key
from armor.tables.source import Source

BLOCK_CELLS = 2**21  # rows × actions


@dataclass(frozen=True, eq=False)
class Assignment:
    """Which rows are held out, and what is known of their episodes."""

    share: float
    held_out: Bools
    episodes: Episodes
    start: Floats  # by episode: its chance of being held out, before the first of these rows
    uniform: Floats
    episode: str | None
    step: str | None

    @classmethod
    def of(
        cls,
        table: Source,
        uniform: Floats,
        share: float,
        *,
        episode: str | None,
        step: str | None,
        first_step: int,
        seed: int,
    ) -> "Assignment":
        episodes = _episodes(table, episode, step)
        start = np.full(len(episodes.first_rows), share)
        if episode:
            codes, ids = table.column(episode).labels
            held_out = (positions_of(ids) < share)[codes]
        else:
            held_out = uniform < share
            uniform = np.where(held_out, uniform / share, (uniform - share) / (1 - share))
        if episode and step:
            number = table.numbers(step) - first_step
            if (number < 0).any():
                problem, cure = "This step is too early.", "Set --first-step."
                raise table.error(number.argmin(), step, problem, cure)
            first = episodes.first_rows
            start = np.where(number[first] == 0, share, _carried(table, held_out)[first])
            uniform = _step_uniforms(table.column(episode), number, seed)
        return cls(share, held_out, episodes, start, uniform, episode, step)

    def chances(self, signs: Floats) -> tuple[Floats, dict[str, Column]]:
        """Each row's chance of being held out, before its action; and the columns to log."""
        order, offsets = self.episodes.origin, self.episodes.offsets
        before, after = np.empty((2, len(order)))
        if len(order):
            before[order], after[order] = chances_given(signs[order], offsets, self.start)
        marks = self.marks()
        if self.step:
            marks[NEXT_CHANCE] = NumberColumn(after)
        elif self.episode:
            counted = np.empty(len(order), dtype=np.int64)
            counted[order] = np.arange(len(order)) - self.episodes.spread(offsets[:-1])
            marks[COUNTED_STEP] = NumberColumn(counted)
        return before, marks

    def marks(self) -> dict[str, Column]:
        shares = np.full(len(self.held_out), self.share)
        return {HELD_OUT: NumberColumn(self.held_out.astype(np.int64)), SHARE: NumberColumn(shares)}


@dataclass(eq=False)
class Drawing:
    """`policy` on the table's `rows`, or `baseline` where they are held out."""

    table: Source
    rows: Rows
    policy: Policy
    baseline: Policy
    action: Ints = field(init=False)  # places among `keys`
    chance: Floats = field(init=False)  # of being held out

    @cached_property
    def keys(self) -> tuple[Key, ...]:
        return joined(self.policy.keys, self.baseline.keys)

    def draw(self, uniform: Floats, assignment: Assignment | None = None) -> dict[str, Column]:
        """The columns of the action, of its propensity, and of any holdout."""
        size, marks = self.rows.size, dict[str, Column]()
        held_out = assignment.held_out if assignment else np.zeros(size, dtype=bool)
        self.action, self.chance = np.empty(size, dtype=np.int64), np.zeros(size)
        signs, own, other, own_defers, other_defers = np.empty((5, size))
        for block, sides in self._sides():
            either = np.vstack([sides.policy, sides.baseline]) if assignment else sides.policy
            cell = sides.cell
            action = _drawn(either, cell + held_out[block] * len(sides.policy), uniform[block])
            self.action[block] = action
            own[block], other[block] = sides.policy[cell, action], sides.baseline[cell, action]
            own_defers[block], other_defers[block] = (
                sides.policy[cell, -1],
                sides.baseline[cell, -1],
            )
            if assignment:
                signs[block] = sides.signs(action, held_out[block])
        if assignment:
            self.chance, marks = assignment.chances(signs)
        defers = own_defers + self.chance * (other_defers - own_defers) > 0
        propensity = np.where(defers, np.nan, np.minimum(own + self.chance * (other - own), 1))
        actions: dict[str, Column] = {
            name: TextColumn.of(self.action, [key[0 if key == DEFER else k] for key in self.keys])
            for k, name in enumerate(self.policy.action_columns)
        }
        return {**actions, "propensity": NumberColumn(propensity), **marks}

    def system_chances(self, system: Policy) -> dict[str, Column]:
        """The running system's own chance of each action drawn."""
        chances = np.empty(self.rows.size)
        for block, rows in blocks(self.rows, len(self.keys)):
            choices = system.choices(rows)
            chances[block] = choices.over(self.keys)[choices.cell, self.action[block]]
        return {SYSTEM_COLUMN: NumberColumn(chances)}

    def probabilities(self, places: Mapping[str, int]) -> Iterator[tuple[slice, dict[str, Column]]]:
        """For each block, the columns that hold the chances of the actions at these `places`."""
        for block, sides in self._sides():
            chance = self.chance[block]
            yield block, {name: NumberColumn(sides.mixed(chance, k)) for name, k in places.items()}

    def _sides(self) -> Iterator[tuple[slice, Sides]]:
        for block, rows in blocks(self.rows, len(self.keys)):
            with _placed(self.table, block.start):
                sides = Sides.of(self.policy, self.baseline, rows)
            yield block, sides


def drawn_amounts(
    table: Source,
    rows: Rows,
    policy: Controller,
    baseline: Controller | None,
    assignment: Assignment | None,
    rng: np.random.Generator,
) -> dict[str, Column]:
    """Continuous actions, each with its own side's density if that has noise.

    Without a `baseline`, held-out rows get no action: the running system decides there.
    """
    held_out = assignment.held_out if assignment else np.zeros(rows.size, dtype=bool)
    amounts = np.full((rows.size, len(policy.action_columns)), np.nan)
    density, has_noise = np.zeros(rows.size), False
    for side, chosen in ((policy, ~held_out), (baseline, held_out)):
        if side:
            with _placed(table, 0):
                distribution = side.distribution(rows)
            drawn = distribution.draw(rng)[0]
            amounts[chosen], density[chosen] = drawn[chosen], distribution.density(drawn)[chosen]
            has_noise |= any(np.any(getattr(rule, "spread", 0) != 0) for rule in side.parts)
    added = dict(zip(policy.action_columns, amounts.T, strict=True))
    added |= {"propensity": np.where(density > 0, density, np.nan)} if has_noise else {}
    marks = assignment.marks() if assignment else {}
    return {**{name: NumberColumn(values) for name, values in added.items()}, **marks}


def blocks(rows: Rows, actions: int) -> Iterator[tuple[slice, Rows]]:
    """At least one."""
    length = max(BLOCK_CELLS // actions, 64)
    if rows.size <= length:
        yield slice(0, rows.size), rows
        return
    for start in range(0, rows.size, length):
        stop = min(start + length, rows.size)
        yield slice(start, stop), rows.take(np.arange(start, stop)).trimmed()


@contextmanager
def _placed(table: Source, start: int) -> Iterator[None]:
    """A policy's refusal, with the file and row that it is about."""
    try:
        yield
    except InputError as error:
        row = None if error.row is None else table.row_number(start + error.row - 1)
        raise InputError(
            error.problem, error.cure, file=table.name, row=row, column=error.column
        ) from None


def _drawn(table: Floats, cell: Ints, uniform: Floats) -> Ints:
    """`arrays.draw` for rows that share cells, by halving among the running totals."""
    totals, width = table.cumsum(axis=1).ravel(), table.shape[1]
    first, last = cell * width, cell * width + width - 1
    place, point = first, uniform * totals[last]
    for power in reversed(range((width - 1).bit_length())):
        further = np.minimum(place + 2**power, last)
        place = np.where(totals[further - 1] <= point, further, place)
    return place - first


def _episodes(table: Source, episode: str | None, step: str | None) -> Episodes:
    if step and not episode:
        problem = "The rows number their steps, but no column says which episode they belong to."
        raise InputError(problem, "Name it with --episode.", file=table.name, column=step)
    roles: dict[str, Any] = dict.fromkeys(part.name for part in fields(Roles))
    roles |= {"episode": episode if table.size else None, "step": step}
    return Episodes.of(table, Roles(**roles))


def _carried(table: Source, held_out: Bools) -> Floats:
    """The chances handed on from an earlier run. Without one, the side is given away."""
    chance = table.numbers(CHANCE) if table.has(CHANCE) else np.full(table.size, np.nan)
    if (wrong := (chance < 0) | (chance > 1) | (chance == ~held_out)).any():
        row = int(wrong.argmax())
        raise foreign_chance(chance[row], file=table.name, row=table.row_number(row), column=CHANCE)
    return np.where(np.isnan(chance), held_out, chance)


def _step_uniforms(episode: Column, step: Floats, seed: int) -> Floats:
    """One draw for each step of each episode, so that a step sent again gets the same action."""
    salt = mix(np.array([~seed % 2**64], dtype=np.uint64))
    hashes = mix(mix(hashes_of(episode) ^ salt) + step.astype(np.uint64))
    return (hashes >> np.uint64(11)) / 2.0**53
