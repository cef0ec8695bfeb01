"""The order in which episodes arrived, and which of them are finished."""

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Bools, Ints
from armor.logs.log import Log
from armor.tables.times import times_in


def arrival_order(log: Log) -> Ints:
    """Episodes by their start: its time if the log has times, and else its row."""
    first_row = log.origin[log.offsets[:-1]]
    return np.lexsort((first_row,) if log.time is None else (first_row, log.time))


def settled(log: Log, horizon: int | None, wait: float | None) -> Ints:
    """The episodes that arrived before the first that may be unfinished, in order of arrival.

    Taking every finished one would favour those that end soon, which is itself an outcome.
    """
    order = arrival_order(log)
    unfinished = _unfinished(log, horizon, wait)[order]
    return order[: unfinished.argmax()] if unfinished.any() else order


def _unfinished(log: Log, horizon: int | None, wait: float | None) -> Bools:
    if wait is not None and not (wait >= 0 and (log.time is not None or wait == 0)):
        raise InputError(f"--wait is {wait}.", "Give 0 or more, and name a column with --time.")
    short = log.lengths != (1 if log.one_step else horizon)
    # A mark at the horizon means a time limit, but on a lone step, a reward still to come.
    marked = (short | log.one_step) & (False if log.truncated is None else log.truncated)
    if log.time is None:
        return marked
    column = log.settings.get("time")
    times = times_in(log.source, column)[log.origin] if column else log.time[log.episode]
    age = times.max() - log.time
    if wait is not None:
        return marked | (age < wait)
    if log.truncated is not None:
        return marked
    # Nothing says which have ended, so wait as long as the longest episode has lasted.
    longest = np.max(times - log.time[log.episode])
    return short & (age <= longest) & (longest > 0)
