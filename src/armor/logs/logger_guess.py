"""The logging policy, as far as the propensities of a log reveal it."""

from collections.abc import Iterator

import numpy as np

from armor.logs.log import Log
from armor.policies.base import Policy
from armor.policies.table import TablePolicy
from armor.tables.columns import Rows
from armor.tables.ids import joint_ranks, ranks_of

_MOST_TOTAL = 1.02  # rounded propensities may sum to a little over 1
_LEAST_EXPLAINED = 0.9  # of the steps
_STEPS_PER_STATE = 5
_GLIMPSE = 20_000  # steps
_MOST_CELLS = 20_000_000


def guess_logger(log: Log) -> Policy:
    """The declared logging policy, or else a table of the propensities that never vary.

    The table is over the fewest state columns that explain them, and defers the rest of each
    state's probability. It is only a guess about other episodes.
    """
    return _guess(log)[0]


def is_explained(log: Log) -> bool:
    """Whether the state and the action fix every propensity."""
    return _guess(log)[1] == 1


def repeating_columns(log: Log) -> tuple[str, ...]:
    """The state columns whose values recur."""
    glimpse = log.state.take(np.arange(0, log.steps, 1 + log.steps // _GLIMPSE))
    return tuple(
        name
        for name, column in glimpse.columns.items()
        if np.count_nonzero(np.bincount(ranks_of(column))) <= max(1, 0.9 * glimpse.size)
    )


def repeating_state(log: Log) -> Rows:
    return Rows({name: log.state.columns[name] for name in repeating_columns(log)}, log.steps)


def _guess(log: Log) -> tuple[Policy, float]:
    if log.logging_policy is not None:
        return log.logging_policy, 1.0
    if log.propensity is None or not log.actions or log.steps == 0:
        return log.logger, 0.0
    return log.cached(_guess, lambda: _revealed(log))


def _revealed(log: Log) -> tuple[Policy, float]:
    assert log.propensity is not None
    if len(np.unique(log.propensity[:_GLIMPSE])) > max(0.9 * min(log.steps, _GLIMPSE), 100):
        return log.logger, 0.0
    for columns in _column_sets(log):
        group, states = log.state.groups(columns)
        if len(states) > min(max(1, log.steps // _STEPS_PER_STATE), _MOST_CELLS / len(log.actions)):
            continue
        pair = group * len(log.actions) + log.action
        flat = np.zeros(len(states) * len(log.actions))
        flat[pair] = log.propensity
        flat[pair.compress(flat.take(pair) != log.propensity)] = 0
        table = flat.reshape(len(states), -1)
        table[table.sum(axis=1) > _MOST_TOTAL] = 0
        explained = float(np.mean((flat > 0).take(pair)))
        if explained == 1 or (columns == log.state.names and explained >= _LEAST_EXPLAINED):
            guess = TablePolicy(
                action_columns=log.action_columns,
                own_keys=log.actions,
                own_columns=columns,
                states=states,
                table=table,
                fallback=log.logger,
            )
            return guess, explained
    return log.logger, 0.0


def _column_sets(log: Log) -> Iterator[tuple[str, ...]]:
    yield ()
    repeating = repeating_columns(log)
    yield from ((name,) for name in repeating)
    if len(repeating) > 1 and joint_ranks(repeating_state(log)).max() < log.steps / 2:
        yield repeating
