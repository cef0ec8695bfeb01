"""From a log to counts of what followed each state and action."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from armor.errors import InputError
from armor.kernel.arrays import Bools, Floats, Ints, compact, pair_up
from armor.kernel.replay import END as END
from armor.kernel.replay import UNKNOWN as UNKNOWN
from armor.logs.log import Log
from armor.models.mdp import MDP
from armor.policies.base import Choices
from armor.tables.labels import KeyIndex

MOST_PAIRS = 20_000_000
FIRST, LAST, AT_LIMIT = 1, 2, 4  # flags for a step's place in its episode
_KNOTS = 17


def successors(log: Log, state: Ints, logged_next: Ints | None = None) -> Ints:
    """Each step's next state, END or UNKNOWN. `logged_next` codes `log.next_state` like `state`."""
    following = np.roll(state, -1)
    last = log.offsets[1:] - 1
    following[last] = END
    if log.truncated is not None:
        cut = last[log.truncated]
        following[cut] = UNKNOWN if logged_next is None else logged_next[cut]
    return following


def logged_next(log: Log) -> Ints | None:
    """Each step's declared next state. One from which no step was logged counts as the end."""
    if log.next_state is None or set(log.next_state.names) != set(log.state.names):
        return None
    index = KeyIndex(log.state.groups()[1])
    group, keys = log.next_state.groups(log.state.names)
    places = np.array([index.find(key) for key in keys], dtype=np.int64)
    return np.where(places < 0, END, places)[group]


def without_cut_bias(log: Log, following: Ints, horizon: int | None) -> Ints:
    """Successors whose use does not depend on their outcome.

    Leaving out only the steps that were cut off would keep those that ended there, and make
    ending look likelier than it is. So that step is left out of every episode.
    """
    if horizon is not None:
        following = np.where(log.step == horizon - 1, UNKNOWN, following)
    cuts = np.unique(log.step[following == UNKNOWN])
    if len(cuts) and (len(cuts) > 1 or cuts[0] < log.step.max()):
        raise InputError(
            "Episodes were cut off at different steps, and the state they were left in is unknown.",
            "Name the columns that hold it with --next-state.",
            file=log.source.name,
        )
    return np.where(np.isin(log.step, cuts), UNKNOWN, following)


def mean_choices(choices: Choices, group: Ints, groups: int) -> Choices:
    """A policy's probabilities, averaged over the rows of each group."""
    pair, own, cell = pair_up(group, choices.cell, len(choices.table))
    shares = np.bincount(pair) / np.bincount(group)[own]
    mixing = sparse.coo_array((shares, (own, cell)), (groups, len(choices.table)))
    return Choices(group, (mixing @ choices.table).reshape(groups, -1), choices.keys)


def check_pairs(states: int, actions: int) -> None:
    if states * actions > MOST_PAIRS:
        raise InputError(
            f"{states:,} states with {actions:,} actions pass the limit of {MOST_PAIRS:,} pairs.",
            "Use fewer or coarser state columns.",
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Counts:
    """Transition counts: an entry for each pair s·A + a, successor and label, in that order.

    A label keeps apart steps that would otherwise be pooled. Counts of shards add up.
    """

    shape: tuple[int, int]  # states × actions
    pair: Ints
    successor: Ints  # a state, END or UNKNOWN
    label: Ints
    count: Floats
    reward: Floats  # the mean
    scatter: Floats  # the sum of squared distances from it

    @classmethod
    def of(
        cls, log: Log, state: Ints, following: Ints, states: int, label: Ints | None = None
    ) -> Counts:
        """Labels are `positions` by default. Steps in a state below 0 are left out."""
        check_pairs(states, len(log.actions))
        steps = cls(
            shape=(states, len(log.actions)),
            pair=state * len(log.actions) + log.action,
            successor=following,
            label=positions(log) if label is None else label,
            count=np.ones(log.steps),
            reward=log.reward,
            scatter=np.zeros(log.steps),
        )
        return (steps if state.min() >= 0 else steps.take(state >= 0))._pooled()

    @classmethod
    def by_reward(
        cls,
        shape: tuple[int, int],
        pair: Ints,
        successor: Ints,
        reward: Floats,
        count: Floats | None = None,
    ) -> Counts:
        """Each distinct reward has its own entry."""
        rewards, label = np.unique(reward, return_inverse=True)
        pooled = cls(
            shape=shape,
            pair=pair,
            successor=successor,
            label=label,
            count=np.ones(len(pair)) if count is None else count,
            reward=reward,
            scatter=np.zeros(len(pair)),
        )._pooled()
        return replace(pooled, reward=rewards[pooled.label])  # free of rounding

    def take(self, entries: Ints | Bools) -> Counts:
        return Counts(shape=self.shape, **{name: getattr(self, name)[entries] for name in _COLUMNS})

    def __add__(self, other: Counts) -> Counts:
        both = {name: np.append(getattr(self, name), getattr(other, name)) for name in _COLUMNS}
        return Counts(shape=self.shape, **both)._pooled()

    def _pooled(self) -> Counts:
        move, pair, successor = pair_up(
            self.pair, self.successor - UNKNOWN, self.shape[0] - UNKNOWN
        )
        entry, move, label = pair_up(move, self.label, int(self.label.max(initial=0)) + 1)
        count = np.bincount(entry, self.count).astype(np.float64)
        reward = np.bincount(entry, self.count * self.reward) / count
        scatter = np.bincount(entry, self.scatter + self.count * (self.reward - reward[entry]) ** 2)
        return Counts(
            shape=self.shape,
            pair=pair[move],
            successor=successor[move] + UNKNOWN,
            label=label,
            count=count,
            reward=reward,
            scatter=scatter.astype(np.float64),
        )

    @property
    def state(self) -> Ints:
        return self.pair // self.shape[1]

    def flagged(self, flag: int) -> Bools:
        return self.label & flag > 0

    def total(self, values: Floats | Bools | float = 1.0) -> Floats:
        """States × actions: the sum over steps of a value that each entry has."""
        sums = np.bincount(self.pair, self.count * values, self.shape[0] * self.shape[1])
        return sums.astype(np.float64).reshape(self.shape)

    @cached_property
    def visits(self) -> Floats:
        return self.total()

    @cached_property
    def outcomes(self) -> Floats:
        """The visits whose successor is known."""
        return self.total(self.successor != UNKNOWN)

    def ahead(self, values: Floats) -> Floats:
        """The value of each entry's successor. An ending is worth 0."""
        return np.append(values, 0)[self.successor]

    def fitted(self, gamma: float, horizon: int | None = None) -> MDP:
        """The maximum-likelihood model. A pair never seen ends the episode and pays 0."""
        moved = self.take(self.successor >= 0)
        chances = moved.count / self.outcomes.ravel()[moved.pair]
        starts = self.total(self.flagged(FIRST)).sum(axis=1)
        size = (self.visits.size, self.shape[0])
        return MDP(
            transition=sparse.csr_array((chances, (moved.pair, moved.successor)), size),
            reward=self.total(self.reward) / np.maximum(self.visits, 1),
            start=starts / starts.sum(),
            gamma=gamma,
            horizon=horizon,
        )

    @cached_property
    def coarse(self) -> Counts:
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
        upper = np.bincount(place, count * (position - below))
        weight = np.concatenate([np.maximum(np.bincount(place, count) - upper, 0), upper])
        move, knot = np.divmod(np.concatenate([knots, knots + 1])[weight > 0], _KNOTS)
        kept = np.flatnonzero(~many)
        rows = np.concatenate([kept, first[move]])
        reward = np.concatenate([self.reward[kept], least[move] + knot * step[move]])
        count = np.concatenate([self.count[kept], weight[weight > 0]])
        return Counts.by_reward(self.shape, self.pair[rows], self.successor[rows], reward, count)


_COLUMNS = ("pair", "successor", "label", "count", "reward", "scatter")


def positions(log: Log, limit: int = 0) -> Ints:
    """Each step's flags. The last step of an episode of `limit` steps is AT_LIMIT."""
    flags = np.zeros(log.steps, dtype=np.int64)
    flags[log.offsets[:-1]] = FIRST
    flags[log.offsets[1:] - 1] += LAST + AT_LIMIT * (log.lengths == limit)
    return flags
