"""A column named `time` may be a duration, such as survival, and so an outcome."""

from math import log as ln
from math import sqrt

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import pair_up, run_sums
from armor.logs.log import Log

_FALSE_ALARM = 1e-4
_EPOCH_LIKE = 1e7  # seconds since 1970, and dates written as 20240201, are above this


def check_unnamed_time(log: Log, column: str) -> None:
    """Refuse small numbers that are out of order and go with the action or the return.

    Ordering the split by an outcome would choose the test episodes by how they went.
    """
    assert log.time is not None
    first = log.offsets[:-1]
    in_order = (np.diff(log.time[np.argsort(log.origin[first])]) >= 0).all()
    if in_order or log.time.min() > _EPOCH_LIKE:
        return
    returns = run_sums(log.reward, log.offsets)
    group = pair_up(log.action[first], 1 * (returns > returns.mean()), 2)[0]
    late = log.time > np.median(log.time)
    late = late if late.any() else log.time == log.time.max()
    sizes, share = np.bincount(group), late.mean()
    spread = share * (1 - share) * sizes * (log.max_cluster_size or 1)
    chi_square = np.sum((np.bincount(group, late) - share * sizes) ** 2 / spread)
    level = ln(1 / _FALSE_ALARM)
    if chi_square > len(sizes) + 2 * sqrt(len(sizes) * level) + 2 * level:  # Laurent and Massart
        raise InputError(
            "This goes with the actions or rewards, so it may be a duration and not a date.",
            f"If it says when each episode began, add --time {column}; if not, add --time ''.",
            file=log.source.name,
            column=column,
        )
