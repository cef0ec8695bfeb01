"""Functions of the state and the step, in which a held-out test seeks values and occupancies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.logs.orders import folds
from armor.models.coded import Coded, thinned
from armor.models.forecast import Forecast, inputs_of
from armor.models.stack import FOLDS, fit_ensemble
from armor.policies.ensemble import Ensemble
from armor.policies.linear import Feature, design_matrix, features_of

_MOST_ACTIONS = 6  # that get a model of their own
_PERIODS = 6
_MOST_FEATURES, _MOST_BENT, _MOST_PAIRED = 30, 8, 4
_KNOTS = (0.4, 0.1, 0.75, 0.92, 0.99)  # quantiles; the plainer basis has only the first
_RARE = 0.02  # of the steps
_FURTHEST = 6  # standard deviations
_EPISODES_PER_FUNCTION = 3
_MOST_CELLS = 50_000_000  # steps × functions, unless that leaves too few functions
_FEWEST_FUNCTIONS = 48
_CHUNK = 20_000  # steps


def fit_advantages(train: Log, forecast: Forecast) -> dict[int, Ensemble]:
    """For each of the commonest actions, a model of the one-step residuals that followed it."""
    steps, rows = thinned(inputs_of(train))
    coded, residual = Coded.of(rows), forecast.residuals(train)[steps, None]
    fold = folds(train, FOLDS, forecast.question.seed)[train.episode[steps]]
    counts, models = np.bincount(train.action[steps]), {}
    for action in np.argsort(-counts, kind="stable")[:_MOST_ACTIONS].tolist():
        if len(own := np.flatnonzero(train.action[steps] == action)):
            sample = coded.take(own), residual[own], np.ones(len(own)), fold[own]
            models[action] = fit_ensemble(*sample, trees=False)
    return models


@dataclass(frozen=True, eq=False)
class Basis:
    """Time, the logger's values, and the columns: straight, and in a richer basis also bent."""

    forecast: Forecast
    features: tuple[Feature, ...]

    @classmethod
    def of(cls, train: Log, forecast: Forecast, models: Iterable[Ensemble]) -> Basis:
        """Of many columns, it takes those that the forecast and `models` use most."""
        uses = Counter[str]()
        for model in filter(None, (forecast.model, *models)):
            uses.update(split.column for tree in model.trees for split in tree.splits)
            uses.update(dict.fromkeys(model.columns, 10))
        features = sorted(features_of(train.state), key=lambda feature: -uses[feature.column])
        # A rare label may have no step with the policy's action, which leaves its value open.
        tried = tuple(features[: 4 * _MOST_FEATURES])
        sample = train.state.take(np.arange(0, train.steps, 1 + train.steps // _CHUNK))
        shares = np.mean(design_matrix(tried, sample)[:, 1:] != 0, axis=0)
        common = [each for each, share in zip(tried, shares, strict=True) if share > _RARE]
        return cls(forecast, tuple(common[:_MOST_FEATURES]))

    def functions(self, log: Log, *more: Floats) -> tuple[np.ndarray, int]:
        """Steps × orthonormal functions, and how many of them form the plainer basis."""
        longest = int(log.lengths.max())
        knots = np.unique(np.linspace(0, longest - 1, _PERIODS).round())
        ones, left = np.ones(log.steps), 1 - log.step / longest
        fading, value = np.sqrt(left), _standard(self.forecast.to_go(log))
        columns = list(design_matrix(self.features, log.state).T[1:].clip(-_FURTHEST, _FURTHEST))
        numbers = [x for x, each in zip(columns, self.features, strict=True) if each.label is None]
        bent = [(x, np.quantile(x, _KNOTS)) for x in numbers[:_MOST_BENT]]
        # Each function is a pair, whose product is taken a few steps at a time.
        plain = [(ones, np.interp(log.step, knots, peak)) for peak in np.eye(len(knots))]
        plain += [(ones, self.forecast.question.discounts(log)), (value, ones), (value, left)]
        plain += [(_standard(x), fading) for x in more]
        plain += [(np.maximum(x - places[0], 0), fading) for x, places in bent]
        plain += [(x, by) for x in columns for by in (ones, left)]
        rich = [(np.maximum(x - knot, 0), fading) for x, places in bent for knot in places[1:]]
        rich += [(x * y, fading) for x, y in combinations(numbers[:_MOST_PAIRED], 2)]
        most = min(log.episodes // _EPISODES_PER_FUNCTION, _MOST_CELLS // log.steps)
        most = max(most, _FEWEST_FUNCTIONS)
        return _orthonormal(plain[: most - most // 3], rich[: most // 3], log.steps)


def _standard(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() or 1)


def _orthonormal(
    plain: list[tuple[Floats, Floats]], rich: list[tuple[Floats, Floats]], steps: int
) -> tuple[np.ndarray, int]:
    """In single precision, which is ample once they are orthonormal. Repeats are left out."""
    chunks = [slice(start, start + _CHUNK) for start in range(0, steps, _CHUNK)]

    def raw(chunk: slice) -> Floats:
        return np.array([x[chunk] * y[chunk] for x, y in (*plain, *rich)]).T

    gram = sum((part.T @ part for part in map(raw, chunks)), np.zeros(1)) / steps
    axes, whole = np.zeros((len(gram), 0)), np.eye(len(gram))
    sizes = []
    for block in whole[:, : len(plain)], whole[:, len(plain) :]:
        rest = block - axes @ (axes.T @ gram @ block)
        spread, directions = np.linalg.eigh(rest.T @ gram @ rest)
        kept = spread > 1e-7
        axes = np.column_stack([axes, rest @ directions[:, kept] / np.sqrt(spread[kept])])
        sizes.append(axes.shape[1])
    functions = np.empty((steps, sizes[1]), dtype=np.float32)
    for chunk in chunks:
        functions[chunk] = raw(chunk) @ axes
    return functions, sizes[0]
