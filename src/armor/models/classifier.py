"""Each action's chance from features: a logistic fit, plus boosted trees for what that misses.

Trees alone are noisiest where chances are small, which is where weights divide by them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy  # which loads its slow parts on first use

from armor.kernel.arrays import Floats, Ints
from armor.models.encoding import Encoded

_KNOTS, _MOST_BENT = (-1.0, 0.0, 1.0), 50
_RIDGES = ((1e4, 1e6), (100, 1e5), (3, 1e4), (1, 300), (1, 10), (1, 1))  # on slopes, and on bends
_FURTHEST = 2.5  # spreads; a line that ran on would give outliers no chance at all
_CHECKED = 5  # one row in so many chooses the ridge and the number of trees
_FEWEST_BOOSTED = 200  # rows
_MOST_ROUNDS, _PATIENCE = 200, 5
_SETTINGS = {
    "learning_rate": 0.15,
    "num_leaves": 12,
    "max_depth": 4,
    "max_bin": 127,
    "lambda_l2": 3,
    "bin_construct_sample_cnt": 10_000,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


def fit_classifier(encoded: Encoded, rows: Ints, label: Ints) -> Callable[[Ints], Floats]:
    """From rows to rows × labels. `rows` are in random order; labels run from 0 without a gap."""
    count, labels = encoded.numbers.shape[1], int(label.max()) + 1
    knots = _KNOTS * (count <= _MOST_BENT)
    is_bend = np.zeros(encoded.width(len(knots)), dtype=bool)
    is_bend[count : count * (1 + len(knots))] = True
    cut, matrix = len(rows) // _CHECKED, encoded.matrix(rows, knots).astype(np.float32)
    most = _FURTHEST - np.repeat([0, *knots, 0], [count] * (1 + len(knots)) + [len(is_bend)])
    most, plain = most[: len(is_bend)], matrix[:, ~is_bend]
    np.clip(matrix, -_FURTHEST, most, out=matrix)
    weights = _logistic(matrix, np.arange(labels)[:, None] == label, is_bend, cut)
    trees = _boosted(plain, label, matrix @ weights.T, cut)

    def predict(rows: Ints) -> Floats:
        matrix = encoded.matrix(rows, knots)
        odds = weights @ np.clip(matrix, -_FURTHEST, most).T
        if trees is not None:
            added = trees.predict(matrix[:, ~is_bend], raw_score=True)
            odds[int(labels == 2) :] += added.T
        return np.exp(_log_chances(odds)).T

    return predict


def _logistic(matrix: Any, taken: Any, is_bend: Any, cut: int) -> Floats:
    """Labels × features, with the ridge that suits the rows before `cut`, fitted to the others."""
    train, shown, labels = matrix[cut:], taken[:, cut:], len(taken)
    curvature = (train.T @ train).astype(np.float64) / (2 * labels)
    weights = best = np.zeros((labels, len(is_bend)))
    least, misses = np.inf, 0

    def loss(flat: Floats, ridge: Floats, scale: Floats) -> tuple[float, Floats]:
        own = flat.reshape(labels, -1) @ scale
        logs = _log_chances(own.astype(np.float32) @ train.T)
        slope = (np.exp(logs) - shown) @ train + ridge * own
        total = np.sum(ridge * own**2) / 2 - np.sum(logs * shown, dtype=np.float64)
        return float(total), (slope @ scale.T).ravel()

    for straight, bent in _RIDGES:
        ridge = np.append(np.where(is_bend, bent, straight)[:-1], 0.1)
        # In these coordinates the loss is nearly round, so a few steps reach its least.
        root = scipy.linalg.cholesky(
            curvature + np.diag(ridge + 1e-4 * np.diag(curvature)), lower=True
        )
        scale = scipy.linalg.solve_triangular(root, np.eye(len(root)), lower=True)
        options = {"gtol": 0.3, "maxiter": 40}
        start = (weights @ root).ravel()
        found = scipy.optimize.minimize(
            loss, start, (ridge, scale), "L-BFGS-B", jac=True, options=options
        )
        weights = found.x.reshape(labels, -1) @ scale
        checked = -np.sum(_log_chances(weights @ matrix[:cut].T) * taken[:, :cut])
        best, least, misses = (
            (weights, checked, 0) if checked < least else (best, least, misses + 1)
        )
        if misses == 2:
            break
    return best


def _boosted(matrix: Any, label: Ints, odds: Floats, cut: int) -> Any:
    """Trees to add to these rows × labels of log odds, or None if they do no better."""
    if len(label) < _FEWEST_BOOSTED:
        return None
    import lightgbm

    labels = odds.shape[1]
    before = -np.mean(_log_chances(odds[:cut].T)[label[:cut], np.arange(cut)])
    kind = {"objective": "multiclass", "num_class": labels}
    settings = _SETTINGS | ({"objective": "binary"} if labels == 2 else kind)
    start = odds[:, 1] - odds[:, 0] if labels == 2 else odds
    train = lightgbm.Dataset(matrix[cut:], label[cut:], init_score=start[cut:], params=settings)
    checked = train.create_valid(matrix[:cut], label[:cut], init_score=start[:cut])
    stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
    trees = lightgbm.train(settings, train, _MOST_ROUNDS, [checked], callbacks=[stop])
    after = min(trees.best_score["valid_0"].values())
    return trees if after < before - 1 / cut else None


def _log_chances(odds: Any) -> Any:
    """From labels × rows of log odds."""
    odds = odds - odds.max(axis=0)
    return odds - np.log(np.exp(odds).sum(axis=0))
