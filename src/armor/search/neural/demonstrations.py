"""Another log, such as a few expert episodes, for a baseline to imitate."""

from typing import Any

import numpy as np

from armor.errors import InputError
from armor.logs.log import Log
from armor.logs.read import read_log
from armor.models.encoding import is_measurement
from armor.models.neural.space import state_columns
from armor.policies.coding import numbers_in


def read_demonstrations(source: Log | str, log: Log, *, test_follows: bool) -> Log:
    """A file is read with the log's columns for the state, action, reward and episode."""
    shared = ("state", "action", "reward", "cost", "episode", "step", "continuous")
    reading: dict[str, Any] = {name: log.settings.get(name) for name in shared}
    shown = read_log(source, **reading)
    shapes = [
        (state_columns(each), each.action_columns, each.continuous_action is None)
        for each in (log, shown)
    ]
    if shapes[0] != shapes[1]:
        raise InputError(
            "The demonstrations and the log differ in their states or actions.",
            "Read both with the same --state, --action and --continuous.",
            file=shown.source.name,
        )
    if test_follows and _overlap(shown, log):
        raise InputError(
            "The demonstrations hold episodes of the log, so training would see test episodes.",
            "Take those episodes out of the log.",
            file=shown.source.name,
        )
    return shown


def _overlap(shown: Log, log: Log) -> bool:
    """Whether the two are one file, or most demonstrated steps recur where steps seldom do."""
    if shown.source.checksum == log.source.checksum:
        return True
    names = [name for name in state_columns(log) if is_measurement(log, name)]
    if not names or any(shown.state.columns[name].numbers is None for name in names):
        return False
    own, other = (
        np.column_stack([numbers_in(each.state, name) for name in names]) for each in (shown, log)
    )
    logged = set(map(bytes, other))
    recurring = sum(bytes(row) in logged for row in own)
    return len(logged) > 0.9 * log.steps and recurring > shown.steps / 2
