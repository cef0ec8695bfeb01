"""Whether the logger changed as the log grew, in which case it may have learned from it."""

import numpy as np
from scipy.special import chdtrc

from armor.kernel.arrays import Floats, Ints, pair_up
from armor.logs.log import Log

_PERIODS = 4
_FEWEST = 40  # steps of an action
_FALSE_ALARM = 1e-4


def propensities_drift(log: Log) -> bool:
    """Looks along the log's times if it has them, and else along its rows and along its ids."""
    if log.propensity is None:
        return False
    # One step from each unit, so that the steps compared are independent.
    episode = np.sort(np.unique(log.unit_id, return_index=True)[1])
    step = log.offsets[episode] + log.unit_id[episode].astype(np.int64) % log.lengths[episode]
    action, level = log.action[step], np.log(log.propensity[step])
    state, keys = log.state.take(step).groups()
    groupings = [pair_up(state, action, len(log.actions) or 1)[0]]
    if len(keys) > len(step) / 10:  # states seldom repeat, so they cannot explain propensities
        groupings.append(action)
    orders = (
        [log.origin[log.offsets[episode]], episode] if log.time is None else [log.time[episode]]
    )
    return any(_changes(level, group, action, order) for group in groupings for order in orders)


def _changes(level: Floats, group: Ints, action: Ints, order: Floats | Ints) -> bool:
    """An analysis of variance, action by action, of what `group` leaves unexplained."""
    residual = level - (np.bincount(group, level) / np.maximum(np.bincount(group), 1))[group]
    residual = np.sign(np.round(residual, 9)) * (np.bincount(action) >= _FEWEST)[action]
    residual -= (np.bincount(action, residual) / np.maximum(np.bincount(action), 1))[action]
    varying = np.bincount(action, np.abs(residual)) >= _FEWEST / 4
    if not varying.any():
        return False
    period = np.argsort(np.argsort(order, kind="stable")) * _PERIODS // len(order)
    cell, size = action * _PERIODS + period, len(varying) * _PERIODS
    between = np.bincount(cell, residual, size) ** 2 / np.maximum(np.bincount(cell, None, size), 1)
    variance = np.bincount(action, residual**2)[varying] / np.bincount(action)[varying]
    statistic = np.sum(between.reshape(-1, _PERIODS)[varying].sum(axis=1) / variance)
    return bool(chdtrc(varying.sum() * (_PERIODS - 1), statistic) < _FALSE_ALARM)
