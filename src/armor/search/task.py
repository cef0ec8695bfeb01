"""What a search is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from armor.inference.claim import Claim
from armor.inference.scoring import forecast_of
from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.logs.logger_guess import guess_logger
from armor.logs.policy import as_policy
from armor.logs.question import Question
from armor.logs.shards import Shards
from armor.models.encoding import states_repeat
from armor.models.forecast import Forecast
from armor.policies.base import DEFER, Policy
from armor.tables.labels import Key, in_order


@dataclass(frozen=True, eq=False)
class Task:
    log: Log  # the training episodes, and no others
    baseline: Policy
    question: Question
    test_episodes: int = 0  # how many the test will have
    claim: Claim | None = None  # what the test will ask of the reward
    most_proposals: int | None = None  # further proposals would go unused
    more: Shards | None = None  # further training episodes, which tables of states count
    test_name: str | None = None  # if the user named the test
    markov: bool = False  # the test assumes Markov states

    @cached_property
    def logger(self) -> Policy:
        return guess_logger(self.log)

    @cached_property
    def known_actions(self) -> tuple[Key, ...]:
        """Those declared or met in training. `log.actions` may owe others to test episodes."""
        met = (self.log.actions[action] for action in np.flatnonzero(np.bincount(self.log.action)))
        declared = {*self.baseline.keys, *self.log.logger.keys} & {*self.log.actions}
        return in_order({*met, *declared} - {DEFER})

    @cached_property
    def is_tabular(self) -> bool:
        """Whether states repeat enough for a table to learn anything."""
        return states_repeat(self.log)

    @cached_property
    def forecast(self) -> Forecast:
        return forecast_of(self.log, self.question)

    @cached_property
    def surplus(self) -> Floats:
        """For each step, how far the return from there on beat what its state foretold."""
        return self.forecast.surplus(self.log)


@dataclass(frozen=True, eq=False)
class Proposal:
    policy: Policy
    expected_gain: float | None = None  # the search's own belief, used only to compare proposals


# Proposals run from the mildest to the boldest, and they are tested in that order until one fails.
Search: TypeAlias = Callable[[Task], Sequence[Proposal]]


def proposals_of(search: Search, task: Task) -> list[Proposal]:
    """A user's own search may return bare policies or tables, or just one."""
    found: Any = search(task)
    return [
        item if isinstance(item, Proposal) else Proposal(as_policy(task.log, item))
        for item in (found if isinstance(found, list | tuple) else [found])
    ]
