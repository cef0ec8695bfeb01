"""Training steps grouped into cells, in each of which a policy acts alike."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from armor.arrays import Floats, Ints
from armor.models.counts import Counts, check_pairs, mean_choices, successors
from armor.policies.base import Policy
from armor.policies.table import TablePolicy
from armor.search.task import Task


@dataclass(frozen=True, eq=False)
class Cells:
    """Arrays are cells × the log's actions."""

    task: Task
    index: Ints  # each step's cell
    count: int
    kind: Callable[..., Policy]  # a policy class, with its cells filled in

    @classmethod
    def of_states(cls, task: Task) -> Cells:
        index, states = task.log.state.groups()
        check_pairs(len(states), len(task.log.actions))
        kind = partial(TablePolicy, own_columns=task.log.state.names, states=states)
        return cls(task, index, len(states), kind)

    @cached_property
    def pair(self) -> Ints:
        return self.index * len(self.task.log.actions) + self.task.log.action

    def total(self, values: Floats | None = None) -> Floats:
        """The sum of a value over each pair's steps, or their number."""
        size = self.count * len(self.task.log.actions)
        return np.bincount(self.pair, values, size).astype(np.float64).reshape(self.count, -1)

    @cached_property
    def visits(self) -> Floats:
        return self.total()

    @cached_property
    def steps(self) -> Floats:
        """Each cell's number of steps, as a column."""
        return np.maximum(self.visits.sum(axis=1, keepdims=True), 1)

    @cached_property
    def following(self) -> Ints:
        return successors(self.task.log, self.index)

    @cached_property
    def counts(self) -> Counts:
        return Counts.of(self.task.log, self.index, self.following, self.count)

    @cached_property
    def logger(self) -> Floats:
        """The logger's mean probabilities: as declared or revealed, or else as observed."""
        known, _ = self._mean(self.task.logger)
        unexplained = np.where(known > 0, 0, self.visits) / self.steps
        filled = known + unexplained
        return filled / np.maximum(filled.sum(axis=1, keepdims=True), 1e-300)

    @cached_property
    def baseline(self) -> Floats:
        own, deferred = self._mean(self.task.baseline)
        return own + deferred * self.logger

    def _mean(self, policy: Policy) -> tuple[Floats, Floats]:
        log = self.task.log
        means = mean_choices(log.choices(policy), self.index, self.count)
        return means.over(log.actions), means.defer[:, None]

    def distance(self, table: Floats) -> float:
        """The variance that leaving the baseline adds to the ratios, summed over an episode."""
        squares = (table - self.baseline) ** 2 / np.where(self.logger > 0, self.logger, np.inf)
        return float(np.sum(self.steps * squares)) / self.task.log.episodes

    def policy(self, table: Floats) -> Policy:
        """The policy with these mean probabilities that follows the baseline as often as it can."""
        task = self.task
        ratios = np.divide(table, self.baseline, np.ones_like(table), where=self.baseline > 0)
        own = table - ratios.min(axis=1, keepdims=True) * self.baseline
        own[own < 1e-12] = 0
        return self.kind(
            action_columns=task.log.action_columns,
            own_keys=task.known_actions,
            table=own[:, [task.log.actions.index(key) for key in task.known_actions]],
            fallback=task.baseline,
            available=task.log.available,
        )
