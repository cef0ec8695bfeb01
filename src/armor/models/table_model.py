"""The approximate model of table states, fitted to many weightings of a log's episodes at once.

Cross-fitting and the model bootstrap both refit it many times. Each is a matrix of weights.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from armor.kernel.arrays import Floats, Ints
from armor.logs.log import Log
from armor.models.counts import UNKNOWN, Counts, logged_next, successors, without_cut_bias
from armor.models.values import Acting, values_by_time

_SETTLED = 1e-12


@dataclass(frozen=True, kw_only=True, eq=False)
class TableModel:
    """Sums for each group of episodes. A move is a state, an action and what followed them.

    An action never tried in a state is worth the mean of those that were, and a state never seen
    is worth the mean over all states. Zero would flatter it wherever rewards are negative.
    """

    log: Log
    horizon: int
    state: Ints  # by step
    group: Ints  # by episode
    pair: Ints  # by move
    following: Ints  # by move
    counts: sparse.csr_array  # moves × groups
    rewards: sparse.csr_array  # moves × groups
    starts: sparse.csr_array  # states × groups

    @classmethod
    def of(cls, log: Log, group: Ints, horizon: int) -> TableModel:
        state, keys = log.state.groups()
        following = without_cut_bias(log, successors(log, state, logged_next(log)), horizon)
        counts = Counts.of(log, state, following, len(keys), np.repeat(group, log.lengths))
        fresh = (np.diff(counts.pair, prepend=-1) != 0) | (
            np.diff(counts.successor, prepend=0) != 0
        )
        places = counts.label, np.append(np.flatnonzero(fresh), len(fresh))
        first = (np.ones(log.episodes), (state[log.offsets[:-1]], group))
        return cls(
            log=log,
            horizon=horizon,
            state=state,
            group=group,
            pair=counts.pair[fresh],
            following=counts.successor[fresh],
            counts=sparse.csr_array((counts.count, *places)),
            rewards=sparse.csr_array((counts.count * counts.reward, *places)),
            starts=sparse.csr_array(first, (len(keys), group.max() + 1)),
        )

    def policy_table(self, acting: Acting) -> Floats:
        """The policy's mean probabilities in each state, as states × actions."""
        states, cells = self.starts.shape[0], len(acting.table)
        visits = sparse.coo_array((np.ones(len(self.state)), (self.state, acting.cell)))
        visits.resize(states, cells)
        table = visits @ acting.table
        if acting.defer.any():
            np.add.at(table, (self.state, acting.action), acting.defer[acting.cell])
        return table / np.bincount(self.state)[:, None]

    def estimates(self, policy: Floats, weights: Floats, gamma: float) -> Floats:
        """The policy's value in the model that each column of groups × fits gives."""
        for q in self._backups(policy, weights, gamma):  # noqa: B007 - only the last is wanted
            pass
        starts = self.starts @ weights
        return np.einsum("sa,saf,sf->f", policy, q, starts) / starts.sum(axis=0)

    def cross_fitted(self, acting: Acting, gamma: float) -> tuple[Floats, Floats]:
        """Each step's q and v, from a model of the other groups."""
        groups, actions = self.starts.shape[1], len(self.log.actions)
        row = self.state * groups + np.repeat(self.group, self.log.lengths)

        def valuer(q: Floats, steps: Ints) -> tuple[Floats, Floats]:
            return acting.values(q.take(row[steps], axis=0), steps)

        backups = self._backups(self.policy_table(acting), 1 - np.eye(groups), gamma)
        valuers = (partial(valuer, q.transpose(0, 2, 1).reshape(-1, actions)) for q in backups)
        return values_by_time(self.log, self.horizon, valuers, actions)

    def _backups(self, policy: Floats, weights: Floats, gamma: float) -> Iterator[Floats]:
        """States × actions × fits of q, with 1, 2, … steps to go, until they settle."""
        shape, moves = (*policy.shape, weights.shape[1]), len(self.pair)
        by_pair = sparse.csr_array(
            (np.ones(moves), (self.pair, np.arange(moves))), (policy.size, moves)
        )
        counts = self.counts @ weights
        visits = (by_pair @ counts).reshape(shape)
        reward = (by_pair @ (self.rewards @ weights)).reshape(shape) / np.maximum(visits, 1)
        known = by_pair @ (counts * (self.following != UNKNOWN)[:, None])
        moved, fits = self.following >= 0, np.arange(shape[2])
        chance = gamma * counts[moved] / np.maximum(known, 1)[self.pair[moved]]
        places = [
            (end[moved, None] * shape[2] + fits).ravel() for end in (self.pair, self.following)
        ]
        transition = sparse.csr_array(
            (chance.ravel(), places), (visits.size, len(policy) * shape[2])
        )
        untried = visits == 0
        state_visits = visits.sum(axis=1)
        values = np.zeros_like(state_visits)
        for _ in range(self.horizon):
            q = reward + (transition @ values.ravel()).reshape(shape)
            if untried.any():
                totals = np.einsum("saf,saf->sf", visits, q)
                overall = totals.sum(axis=0) / np.maximum(state_visits.sum(axis=0), 1)
                means = np.where(state_visits > 0, totals / np.maximum(state_visits, 1), overall)
                q = np.where(untried, means[:, None], q)
            yield q
            values, previous = np.einsum("sa,saf->sf", policy, q), values
            if np.abs(values - previous).max() <= _SETTLED * np.abs(values).max():
                return
