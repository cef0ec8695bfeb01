"""One log, made ready for any number of policies. Each part is built when first needed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.estimators.resampling import groups_of
from armor.estimators.settings import Methods
from armor.estimators.trace import Layout, UndefinedError
from armor.kernel.arrays import Bools, Floats, Ints
from armor.kernel.order import Order
from armor.logs.gaps import resolved
from armor.logs.log import Log
from armor.logs.logger_guess import guess_logger
from armor.logs.policy import as_policy
from armor.logs.question import Question
from armor.logs.split import Units
from armor.models.cross_fit import CrossFit
from armor.models.learners import learner_for
from armor.models.propensities import EstimatedLogger, estimate_logger
from armor.models.summaries import summarised
from armor.policies.base import DEFER, Choices, Policy
from armor.policies.table import TablePolicy

_PILOT_SHARE = 0.1
_MOST_PILOT_STEPS = 100_000


@dataclass(frozen=True, eq=False)
class PreparedLog:
    log: Log
    question: Question
    methods: Methods
    estimated: EstimatedLogger | None  # set if the log's propensities are estimates

    @classmethod
    def of(
        cls, log: Log, question: Question, methods: Methods, policies: Sequence[Policy]
    ) -> PreparedLog:
        question.check(log)
        learner_for(methods.model, question.seed)  # refuses a bad one before any work
        estimated = None
        if methods.propensity_model is not None or (log.propensity is None and methods.approximate):
            method = "auto" if methods.propensity_model is None else methods.propensity_model
            estimated = estimate_logger(log := summarised(log, question), method, question.seed)
            log = replace(log, propensity=estimated.propensity, logging_policy=None)
        if log.propensity is None:
            raise InputError(
                "The log does not say how likely each logged action was.",
                "Name that column with --propensity, or give --logging-policy. Failing both, "
                "--approximate estimates it, and assumes that nothing outside the state columns "
                "moved both the action and its outcome.",
                file=log.source.name,
            )
        for policy in policies:
            log = log.with_actions(policy.keys)
        return cls(resolved(log, question), question, methods, estimated)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.log.offsets)

    @cached_property
    def terms(self) -> Floats:
        return self.layout.discounted(self.log.reward, self.question.gamma)

    @cached_property
    def fit(self) -> CrossFit:
        return CrossFit(self.log, self.question, self.methods.model)

    @cached_property
    def group(self) -> Ints:
        return groups_of(self.fit.unit, self.layout.longest)

    @cached_property
    def units(self) -> Units:
        """In hash order, whatever the times."""
        return Units(self.log, Order.by_hash(self.log.unit_id, self.question.seed))

    @cached_property
    def pilot_size(self) -> int:
        """The units that may tune a bound, and are then left out of it."""
        share = min(_PILOT_SHARE, _MOST_PILOT_STEPS / self.log.steps)
        return max(1, int(share * len(self.units)))

    @cached_property
    def parts(self) -> tuple[Log, Log]:
        """The pilot, and the rest."""
        return self.units.part(0, self.pilot_size), self.units.part(self.pilot_size)

    @cached_property
    def logger(self) -> Choices:
        """What is known of the logger's probabilities. The part left unknown is deferred."""
        if self.estimated:
            return self.estimated.choices
        return self.log.choices(guess_logger(self.log))

    @contextmanager
    def fitting(self, *, table: bool = False) -> Iterator[CrossFit]:
        """A log that no model can be fitted to leaves the other estimates standing."""
        if table and not self.fit.has_table:
            raise UndefinedError("It needs discrete actions, and states that recur often.")
        if self.fit.unit.max() == 0:
            raise UndefinedError("One episode, or one cluster, cannot be cross-fitted.")
        try:
            yield self.fit
        except InputError as error:
            raise UndefinedError(f"{error.problem} {error.cure}") from error


def target_policy(log: Log, spec: Any, methods: Methods) -> Policy:
    """Whatever the user gave, as a policy that fits the log."""
    policy = as_policy(log, spec)
    if methods.option_start is None:
        return policy
    # While an option runs, both policies act alike, which is what deferring means.
    starts = marks(log, methods.option_start)
    if not starts[log.offsets[:-1]].all():
        step = log.offsets[starts[log.offsets[:-1]].argmin()]
        problem = "This episode begins without choosing an option."
        raise log.error(step, methods.option_start, problem, "Mark its first step.")
    group, labels = log.rows([methods.option_start]).groups([methods.option_start])
    running = tuple(labels[place] for place in np.unique(group[~starts]))
    if not running:
        return policy
    return TablePolicy(
        action_columns=log.action_columns,
        own_keys=(DEFER,),
        own_columns=(methods.option_start,),
        states=running,
        table=np.ones((len(running), 1)),
        fallback=policy,
    )


def marks(log: Log, column: str) -> Bools:
    """A yes-or-no column, in which empty means no."""
    values = np.nan_to_num(log.numbers(column))
    if (odd := (values != 0) & (values != 1)).any():
        raise log.error(int(odd.argmax()), column, "This is neither yes nor no.", "Give 1 or 0.")
    return values == 1
