"""A yardstick for Γ: how far each logged column moves the odds of the actions, given the others."""

import numpy as np

from armor.kernel.arrays import Floats
from armor.logs.adjust import adjusted
from armor.logs.log import Log
from armor.models.encoding import Encoded, has_table_states
from armor.models.shrinkage import prior_count
from armor.policies.base import Choices
from armor.tables.columns import Rows

_COVERED = 0.95  # of the steps; a continuous column has no largest effect
_KNOTS = (-1.0, 0.0, 1.0)
_LEAST_CHANCE = 1e-3
_MOST_FEATURES = 200  # with more, columns get no bends
_MOST_STEPS = 5000


def strongest_confounder(log: Log, logger: Choices | None) -> tuple[str, float] | None:
    """The column with the largest Γ, were it left out. Only a table needs no `logger`."""
    log = adjusted(log)
    if not (names := [name for name in log.state.names if name != log.available]):
        return None
    counts = logger is None or has_table_states(log)
    shifts = _regressed(log, logger, names) if logger and not counts else _counted(log, names)
    strength = np.exp(np.quantile(np.abs(shifts), _COVERED, axis=1))
    return names[int(strength.argmax())], round(float(strength.max()), 2)


def _counted(log: Log, names: list[str]) -> Floats:
    """Columns × steps of changes in the logged action's log odds, freed of the counts' noise."""
    state, actions = log.state.groups()[0], len(log.actions)
    visits = np.bincount(state).astype(np.float64)[:, None]
    counts = np.bincount(state * actions + log.action, minlength=len(visits) * actions)
    counts, shifts = counts.reshape(-1, actions), []
    for name in names:
        coarse = np.empty(len(visits), dtype=np.int64)
        coarse[state] = log.state.groups([other for other in log.state.names if other != name])[0]
        pooled = np.column_stack([np.bincount(coarse, each) for each in counts.T])[coarse]
        whole = pooled.sum(axis=1, keepdims=True)
        usual = pooled / whole
        surplus, variance = counts - visits * usual, usual * (1 - usual) * (1 - visits / whole)
        prior = prior_count(np.broadcast_to(visits, counts.shape), surplus, variance)
        shift = _log_odds(usual + surplus / (visits + prior)) - _log_odds(usual)
        shifts.append(shift[state, log.action])
    return np.array(shifts)


def _regressed(log: Log, logger: Choices, names: list[str]) -> Floats:
    """The same, from piecewise-linear fits to the log odds with and without each column."""
    steps = np.arange(0, log.steps, 1 + log.steps // _MOST_STEPS)
    knots, places = _KNOTS * (4 * len(names) <= _MOST_FEATURES), np.arange(len(steps))
    rows = (Rows({name: own}, len(steps)) for name, own in log.state.take(steps).columns.items())
    blocks = [Encoded.of(each).matrix(places, knots)[:, :-1] for each in rows]
    owner = np.repeat(log.state.names, [block.shape[1] for block in blocks])
    features = np.hstack(blocks)
    features -= features.mean(axis=0)
    inverse = np.linalg.inv(features.T @ features + np.eye(len(owner)))
    weights = inverse @ (features.T @ _log_odds(logger.table)[logger.cell[steps]])
    shifts = []
    for name in names:
        own = owner == name
        change = inverse[:, own] @ np.linalg.solve(inverse[np.ix_(own, own)], weights[own])
        shifts.append((features @ change)[places, log.action[steps]])
    return np.array(shifts)


def _log_odds(chance: Floats) -> Floats:
    chance = np.clip(chance, _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    return np.log(chance / (1 - chance))
