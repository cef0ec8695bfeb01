"""Training steps grouped into cells, in each of which a policy acts alike."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import add
from typing import Any

import numpy as np

from armor.kernel.arrays import Floats, Ints
from armor.logs.log import Log
from armor.models.counts import UNKNOWN, Counts, check_pairs, mean_choices, positions, successors
from armor.models.forecast import Grouping, labelling
from armor.models.tabular import Tabular
from armor.policies.base import Policy, index_of
from armor.policies.table import TablePolicy
from armor.search.task import Task


@dataclass(frozen=True, eq=False)
class Cells:
    """Arrays are cells × the log's actions."""

    task: Task
    index: Ints  # each step's cell
    count: int
    kind: Callable[..., Policy]  # a policy class, with its cells filled in
    locate: Grouping | None = None  # each step's cell in another shard, or −1

    @classmethod
    def of_states(cls, task: Task) -> Cells:
        names, (index, states) = task.log.state.names, task.log.state.groups()
        check_pairs(len(states), len(task.log.actions))
        kind = partial(TablePolicy, own_columns=names, states=states)
        locate = labelling(task.log, names) if task.more else None
        return cls(task, index, len(states), kind, locate)

    def summed(self, function: Callable[[Log, Ints], Any]) -> Any:
        """A function of episodes and their steps' cells, added up over all the training shards."""
        own = function(self.task.log, self.index)
        if not (self.task.more and self.locate):
            return own
        others = self.task.more.map(partial(_located, function, self.locate), "Counting")
        return reduce(add, others, own)

    @cached_property
    def counts(self) -> Counts:
        log = self.task.log
        if log.one_step and log.next_state is not None and self.count == len(log.state.groups()[1]):
            following = Tabular.numbering(log).following  # rows of a longer process
            following[following >= self.count] = UNKNOWN
            return Counts.of(log, self.index, following, self.count)
        return self.summed(partial(_counts, self.count, int(self.task.log.lengths.max())))

    @property
    def episodes(self) -> int:
        more = self.task.more.episodes if self.task.more and self.locate else 0
        return self.task.log.episodes + more

    @property
    def visits(self) -> Floats:
        return self.counts.visits

    @cached_property
    def steps(self) -> Floats:
        """Each cell's number of steps, as a column."""
        return np.maximum(self.visits.sum(axis=1, keepdims=True), 1)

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
        return float(np.sum(self.steps * squares)) / self.episodes

    def policy(self, table: Floats) -> Policy:
        """The policy with these mean probabilities that follows the baseline as often as it can."""
        task = self.task
        ratios = np.divide(table, self.baseline, np.ones_like(table), where=self.baseline > 0)
        own = table - ratios.min(axis=1, keepdims=True) * self.baseline
        own[own < 1e-12] = 0
        return self.kind(
            action_columns=task.log.action_columns,
            own_keys=task.known_actions,
            table=own[:, list(map(index_of(task.log.actions).find, task.known_actions))],
            fallback=task.baseline,
            available=task.log.available,
        )


def _located(function: Callable[[Log, Ints], Any], locate: Grouping, log: Log, _: int) -> Any:
    return function(log, locate(log))


def _counts(cells: int, limit: int, log: Log, index: Ints) -> Counts:
    state = np.where(index < 0, UNKNOWN, index)
    return Counts.of(log, state, successors(log, state), cells, positions(log, limit))
