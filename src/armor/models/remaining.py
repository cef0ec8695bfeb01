"""The range of the return still to come, as far as it follows from what the user declared."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.logs.question import Question

Limits: TypeAlias = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Remaining:
    """Ranges are signed so that more is better."""

    gamma: float
    horizon: int | None
    returns: Limits | None  # of a whole episode
    rewards: Limits | None  # of one step
    values: Limits | None  # of the return from any state on

    @classmethod
    def declared(cls, log: Log, question: Question, value_range: Limits | None) -> Remaining:
        """Refuses a log that contradicts the ranges, and ranges that leave returns unbounded."""
        rewards, horizon = question.reward_limits(log), question.steps(log)
        if log.one_step and log.next_state is not None:  # no row is a whole episode
            returns, rewards, horizon = None, question.reward_range and rewards, question.horizon
        else:
            returns = (question.return_limits if value_range else question.required_limits)(log)
        (question if returns else replace(question, return_range=None)).check(log)
        if value_range and log.is_cost:
            value_range = (-value_range[1], -value_range[0])
        found = cls(
            gamma=question.gamma,
            horizon=horizon,
            returns=returns,
            rewards=rewards,
            values=value_range,
        )
        if np.isnan(found.whole[0]):
            raise InputError(
                "--markov needs the range of the return still to come from any state.",
                "Add --value-range LO HI; or --reward-range LO HI with --horizon or a --gamma "
                "below 1.",
            )
        return found

    def after(self, steps: Floats) -> tuple[Floats, Floats]:
        """From any state, once this many steps have passed. NaN where nothing is known."""
        left = (self.horizon or np.inf) - steps
        total = left if self.gamma == 1 else (1 - self.gamma**left) / (1 - self.gamma)
        least, most = (np.full(left.shape, float(end)) for end in self.values or (np.nan, np.nan))
        if self.rewards and (self.horizon or self.gamma < 1):  # it may end after one more step
            least = np.fmax(least, np.minimum(self.rewards[0], self.rewards[0] * total))
            most = np.fmin(most, np.maximum(self.rewards[1], self.rewards[1] * total))
        return least, most

    @property
    def whole(self) -> Limits:
        """The range of an episode's return."""
        (least, most), (low, high) = self.after(np.zeros(1)), self.returns or (np.nan, np.nan)
        return float(np.fmax(low, least[0])), float(np.fmin(high, most[0]))


def contradiction(where: str = "") -> InputError:
    return InputError(
        f"Logged steps{where} can be chained into an episode whose return leaves the declared "
        "range, so that range and --markov cannot both hold.",
        "Add --horizon if a time limit ends the episodes. Otherwise widen the range, "
        "or declare --reward-range with a --gamma below 1 in its place.",
    )
