"""From a log to counts of what followed each state and action."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints, pair_up
from armor.logs.log import Log
from armor.models.mdp import MDP
from armor.models.moves import Moves
from armor.policies.base import Choices
from armor.tables.labels import KeyIndex

END = -1  # the episode ended
UNKNOWN = -2  # the step says nothing about what comes next
MOST_PAIRS = 20_000_000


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
    """Sums over steps. Arrays are states × actions; `moves` has a row for each pair."""

    visits: Floats
    reward_sum: Floats
    moves: sparse.csr_array
    ends: Floats
    starts: Floats  # by state

    @classmethod
    def of(cls, log: Log, state: Ints, following: Ints, states: int) -> Counts:
        check_pairs(states, len(log.actions))
        return cls.of_moves(Moves.of(log, state, following, states))

    @classmethod
    def of_moves(cls, moves: Moves) -> Counts:
        (states, actions), moved = moves.shape, moves.following >= 0
        places = moves.pair[moved], moves.following[moved]
        return cls(
            visits=moves.total(),
            reward_sum=moves.total(moves.reward),
            moves=sparse.csr_array((moves.count[moved], places), (states * actions, states)),
            ends=moves.total(moves.following == END),
            starts=moves.total(moves.is_first).sum(axis=1),
        )

    @property
    def outcomes(self) -> Floats:
        """The visits whose successor is known."""
        return self.moves.sum(axis=1).reshape(self.ends.shape) + self.ends

    def fitted(self, gamma: float, horizon: int | None = None) -> MDP:
        """The maximum-likelihood model. A pair never seen ends the episode and pays 0."""
        scale = sparse.diags_array(1 / np.maximum(self.outcomes.ravel(), 1))
        return MDP(
            transition=sparse.csr_array(scale @ self.moves),
            reward=self.reward_sum / np.maximum(self.visits, 1),
            start=self.starts / self.starts.sum(),
            gamma=gamma,
            horizon=horizon,
        )
