"""The groups of --by and --protect. They are told apart by label, and never by outcome."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from armor.errors import DesignError, InputError
from armor.kernel.arrays import Ints, offsets_of
from armor.logs.episodes import Episodes
from armor.logs.log import Log
from armor.logs.population import representative
from armor.logs.shards import Shards, over_chunks
from armor.logs.shares import excess_evidence
from armor.logs.split import unit_offsets
from armor.tables.labels import folded, name_list

MOST_GROUPS = 100
_RISK = 1e-7  # of wrongly refusing a column, for each stake that is tried
_OUTCOMES = ("action", "reward", "cost", "propensity", "truncated", "next_state")


def groups_of(log: Log, column: str) -> tuple[Ints, list[str]]:
    """Each episode's group, and their labels. A missing value is the label ''."""
    group, keys = log.rows([column]).groups([column])
    check_group_count(len(keys), column)
    own = group[log.offsets[:-1]]
    if log.steps > log.episodes:
        Episodes(log.source, log.origin, log.offsets).refuse(
            group != own[log.episode],
            column,
            "The group changes within the episode.",
            "Give every step the value that the episode began with.",
        )
    return own, [label for (label,) in keys]


def members(log: Log, column: str) -> Iterator[tuple[str, Log]]:
    """Each group's label and episodes, in the log's order."""
    group, labels = groups_of(log, column)
    ordered = np.split(np.argsort(group, kind="stable"), offsets_of(np.bincount(group))[1:-1])
    return ((label, log.take(own)) for label, own in zip(labels, ordered, strict=True))


def check_group_count(count: int, column: str) -> None:
    if count > MOST_GROUPS:
        problem = f"This column makes over {MOST_GROUPS} groups."
        raise InputError(problem, "Group its values into bands.", column=column)


def check_grouping(log: Log, column: str, outcomes: tuple[str, ...] = ()) -> None:
    """Refuse a column that the action may have moved: its groups differ by policy."""
    later = (name for role in _OUTCOMES for name in name_list(log.settings.get(role)))
    cure = "Group by what was known before the first action."
    if folded(column) in map(folded, (*later, *outcomes, log.reward_column, *log.action_columns)):
        problem = "This is not known until the action is chosen, so it cannot define groups."
        raise InputError(problem, cure, file=log.source.name, column=column)
    groups_of(log, column)
    if log.propensity is None or not log.actions:
        return
    group, labels = groups_of(log := representative(log), column)
    evidence = excess_evidence(log, group[log.episode], len(labels))
    if evidence.max() > np.log(evidence.size / _RISK):
        worst, action = divmod(int(evidence.argmax()), len(log.actions))
        raise DesignError(
            f"Where this is {labels[worst] or '(missing)'}, {'+'.join(log.actions[action])!r} is "
            "taken far more often than its propensities allow, so the action seems to move it.",
            cure,
            file=log.source.name,
            column=column,
        )


@dataclass(frozen=True, eq=False)
class Census:
    """How many units each group has, and how many of those come before each chunk."""

    column: str
    units: Counter[str]
    episodes: Counter[str]
    before: dict[int, Counter[str]]  # by the chunk's first unit

    @classmethod
    def of(cls, log: Log | Shards, column: str) -> Census:
        census = cls(column, Counter(), Counter(), {})
        for start, units, episodes in over_chunks(log, partial(_count, column), "Counting groups"):
            census.before[start] = census.units.copy()
            census.units.update(units)
            census.episodes.update(episodes)
        check_group_count(len(census.units), column)
        return census


def _count(column: str, log: Log, start: int) -> tuple[int, dict[str, int], dict[str, int]]:
    (group, labels), sizes = groups_of(log, column), np.diff(unit_offsets(log))
    present = group
    if log.max_cluster_size:
        present = np.unique(np.repeat(np.arange(len(sizes)), sizes) * len(labels) + group)
    units, episodes = np.bincount(present % len(labels)).tolist(), np.bincount(group).tolist()
    return start, dict(zip(labels, units, strict=True)), dict(zip(labels, episodes, strict=True))
