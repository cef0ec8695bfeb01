"""Action values that the user supplies."""

from typing import Any

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints
from armor.logs.log import Log
from armor.models.values import Acting
from armor.tables.labels import KeyIndex, describe, find_name
from armor.tables.read import open_table

_CHUNK = 2**17  # numbers at a time, so that they stay in the cache


def given_q(log: Log, acting: Acting, source: Any) -> tuple[Floats, Floats]:
    """Each step's q and v, from values in the log's units.

    `source` is a table of state columns, the action and `q`; or an array with a row for each of
    the log's rows and a column for each of `log.actions`.
    """
    row, table = _array(log, source) if isinstance(source, np.ndarray) else _table(log, source)
    q, v = np.empty(log.steps), np.empty(log.steps)
    size = max(1, _CHUNK // table.shape[1])
    for start in range(0, log.steps, size):
        steps = np.arange(start, min(start + size, log.steps))
        values = table.take(row[steps], axis=0)
        if (absent := ~np.isfinite(values)).any():
            needed = acting.table[acting.cell[steps]] > 0
            needed[np.arange(len(steps)), log.action[steps]] = True
            if len(gaps := np.argwhere(absent & needed)):
                action = describe(log.action_columns, log.actions[gaps[0, 1]])
                problem = f"There is no q value for this row's state and {action}."
                raise log.error(steps[gaps[0, 0]], None, problem, "Add it to --q.")
            values[absent] = 0
        q[steps], v[steps] = acting.values(values, steps)
    return (-q, -v) if log.is_cost else (q, v)


def _array(log: Log, values: Floats) -> tuple[Ints, Floats]:
    if values.shape != (log.source.size, len(log.actions)):
        listed = ", ".join("+".join(key) for key in log.actions)
        raise InputError(
            f"The q values have shape {values.shape}.",
            f"Give {log.source.size} rows, with a column for each of: {listed}.",
        )
    return log.origin, values.astype(np.float64, copy=False)


def _table(log: Log, source: Any) -> tuple[Ints, Floats]:
    table = open_table(source)
    own_names = len(log.action_columns) > 1 or table.has(log.action_columns[0])
    action_columns = log.action_columns if own_names else ("action",)
    roles = {table.resolve(name) for name in (*action_columns, "q")}
    columns = [name for name in table.names if name and name not in roles]
    state, states = table.select(columns).groups()
    action, keys = table.select(action_columns).groups()
    _, first = np.unique(state * len(keys) + action, return_index=True)
    if len(first) < table.size:
        again = np.setdiff1d(np.arange(table.size), first)[0]
        raise table.error(again, "q", "This state and action have a value already.", "Keep one.")
    values = np.full((len(states) + 1, len(keys) + 1), np.nan)  # the last of each: not listed
    values[state, action] = table.numbers("q")
    names = [find_name(name, log.state.names) or name for name in columns]
    group, logged = log.rows(names).groups(names)
    row = np.array(list(map(KeyIndex(states).find, logged)), dtype=np.int64)[group]
    return row, values[:, list(map(KeyIndex(keys).find, log.actions))]
