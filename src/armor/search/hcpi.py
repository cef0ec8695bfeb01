"""High-confidence policy improvement's search (Thomas, Theocharous and Ghavamzadeh, 2015).

It maximises f: the weighted importance sampling estimate of the gain if the test is predicted to
pass, and otherwise the predicted bound. Policies are α·softmax + (1 − α)·baseline in each state.

The paper maximises f by CMA-ES, which stalls on tables of thousands of entries. Both branches of f
have a gradient, so this follows the branch that applies and keeps the best point seen.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, log, sqrt

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from armor import progress
from armor.bounds.cut import TUNING_SHARE, best_cutoff
from armor.errors import InputError
from armor.inference.claim import Claim
from armor.inference.scoring import Scorer
from armor.kernel.arrays import Floats, Ints
from armor.search.cells import Cells
from armor.search.policy_iteration import proposed
from armor.search.task import Proposal, Task
from armor.search.tree import state_cells

_MIXTURES = (0.05, 0.1, 0.2, 0.4, 0.7, 1.0)
_FIRST_STEP = 1.0  # the largest change to any logit
_LARGEST_LOG_WEIGHT = 100
_FEWEST = 4  # episodes


@dataclass(frozen=True, kw_only=True)
class Hcpi:
    """Settings of the search. It predicts CUT's bound under that test, and otherwise Student's.

    Parameters
    ----------
    folds
        Choose α by cross-validation on at most this many folds. With None, α is 1.
    steps
        How many times to evaluate f in each maximisation.
    train_share
        The share of the log that the search sees.
    """

    folds: int | None = None
    steps: int = 25
    train_share: float = 0.2

    def __post_init__(self) -> None:
        if self.steps < 1 or (self.folds is not None and self.folds < 2):
            raise InputError(f"{self} cannot run.", "Give at least 1 step, and 2 folds or None.")

    def __call__(self, task: Task) -> list[Proposal]:
        if task.log.episodes < _FEWEST:
            return []
        cells = state_cells(task)
        objective = Objective.of(cells)
        mixture = self._cross_validated(objective) if self.folds else 1.0
        return proposed(cells, objective.maximise(mixture, self.steps))

    def _cross_validated(self, objective: Objective) -> float:
        """The α with the best f on held-out weights.

        The paper averages f over the folds, each too small to say whether the test would pass.
        Pooling their weights first asks that once, of all the episodes.
        """
        episodes = len(objective.returns)
        fold = np.arange(episodes) % min(self.folds or 2, episodes // 2)
        weights = np.empty((len(_MIXTURES), episodes))
        for held_out in progress.track(range(fold.max() + 1), "Cross-validating"):
            rest = objective.take(np.flatnonzero(fold != held_out))
            own = objective.take(np.flatnonzero(fold == held_out))
            for place, mixture in enumerate(_MIXTURES):
                weights[place, fold == held_out] = own.weights(rest.maximise(mixture, self.steps))
        return _MIXTURES[int(np.argmax([objective.judge(row)[0] for row in weights]))]


@dataclass(frozen=True, eq=False)
class Objective:
    """f on some training episodes, in scaled returns."""

    cells: Cells
    visits: sparse.csr_array  # episodes × pairs
    returns: Floats
    shortfall: Floats
    required: float
    uses_cut: bool

    @classmethod
    def of(cls, cells: Cells) -> Objective:
        task, train = cells.task, cells.task.log
        claim = task.claim or Claim(question=task.question, baseline=task.baseline)
        score = Scorer.of(train, claim, plain=True)
        paired = score.pair(task.baseline, train, whole=True)
        shape = (train.episodes, cells.baseline.size)
        pair = cells.index * len(train.actions) + train.action
        visits = sparse.csr_array((np.ones(train.steps), (train.episode, pair)), shape)
        shortfall = paired.scores(0) + 1 - paired.candidate.scores(paired.returns, 0)
        required, uses_cut = claim.required / score.width, task.test_name == "cut"
        return cls(cells, visits, paired.returns, shortfall, required, uses_cut)

    def take(self, episodes: Ints) -> Objective:
        return replace(
            self,
            visits=self.visits[episodes],
            returns=self.returns[episodes],
            shortfall=self.shortfall[episodes],
        )

    @cached_property
    def _by_pair(self) -> sparse.csc_array:
        return self.visits.T

    @cached_property
    def _logged(self) -> Floats:
        """The log of each episode's probability under the logger."""
        return self.visits @ np.log(np.maximum(self.cells.logger, 1e-300)).ravel()

    def weights(self, table: Floats) -> Floats:
        logs = self.visits @ np.log(np.maximum(table, 1e-300)).ravel() - self._logged
        return np.exp(np.minimum(logs, _LARGEST_LOG_WEIGHT))

    def judge(self, weights: Floats) -> tuple[float, Floats]:
        """f, and its slope along the log of each episode's weight, up to a positive factor."""
        earned = weights * self.returns
        bound, slope = self._predicted(earned + self.shortfall)
        if bound - 1 <= self.required:
            return bound - 1, slope * earned
        value = earned.sum() / max(weights.sum(), 1e-300)
        # Every policy that is predicted to pass outranks every other.
        gain = max(value + self.shortfall.mean() - 1, self.required + 1e-12)
        return gain, earned - weights * value

    def _predicted(self, scores: Floats) -> tuple[float, Floats]:
        """The bound to expect from the test's episodes, and its slope along each score."""
        task = self.cells.task
        delta, size = task.question.delta, max(task.test_episodes or len(scores), _FEWEST)
        if self.uses_cut:
            size -= round(TUNING_SHARE * size)
            (cutoff, bound), errors = best_cutoff(scores, size, delta), sqrt(2 * log(2 / delta))
        else:
            cutoff, errors = inf, -stdtrit(size - 1, delta)
        capped = np.minimum(scores, cutoff)
        centred = capped - capped.mean()
        spread = sqrt(centred @ centred / (len(scores) - 1))
        if not self.uses_cut:
            bound = capped.mean() - errors * spread / sqrt(size)
        # At the baseline itself, the spread is only rounding and has no direction.
        pull = errors / (spread * sqrt(size)) if spread > 1e-9 else 0.0
        return bound, (scores <= cutoff) * (1 - pull * centred)

    def maximise(self, mixture: float, steps: int) -> Floats:
        """The best table found. The logger's actions are open to it, besides the baseline's."""
        baseline = self.cells.baseline
        softmax = (baseline + self.cells.logger) / 2
        best, most = baseline, -inf
        for step in range(steps):
            softmax /= np.maximum(softmax.sum(axis=1, keepdims=True), 1e-300)
            table = mixture * softmax + (1 - mixture) * baseline
            value, slope = self.judge(self.weights(table))
            if value > most:
                best, most = table, value
            pull = (self._by_pair @ slope).reshape(table.shape)
            pull *= softmax / np.maximum(table, 1e-300)
            gradient = pull - softmax * pull.sum(axis=1, keepdims=True)
            if not (steepest := np.abs(gradient).max()) > 0:
                break
            softmax *= np.exp(gradient * (_FIRST_STEP / sqrt(1 + step) / steepest))
        return best
