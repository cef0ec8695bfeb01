"""A forecast of the return still to come, from the state and the step."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from armor.kernel.arrays import Floats, Ints, run_accumulate
from armor.logs.adjust import adjusted
from armor.logs.log import Log
from armor.logs.orders import folds
from armor.logs.question import Question
from armor.models.coded import thinned
from armor.models.encoding import states_repeat
from armor.models.learners import regress
from armor.models.shrinkage import shrunk_means
from armor.models.stack import FOLDS
from armor.policies.ensemble import Ensemble
from armor.tables.columns import NumberColumn, Rows
from armor.tables.labels import KeyIndex

STEP = "(step)"  # the name under which a model reads the step's number
_FEWEST_BOOSTED = 5000  # steps; with fewer, trees take little more noise out
_LAST_STEP = 200  # later steps are not told apart in a table

Grouping = Callable[[Log], Ints]  # each step's group, or -1 for one not met in training


@dataclass(frozen=True, eq=False)
class Forecast:
    """Where states repeat, a mean plus shrunk effects of each column, the whole state and the step.

    Otherwise, a mean plus a regression on the columns and the step.
    """

    question: Question
    means: Floats  # of first steps and of later ones, so that a shift in returns changes no effect
    effects: tuple[tuple[Grouping, Floats], ...] = ()
    model: Ensemble | None = None

    @classmethod
    def fit(cls, log: Log, question: Question) -> Forecast:
        log = adjusted(log)
        target, learner = returns_to_go(log, question), question.learner
        if learner is not None or not states_repeat(log):
            mean, (steps, rows) = target.mean(), thinned(inputs_of(log))
            fold = folds(log, FOLDS, question.seed)[log.episode[steps]]
            model = regress(
                rows,
                target[steps, None] - mean,
                np.ones(rows.size),
                fold,
                learner,
                trees=rows.size > _FEWEST_BOOSTED,
            )
            return cls(question, np.full(2, mean), model=model)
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
            total += effect[np.minimum(grouping(adjusted(log)), len(effect) - 1)]
        if self.model:
            total += self.model.predict(readable(inputs_of(log), self.model))[:, 0]
        return total

    def surplus(self, log: Log) -> Floats:
        """For each step, how far the return from there on beat what was foretold."""
        return returns_to_go(log, self.question) - self.to_go(log)

    def residuals(self, log: Log) -> Floats:
        """For each step, how far its reward and the next step's forecast beat its own."""
        return one_step_residuals(log, self.question.gamma, self.to_go(log))

    def returns(self, log: Log) -> Floats:
        """The whole return, as it could be foreseen just before each step's action."""
        if log.design.whole_returns:
            return np.repeat(self.to_go(log)[log.offsets[:-1]], log.lengths)
        discounted = self.question.discounted(log)
        earned = run_accumulate(np.add, discounted, log.offsets) - discounted
        return earned + self.to_go(log) * self.question.discounts(log)


def returns_to_go(log: Log, question: Question) -> Floats:
    """From each step on, discounted to that step."""
    backwards = log.steps - log.offsets[::-1]
    later = run_accumulate(np.add, question.discounted(log)[::-1], backwards)[::-1]
    return later / np.maximum(question.discounts(log), 1e-300)


def one_step_residuals(log: Log, gamma: float, values: Floats) -> Floats:
    ahead = gamma * np.roll(values, -1)
    ahead[log.offsets[1:] - 1] = 0
    return log.reward + ahead - values


def inputs_of(log: Log) -> Rows:
    """All that is known before each action, whether or not a policy may read it."""
    step = {} if log.one_step else {STEP: NumberColumn(log.step)}
    return Rows({**adjusted(log).state.columns, **step}, log.steps)


def readable(rows: Rows, model: Ensemble) -> Rows:
    """A column that had numbers in training and has text here counts as missing."""
    numeric = (coding.column for coding in model.codings if not coding.labels)
    spoilt = [name for name in numeric if rows.columns[name].numbers is None]
    blanks = {name: NumberColumn(np.full(rows.size, np.nan)) for name in spoilt}
    return Rows({**rows.columns, **blanks}, rows.size)


def _groupings(log: Log) -> list[Grouping]:
    """Partial functions, since a forecast is pickled for workers."""
    names = log.state.names
    groupings = [labelling(log, (name,)) for name in names]
    if len(names) > 1:
        groupings.append(labelling(log, names))
    return groupings if log.one_step else [*groupings, _step]


def _step(log: Log) -> Ints:
    return np.minimum(log.step, _LAST_STEP)


def labelling(log: Log, names: tuple[str, ...]) -> Grouping:
    return partial(_label, KeyIndex(log.state.groups(names)[1]), names)


def _label(index: KeyIndex, names: tuple[str, ...], log: Log) -> Ints:
    group, keys = log.state.groups(names)
    return np.array([index.find(key) for key in keys], dtype=np.int64)[group]
