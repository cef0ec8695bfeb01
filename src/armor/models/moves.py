"""Steps tallied by state, action and what followed. Tallies of shards add up."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from armor.kernel.arrays import Bools, Floats, Ints, compact
from armor.logs.log import Log

_LOWEST = -2  # of the codes for what followed
_FIRST, _LAST, _AT_LIMIT, _MARKS = 1, 2, 4, 8


@dataclass(frozen=True, kw_only=True, eq=False)
class Moves:
    """One entry for each kind of step."""

    shape: tuple[int, int]  # states × actions
    pair: Ints
    following: Ints
    marks: Ints
    count: Floats
    reward: Floats  # the mean
    scatter: Floats  # the sum of squared distances from it

    @classmethod
    def of(cls, log: Log, state: Ints, following: Ints, states: int, limit: int = 0) -> Moves:
        """Steps in a state below 0 are left out. `limit` is the length of the longest episodes."""
        marks = np.zeros(log.steps, dtype=np.int64)
        marks[log.offsets[:-1]] = _FIRST
        marks[log.offsets[1:] - 1] += _LAST + _AT_LIMIT * (log.lengths == limit)
        kept = slice(None) if state.min() >= 0 else state >= 0
        reward = log.reward[kept]
        return cls(
            shape=(states, len(log.actions)),
            pair=(state * len(log.actions) + log.action)[kept],
            following=following[kept],
            marks=marks[kept],
            count=np.ones(len(reward)),
            reward=reward,
            scatter=np.zeros(len(reward)),
        )._pooled()

    def __add__(self, other: Moves) -> Moves:
        names = [name for name in vars(self) if name != "shape"]
        both = {name: np.append(getattr(self, name), getattr(other, name)) for name in names}
        return Moves(shape=self.shape, **both)._pooled()

    def _pooled(self) -> Moves:
        outcomes = self.shape[0] - _LOWEST
        codes = (self.pair * outcomes + self.following - _LOWEST) * _MARKS + self.marks
        codes, kind = compact(codes, self.shape[0] * self.shape[1] * outcomes * _MARKS)
        count = np.bincount(kind, self.count).astype(np.float64)
        reward = np.bincount(kind, self.count * self.reward) / count
        scatter = np.bincount(kind, self.scatter + self.count * (self.reward - reward[kind]) ** 2)
        move, marks = np.divmod(codes, _MARKS)
        pair, following = np.divmod(move, outcomes)
        return replace(
            self,
            pair=pair,
            following=following + _LOWEST,
            marks=marks,
            count=count,
            reward=reward,
            scatter=scatter.astype(np.float64),
        )

    @property
    def state(self) -> Ints:
        return self.pair // self.shape[1]

    @property
    def is_first(self) -> Bools:
        return self.marks & _FIRST > 0

    @property
    def is_last(self) -> Bools:
        return self.marks & _LAST > 0

    @property
    def at_limit(self) -> Bools:
        return self.marks & _AT_LIMIT > 0

    def total(self, values: Floats | Bools | float = 1.0) -> Floats:
        """The sum over each pair's steps of a value that each kind of step has."""
        sums = np.bincount(self.pair, self.count * values, self.shape[0] * self.shape[1])
        return sums.astype(np.float64).reshape(self.shape)
