"""Whether the logger changed as the log grew, in which case it may have learned from it."""

import numpy as np
from scipy.special import chdtrc

from armor.kernel.arrays import Floats, Ints, offsets_of, pair_up
from armor.logs.log import Log
from armor.logs.logger_guess import repeating_state
from armor.logs.randomisation import one_step_per_unit
from armor.tables.ids import joint_ranks

_PERIODS = 4
_FEWEST = 40  # steps of an action
_FALSE_ALARM = 1e-4
_PERSISTENT = 4.5  # standard errors


def order_of_change(log: Log) -> Floats | None:
    """A time for each episode along which the propensities change, if there is one.

    It looks along the log's times if it has them, and else along its rows and along its ids.
    """
    assert log.propensity is not None
    # One step from each unit, so that the steps compared are independent.
    episode = log.episode[one_step_per_unit(log)]
    step = log.offsets[episode] + log.unit_id[episode].astype(np.int64) % log.lengths[episode]
    action, level = log.action[step], np.log(log.propensity[step])
    state = joint_ranks(repeating_state(log).take(step))
    groupings = [pair_up(state, action, len(log.actions) or 1)[0]]
    if state.max() >= len(step) / 10:  # states seldom repeat, so they cannot explain propensities
        groupings.append(action)
    orders = [log.origin[log.offsets[:-1]], np.arange(log.episodes)]
    for order in orders if log.when is None else [log.when]:
        for group in groupings:
            means = np.bincount(group, level) / np.maximum(np.bincount(group), 1)
            above = np.sign(np.round(level - means[group], 9))
            if _trends(above, action, order[episode]) or _persists(above, group, order[episode]):
                return np.asarray(order, dtype=np.float64)
    return None


def _trends(above: Floats, action: Ints, order: Floats | Ints) -> bool:
    """An analysis of variance between periods, action by action."""
    residual = above * (np.bincount(action) >= _FEWEST)[action]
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


def _persists(above: Floats, group: Ints, order: Floats | Ints) -> bool:
    """Whether each state's propensities stay high or low for long, each at its own times.

    The steps compared lie an eighth of their group apart, beyond the rows of any one user.
    """
    ranked, sizes = np.lexsort((order, group)), np.bincount(group)
    residual = (above - (np.bincount(group, above) / np.maximum(sizes, 1))[group])[ranked]
    group = group[ranked]
    ahead = np.arange(len(group)) + np.maximum(sizes // 8, 1)[group]
    first = np.flatnonzero(ahead < offsets_of(sizes)[1:][group])
    variance = (np.bincount(group, residual**2) / np.maximum(sizes - 1, 1))[group[first]]
    products = residual[first] * residual[ahead[first]] + variance / sizes[group[first]]
    spread = np.sqrt(max(products @ products, variance @ variance))
    return bool(products.sum() > _PERSISTENT * spread + 1e-9)
