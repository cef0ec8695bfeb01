"""The quantities in the ARMOR paper's guarantees, with explicit constants (see docs/armor.md).

Rewards lie in [0, 1], and `coverage[s, a]` weights the pairs that rows of data are drawn from.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.models.mdp import MDP
from armor.pessimism.finite import as_table, ending_chances, shares


def model_error(model: MDP, truth: MDP) -> Floats:
    """States × actions: the squared total variation plus the squared error in the mean reward."""
    return _total_variation(model, truth) ** 2 + (model.reward - truth.reward) ** 2


def concentrability(
    models: Sequence[MDP], truth: MDP, policy: ArrayLike, coverage: ArrayLike
) -> float:
    """Definition 1: how much larger a model's error can be under the policy than on the data."""
    occupancy = truth.occupancy(as_table(policy, truth.shape)) / _steps(truth)
    errors = np.array([model_error(model, truth).ravel() for model in models])
    used, logged = errors @ occupancy.ravel(), errors @ shares(coverage, truth.shape).ravel()
    matters = used > 1e-14 * errors.max(axis=1)  # a solver leaves dust in unreachable states
    with np.errstate(divide="ignore"):
        return float(np.max(used[matters] / logged[matters], initial=0))


def simulation_bound(model: MDP, other: MDP, policy: ArrayLike) -> float:
    """Lemma 5: the most by which the policy's return can differ between two models.

    They share a start and a discount. Here rewards may have any range.
    """
    v_max = _steps(other) * np.ptp(np.append(other.reward, 0))
    error = v_max * _total_variation(model, other) + np.abs(model.reward - other.reward)
    return float((model.occupancy(as_table(policy, model.shape)) * error).sum())


def accuracy_bound(*, models: int, rows: int, alpha: float, delta: float) -> float:
    """Lemma 7: with chance 1 − delta, no model in the version space has a larger mean error."""
    return float((1.6 * alpha + 6.4 * np.log(models / delta)) / rows)


def regret_bound(
    models: Sequence[MDP],
    truth: MDP,
    *,
    comparator: ArrayLike,
    baseline: ArrayLike,
    coverage: ArrayLike,
    rows: int,
    alpha: float,
    delta: float,
) -> float:
    """Theorem 1: how far ARMOR's return can fall below the comparator's.

    It holds with chance 1 − 2·delta if `alpha` is at least the threshold for `delta`.
    """
    if any(((model.reward < 0) | (model.reward > 1)).any() for model in [truth, *models]):
        raise InputError("Theorem 1 needs rewards from 0 to 1.", "Rescale the models' rewards.")
    steps = _steps(truth)
    accuracy = accuracy_bound(models=len(models), rows=rows, alpha=alpha, delta=delta)
    shifts = [concentrability(models, truth, table, coverage) for table in (comparator, baseline)]
    return float(np.sqrt(shifts).sum() * steps * np.hypot(steps, 1) * np.sqrt(accuracy))


def _total_variation(model: MDP, other: MDP) -> Floats:
    moves = abs(model.transition - other.transition).sum(axis=1)
    return (moves + np.abs(ending_chances(model) - ending_chances(other))).reshape(model.shape) / 2


def _steps(model: MDP) -> float:
    """The discounted length of the longest episode, which is 1/(1 − γ) without a horizon."""
    if model.gamma < 1:
        return (1 - model.gamma ** (model.horizon or np.inf)) / (1 - model.gamma)
    if model.horizon is None:
        raise InputError("This needs a bound on values.", "Give a gamma below 1, or a horizon.")
    return model.horizon
