"""Linear and tree rules for continuous actions, such as doses and prices.

A rule is fitted to the kernel-smoothed estimate of its value (Kallus and Zhou, 2018). Each
proposal adds noise to it, since only a policy with a density can be tested.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import e, pi, sqrt
from typing import Any

import numpy as np

from armor.estimators.weights import logged_propensity
from armor.kernel.arrays import Bools, Floats, Ints
from armor.logs.log import Log
from armor.logs.orders import folds
from armor.models.coded import Coded
from armor.models.learners import regress
from armor.policies.continuous import LinearController, NoisyController, TreeController
from armor.policies.linear import Feature, design_matrix, features_of
from armor.search import tuning
from armor.search.leaves import grow
from armor.search.task import Proposal, Task
from armor.tables.columns import Rows

# How far the rule moves from the logger's, and the noise, in the logger's standard deviations.
_PATH = ((0.5, 0.75), (1, 0.6), (1, 0.4), (1, 0.25), (1, 0.15), (1, 0.08))
_MILDER = ((0.1, 0.95), (0.25, 0.87))  # for episodes of several steps, whose ratios multiply
_MOST_VALUES = 2_000_000  # in the design matrix; beyond it, steps are thinned evenly
_MOST_STEPS = 100_000
_MOST_ROUNDS = 12
_FOLDS = 3
_FEWEST = 20  # steps in each fold, to compare rules
_TRIED = 16  # actions in each leaf, for each action column


def best_rule(task: Task) -> list[Proposal]:
    """The linear rule, unless the tree is worth more on held-out folds."""
    problem, lead = _Problem.of(task), 0.0
    width = np.maximum(problem.width(1), 0.4 * problem.spread)
    enough = problem.features and np.bincount(problem.fold, minlength=_FOLDS).min() >= _FEWEST
    for fold in range(_FOLDS if enough else 0):
        rest, held_out = problem.part(problem.fold != fold), problem.part(problem.fold == fold)
        for sign, fit in (1, _tree), (-1, _linear):
            boldest = fit(rest)[-1].policy
            assert isinstance(boldest, NoisyController)
            centres = boldest.distribution(held_out.rows).centre
            lead += sign * held_out.terms(centres, width)[0].sum()
    return _tree(problem) if lead > 0 else _linear(problem)


def linear_rule(task: Task) -> list[Proposal]:
    """The action is a sum of a few features, each of which gains more than chance would."""
    return _linear(_Problem.of(task))


def tree_rule(task: Task) -> list[Proposal]:
    """A few yes-or-no questions lead to the action."""
    return _tree(_Problem.of(task))


def _linear(problem: _Problem) -> list[Proposal]:
    design, weights = problem.design, problem.logger.copy()
    used, bar = np.arange(design.shape[1]) == 0, _by_chance(weights.size)

    def refit(width: Floats) -> None:
        fixed = design[:, ~used] @ weights[~used]
        weights[used] = problem.best(design[:, used], weights[used], width, fixed)

    for round_ in range(_MOST_ROUNDS):
        slopes = problem.terms(design @ weights, problem.spread)[1]
        error = np.sqrt((design**2).T @ slopes**2) + 1e-300
        evidence = np.where(used, 0, np.abs(design.T @ slopes / error).max(axis=1))
        if round_ and evidence.max() < bar:
            break
        used |= evidence >= max(bar, evidence.max() / 2)
        refit(problem.spread)
    refit(problem.width(int(used.sum())))
    kept = np.flatnonzero(used | problem.logger.any(axis=1))
    features = tuple(problem.features[place - 1] for place in kept[1:])
    columns = tuple(dict.fromkeys(feature.column for feature in features))
    kind = partial(LinearController, own_columns=columns, features=features)
    return problem.path(kind, "weights", problem.logger[kept], weights[kept])


def _tree(problem: _Problem) -> list[Proposal]:
    tried = problem.actions[np.argsort(problem.actions[:, 0])]
    tried = tried[np.linspace(0, len(tried) - 1, _TRIED * tried.shape[1]).astype(int)]
    width = np.maximum(problem.width(1), 0.5 * problem.spread)
    values = np.column_stack([problem.terms(action, width)[0] for action in tried])
    # The tree imitates a model of the values at a few of these actions, which is free of noise.
    few = values[:, 1::3] - values[:, 1::3].mean(axis=1, keepdims=True)
    learner = getattr(problem.task.question, "learner", None)
    model = regress(problem.rows, few, np.ones(len(few)), problem.fold, learner)
    gains = model.predict(problem.rows).T
    gains = gains - gains[gains.sum(axis=1).argmax()]
    splits, leaf = grow(Coded.of(problem.rows), gains, tuning.MOST_LEAVES, deciding=True)
    design = np.eye(len(splits) + 1)[leaf]
    start = tried[(design.T @ values).argmax(axis=1)]
    table = problem.best(design, start, problem.width(len(start)))
    columns = tuple(dict.fromkeys(split.column for split in splits))
    logged = design.T @ problem.actions / design.sum(axis=0)[:, None]
    kind = partial(TreeController, own_columns=columns, splits=splits)
    return problem.path(kind, "table", logged, table)


def noises(task: Task) -> Iterator[dict[str, Any]]:
    """The fields of a `NoisyController` for a given rule, from the most noise to the least."""
    spread = _Problem.of(task).spread
    return (_noise(task.log, share * spread) for _, share in _PATH[1:])


@dataclass(frozen=True, eq=False)
class _Problem:
    task: Task
    fold: Ints
    rows: Rows
    features: tuple[Feature, ...]
    design: Floats
    actions: Floats
    worth: Floats  # each step's surplus over its density, in no particular units
    logger: Floats  # the weights of a linear rule that is near the logger's mean
    spread: Floats  # the logger's standard deviation, by action column

    @classmethod
    def of(cls, task: Task) -> _Problem:
        log, features = task.log, features_of(task.log.state)
        assert log.continuous_action is not None
        most = min(_MOST_STEPS, _MOST_VALUES // (1 + len(features)))
        steps = np.arange(0, log.steps, 1 + log.steps // most)
        rows, density = log.state.take(steps), logged_propensity(log)[steps]
        design, actions = design_matrix(features, rows), log.continuous_action[steps]
        logger = _sparse_regression(design, actions)
        spread = np.maximum((actions - design @ logger).std(axis=0), 1e-12)
        # A logger that is not linear leaves wide residuals, but its entropy tells its own noise.
        own = np.exp(-np.log(density).mean() / len(spread)) / sqrt(2 * pi * e)
        spread *= min(1, 1.2 * own / np.exp(np.log(spread).mean()))
        worth = task.surplus[steps] / np.maximum(density, np.quantile(density, 0.02))
        worth /= np.abs(worth).mean() or 1
        fold = folds(log, _FOLDS, task.question.seed)[log.episode[steps]]
        return cls(task, fold, rows, features, design, actions, worth, logger, spread)

    def part(self, kept: Bools) -> _Problem:
        parts = {name: getattr(self, name)[kept] for name in ("design", "actions", "worth")}
        fold = np.unique(self.fold[kept], return_inverse=True)[1]
        return replace(self, rows=self.rows.take(np.flatnonzero(kept)), fold=fold, **parts)

    def width(self, terms: int) -> Floats:
        """The kernel's, which shrinks at the rate that suits the place of a peak."""
        return self.spread * min(
            1, 1.4 * (len(self.worth) / terms) ** (-1 / (6 + len(self.spread)))
        )

    def best(
        self, design: Floats, start: Floats, width: Floats, fixed: Floats | float = 0.0
    ) -> Floats:
        """The weights of most value near `start`, for centres of `fixed` + `design` @ weights."""
        from scipy.optimize import minimize

        scale = self.spread / np.sqrt(np.maximum(np.mean(design**2, axis=0), 1e-9))[:, None]

        def loss(flat: Floats) -> tuple[float, Floats]:
            move = flat.reshape(start.shape)
            values, slopes = self.terms(fixed + design @ (start + scale * move), width)
            gradient = design.T @ slopes * scale / len(values)
            ridge = 1 / len(values)  # keeps a rule in place where the value is flat
            return ridge * flat @ flat - values.mean(), 2 * ridge * flat - gradient.ravel()

        origin = np.zeros(start.size)
        found = minimize(loss, origin, method="L-BFGS-B", jac=True, options={"maxiter": 40})
        return start + scale * found.x.reshape(start.shape)

    def path(
        self, kind: Callable[..., NoisyController], field: str, logged: Floats, best: Floats
    ) -> list[Proposal]:
        log = self.task.log
        path = _PATH if log.steps == log.episodes else _MILDER + _PATH
        return [
            Proposal(
                kind(**{field: logged + move * (best - logged)}, **_noise(log, share * self.spread))
            )
            for move, share in path[: self.task.most_proposals]
        ]

    def terms(self, centres: Floats, width: Floats) -> tuple[Floats, Floats]:
        """Each step's part in the smoothed value of these centres, and in its gradient."""
        gaps = (self.actions - centres) / width
        values = self.worth * np.exp(-(gaps**2).sum(axis=1) / 2) * np.prod(self.spread / width)
        return values, values[:, None] * gaps / width


def _noise(log: Log, deviation: Floats) -> dict[str, Any]:
    """Uniform noise, with which no action leaves the logged range.

    Over several steps it is normal, unless the logger's is uniform: only like shapes stay close.
    """
    actions = log.continuous_action
    assert actions is not None
    low, high = actions.min(axis=0), actions.max(axis=0)
    fields = {"action_columns": log.action_columns}
    if log.steps > log.episodes and np.ptp(logged_propensity(log)) > 0:
        return {**fields, "low": low, "high": high, "spread": deviation, "noise": "normal"}
    reach = sqrt(3) * deviation
    for place, column in enumerate(actions[:_MOST_STEPS].T):
        # Where actions were rounded, any window of whole steps holds its fair number of values.
        if 1 < len(values := np.unique(column)) < len(column) / 2:
            half = np.median(np.diff(values)) / 2
            reach[place] = half * max(1, round(reach[place] / half))
    inset = np.minimum(reach * (1 + 1e-9), (high - low) / 2)
    return {
        **fields,
        "low": low + inset,
        "high": np.maximum(high - inset, low + inset),
        "spread": reach,
    }


def _by_chance(tries: int) -> float:
    """About the most standard errors that the best of so many tries on pure noise would show."""
    return sqrt(2 * np.log(2 * tries))


def _sparse_regression(design: Floats, targets: Floats) -> Floats:
    """Least squares on the columns that forward selection finds to matter."""
    used, weights = [0], np.zeros((design.shape[1], targets.shape[1]))
    sizes, centred = design.std(axis=0) + 1e-300, design - design.mean(axis=0)
    while True:
        weights[used] = np.linalg.lstsq(design[:, used], targets)[0]
        rest = targets - design[:, used] @ weights[used]
        error = sqrt(len(rest)) * np.maximum(rest.std(axis=0), 1e-9 * targets.std(axis=0) + 1e-300)
        evidence = np.abs(centred.T @ rest / error).max(axis=1) / sizes
        if evidence.max() < _by_chance(weights.size) + 1 or len(used) > 4 * _MOST_ROUNDS:
            return weights
        used.append(int(evidence.argmax()))
