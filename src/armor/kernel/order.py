"""Independent units (episodes, or clusters of them), in an order blind to what they hold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from armor.kernel.arrays import Floats, Hashes, Ints, mix


@dataclass(frozen=True, eq=False)
class Order:
    """Unit i is `episodes[offsets[i] : offsets[i + 1]]`. Earlier units train, later ones test."""

    episodes: Ints
    offsets: Ints
    position: Floats  # of each unit, rising in [0, 1); no cut falls between equal positions

    @classmethod
    def by_hash(cls, ids: Hashes, seed: int) -> Order:
        """Appended units leave the others on their side of any cut."""
        hashes = shuffled(ids, seed)
        episodes = np.argsort(hashes, kind="stable")
        offsets = run_offsets(hashes[episodes])
        return cls(episodes, offsets, position_of(hashes[episodes[offsets[:-1]]]))

    @classmethod
    def by_time(cls, times: Floats) -> Order:
        """Episodes of one moment stay together, since any may have come after another."""
        episodes = np.argsort(times, kind="stable")
        earlier = np.searchsorted(times[episodes], times[episodes])
        return cls(episodes, np.arange(len(times) + 1), earlier / len(times))

    def before(self, share: float) -> int:
        """How many units lie in the first `share` of the order."""
        return int(np.searchsorted(self.position, share))

    def cut(self, units: int) -> int:
        """A cut at or after this many units if there is one, with a unit on each side."""
        cuts = run_offsets(self.position)[1:-1]
        return int(cuts[min(int(np.searchsorted(cuts, units)), len(cuts) - 1)])


def shuffled(ids: Hashes, seed: int) -> Hashes:
    return mix(ids ^ mix(np.array([seed % 2**64], dtype=np.uint64)))


def position_of(hashes: Hashes) -> Floats:
    return (hashes >> np.uint64(11)) / 2.0**53


def run_offsets(values: Hashes | Floats) -> Ints:
    """Where each run of equal values starts, and where the last one ends."""
    starts = np.concatenate([[True], values[1:] != values[:-1]])[: len(values)]
    return np.append(np.flatnonzero(starts), len(values))
