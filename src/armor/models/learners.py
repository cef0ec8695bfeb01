"""Regressions on features: ours, and any that a user gives in scikit-learn's style."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeAlias

import numpy as np
import scipy
from scipy import sparse

from armor.errors import InputError, suggest
from armor.kernel.arrays import Floats, Ints
from armor.models.coded import Coded
from armor.models.encoding import Encoded
from armor.models.stack import fit_ensemble
from armor.policies.ensemble import Ensemble
from armor.tables.columns import Rows

Predictor: TypeAlias = Callable[[Floats], Floats]  # from rows × features to rows × actions
Fitter: TypeAlias = Callable[[Floats], Predictor]  # from the rows' targets

_WIDEST_INVERTED = 150
_RIDGE = 1.0


def regress(
    rows: Rows, targets: Floats, weight: Floats, fold: Ints, learner: Any, *, trees: bool = True
) -> Ensemble:
    """A model of `targets`, which is rows × outputs.

    A user's `learner` teaches the ensemble, by its held-out predictions. So the result can be saved
    and run without it, and is honest on the training rows however much the learner overfits.
    """
    if learner is not None and np.ptp(fold) > 0:
        targets, trees = _taught(learner, rows, targets, weight, fold), True
    return fit_ensemble(Coded.of(rows), targets, weight, fold, trees=trees)


def _taught(learner: Any, rows: Rows, targets: Floats, weight: Floats, fold: Ints) -> Floats:
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    weighs = np.ptp(weight) > 0 and has_fit_parameter(_regressor(learner), "sample_weight")
    matrix = Encoded.of(rows).matrix(np.arange(rows.size))
    predicted = np.empty_like(targets)
    for own in np.unique(fold):
        train, options = fold != own, {"sample_weight": weight[fold != own]} if weighs else {}
        for target, column in zip(targets.T, predicted.T, strict=True):
            model = clone(_regressor(learner), safe=False)
            model.fit(matrix[train], target[train], **options)
            column[~train] = np.ravel(model.predict(matrix[~train]))
    if not np.isfinite(predicted).all():
        raise InputError(f"The learner {learner!r} predicted NaN or infinity.", "Give another.")
    return predicted


class Learner(Protocol):
    """A regression from a state and an action, fitted to the same rows again and again."""

    @property
    def knots(self) -> tuple[float, ...]: ...

    def prepare(self, features: Floats, action: Ints, actions: int) -> Fitter: ...


@dataclass(frozen=True)
class Linear:
    """A piecewise-linear ridge fit shared by all actions, plus one for each on what remains."""

    knots: tuple[float, ...] = (-1.0, 0.0, 1.0)

    def prepare(self, features: Floats, action: Ints, actions: int) -> Fitter:
        order = np.argsort(action, kind="stable")
        taken, starts = np.unique(action[order], return_index=True)
        grams = np.stack([part.T @ part for part in np.split(features[order], starts[1:])])
        ridge = _RIDGE * np.eye(features.shape[1])
        solve_shared, solve = _solver(grams.sum(axis=0)[None] + ridge), _solver(grams + ridge)

        def fit(target: Floats) -> Predictor:
            mean = target.mean()
            by_action = ((target - mean)[order], order, np.append(starts, len(order)))
            moments = sparse.csr_array(by_action) @ features
            shared = solve_shared(moments.sum(axis=0)[None])[0]
            weights = np.tile(shared, (actions, 1))
            weights[taken] += solve(moments - grams @ shared)
            return lambda rows: mean + rows @ weights.T

        return fit


def _solver(matrices: Floats) -> Callable[[Floats], Floats]:
    """Solves each positive definite matrix for its own vector. Wide ones are slow to invert."""
    if matrices.shape[-1] <= _WIDEST_INVERTED:
        inverses = np.linalg.inv(matrices)
        return lambda vectors: np.einsum("aij,aj->ai", inverses, vectors)
    factors = [scipy.linalg.cho_factor(each.T, overwrite_a=True) for each in matrices]
    solve = partial(scipy.linalg.cho_solve, check_finite=False)
    return lambda vectors: np.array(list(map(solve, factors, vectors)))


@dataclass(frozen=True)
class Scikit:
    """Any scikit-learn regressor. It sees the features, then an indicator for each action."""

    estimator: Any
    knots: tuple[float, ...] = ()

    def prepare(self, features: Floats, action: Ints, actions: int) -> Fitter:
        from sklearn.base import clone

        def inputs(rows: Floats, chosen: Ints | int) -> Floats:
            indicators = np.zeros((len(rows), actions))
            indicators[np.arange(len(rows)), chosen] = 1
            return np.hstack([rows, indicators])

        def fit(target: Floats) -> Predictor:
            model = clone(self.estimator, safe=False).fit(inputs(features, action), target)
            return lambda rows: np.column_stack(
                [model.predict(inputs(rows, chosen)) for chosen in range(actions)]
            )

        return fit


def learner_for(model: Any, seed: int) -> Learner:
    """From a name, or a regressor in scikit-learn's style."""
    if not isinstance(model, str):
        return Scikit(_regressor(model))
    if model == "boosting":
        from sklearn.ensemble import HistGradientBoostingRegressor

        return Scikit(HistGradientBoostingRegressor(max_iter=50, max_depth=6, random_state=seed))
    if model not in ("auto", "table", "linear"):
        names = ("auto", "table", "linear", "boosting")
        raise InputError(f"There is no model named {model!r}.", suggest(model, names))
    return Linear()


def _regressor(model: Any) -> Any:
    fits = hasattr(model, "fit") and hasattr(model, "predict") and not isinstance(model, type)
    if not fits or hasattr(model, "predict_proba"):
        cure = "Give an object with fit and predict, such as RandomForestRegressor()."
        raise InputError(f"The model {model!r} is not a regressor.", cure)
    return model
