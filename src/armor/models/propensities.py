"""Estimates of an unknown logging policy, and how well they are calibrated.

They void every finite-sample guarantee, and cannot repair a confounder that was not logged.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import sqrt
from typing import Any

import numpy as np

from armor.errors import InputError, suggest
from armor.kernel.arrays import Floats, Ints
from armor.logs.adjust import adjusted
from armor.logs.log import Log
from armor.logs.orders import folds
from armor.models.classifier import fit_classifier
from armor.models.encoding import Encoded, has_table_states
from armor.models.values import CHUNK
from armor.policies.base import Choices

METHODS = ("auto", "counts", "neighbours", "classifier")
_FOLDS = 3
_MOST_ROWS = 50_000  # to fit on
_MOST_NEIGHBOURS, _MOST_SEARCHED = 100, 10_000
_PRIOR_ROWS = 1.0  # imagined, and spread over the actions, so that no estimate is 0
_FEWEST_LEARNED = 20  # rows of an action
_BINS = 10


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """Measured on episodes that the estimate was not fitted to."""

    method: str
    log_loss: float
    log_loss_without_state: float
    calibration_error: float  # total variation between forecast and observed shares, by decile
    smallest_propensity: float


@dataclass(frozen=True, eq=False)
class EstimatedLogger:
    choices: Choices
    propensity: Floats
    calibration: Calibration


def estimate_logger(log: Log, method: Any = "auto", seed: int = 0) -> EstimatedLogger:
    """`method` is one of METHODS, or a classifier in scikit-learn's style.

    Counts use the whole log, which lowers the variance of importance sampling (Hanna, Niekum and
    Stone, 2019). The others score each episode with a fit to other episodes.
    """
    log = adjusted(log)
    if log.continuous_action is not None:
        raise InputError(
            "The density of continuous actions is not estimated.", "Log it, and add --propensity."
        )
    if isinstance(method, str) and method not in METHODS:
        raise InputError(f"There is no propensity model {method!r}.", suggest(method, METHODS))
    if not isinstance(method, str) and not hasattr(method, "predict_proba"):
        raise InputError(f"{method!r} gives no probabilities.", "Give a classifier, or a name.")
    fold = folds(log, _FOLDS, seed)[log.episode]
    if fold.max() == 0:
        raise InputError("One episode cannot reveal the logger.", "Give more, or --propensity.")
    if method == "auto":
        method = "counts" if has_table_states(log) else "classifier"
    if method == "counts":
        choices, held_out = _counted(log, fold)
    else:
        choices = held_out = _classified(log, fold, method, seed)
    propensity = choices.table[choices.cell, log.action]
    name = method if isinstance(method, str) else type(method).__name__
    return EstimatedLogger(choices, propensity, _calibration(log, held_out, name, propensity))


def with_propensities(log: Log, seed: int) -> Log:
    """The same log, with estimated propensities if it has none."""
    if log.propensity is not None:
        return log
    estimated = log.cached(
        (estimate_logger, seed), lambda: estimate_logger(log, seed=seed).propensity
    )
    return replace(log, propensity=estimated)


def _counted(log: Log, fold: Ints) -> tuple[Choices, Choices]:
    """Shares from the whole log, and from the other folds."""
    state, keys = log.state.groups()
    cell, shape = fold * len(keys) + state, (_FOLDS, len(keys), len(log.actions))
    counts = np.bincount(cell * shape[2] + log.action, minlength=np.prod(shape)).reshape(shape)
    total = counts.sum(axis=0)
    others = (total - counts).reshape(-1, shape[2]) + _PRIOR_ROWS / shape[2]
    return (
        Choices(state, total / total.sum(axis=1, keepdims=True), log.actions),
        Choices(cell, others / others.sum(axis=1, keepdims=True), log.actions),
    )


def _classified(log: Log, fold: Ints, method: Any, seed: int) -> Choices:
    rng, encoded = np.random.default_rng(seed), Encoded.of(log.state)
    table = np.empty((log.steps, len(log.actions)))
    for own in np.unique(fold):
        others, held_out = np.flatnonzero(fold != own), np.flatnonzero(fold == own)
        rows = rng.choice(others, min(_MOST_ROWS, len(others)), replace=False)
        predict = _fitted(method, encoded, rows, log)
        for chunk in np.array_split(held_out, 1 + len(held_out) * _MOST_NEIGHBOURS // CHUNK):
            table[chunk] = predict(chunk)
    return Choices(np.arange(log.steps), table, log.actions)


def _fitted(method: Any, encoded: Encoded, rows: Ints, log: Log) -> Callable[[Ints], Floats]:
    """An action too rare to learn about gets its overall share."""
    action, evidence = log.action[rows], len(rows)
    counts = np.bincount(action, minlength=len(log.actions))
    classes = np.flatnonzero(counts >= (_FEWEST_LEARNED if method == "classifier" else 1))
    learned: Callable[[Ints], Floats]
    if len(classes) < 2:
        classes, learned = classes[:0], lambda own: np.zeros((len(own), 0))
    elif method == "classifier":
        common = np.isin(action, classes)
        learned = fit_classifier(encoded, rows[common], np.searchsorted(classes, action[common]))
    else:
        from sklearn.base import clone
        from sklearn.neighbors import KNeighborsClassifier

        if method == "neighbours":
            evidence = min(_MOST_NEIGHBOURS, round(sqrt(len(rows) * len(log.actions))), len(rows))
            method, rows = KNeighborsClassifier(evidence, algorithm="brute"), rows[:_MOST_SEARCHED]
        model = clone(method, safe=False)
        model.fit(encoded.matrix(rows), log.action[rows])
        classes, learned = model.classes_, lambda own: model.predict_proba(encoded.matrix(own))
    left_out = counts / len(action)
    left_out[classes] = 0

    def predict(own: Ints) -> Floats:
        table = np.tile(left_out, (len(own), 1))
        table[:, classes] = learned(own) * (1 - left_out.sum())
        return (evidence * table + _PRIOR_ROWS / len(left_out)) / (evidence + _PRIOR_ROWS)

    return predict


def _calibration(log: Log, held_out: Choices, name: str, propensity: Floats) -> Calibration:
    actions = len(log.actions)
    shares = np.bincount(log.action)[log.action] / log.steps
    decile = np.minimum(held_out.table * _BINS, _BINS - 1).astype(np.int64)
    place = decile + _BINS * np.arange(actions)
    visits = np.bincount(held_out.cell, minlength=len(held_out.table))
    forecast = np.bincount(place.ravel(), (held_out.table.T * visits).T.ravel(), _BINS * actions)
    observed = np.bincount(place[held_out.cell, log.action], minlength=_BINS * actions)
    return Calibration(
        method=name,
        log_loss=float(-np.log(held_out.table[held_out.cell, log.action]).mean()),
        log_loss_without_state=float(-np.log(shares).mean()),
        calibration_error=float(np.abs(forecast - observed).sum() / (2 * log.steps)),
        smallest_propensity=float(propensity.min()),
    )
