"""The order in which episodes arrived, and which of them have had time to finish."""

import re
from dataclasses import replace
from math import ceil, isfinite

import numpy as np

from armor.errors import DesignError, InputError
from armor.kernel.arrays import Ints
from armor.logs.log import Log
from armor.logs.periods import EPOCH_SECONDS, clock_like, evident_times

_DURATION = re.compile(r"([0-9.]+) *(s|sec|second|m|min|minute|h|hr|hour|d|day|w|week)s?")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PLAINLY_SHORTER = 4.5  # standard errors
_FEWEST = 10  # episodes


def arrival_order(log: Log) -> Ints:
    """Episodes by their start: its time if the log has times, and else its row."""
    first_row = log.origin[log.offsets[:-1]]
    return np.lexsort((first_row,) if log.time is None else (first_row, log.time))


def waited(log: Log, wait: float | str, latest: float | None = None) -> Log:
    """Without the episodes that began less than `wait` before the log's `latest` time."""
    length = _duration(log, wait)
    if log.time is None or length == 0:
        return replace(log, waiting=log.waiting or 0)
    assert log.end_time is not None
    kept = (log.end_time.max() if latest is None else latest) - log.time >= length
    return replace(log.take(np.flatnonzero(kept)), waiting=int(np.sum(~kept)))


def _duration(log: Log, wait: float | str) -> float:
    """In the units of the log's times, which are seconds for dates."""
    parts = _DURATION.fullmatch(str(wait).strip().lower())
    try:
        length = float(parts[1]) * _SECONDS[parts[2][0]] if parts else float(wait)
    except (TypeError, ValueError):
        length = -1
    if not (length >= 0 and isfinite(length)) or (length > 0 and log.time is None):
        cure = "Give a duration such as 7d, 12h or a number, and name a column with --time."
        raise InputError(f"--wait is {wait}.", cure)
    dated = log.time is None or EPOCH_SECONDS[0] < log.time.max() < EPOCH_SECONDS[1]
    if parts and not dated:
        problem = f"--wait is {wait}, but the times are not dates or seconds since 1970."
        raise InputError(problem, "Give a bare number, in the units of the --time column.")
    return length


def check_finished(log: Log, used: set[str]) -> None:
    """Refuse a log whose latest episodes are plainly shorter, with nothing to say why."""
    if log.when is None or log.one_step or log.truncated is not None or log.waiting is not None:
        return
    began, ended = log.when, log.end_time
    if log.time is None and (times := evident_times(log.source, used, log.origin)) is not None:
        ended = np.maximum.reduceat(times, log.offsets[:-1])
    if ended is None:
        return
    lasted, age = ended - began, ended.max() - began
    usual = float(np.quantile(lasted[age >= np.median(age)], 0.95))
    for reach in (usual, usual / 2, usual / 4):
        late, early = (np.log(log.lengths[side]) for side in (age < reach, age >= reach))
        if min(len(late), len(early)) < _FEWEST:
            continue
        variance = np.log(log.lengths).var() * (1 / len(late) + 1 / len(early))
        error = np.sqrt(variance * (log.max_cluster_size or 1))
        if early.mean() - late.mean() > _PLAINLY_SHORTER * error + 1e-9:
            wait = ceil(lasted.max())
            clock = {"time": clock_like(log.source, used)[0]} if log.time is None else {}
            raise DesignError(
                "The episodes that began last are shorter than the others, so they were probably "
                "still running when the log was exported.",
                f"Add {'--time and ' * bool(clock)}--wait with the longest that an episode can "
                f"last (here one lasted {wait:,}); mark running ones with --truncated; or, if "
                "all have ended, add --wait 0.",
                file=log.source.name,
                fix={**clock, "wait": wait},
            )
