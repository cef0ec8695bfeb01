"""The logging policy, as far as the propensities of a log reveal it."""

from collections.abc import Sequence

import numpy as np

from armor.logs.log import Log
from armor.models.counts import check_pairs
from armor.policies.base import Policy
from armor.policies.table import TablePolicy

_MOST_TOTAL = 1.02  # rounded propensities may sum to a little over 1
_LEAST_EXPLAINED = 0.9  # of the steps


def guess_logger(log: Log) -> Policy:
    """The declared logging policy, or else a table of the propensities that never vary.

    The table is over the fewest state columns that explain them, and defers the rest of each
    state's probability. It is only a guess about other episodes.
    """
    if log.logging_policy is not None or log.propensity is None or log.steps == 0:
        return log.logger
    for columns in dict.fromkeys([(), *((name,) for name in log.state.names), log.state.names]):
        group, states = log.state.groups(columns)
        if len(states) > max(1, log.steps // 5):
            continue
        pair = group * len(log.actions) + log.action
        flat = np.zeros(len(states) * len(log.actions))
        flat[pair] = log.propensity
        flat[pair.compress(flat.take(pair) != log.propensity)] = 0
        table = flat.reshape(len(states), -1)
        table[table.sum(axis=1) > _MOST_TOTAL] = 0
        explained = np.mean((flat > 0).take(pair))
        if explained == 1 or (columns == log.state.names and explained >= _LEAST_EXPLAINED):
            return TablePolicy(
                action_columns=log.action_columns,
                own_keys=log.actions,
                own_columns=columns,
                states=states,
                table=table,
                fallback=log.logger,
            )
    return log.logger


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
