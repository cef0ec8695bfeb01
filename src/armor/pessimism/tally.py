"""How often each outcome followed each state and action."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from armor.kernel.arrays import Floats, Ints, compact, pair_up
from armor.pessimism.balls import sums

_KNOTS = 17


@dataclass(frozen=True, eq=False)
class Tally:
    """Distinct outcomes, sorted by pair s·A + a, then successor, then reward."""

    pair: Ints
    successor: Ints  # a state, or END
    reward: Floats
    count: Floats

    @classmethod
    def of(cls, pair: Ints, successor: Ints, reward: Floats, count: Floats | None = None) -> Tally:
        rewards, paid = np.unique(reward, return_inverse=True)
        move, pairs, targets = pair_up(pair, successor + 1, int(successor.max(initial=0)) + 2)
        outcome, moves, payments = pair_up(move, paid, max(len(rewards), 1))
        total = np.bincount(outcome, count).astype(float)
        return cls(pairs[moves], targets[moves] - 1, rewards[payments], total)

    def ahead(self, values: Floats) -> Floats:
        """The value of each outcome's next state. An ending is worth 0."""
        return np.append(values, 0)[self.successor]

    def take(self, places: Ints) -> Tally:
        return Tally(
            self.pair[places], self.successor[places], self.reward[places], self.count[places]
        )

    @cached_property
    def coarse(self) -> Tally:
        """Where a move has many rewards, each is split between the nearest two of a few.

        Means stay as they were and spreads grow a little, so a concave mean can only fall.
        """
        fresh = (np.diff(self.pair, prepend=-1) != 0) | (np.diff(self.successor, prepend=0) != 0)
        first, move = np.flatnonzero(fresh), np.cumsum(fresh) - 1
        sizes = np.bincount(move)
        many = sizes[move] > _KNOTS
        if not many.any():
            return self
        least = self.reward[first]
        step = (self.reward[first + sizes - 1] - least) / (_KNOTS - 1)
        move, count = move[many], self.count[many]
        position = np.minimum((self.reward[many] - least[move]) / step[move], _KNOTS - 1)
        below = np.minimum(position.astype(np.int64), _KNOTS - 2)
        knots, place = compact(move * _KNOTS + below, len(first) * _KNOTS)
        upper = sums(place, count * (position - below))
        weight = np.concatenate([np.maximum(sums(place, count) - upper, 0), upper])
        move, knot = np.divmod(np.concatenate([knots, knots + 1])[weight > 0], _KNOTS)
        kept = np.flatnonzero(~many)
        rows = np.concatenate([kept, first[move]])
        reward = np.concatenate([self.reward[kept], least[move] + knot * step[move]])
        count = np.concatenate([self.count[kept], weight[weight > 0]])
        return Tally.of(self.pair[rows], self.successor[rows], reward, count)
