"""How the test will judge a policy's budgets and protected groups, as training foretells it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import hypot, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from armor.inference.budgets import Budget
from armor.inference.evidence import Evidence
from armor.inference.finding import Candidate
from armor.inference.groups import GroupTest
from armor.inference.tuning import FittedTest
from armor.kernel.arrays import Floats
from armor.logs.groups import groups_of
from armor.logs.log import Log
from armor.policies.base import Policy
from armor.policies.scope import Condition, scoped
from armor.search.explore import exploring
from armor.search.task import Task

_SAMPLE = 200_000  # training episodes, on which each policy is sized up
_LEVEL = 0.4  # of δ: about what is left for one candidate's test
_SURE = 2.2  # errors to spare on a direct budget, where they cost little
_LIKELY = 1.3  # and on others
_WORST = 1e3  # times a limit


class _Foretold(NamedTuple):
    room: float  # by how much the bound should clear its bar
    doubt: float  # the error in that


@dataclass(frozen=True, eq=False)
class Limits:
    """A protected column that the policy may read gets a gate. Each group of another is a limit."""

    task: Task
    tests: Sequence[FittedTest]
    explore: float

    @cached_property
    def budgets(self) -> list[Budget]:
        return [test.claim for test in self.tests if isinstance(test.claim, Budget)]

    @property
    def are_direct(self) -> bool:
        """Whether all are budgets on what the state alone foretells."""
        direct = bool(self.budgets) and all(budget.is_direct for budget in self.budgets)
        return direct and not self._protections(gated=False)

    def excess(self, policy: Policy) -> Floats:
        """For each limit, as a share of it: how far the policy is from passing safely."""
        policy = exploring([Candidate("", policy)], self.task, self.explore)[0].policy
        excess = []
        for test in self.tests:
            if isinstance(budget := test.claim, Budget):
                evidence = test.test.weigh(policy, self._samples[test])
                room, doubt = self._foretold(evidence, test)
                short = (_SURE if budget.is_direct else _LIKELY) * doubt - room
                excess.append(min(short, budget.most - budget.limit) / budget.limit)
        for test, groups in self._protections(gated=False):
            for evidence in groups.each(policy, self._samples[test]).values():
                room, doubt = self._foretold(evidence, test)
                excess.append((_LIKELY * doubt - room) / self._scale)
        return np.minimum(excess, _WORST)

    def shaping(self, task: Task, prices: Floats) -> tuple[Floats, Floats]:
        """For these prices of the limits: each episode's emphasis, and each step's cost."""
        log, each = task.log, iter(prices)
        emphasis, costs = np.ones(log.episodes), np.zeros(log.steps)
        for budget in self.budgets:
            costs -= next(each) / budget.limit * budget.outcome(log).reward
        for test, groups in self._protections(gated=False):
            group, labels = groups_of(log, groups.column)
            own = {label: next(each) for label in groups_of(self._samples[test], groups.column)[1]}
            dues = np.array([own.get(label, 0) for label in labels]) / self._scale
            emphasis += (dues / np.bincount(group) * log.episodes)[group]
        mean = emphasis.mean()
        return emphasis / mean, costs / emphasis[log.episode]

    def gate(self, policy: Policy) -> Callable[[Policy], Policy]:
        """Leaves to the baseline each group in which this policy may not pass, and any unseen."""
        conditions = []
        for test, groups in self._protections(gated=True):
            labels = self._opened(test, groups, policy)
            text = f"{groups.column}={','.join(label or '(missing)' for label in labels)}"
            conditions.append(
                Condition(text=text, column=groups.column, relation="=", labels=labels)
            )
        return partial(scoped, baseline=self.task.baseline, scope=conditions)

    def _opened(self, test: FittedTest, groups: GroupTest, policy: Policy) -> tuple[str, ...]:
        """The safest groups, as many as promise the most gain once the chance to pass counts."""
        sample = self._samples[test]
        found, sizes = groups.each(policy, sample), np.bincount(groups_of(sample, groups.column)[0])
        room, doubt = np.array([self._foretold(each, test) for each in found.values()]).T
        chance = ndtr(np.nan_to_num(room / np.maximum(doubt, 1e-300), nan=-np.inf))
        gain, order = sizes * [each.gain for each in found.values()], np.argsort(-chance)
        order = order[gain[order] > 0] if gain.max() > 0 else order
        count = int(np.argmax(np.cumsum(gain[order]) * np.cumprod(chance[order]))) + 1
        return tuple(sorted(np.array(list(found), dtype=object)[order[:count]]))

    def _foretold(self, evidence: Evidence, test: FittedTest) -> _Foretold:
        if evidence.caveat:
            return _Foretold(-_WORST * self._scale, 0.0)
        ratio = self._samples[test].episodes / max(self.task.test_episodes, 1)
        error, pull = evidence.standard_error * sqrt(ratio), 1.3 * evidence.worst_pull * ratio
        later = replace(evidence, standard_error=error, worst_pull=pull)
        margin = later.margin(_LEVEL * test.claim.question.delta)
        room = evidence.gain - margin - test.claim.required
        return _Foretold(room, hypot(evidence.standard_error, error))

    def _protections(self, *, gated: bool) -> list[tuple[FittedTest, GroupTest]]:
        log = self.task.log
        return [
            (test, test.test)
            for test in self.tests
            if isinstance(test.test, GroupTest)
            and gated == (test.test.column in log.state.names and bool(log.actions))
        ]

    @cached_property
    def _scale(self) -> float:
        """Of gains."""
        return 0.1 * float(self.task.question.returns(self.task.log).std()) or 1.0

    @cached_property
    def _samples(self) -> dict[FittedTest, Log]:
        """The last episodes: a random part in hash order, and the nearest in time order."""
        episodes = self.task.log.episodes
        last = np.arange(max(episodes - _SAMPLE, 0), episodes)
        return {
            test: test.train if episodes <= _SAMPLE else test.train.take(last)
            for test in self.tests
            if test.claim.kind != "guardrail"
        }
