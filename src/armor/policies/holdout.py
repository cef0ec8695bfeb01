"""Keeping a share of episodes on the baseline, with propensities that say so.

An episode follows the baseline with some chance, and the policy otherwise. A step's propensity
mixes the two by that chance, given the episode's earlier actions (Bayes' rule). Over an episode
the propensities then multiply to share·Π baseline + (1 − share)·Π policy, which covers both.

Where earlier actions are unknown, or their chances rest on a running system, the side itself is
given away: the chance becomes 0 or 1 for good. The propensities stay true, and cover less.
With continuous actions it is given away from the start.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import Any, TypeGuard

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Bools, Floats, Ints, pair_up, run_accumulate, run_previous
from armor.policies.base import DEFER, ROUNDING, Policy, actions_of, following
from armor.policies.continuous import DensityColumn
from armor.policies.controller import Controller
from armor.policies.decision import DEFERRED, Decision, decision_of, drawn_place, fresh_uniform
from armor.policies.table import running_system
from armor.tables.columns import Rows
from armor.tables.labels import Key, KeyIndex, label_of, shortest

HELD_OUT, SHARE = "held_out", "holdout_share"
COUNTED_STEP = "holdout_step"  # the step that `apply` took a row to be, where none was given
CHANCE, NEXT_CHANCE = "held_out_chance", "next_held_out_chance"
_HASH = blake2b(digest_size=8, person=b"armor holdout")


def position_of(episode: Any) -> float:
    """A number in [0, 1) that the id fixes, unrelated to the hash that splits a log."""
    return (int.from_bytes(_digest(shortest(label_of(episode)))) >> 11) / 2**53


def positions_of(labels: Sequence[str]) -> Floats:
    """`position_of` ids that are labels already."""
    short = map(shortest, labels) if "." in "".join(labels) else labels
    return (np.frombuffer(b"".join(map(_digest, short)), ">u8") >> np.uint64(11)) / 2.0**53


def _digest(label: str) -> bytes:
    digest = _HASH.copy()
    digest.update(label.encode("utf-8", "replace"))
    return digest.digest()


@dataclass(frozen=True, eq=False)
class Sides:
    """A policy and its baseline on some rows: row i follows `[cell[i]]` of either table."""

    cell: Ints
    policy: Floats
    baseline: Floats
    keys: tuple[Key, ...]  # "(defer)" is last

    @classmethod
    def of(cls, policy: Policy, baseline: Policy, rows: Rows, others: Sequence[Key] = ()) -> Sides:
        first, keys = policy.choices(rows), joined(policy.keys, baseline.keys, tuple(others))
        if baseline is policy:
            return cls(first.cell, table := first.over(keys), table, keys)
        second = baseline.choices(rows)
        cell, own, other = pair_up(first.cell, second.cell, max(len(second.table), 1))
        return cls(cell, first.over(keys)[own], second.over(keys)[other], keys)

    def mixed(self, chance: Floats, column: Ints | int) -> Floats:
        """Each row's probability of one action, where it is held out with this chance."""
        policy, baseline = self.policy[self.cell, column], self.baseline[self.cell, column]
        return policy + chance * (baseline - policy)

    def chances(
        self, action: Ints, held_out: Bools, offsets: Ints, start: Floats
    ) -> tuple[Floats, Floats]:
        return chances_given(self.signs(action, held_out), offsets, start)

    def signs(self, action: Ints, held_out: Bools) -> Floats:
        """What each row's action adds to the log odds that its episode is held out."""
        policy, baseline = self.policy[self.cell, action], self.baseline[self.cell, action]
        differ = np.abs(self.policy - self.baseline).max(axis=1) > ROUNDING
        defers = self.policy[:, -1] + self.baseline[:, -1] > 0
        with np.errstate(divide="ignore", invalid="ignore"):
            given_away = np.where(held_out, np.inf, -np.inf)
            sign = np.where(defers[self.cell], given_away, np.log(baseline / policy))
        return np.where(differ[self.cell], sign, 0)


def chances_given(signs: Floats, offsets: Ints, start: Floats) -> tuple[Floats, Floats]:
    """The chance of being held out, before and after each step. `start` is by episode."""
    first = np.repeat(start, np.diff(offsets))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        odds_against = np.log((1 - first) / first) - run_accumulate(np.add, signs, offsets)
        after = 1 / (1 + np.exp(odds_against))
    before = run_previous(after, offsets, 0)
    before[offsets[:-1]] = start
    return before, after


@dataclass(frozen=True, eq=False)
class Holdout:
    """`policy`, except that a `share` of episodes, picked by their ids, follows its baseline."""

    policy: Policy
    share: float

    def __post_init__(self) -> None:
        if not 0 < self.share < 1:
            raise InputError(f"--holdout is {self.share}.", "Give a share of episodes, like 0.1.")
        _ = self.baseline

    @property
    def baseline(self) -> Policy:
        if self.policy.baseline is None and isinstance(self.policy, Controller):
            return running_system(self.policy.action_columns)
        if self.policy.baseline is None:
            raise InputError(
                "This policy does not record the baseline that it replaces.",
                "Add --baseline, or use the policy.npz that `armor improve` wrote.",
            )
        return self.policy.baseline

    def holds(self, episodes: Iterable[Any]) -> Bools:
        """Which of these episode ids stay on the baseline. A larger share keeps them there."""
        return positions_of(list(map(label_of, episodes))) < self.share

    def decide(
        self,
        row: Mapping[str, Any],
        *,
        episode: Any,
        step: int = 0,
        chance: float | None = None,
        proposed: Any = None,
    ) -> Decision:
        """One step. After step 0, pass the last decision's `next_held_out_chance` as `chance`."""
        if not label_of(episode):
            raise InputError("The episode id is missing.", "Give every episode its own id.")
        held_out = position_of(episode) < self.share
        if isinstance(self.policy, Controller):
            side = self.baseline if held_out else self.policy
            decision = side.decide(row) if can_draw(side) else Decision(DEFERRED, None, {})
            return replace(decision, held_out=held_out)
        if step == 0:
            chance = self.share
        elif chance is None:
            chance = float(held_out)
        elif not 0 <= chance <= 1 or chance == (not held_out):
            raise foreign_chance(chance)
        keys, actions, own, other = self._layout
        both = np.zeros((2, len(actions)))
        both[0, own] = self.policy.row_probabilities(row, proposed)
        both[1, other] = self.baseline.row_probabilities(row, proposed)
        if proposed is not None:
            actions, both = following(proposed, keys, actions, both)
        policy, baseline = both
        place = drawn_place(baseline if held_out else policy, fresh_uniform())
        excess = baseline - policy
        mixed = policy + chance * excess
        if proposed is not None or not mixed[-1]:
            chance = float(chance * baseline[place] / mixed[place])
        elif np.abs(excess).max() > ROUNDING:
            chance = float(held_out)
        return decision_of(actions, mixed, place, held_out, min(chance, 1.0))

    @cached_property
    def _layout(self) -> tuple[tuple[Key, ...], tuple[Any, ...], Ints, Ints]:
        keys = joined(self.policy.keys, self.baseline.keys)
        find = KeyIndex(keys).find
        own, other = ([find(key) for key in each.keys] for each in (self.policy, self.baseline))
        return keys, actions_of(keys), np.array(own), np.array(other)


def can_draw(policy: Policy) -> TypeGuard[Controller]:
    """Whether it gives continuous actions itself, rather than stand for the running system."""
    return isinstance(policy, Controller) and not isinstance(policy, DensityColumn)


def foreign_chance(chance: float, **place: Any) -> InputError:
    return InputError(
        f"This episode cannot have been held out with a chance of {chance:g}.",
        f"Give the {NEXT_CHANCE} of its previous step, and keep --holdout the same throughout.",
        **place,
    )


@lru_cache(maxsize=64)
def joined(*lists: tuple[Key, ...]) -> tuple[Key, ...]:
    """Each action once, and "(defer)" last."""
    keys: list[Key] = [DEFER]
    for listed in lists:
        index = KeyIndex(keys)
        keys += [key for key in listed if index.find(key) < 0]
    return (*keys[1:], DEFER)
