"""One policy on one log: its weights, and its values under a model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import inf, log

import numpy as np

from armor.estimators.densities import smoothed_ratios
from armor.estimators.prepared import PreparedLog
from armor.estimators.resampling import Grouped
from armor.estimators.trace import Trace, UndefinedError, Weights
from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.models.given_q import given_q
from armor.models.values import Acting
from armor.policies.base import Choices, Policy

_MOST_BACKUPS = 1000  # of a regression that the user did not ask for


@dataclass(frozen=True, eq=False)
class Target:
    prepared: PreparedLog
    name: str
    policy: Policy

    @property
    def log(self) -> Log:
        return self.prepared.log

    @property
    def is_logger(self) -> bool:
        return self.policy is self.log.logger

    @property
    def discrete(self) -> Policy:
        if self.log.continuous_action is not None:
            raise UndefinedError("It needs discrete actions.")
        return self.policy

    @cached_property
    def choices(self) -> Choices:
        return self.log.choices(self.discrete)

    @cached_property
    def acting(self) -> Acting:
        return Acting.of(self.log, self.choices)

    @cached_property
    def _ratios(self) -> tuple[Floats, Floats | None]:
        methods = self.prepared.methods
        return smoothed_ratios(self.log, self.policy, methods.bandwidth, methods.action_range)

    @cached_property
    def acts_as_logged(self) -> bool:
        """Whether every ratio is 1, so that the log's own mean is this policy's value."""
        return bool(np.allclose(self._ratios[0], 1, rtol=0, atol=1e-4))

    @property
    def bandwidths(self) -> Floats | None:
        """Set if the policy had to be smoothed."""
        return self._ratios[1]

    @cached_property
    def trace(self) -> Trace:
        prepared, start = self.prepared, np.zeros(self.log.episodes)
        return Trace(
            Weights(prepared.layout, self._ratios[0]),
            prepared.terms,
            start,
            prepared.question.gamma,
        )

    @property
    def model_name(self) -> str:
        """The estimator that reads the value straight from the model."""
        if self.prepared.methods.q is not None:
            return "dm"
        return "am" if self.prepared.fit.uses_table else "fqe"

    @cached_property
    def modelled(self) -> Trace:
        """The trace of a model's errors."""
        if self.model_name == "fqe":
            return self.regressed
        if self.model_name == "dm":
            return self.trace.with_model(*given_q(self.log, self.acting, self.prepared.methods.q))
        with self.prepared.fitting() as fit:
            return self.trace.with_model(*fit.values(self.discrete))

    @cached_property
    def regressed(self) -> Trace:
        prepared, gamma = self.prepared, self.trace.gamma
        reach = min(prepared.layout.longest, 5 / -log(gamma) if gamma < 1 else inf)
        if prepared.methods.model == "auto" and reach > _MOST_BACKUPS:
            raise UndefinedError("Episodes this long are slow to fit. Add --model linear to wait.")
        with prepared.fitting() as fit:
            return self.trace.with_model(*fit.regressed(self.discrete))

    @cached_property
    def grouped(self) -> Grouped:
        return Grouped.of(self.modelled, self.prepared.group)
