"""Independent units (episodes, or clusters of them), in an order blind to what they hold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats, Hashes, Ints, mix, offsets_of
from armor.logs.log import Log

if TYPE_CHECKING:
    from armor.logs.shards import Shards


class Split(NamedTuple):
    train: Log
    rest: Log | Shards  # to test on
    more: Shards | None = None  # further training episodes, if `train` is only their first shard


@dataclass(frozen=True, eq=False)
class Units:
    """A log's units in the order in which they are used: training first, testing after.

    Without times, a unit's position is a hash of its id and the seed, so appended units leave
    the others on their side of any cut. With times, earlier units come first, ties by hash.
    """

    log: Log
    order: Ints  # episodes, unit by unit
    offsets: Ints  # unit i is order[offsets[i] : offsets[i + 1]]
    position: Floats  # rising, in [0, 1)

    @classmethod
    def of(cls, log: Log, seed: int) -> Units:
        hashes = shuffled(log.unit_id, seed)
        order = np.argsort(hashes, kind="stable")
        starts = _starts(hashes[order])
        if log.time is None:
            position = position_of(hashes[order[starts]])
            return cls(log, order, np.append(starts, log.episodes), position)
        sizes = np.diff(starts, append=log.episodes)
        began = np.minimum.reduceat(log.time[order], starts)
        order = order[np.argsort(np.repeat(began, sizes), kind="stable")]
        offsets = offsets_of(sizes[np.argsort(began, kind="stable")])
        return cls(log, order, offsets, np.arange(len(starts)) / len(starts))

    def __len__(self) -> int:
        return len(self.position)

    def before(self, share: float) -> int:
        """How many units lie in the first `share` of the order."""
        return int(np.searchsorted(self.position, share))

    @property
    def pilot(self) -> int:
        """How many units are enough to set up the test of a policy that was fixed in advance."""
        return min(max(self.before(0.02), min(30, len(self) // 5)), 5000)

    def pilot_split(self) -> Split:
        return Split(*self.split(self.pilot))

    def split_at(self, share: float) -> Split:
        return Split(*self.split(self.training(share)))

    def training(self, share: float) -> int:
        """Never fewer than the pilot, whose units settle how δ is shared."""
        return max(self.before(share), self.pilot, 1)

    def split(self, first: int) -> tuple[Log, Log]:
        """The first units and the rest, with at least one on each side."""
        if len(self) < 2:
            raise InputError(
                "The log has only one independent episode or cluster.",
                "Log more; if rows are separate episodes, leave out --episode.",
                file=self.log.source.name,
            )
        first = min(max(first, 1), len(self) - 1)
        return self.part(0, first), self.part(first)

    def part(self, start: int = 0, stop: int | None = None) -> Log:
        """These units' episodes, in order."""
        stop = len(self) if stop is None else stop
        return self.log.take(self.order[self.offsets[start] : self.offsets[stop]])


def shuffled(ids: Hashes, seed: int) -> Hashes:
    return mix(ids ^ mix(np.array([seed % 2**64], dtype=np.uint64)))


def position_of(hashes: Hashes) -> Floats:
    return (hashes >> np.uint64(11)) / 2.0**53


def unit_offsets(part: Log) -> Ints:
    """Where each unit starts among the episodes of a log that `Units.part` made."""
    if part.max_cluster_size is None:
        return np.arange(part.episodes + 1)
    return np.append(_starts(part.unit_id), part.episodes)


def _starts(ids: Hashes) -> Ints:
    return np.flatnonzero(np.concatenate([[True], ids[1:] != ids[:-1]])[: len(ids)])
