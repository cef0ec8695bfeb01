"""A logging policy over continuous actions, as far as a log's densities reveal it."""

from math import pi

import numpy as np

from armor.kernel.arrays import Bools, Floats
from armor.logs.log import Log
from armor.policies.base import Policy
from armor.policies.continuous import LinearController
from armor.policies.linear import design_matrix, features_of

_MOST_STEPS = 3000  # an exact fit needs few
_MOST_WEIGHTS = 200
_MOST_MISSED = 0.002  # of the logger's mass; a worse guess costs a test more than it saves


def guess_density(log: Log) -> Policy:
    """The declared logger; or else one that explains the densities; or else `log.logger`.

    It tries a uniform draw from one range, and normal noise about a linear rule. It is only a
    guess about other episodes.
    """
    actions, logged = log.continuous_action, log.propensity
    if log.logging_policy or actions is None or logged is None or clipped(log).any():
        return log.logger
    guess = _uniform(log, actions) if np.ptp(logged) == 0 else _normal(log, actions, logged)
    if guess is None:
        return log.logger
    density = guess.distribution(log.state).density(actions)
    return guess if np.abs(1 - density / logged).mean() < 2 * _MOST_MISSED else log.logger


def clipped(log: Log) -> Bools:
    """The steps whose action lies in a heap at a limit, which no density describes."""
    assert log.continuous_action is not None
    found = np.zeros(log.steps, dtype=bool)
    for values in (sign * column for column in log.continuous_action.T for sign in (1, -1)):
        heap = values == values.max(initial=-np.inf)
        if 2 < heap.sum() < log.steps:  # rounding also repeats a value, but its neighbour too
            found |= heap & (heap.sum() > 2 + 3 * np.sum(values == values[~heap].max()))
    return found


def _uniform(log: Log, actions: Floats) -> LinearController | None:
    low, high = actions.min(axis=0), actions.max(axis=0)
    if log.propensity is None or np.any(low == high):
        return None
    # The draws fall a little short of the range, whose volume the density gives.
    stretch = (log.propensity[0] * np.prod(high - low)) ** (-1 / len(low))
    if abs(stretch - 1) > 10 / log.steps + _MOST_MISSED:
        return None
    return LinearController(
        action_columns=log.action_columns,
        features=(),
        weights=(low + high)[None] / 2,
        low=low,
        high=high,
        spread=stretch * (high - low) / 2,
    )


def _normal(log: Log, actions: Floats, logged: Floats) -> LinearController | None:
    """Least squares on the log densities, by Gauss-Newton from a regression of the actions."""
    steps = np.arange(0, log.steps, 1 + log.steps // _MOST_STEPS)
    features = features_of(rows := log.state.take(steps))
    if (1 + len(features)) * actions.shape[1] > min(_MOST_WEIGHTS, len(steps) / 5):
        return None
    design, taken, target = design_matrix(features, rows), actions[steps], np.log(logged[steps])
    weights = np.linalg.lstsq(design, taken)[0]
    if not np.all((spread := (taken - design @ weights).std(axis=0)) > 0):
        return None
    for _ in range(8):
        noise = (taken - design @ weights) / spread
        misfit = target + (noise**2 / 2 + np.log(2 * pi * spread**2) / 2).sum(axis=1)
        slopes = (design[:, :, None] * noise[:, None]).reshape(len(steps), -1)
        # Rounding blurs the logarithms of small densities most.
        trust = logged[steps] / logged.max()
        step = np.linalg.lstsq(np.c_[slopes, noise**2 - 1] * trust[:, None], misfit * trust)[0]
        weights = weights + step[: weights.size].reshape(weights.shape) * spread
        spread = spread * np.exp(np.clip(step[weights.size :], -1, 1))
    return LinearController(
        action_columns=log.action_columns,
        own_columns=tuple(dict.fromkeys(feature.column for feature in features)),
        features=features,
        weights=weights.astype(float),
        low=actions.min(axis=0),
        high=actions.max(axis=0),
        spread=spread,
        noise="normal",
    )
