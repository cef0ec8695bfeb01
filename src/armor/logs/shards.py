"""A log too large for memory: ordinary logs on disk, each a stretch of the order of its units."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from armor.errors import InputError
from armor.logs.log import Log
from armor.logs.split import Split, Units
from armor.tables.labels import Key
from armor.workers import mapped

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Shard:
    path: Path  # in a private folder that this run made, so unpickling it is safe
    end: float  # of its stretch of positions
    episodes: range  # among those in the file
    units: int

    def load(self, actions: tuple[Key, ...]) -> Log:
        with self.path.open("rb") as file:
            log: Log = pickle.load(file)
        whole = len(self.episodes) == log.episodes
        return (log if whole else log.take(np.asarray(self.episodes))).coded_as(actions)


@dataclass(frozen=True, eq=False)
class Shards:
    parts: Sequence[Shard]
    actions: tuple[Key, ...]
    executor: Any

    @property
    def episodes(self) -> int:
        return sum(len(part.episodes) for part in self.parts)

    @property
    def units(self) -> int:
        return sum(part.units for part in self.parts)

    def map(self, function: Callable[[Log, int], Answer], description: str) -> Iterator[Answer]:
        """`function` gets each shard, and the number of units before it. It must pickle."""
        before = accumulate((part.units for part in self.parts), initial=0)
        tasks = list(zip(self.parts, before, strict=False))
        return mapped(partial(_run, function, self.actions), tasks, self.executor, description)


def _run(
    function: Callable[[Log, int], Answer], actions: tuple[Key, ...], task: tuple[Shard, int]
) -> Answer:
    return function(task[0].load(actions), task[1])


@dataclass(frozen=True, eq=False)
class Sharded:
    """The whole log. It splits as `Units` does, at the same units."""

    head: Log  # the first shard, which is a random sample
    parts: Sequence[Shard]
    steps: int
    seed: int
    executor: Any

    @property
    def shards(self) -> Shards:
        return self._of(self.parts)

    @cached_property
    def _first_units(self) -> Units:
        return Units.of(self.head, self.seed)

    def pilot_split(self) -> Split:
        return self.after(max(self._first_units.pilot, 1))

    def split_at(self, share: float) -> Split:
        ends = [part.end for part in self.parts]
        place = min(int(np.searchsorted(ends, share, side="right")), len(ends) - 1)
        if place == 0:
            return self.after(self._first_units.training(share))
        units = Units.of(self.parts[place].load(self.head.actions), self.seed)
        early, late = self._cut(place, units, units.before(share))
        return Split(self.head, late, self._of(early.parts[1:]))

    def after(self, first: int) -> Split:
        """At this many units, all within the head."""
        return Split(self._first_units.part(0, first), self._cut(0, self._first_units, first)[1])

    def _cut(self, place: int, units: Units, first: int) -> tuple[Shards, Shards]:
        shard, episodes = self.parts[place], int(units.offsets[first])
        early = replace(shard, episodes=shard.episodes[:episodes], units=first)
        late = replace(shard, episodes=shard.episodes[episodes:], units=shard.units - first)
        rest = self._of([late, *self.parts[place + 1 :]])
        if not rest.parts:
            cure = "Log more; if rows are separate episodes, leave out --episode."
            raise InputError("No episode is left to test on.", cure, file=self.head.source.name)
        return self._of([*self.parts[:place], early]), rest

    def _of(self, parts: Sequence[Shard]) -> Shards:
        return Shards([part for part in parts if part.units], self.head.actions, self.executor)
