"""Between a log's columns and the numbers that networks see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.policies.base import ROUNDING, Policy
from armor.policies.controller import Controller
from armor.policies.linear import Feature, design_matrix, features_of
from armor.policies.neural import Network, Networked, NeuralController, NeuralPolicy
from armor.tables.columns import Rows
from armor.tables.labels import Key, KeyIndex, in_order
from armor.tables.stack import joined

MAX_ACTIONS = 1000


@dataclass(frozen=True, eq=False)
class Space:
    """States are standardised. Continuous actions span [−1, 1], and discrete ones are one-hot."""

    columns: tuple[str, ...]
    features: tuple[Feature, ...]
    action_columns: tuple[str, ...]
    keys: tuple[Key, ...]
    limits: tuple[Floats, Floats] | None

    @classmethod
    def of(
        cls, logs: Sequence[Log], keys: Sequence[Key] = (), more: Sequence[Floats] = ()
    ) -> Space:
        """Room for all these logs, and for these further discrete or continuous actions."""
        log = logs[0]
        columns = state_columns(log)
        states = {name: joined([each.state.columns[name] for each in logs]) for name in columns}
        features = features_of(Rows(states, sum(each.steps for each in logs)))
        if log.continuous_action is not None:
            actions = np.vstack([*(np.asarray(each.continuous_action) for each in logs), *more])
            limits = actions.min(axis=0), actions.max(axis=0)
            return cls(columns, features, log.action_columns, (), limits)
        # `log.actions` may owe others to test episodes.
        met = {each.actions[action] for each in logs for action in np.unique(each.action)}
        if len(met := {*met, *keys}) > MAX_ACTIONS:
            raise InputError(
                f"There are {len(met):,} distinct actions, and a network takes {MAX_ACTIONS:,}.",
                "If they are numbers on a scale, add --continuous.",
                file=log.source.name,
            )
        return cls(columns, features, log.action_columns, in_order(met), None)

    @classmethod
    def of_policy(cls, policy: Networked) -> Space:
        limits = (policy.low, policy.high) if isinstance(policy, NeuralController) else None
        names = policy.own_columns, policy.features, policy.action_columns, policy.own_keys
        return cls(*names, limits)

    @property
    def inputs(self) -> int:
        return 1 + len(self.features)

    @property
    def outputs(self) -> int:
        return len(self.keys or self.action_columns)

    @property
    def half_range(self) -> Floats:
        assert self.limits
        low, high = self.limits
        return np.where(high > low, (high - low) / 2, 1)

    def states(self, rows: Rows) -> Floats:
        return design_matrix(self.features, rows)

    def logged(self, log: Log) -> Floats:
        if log.continuous_action is not None:
            return self.scaled(log.continuous_action)
        places = np.array(list(map(KeyIndex(self.keys).find, log.actions)))
        return (places[log.action][:, None] == np.arange(len(self.keys))).astype(np.float64)

    def chosen(self, policy: Policy, rows: Rows) -> tuple[Floats, Floats]:
        """Mean actions and their spreads; or probabilities, and each row's chance of deferring."""
        if isinstance(policy, Controller):
            own = policy.distribution(rows)
            return self.scaled(own.centre), own.deviation / self.half_range
        choices = policy.choices(rows)
        deferring = np.where(choices.defer > ROUNDING, choices.defer, 0)
        return choices.over(self.keys)[choices.cell], deferring[choices.cell]

    def policy(self, network: Network, spread: Floats | float = 0.0, **fields: Any) -> Networked:
        fields |= {
            "action_columns": self.action_columns,
            "own_columns": self.columns,
            "features": self.features,
            "network": network,
        }
        if self.limits is None:
            return NeuralPolicy(own_keys=self.keys, **fields)
        low, high = self.limits
        return NeuralController(low=low, high=high, spread=spread * self.half_range, **fields)

    def scaled(self, actions: Floats) -> Floats:
        assert self.limits
        return (actions - sum(self.limits) / 2) / self.half_range


def state_columns(log: Log) -> tuple[str, ...]:
    return tuple(name for name in log.state.names if name != log.available)
