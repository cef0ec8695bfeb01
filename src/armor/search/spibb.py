"""Safe policy improvement with baseline bootstrapping (Laroche, Trichelair and Tachet des Combes,
2019), and its soft form (Nadjahi, Laroche and Tachet des Combes, 2019)."""

from dataclasses import dataclass
from functools import partial
from math import log

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Bools, Floats
from armor.models.mdp import greedy
from armor.search.policy_iteration import fitted_model, iterated, offered, proposed
from armor.search.task import Proposal, Task
from armor.search.tree import state_cells

_HALVINGS = 45


@dataclass(frozen=True, kw_only=True)
class Spibb:
    """The best policy in the fitted model that follows the baseline where data is thin.

    Parameters
    ----------
    min_count
        Pairs logged less often than this keep the baseline's probability.
    may_lower
        They may also get less (the form Π≤b). It is usually better, and has no theorem.
    """

    min_count: float = 10
    may_lower: bool = False

    def __call__(self, task: Task) -> list[Proposal]:
        cells = state_cells(task)
        step = lowering_step if self.may_lower else copying_step
        improved = partial(step, cells.baseline, cells.visits < self.min_count)
        table = iterated(fitted_model(cells), cells.baseline, lambda q: improved(offered(cells, q)))
        return proposed(cells, table)


def copying_step(baseline: Floats, rare: Bools, q: Floats) -> Floats:
    """Rare pairs keep their probability, and the best of the others takes the rest."""
    free = np.sum(baseline * ~rare, axis=1, keepdims=True)
    return baseline * rare + free * greedy(np.where(rare, -np.inf, q))


def lowering_step(baseline: Floats, rare: Bools, q: Floats) -> Floats:
    """By falling Q, each action takes what is left, and a rare one no more than it had."""
    order = np.argsort(-q, axis=1, kind="stable")
    room = np.take_along_axis(np.where(rare, baseline, 1), order, axis=1)
    filled = np.minimum(np.cumsum(room, axis=1), 1)
    table = np.empty_like(baseline)
    np.put_along_axis(table, order, np.diff(filled, axis=1, prepend=0), axis=1)
    return table


@dataclass(frozen=True, kw_only=True)
class SoftSpibb:
    """The best policy in the fitted model with Σ error·|π − baseline| ≤ epsilon in every state.

    Parameters
    ----------
    epsilon
        Each state's budget.
    delta
        Sets each pair's error, sqrt(2·ln(2·pairs/delta) / count). It promises nothing.
    """

    epsilon: float = 2.0
    delta: float = 1.0

    def __post_init__(self) -> None:
        if not (self.epsilon >= 0 and 0 < self.delta <= 1):
            raise InputError(f"{self} cannot run.", "Give epsilon ≥ 0, and delta in (0, 1].")

    def __call__(self, task: Task) -> list[Proposal]:
        cells = state_cells(task)
        with np.errstate(divide="ignore"):
            error = np.sqrt(2 * log(2 * cells.visits.size / self.delta) / cells.visits)
        improved = partial(budgeted_step, cells.baseline, error, self.epsilon)
        return proposed(cells, iterated(fitted_model(cells), cells.baseline, improved))


def budgeted_step(baseline: Floats, error: Floats, budget: float, q: Floats) -> Floats:
    """The paper's exact step: each state's linear programme, solved by pricing its budget.

    At a price λ, one action receives (the best Q − λ·error), and every action gives up all it has
    if its Q + λ·error is lower still. The answer mixes the tables on either side of the price at
    which the budget runs out.
    """
    seen = np.isfinite(error)
    error = np.where(seen, error, 0)

    def table_at(price: Floats) -> Floats:
        worth = np.where(seen, q - price * error, -np.inf)
        given = baseline * (seen & (q + price * error < worth.max(axis=1, keepdims=True)))
        return baseline - given + given.sum(axis=1, keepdims=True) * greedy(worth)

    def cost(table: Floats) -> Floats:
        return np.sum(error * np.abs(table - baseline), axis=1, keepdims=True)

    low = np.zeros((len(q), 1))
    high = np.ptp(q, axis=1, keepdims=True) / np.where(seen, error, np.inf).min(axis=1)[:, None]
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        over = cost(table_at(middle)) > budget
        low, high = np.where(over, middle, low), np.where(over, high, middle)
    bold, mild = table_at(low), table_at(high)
    share = np.clip((budget - cost(mild)) / np.maximum(cost(bold) - cost(mild), 1e-12), 0, 1)
    return mild + share * (bold - mild)
