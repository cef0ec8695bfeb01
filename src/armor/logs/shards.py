"""A log too large for memory: ordinary logs on disk, each a stretch of the order of its units."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from armor.errors import InputError
from armor.kernel.order import Order
from armor.logs.log import Log
from armor.logs.scratch import Scratch
from armor.logs.split import Split, Units, began_from, sealed
from armor.tables.labels import Key
from armor.workers import mapped

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Shard:
    scratch: Scratch
    name: str
    end: float  # of its stretch of positions
    episodes: range  # among those in the file, or those that began from `since`
    units: int
    since: float | None = None

    def load(self, actions: tuple[Key, ...]) -> Log:
        log: Log = self.scratch.read(self.name)
        if self.since is not None:
            log = began_from(log, self.since)
        elif len(self.episodes) < log.episodes:
            log = log.take(np.asarray(self.episodes))
        return log.coded_as(actions)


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


def over_chunks(
    log: Log | Shards, function: Callable[[Log, int], Answer], description: str
) -> Iterator[Answer]:
    """A log in memory is one chunk."""
    return log.map(function, description) if isinstance(log, Shards) else iter([function(log, 0)])


def _run(
    function: Callable[[Log, int], Answer], actions: tuple[Key, ...], task: tuple[Shard, int]
) -> Answer:
    return function(task[0].load(actions), task[1])


def _episodes(log: Log, _: int) -> int:
    return log.episodes


@dataclass(frozen=True, eq=False)
class Sharded:
    """The whole log. It splits as `Units` does, and in hash order at the same units."""

    head: Log  # the first shard, which is a random sample
    parts: Sequence[Shard]
    steps: int
    seed: int
    executor: Any

    @property
    def shards(self) -> Shards:
        return self._of(self.parts)

    def split(self, share: float, fewest: int = 0, columns: Sequence[str] = ()) -> Split:
        units = replace(Units.of(self.head, self.seed), whole=self.shards.units)
        if self.head.design.in_time_order:
            train, boundary = units.past(share, fewest)
            return Split(sealed(train, columns), self._since(boundary))
        ends = [part.end for part in self.parts]
        place = min(int(np.searchsorted(ends, share, side="right")), len(ends) - 1)
        if place == 0:
            first = units.first(share, fewest)
            late = self._cut(0, units.order, first)[1]
            return Split(sealed(units.part(0, first), columns), late)
        order = Order.by_hash(self.parts[place].load(self.head.actions).unit_id, self.seed)
        early, late = self._cut(place, order, order.before(share))
        return Split(sealed(self.head, columns), late, self._of(early.parts[1:]))

    def pilot(self, columns: Sequence[str] = ()) -> Split:
        return self.split(0, 0, columns)

    def _since(self, time: float) -> Shards:
        """The bound in time order reads no order, so the shards need no sorting."""
        parts = [replace(part, since=time) for part in self.parts]
        counted = zip(parts, self._of(parts).map(_episodes, "Counting"), strict=True)
        return self._of([replace(part, episodes=range(n), units=n) for part, n in counted])

    def _cut(self, place: int, order: Order, first: int) -> tuple[Shards, Shards]:
        shard, episodes = self.parts[place], int(order.offsets[first])
        early = replace(shard, episodes=shard.episodes[:episodes], units=first)
        late = replace(shard, episodes=shard.episodes[episodes:], units=shard.units - first)
        rest = self._of([late, *self.parts[place + 1 :]])
        if not rest.parts:
            cure = "Log more; if rows are separate episodes, leave out --episode."
            raise InputError("No episode is left to test on.", cure, file=self.head.source.name)
        return self._of([*self.parts[:place], early]), rest

    def _of(self, parts: Sequence[Shard]) -> Shards:
        return Shards([part for part in parts if part.units], self.head.actions, self.executor)
