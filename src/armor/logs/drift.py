"""Whether the logger changed as the log grew, in which case it may have learned from it."""

import re
from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc, logit

from armor.kernel.arrays import Floats, Ints, offsets_of, pair_up
from armor.logs.log import Log
from armor.logs.logger_guess import repeating_state
from armor.logs.randomisation import one_step_per_unit
from armor.logs.roles import used_columns
from armor.logs.suggestions import words_of
from armor.tables.ids import joint_ranks, ranks_of

_PERIODS = 4
_FEWEST = 40  # steps of an action
_FALSE_ALARM = 1e-4
_PERSISTENT = 4.5  # standard errors
_SMOOTH = 0.995  # of the variance in log-odds, that states must explain for one rule to give them
_MOST_RAMPS = 4  # changes of the shares
_VERSION = re.compile(r"(model|policy|ranker|algo|algorithm)( (version|id|name|ver))?")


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
        if any(_trends(*each, order[episode]) for each in _versions(log, step)):
            return np.asarray(order, dtype=np.float64)
        for group in groupings:
            means = np.bincount(group, level) / np.maximum(np.bincount(group), 1)
            above = np.sign(np.round(level - means[group], 9))
            if _trends(above, action, order[episode]) or _persists(above, group, order[episode]):
                return None if _is_smooth(log, step) else np.asarray(order, dtype=np.float64)
    return None


def is_ramp(log: Log, order: Floats) -> bool:
    """Whether each action's propensity follows the time alone, in a few steps."""
    assert log.propensity is not None
    ranked = np.lexsort((log.origin, order[log.episode], log.action))
    changes = np.diff(log.propensity[ranked]) != 0
    return bool(log.actions) and np.sum(changes) < (_MOST_RAMPS + 1) * len(log.actions)


def _versions(log: Log, step: Ints) -> Iterator[tuple[Floats, Ints]]:
    """For each column that names the logger's version, whether these steps had the commonest."""
    for name in set(log.source.names) - used_columns(log.source, log.settings):
        if _VERSION.fullmatch(" ".join(words_of(name))):
            version = ranks_of(log.source.column(name).take(log.origin[step]))
            yield 1.0 * (version == np.bincount(version).argmax()), np.zeros_like(step)


def _is_smooth(log: Log, step: Ints) -> bool:
    """Whether one curve through the states gives the propensities, so only the states drifted."""
    assert log.propensity is not None
    step = step[:10_000]
    numbers = [column.take(step).numbers for column in log.state.columns.values()]
    usable = [np.nan_to_num(values) for values in numbers if values is not None]
    scaled = [(values - values.mean()) / (values.std() or 1) for values in usable]
    terms = np.array([np.ones(len(step)), *(x**power for x in scaled for power in (1, 2, 3))]).T
    odds, action = logit(log.propensity[step].clip(max=1 - 1e-9)), log.action[step]
    if not scaled or len(step) < 10 * terms.shape[1] * len(np.unique(action)):
        return False
    missed = total = 0.0
    for own in (action == each for each in np.unique(action)):
        fitted = terms[own] @ np.linalg.lstsq(terms[own], odds[own])[0]
        missed, total = (
            missed + np.sum((odds[own] - fitted) ** 2),
            total + odds[own].var() * own.sum(),
        )
    return missed < (1 - _SMOOTH) * total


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
