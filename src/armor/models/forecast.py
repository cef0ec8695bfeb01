"""A quick forecast of the return still to come, from the state and the step."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from armor.kernel.arrays import Floats, Ints, run_accumulate
from armor.logs.log import Log
from armor.logs.question import Question
from armor.models.shrinkage import shrunk_means
from armor.tables.labels import KeyIndex

_BINS = 12
_FEWEST_PER_LABEL = 4  # steps; a numeric column with fewer is binned
_FEWEST_MEASURED = 50  # distinct values
_LAST_STEP = 200  # later steps are not told apart

Grouping = Callable[[Log], Ints]  # each step's group, or -1 for one not met in training


@dataclass(frozen=True, eq=False)
class Forecast:
    """A mean, plus shrunk effects of the step, of each state column, and of the whole state."""

    question: Question
    means: Floats  # of first steps and of later ones, so that a shift in returns changes no effect
    effects: tuple[tuple[Grouping, Floats], ...]

    @classmethod
    def fit(cls, log: Log, question: Question) -> Forecast:
        target = returns_to_go(log, question)
        later = np.minimum(log.step, 1)
        means = np.bincount(later, target, 2) / np.maximum(np.bincount(later, None, 2), 1)
        residual, effects = target - means[later], []
        for grouping in _groupings(log):
            group = grouping(log)
            effect = shrunk_means(group, residual, int(group.max()) + 1)
            residual = residual - effect[group]
            effects.append((grouping, np.append(effect, 0)))
        return cls(question, means, tuple(effects))

    def to_go(self, log: Log) -> Floats:
        total = self.means[np.minimum(log.step, 1)]
        for grouping, effect in self.effects:
            total += effect[np.minimum(grouping(log), len(effect) - 1)]
        return total

    def surplus(self, log: Log) -> Floats:
        """For each step, how far the return from there on beat what was foretold."""
        return returns_to_go(log, self.question) - self.to_go(log)

    def returns(self, log: Log) -> Floats:
        """The whole return, as it could be foreseen just before each step's action."""
        discounted = self.question.discounted(log)
        earned = run_accumulate(np.add, discounted, log.offsets) - discounted
        return earned + self.to_go(log) * self.question.discounts(log)


def returns_to_go(log: Log, question: Question) -> Floats:
    """From each step on, discounted to that step."""
    backwards = log.steps - log.offsets[::-1]
    later = run_accumulate(np.add, question.discounted(log)[::-1], backwards)[::-1]
    return later / np.maximum(question.discounts(log), 1e-300)


def is_measurement(log: Log, name: str) -> bool:
    """Whether a state column holds numbers that are too many to treat as labels."""
    numbers = log.state.columns[name].numbers
    if numbers is None:
        return False
    sample = numbers[:: max(1, log.steps // 200_000)]
    return len(np.unique(sample)) > max(_FEWEST_MEASURED, len(sample) / _FEWEST_PER_LABEL)


def _groupings(log: Log) -> list[Grouping]:
    """Partial functions, since a forecast is pickled for workers."""
    names = log.state.names
    measured = [name for name in names if is_measurement(log, name)]
    groupings = [
        _bins(log, name) if name in measured else labelling(log, (name,)) for name in names
    ]
    if len(names) > 1 and not measured:
        groupings.append(labelling(log, names))
    return groupings if log.one_step else [*groupings, _step]


def _step(log: Log) -> Ints:
    return np.minimum(log.step, _LAST_STEP)


def labelling(log: Log, names: tuple[str, ...]) -> Grouping:
    return partial(_label, KeyIndex(log.state.groups(names)[1]), names)


def _label(index: KeyIndex, names: tuple[str, ...], log: Log) -> Ints:
    group, keys = log.state.groups(names)
    return np.array([index.find(key) for key in keys], dtype=np.int64)[group]


def _bins(log: Log, name: str) -> Grouping:
    edges = np.append(np.nanquantile(_numbers(log, name), np.arange(1, _BINS) / _BINS), np.inf)
    return partial(_bin, edges, name)


def _bin(edges: Floats, name: str, log: Log) -> Ints:
    return np.searchsorted(edges, _numbers(log, name))  # NaN sorts last


def _numbers(log: Log, name: str) -> Floats:
    numbers = log.state.columns[name].numbers
    return np.full(log.steps, np.nan) if numbers is None else numbers
