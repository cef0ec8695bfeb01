"""Reward-adjusted and robust MDPs (Petrik, Ghavamzadeh and Chow, 2016)."""

from dataclasses import dataclass, replace
from math import log

import numpy as np
from scipy import sparse

from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.models.mdp import MDP, greedy
from armor.search.policy_iteration import fitted_model, iterated, offered, proposed
from armor.search.task import Proposal, Task
from armor.search.tree import state_cells

_LEAST_COUNT = 1e-5
_MOST_SWEEPS = 2000
_TOLERANCE = 1e-9  # of the largest value


@dataclass(frozen=True, kw_only=True)
class RewardAdjusted:
    """The best policy in the fitted model, with each reward lowered by kappa / √count.

    Parameters
    ----------
    kappa
        In the reward's units. The default is the published one, for rewards of 0 and 1.
    """

    kappa: float = 0.003

    def __call__(self, task: Task) -> list[Proposal]:
        cells = state_cells(task)
        model, penalty = fitted_model(cells), np.maximum(cells.visits, _LEAST_COUNT) ** -0.5
        adjusted = replace(model, reward=model.reward - self.kappa * penalty)
        table = iterated(adjusted, cells.baseline, lambda q: greedy(offered(cells, q)))
        return proposed(cells, table)


@dataclass(frozen=True, kw_only=True)
class Robust:
    """The best worst case over L1 balls of transitions, if it beats the baseline's best case.

    The paper knows the rewards. Here they are the logged means, and an action never logged in a
    state may pay as little or as much as any step did.

    Parameters
    ----------
    delta
        The balls hold every true transition with probability 1 − delta.
    scale
        Multiplies their radii, which are so wide at 1 that the baseline nearly always stays.
    """

    delta: float = 0.05
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not (self.scale >= 0 and 0 < self.delta <= 1):
            raise InputError(f"{self} cannot run.", "Give scale ≥ 0, and delta in (0, 1].")

    def __call__(self, task: Task) -> list[Proposal]:
        cells = state_cells(task)
        model, seen, rewards = fitted_model(cells), cells.visits > 0, task.log.reward
        radius = self.scale * radii(cells.counts.outcomes, self.delta)
        worst = replace(model, reward=offered(cells, np.where(seen, model.reward, rewards.min())))
        q = robust_q(worst, radius)
        # The best case is the worst case of the negated rewards.
        negated = replace(model, reward=-np.where(seen, model.reward, rewards.max()))
        best_case = -np.sum(cells.baseline * robust_q(negated, radius, cells.baseline), axis=1)
        return proposed(cells, greedy(q)) if model.start @ (q.max(axis=1) - best_case) > 0 else []


def radii(counts: Floats, delta: float) -> Floats:
    """Weissman's L1 radius for each pair, over every state and the end."""
    logarithm = log(counts.size / delta) + (len(counts) + 1) * log(2)
    return np.minimum(2, np.sqrt(2 * logarithm / np.maximum(counts, _LEAST_COUNT)))


def robust_q(model: MDP, radius: Floats, table: Floats | None = None) -> Floats:
    """The worst-case action values of a policy, or of the best one."""
    ending = np.maximum(1 - model.transition.sum(axis=1), 0)
    outcomes = sparse.hstack([model.transition, sparse.csr_array(ending[:, None])], format="csr")
    values = np.zeros(len(model.start))
    for _ in range(_MOST_SWEEPS):
        ahead = worst_means(outcomes, np.append(values, 0), radius.ravel())
        q = model.reward + model.gamma * ahead.reshape(model.shape)
        before, values = values, q.max(axis=1) if table is None else np.sum(table * q, axis=1)
        if np.abs(values - before).max() <= _TOLERANCE * np.abs(values).max():
            break
    return q


def worst_means(chances: sparse.csr_array, values: Floats, radius: Floats) -> Floats:
    """Each row's least mean within its ball: half the radius moves from the best to the worst."""
    worst = np.full(len(radius), values.min())
    rows = np.flatnonzero(radius < 2)
    order = np.argsort(-values, kind="stable")
    ranked = chances[rows][:, order].sorted_indices()
    row = np.repeat(np.arange(len(rows)), np.diff(ranked.indptr))
    above = np.cumsum(ranked.data) - row  # each row sums to 1
    kept = np.clip(above - radius[rows][row] / 2, 0, ranked.data)
    worst[rows] += np.bincount(row, kept * (values[order][ranked.indices] - values.min()))
    return worst
