"""What searches over features learn: how much better than usual each action does in each state.

A step's residual is what followed it, less the forecast. Over the action's propensity, it is a
noisy but unbiased view of the advantages there (Kennedy, 2023). A regression removes the noise.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from armor.estimators.weights import logged_propensity
from armor.kernel.arrays import Floats, Ints
from armor.logs.orders import folds
from armor.models.coded import Coded, thinned
from armor.models.learners import regress
from armor.models.propensities import with_propensities
from armor.models.shrinkage import shrunk_means
from armor.models.stack import FOLDS, fit_ensemble
from armor.policies.base import DEFER, availability
from armor.policies.ensemble import Ensemble
from armor.search import tuning
from armor.search.task import Task
from armor.tables.columns import Rows
from armor.tables.labels import Key

_SAMPLE = 20_000  # steps, on which candidates are sized up
_PER_LABEL = 20  # further steps, for a column with very many


@dataclass(frozen=True, eq=False)
class PseudoOutcomes:
    """Given the state, the mean of `targets` @ `contrasts` is each action's advantage."""

    task: Task
    steps: Ints  # those of the task's log that are used
    rows: Rows
    keys: tuple[Key, ...]
    shares: Floats  # of `keys` among these steps
    contrasts: Floats  # (keys − 1) × keys, orthonormal under the shares
    factors: Floats  # steps × contrasts, which turn a step's residual into its targets
    logger: Floats  # steps × keys, as declared or else as each step's propensity suggests

    @classmethod
    def of(cls, task: Task) -> PseudoOutcomes:
        log, propensity = task.log, _propensity(task)
        actions = _contenders(task, propensity)
        place = np.full(len(log.actions), -1)
        place[actions] = np.arange(len(actions))
        used = np.flatnonzero(place[log.action] >= 0)
        state = log.state if len(used) == log.steps else log.state.take(used)
        kept, rows = thinned(state, 4 * len(actions))
        steps, keys = used[kept], tuple(log.actions[action] for action in actions)
        action, propensity = place[log.action[steps]], propensity[steps]
        counts = np.bincount(action, minlength=len(keys)) + 1e-3
        shares, coverage = counts / counts.sum(), len(used) / log.steps
        axes = np.linalg.qr(np.column_stack([shares**0.5, np.eye(len(keys))[:, :0:-1]]))[0]
        contrasts = axes[:, 1:].T / shares**0.5
        correction = np.minimum(coverage * shares[action] / propensity, tuning.LARGEST_CORRECTION)
        if log.logging_policy is None:
            logger = np.outer((1 - propensity) / (1 - coverage * shares[action] + 1e-12), shares)
            logger *= coverage
            logger[np.arange(len(steps)), action] = propensity
        else:
            choices = log.choices(log.logger)
            logger = choices.over(keys)[choices.cell[steps]]
        factors = contrasts.T[action] * correction[:, None]
        return cls(task, steps, rows, keys, shares, contrasts, factors, logger)

    @cached_property
    def targets(self) -> Floats:
        """Over several steps, the next state's forecast stands in for the noisy rest of the return.

        Whatever that is seen to miss, as when the state is not Markov, is added back.
        """
        task, log = self.task, self.task.log
        if log.steps == log.episodes:
            return self.factors * task.surplus[self.steps, None]
        residuals = task.forecast.residuals(log)
        rest = self.factors * (task.surplus - residuals)[self.steps, None]
        missed = fit_ensemble(Coded.of(self.rows), rest, self.weight, self.fold, trees=False)
        mean, by_chance = missed.intercept, 3 * np.sum(rest.var(axis=0)) / len(rest)
        doubted = mean * min(by_chance / (mean @ mean + 1e-300), 1)
        return self.factors * residuals[self.steps, None] + missed.predict(self.rows) - doubted

    @cached_property
    def weight(self) -> Floats:
        """One over the targets' variance, where that is known not to depend on the action."""
        if self.task.log.logging_policy is None and len(self.task.log.actions) > 2:
            return np.ones(len(self.steps))
        floor = self.shares / tuning.LARGEST_CORRECTION
        variance = ((self.logger > 0) / np.maximum(self.logger, floor)) @ self.shares**2
        return 1 / np.maximum(variance, 1)

    @cached_property
    def fold(self) -> Ints:
        log = self.task.log
        return folds(log, FOLDS, self.task.question.seed)[log.episode[self.steps]]

    @cached_property
    def open(self) -> Floats:
        """Steps × keys: 1 where the action is available."""
        if not (column := self.task.log.available):
            return np.broadcast_to(1.0, self.logger.shape)
        listing, allowed = availability(self.rows, column, self.keys)
        return allowed[listing].astype(np.float64)

    def baseline(self, places: Ints | slice) -> Floats:
        """The baseline's probabilities at these of the steps."""
        choices = self.task.log.choices(self.task.baseline)
        cell = choices.cell[self.steps[places]]
        return choices.over(self.keys)[cell] + choices.defer[cell, None] * self.logger[places]

    @property
    def reweighs(self) -> bool:
        """Whether a policy can reweigh the baseline, which then keeps it to what the log tried."""
        task, baseline = self.task, self.task.baseline
        return baseline is task.log.logger and DEFER not in baseline.keys


def _propensity(task: Task) -> Floats:
    log = task.log
    if log.propensity is None and log.unit_id.min() == log.unit_id.max():
        return np.bincount(log.action)[log.action] / log.steps
    return logged_propensity(with_propensities(log, task.question.seed))


def _contenders(task: Task, propensity: Floats) -> Ints:
    """The actions taken, the commonest first. Of very many, those that did best overall."""
    log = task.log
    counts = np.bincount(log.action)
    actions = np.flatnonzero(counts)
    if len(actions) > tuning.MOST_ACTIONS:
        correction = np.minimum(
            counts[log.action] / log.steps / propensity, tuning.LARGEST_CORRECTION
        )
        means = shrunk_means(log.action, correction * task.surplus, len(counts))
        actions = actions[np.argsort(-means[actions], kind="stable")[: tuning.MOST_ACTIONS]]
    return actions[np.argsort(-counts[actions], kind="stable")]


@dataclass(frozen=True, eq=False)
class Advantages:
    """The fitted advantages, and a sample of steps on which to size up candidates.

    Arrays are keys × the sample's steps. Every search on features acts on `values`, which is
    `model`'s outputs times `contrasts`.
    """

    task: Task
    keys: tuple[Key, ...]
    model: Ensemble
    contrasts: Floats
    reweighs: bool
    steps: Ints  # of the task's log
    coded: Coded
    values: Floats
    logger: Floats
    baseline: Floats
    open: Floats

    @classmethod
    def of(cls, task: Task, residuals: Floats | None = None) -> Advantages:
        """Over the logger's values, unless each step's `residuals` about some others are given."""
        pseudo = PseudoOutcomes.of(task)
        rows = pseudo.rows
        targets = (
            pseudo.targets if residuals is None else pseudo.factors * residuals[pseudo.steps, None]
        )
        if not pseudo.reweighs and (untried := pseudo.open * (pseudo.logger == 0)).any():
            # The tests assume the worst of an action where the logger never takes it.
            untried *= pseudo.baseline(slice(None)) == 0
            targets = targets - task.surplus.std() * (untried * pseudo.shares) @ pseudo.contrasts.T
        model, learner = (
            Ensemble(np.zeros(len(pseudo.contrasts))),
            task.question.learner,
        )
        if len(pseudo.keys) > 1:
            trees = not task.is_tabular
            model = regress(rows, targets, pseudo.weight, pseudo.fold, learner, trees=trees)
        size = max([_SAMPLE, *(_PER_LABEL * coding.size for coding in model.codings)])
        sample = np.random.default_rng(0).permutation(rows.size)[:size]
        return cls(
            task=task,
            keys=pseudo.keys,
            model=model,
            contrasts=pseudo.contrasts,
            reweighs=pseudo.reweighs,
            steps=pseudo.steps[sample],
            coded=Coded.of(rows).take(sample),
            values=pseudo.contrasts.T @ model.predict(rows.take(sample)).T,
            logger=np.ascontiguousarray(pseudo.logger[sample].T),
            baseline=np.ascontiguousarray(pseudo.baseline(sample).T),
            open=np.ascontiguousarray(pseudo.open[sample].T),
        )

    @cached_property
    def gains(self) -> Floats:
        """What each action would add to the baseline's value, at one step. 0 if unavailable."""
        return self.open * (self.values - np.sum(self.baseline * self.values, axis=0))

    def gain(self, table: Floats) -> float:
        """The expected gain per episode from these probabilities, to first order."""
        return self._per_episode(float(np.sum(table * self.gains)))

    def distance(self, table: Floats) -> float:
        """The variance that leaving the baseline adds to the ratios, summed over an episode."""
        change = table + (1 - table.sum(axis=0)) * self.baseline - self.baseline
        return self._per_episode(float(np.sum(change**2 / np.maximum(self.logger, 1e-3))))

    def _per_episode(self, total: float) -> float:
        return total / len(self.steps) * self.task.log.steps / self.task.log.episodes
