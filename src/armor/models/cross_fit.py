"""A policy's q and v on a log, from a table or a regression, as suits the states."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from armor import progress
from armor.kernel.arrays import Floats, Ints
from armor.logs.adjust import adjusted
from armor.logs.log import Log
from armor.logs.orders import folds, unit_numbers
from armor.logs.question import Question
from armor.models.encoding import has_table_states
from armor.models.fitted_q import fitted_q
from armor.models.learners import learner_for
from armor.models.table_model import TableModel
from armor.models.values import Acting, model_horizon
from armor.policies.base import Policy

_TABLE_FOLDS, _REGRESSION_FOLDS = 5, 3


@dataclass(frozen=True, eq=False)
class CrossFit:
    """No episode is scored by a model fitted to it or its cluster. Needs two units or more.

    `model` is auto, table, linear, boosting, or a regressor in scikit-learn's style.
    """

    log: Log
    question: Question
    model: Any = "auto"

    @property
    def unit(self) -> Ints:
        return unit_numbers(self.log, self.question.seed)

    @property
    def fold(self) -> Ints:
        return folds(self.log, _TABLE_FOLDS, self.question.seed)

    @cached_property
    def horizon(self) -> int:
        return model_horizon(self.log, self.question.steps(self.log))

    @cached_property
    def has_table(self) -> bool:
        discrete = self.log.continuous_action is None
        return discrete and (self.model == "table" or has_table_states(adjusted(self.log)))

    @property
    def uses_table(self) -> bool:
        return self.model in ("auto", "table") and self.has_table

    @cached_property
    def table(self) -> TableModel:
        return TableModel.of(adjusted(self.log), self.fold, self.horizon)

    def values(self, policy: Policy) -> tuple[Floats, Floats]:
        """For each step, the logged action's value and the policy's mean value."""
        if not self.uses_table:
            return self.regressed(policy)
        progress.stage("Fitting values")
        acting = Acting.of(self.log, self.log.choices(policy))
        return self.table.cross_fitted(acting, self.question.gamma)

    def regressed(self, policy: Policy) -> tuple[Floats, Floats]:
        progress.stage("Fitting values")
        return fitted_q(
            adjusted(self.log),
            policy,
            learner=learner_for(self.model, self.question.seed),
            fold=folds(self.log, _REGRESSION_FOLDS, self.question.seed),
            gamma=self.question.gamma,
            horizon=self.horizon,
            seed=self.question.seed,
        )
