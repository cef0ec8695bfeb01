"""The logging policy, as the shares of the actions in a log suggest it."""

from collections.abc import Sequence

import numpy as np

from armor.logs.log import Log
from armor.models.counts import check_pairs
from armor.policies.base import Policy
from armor.policies.table import TablePolicy


def observed_shares(log: Log, columns: Sequence[str], fallback: Policy | None = None) -> Policy:
    """The share of each action among the steps that agree on these state columns."""
    group, states = log.state.groups(columns)
    actions = len(log.actions)
    check_pairs(len(states), actions)
    counts = np.bincount(group * actions + log.action, minlength=len(states) * actions)
    return TablePolicy(
        action_columns=log.action_columns,
        own_keys=log.actions,
        own_columns=tuple(columns),
        states=states,
        table=counts.reshape(len(states), actions) / np.bincount(group)[:, None],
        fallback=fallback,
    )
