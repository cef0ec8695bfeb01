"""What a test must show of a policy."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from armor.estimators.weights import step_ratios
from armor.inference.finding import Kind
from armor.kernel.scores import episode_weights
from armor.logs.gaps import resolved, unknown_rewards
from armor.logs.log import Log
from armor.logs.question import Question
from armor.models.propensities import with_propensities
from armor.policies.base import Policy


@dataclass(frozen=True, kw_only=True, eq=False)
class Claim:
    """That a policy's mean outcome beats a rival's by more than `required`."""

    kind: ClassVar[Kind] = "guardrail"  # unless it is the reward's

    question: Question  # holds the outcome's limits
    baseline: Policy
    required: float = 0.0
    benchmark: float | None = None  # a fixed value that stands in for the baseline's
    column: str | None = None  # the outcome, if it is not the log's reward
    reverse: bool = False  # less of it is better
    by: tuple[str, ...] = ()  # columns whose groups get intervals of their own

    @property
    def name(self) -> str | None:
        return self.column

    @property
    def needs_weights(self) -> bool:
        """Whether its test rests on the propensities."""
        return True

    @property
    def columns(self) -> tuple[str, ...]:
        """Those of the log's source that the claim reads."""
        return (*self.baseline.columns, *self.by, *([self.column] if self.column else []))

    def view(self, log: Log, policy: Policy | None = None) -> Log:
        """The log with this outcome as its reward, and each gap resolved against `policy`.

        Without a policy, each gap is at its worst.
        """
        if self.column or self.reverse:
            source = log
            log = source.cached(self, lambda: self.outcome(source))
        if policy is None or self.benchmark is not None or unknown_rewards(log) is None:
            return resolved(log, self.question)
        known = with_propensities(log, self.question.seed)
        new, old = (
            episode_weights(step_ratios(known, p), log.offsets) for p in (policy, self.baseline)
        )
        return resolved(log, self.question, at_worst=new >= old)

    def check(self, log: Log) -> None:
        """Refuse a log that contradicts the outcome's declared range."""
        self.question.check(self.outcome(log) if self.column else log)

    def foreseen(self, train: Log) -> Log:
        """The episodes to which a forecast of the outcome is fitted. It affects only power."""
        return train

    def outcome(self, log: Log) -> Log:
        """The log with this outcome as its reward, gaps and all."""
        if self.column:
            values = log.numbers(self.column)
            gaps, allowed = np.isnan(values), log.settings.get("missing_reward") == "worst"
            if (bad := np.flatnonzero(np.isinf(values) | (gaps & (not allowed)))).size:
                cure = "Add --missing-reward worst, which resolves each gap against the new policy."
                raise log.error(bad[0], self.column, "This outcome has no value.", cure)
            log = log.with_outcome(
                self.column, np.where(gaps, 0, values), gaps if allowed else None
            )
        return (
            replace(log, reward=0.0 - log.reward, is_cost=not log.is_cost) if self.reverse else log
        )
