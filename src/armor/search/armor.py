"""ARMOR over all tabular models, to first order: a search, not a certificate.

An adversary with one likelihood budget for all pairs can lower the gain by about
κ·sqrt(Σ (d − d_ref)²·Var / N), where d and d_ref are the two policies' occupancies. Uncertainty
that both share costs nothing. For each κ, the best reply maximises a quadratic in d under the flow
constraints, and the dual of that has one unknown for each state.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy  # which loads its slow parts on first use

from armor.kernel.arrays import Floats
from armor.models.counts import UNKNOWN
from armor.models.mdp import greedy
from armor.models.shrinkage import prior_count
from armor.search import tuning
from armor.search.cells import Cells
from armor.search.path import Solution, proposals, walk
from armor.search.stationary import as_declared, stationary
from armor.search.task import Proposal, Task
from armor.search.tilt import tilted
from armor.search.tree import state_cells

_LOG_PRIORS, _POWERS = np.arange(-3, 10, 0.2), (0, 0.2, 0.4, 0.6, 0.8)


def armor(cells: Cells) -> list[Proposal]:
    """The best replies to ever weaker adversaries, for a test to choose among."""
    game = Game(cells)
    return proposals(cells, walk(cells, game.reply, game.distance_at_one))


@dataclass(frozen=True, kw_only=True)
class Armor:
    """The one best reply to an adversary of strength κ, for use without a test.

    Shrinkage has already allowed for ordinary noise. What it misses is the rare pair that was
    lucky, so this adversary's budget is in steps: it may move mᵢ of pair i's outcomes by one
    standard deviation, with Σ mᵢ² ≤ κ².
    """

    kappa: float = 4

    def __call__(self, task: Task) -> list[Proposal]:
        cells = state_cells(task)
        return proposals(cells, [Game(cells).ascend(self.kappa)])


class Game:
    """The fitted model, with each pair's counts shrunk towards its state's."""

    def __init__(self, cells: Cells, *, markov: bool = False) -> None:
        """With `markov`, the states and the declared horizon are taken at their word."""
        self.cells = cells
        counts, gamma, horizon = as_declared(cells) if markov else (*stationary(cells), None)
        self.fitted = replace(counts.fitted(gamma, horizon), rough=markov)
        visits = cells.visits
        self.shares = visits / cells.steps

        # A first look at the baseline's values tells how noisy each state's outcomes are.
        self.trust = visits / (visits + 1)
        values = self.fitted.state_values(self.acting(cells.baseline))
        following = np.where(counts.successor == UNKNOWN, counts.state, counts.successor)
        target = counts.reward + gamma * np.append(values, 0)[following]
        target -= (counts.total(target).sum(axis=1) / cells.steps[:, 0])[counts.state]
        squares = counts.total(target**2 + counts.scatter / counts.count).sum(axis=1, keepdims=True)
        pooled = max(float(squares.sum() / visits.sum()), 1e-300)
        self.variance = (squares + tuning.VARIANCE_PRIOR * pooled) / (
            cells.steps + tuning.VARIANCE_PRIOR
        )
        sums = counts.total(target)
        noise = self._noise(squares, sums) * (1 - self.shares)
        prior = (_prior_counts if markov else prior_count)(visits, sums, noise)
        self.trust = visits / (visits + prior)
        self.uncertainty = self.variance / (visits + prior) ** 2

        self.values = self.fitted.state_values(self.acting(cells.baseline))
        self.reference = self.occupancy(cells.baseline)
        self.precision = cells.steps * cells.logger / cells.episodes
        self.advantage = self._advantage(self.values)
        centred = self.advantage - np.sum(cells.logger * self.advantage, axis=1, keepdims=True)
        self.distance_at_one = float(np.sum(self.precision * centred**2))
        self._inflow = self.fitted.gamma * self.fitted.transition.T
        self._shift = np.zeros(cells.count)

    def _noise(self, squares: Floats, sums: Floats) -> Floats:
        """Each state's variance within pairs, which leaves out what the action explains."""
        visits = self.cells.visits
        within = squares - np.sum(sums**2 / np.maximum(visits, 1), axis=1, keepdims=True)
        freedom = self.cells.steps - np.count_nonzero(visits, axis=1, keepdims=True)
        return (np.maximum(within, 0) + 2 * self.variance) / (freedom + 2)

    def acting(self, weights: Floats) -> Floats:
        """The policy or occupancy that does in the raw model what this one does in the shrunk."""
        doubted = np.sum(weights * (1 - self.trust), axis=1, keepdims=True)
        return weights * self.trust + doubted * self.shares

    def occupancy(self, table: Floats) -> Floats:
        return self.fitted.occupancy(self.acting(table)).sum(axis=1, keepdims=True) * table

    def shrunk(self, q: Floats) -> Floats:
        pooled = np.sum(self.shares * q, axis=1, keepdims=True)
        return pooled + self.trust * (q - pooled)

    def _advantage(self, values: Floats) -> Floats:
        return self.shrunk(self.fitted.backup(values)) - values[:, None]

    def ascend(self, kappa: float) -> Solution:
        """The best table against an adversary of strength κ, by conservative policy iteration."""
        table = self.cells.baseline
        best, best_worst_case = (table, 0.0), 0.0
        tried = self.cells.visits > 0
        for step in range(tuning.ASCENT_STEPS):
            change = self.occupancy(table) - self.reference
            gain = float(np.sum(change * self.advantage))
            doubt = float(np.sqrt(np.sum(change**2 * self.uncertainty)))
            if gain - kappa * doubt > best_worst_case:
                best, best_worst_case = (table, gain), gain - kappa * doubt
            # The adversary's best move amounts to this reward.
            reward = self.advantage - kappa * change * self.uncertainty / (doubt or np.inf)
            paid = np.broadcast_to(np.sum(table * reward, axis=1, keepdims=True), reward.shape)
            values = replace(self.fitted, reward=paid).state_values(self.acting(table))
            q = reward + self.shrunk(self.fitted.backup(values) - self.fitted.reward)
            table = table + 2 / (step + 4) * (greedy(np.where(tried, q, -np.inf)) - table)
        return best

    def reply(self, boldness: float) -> Solution:
        """The best table and its gain, at a price of Σ (d − d_ref)² / (2·boldness·precision)."""
        fitted, precision, reference = self.fitted, self.precision, self.reference
        scale = 1 / np.sqrt(precision.sum(axis=1) + 1e-12)

        def solve(shift: Floats) -> tuple[Floats, Floats]:
            push = boldness * self._advantage(self.values + shift * scale / boldness)
            return np.maximum(reference + precision * push, 0), push

        def dual(shift: Floats) -> tuple[float, Floats]:
            occupancy, push = solve(shift)
            cost = np.sum((occupancy - reference) ** 2 / np.maximum(precision, 1e-300)) / 2
            value = fitted.start @ (shift * scale) + np.sum(occupancy * push) - cost
            surplus = (
                fitted.start + self._inflow @ self.acting(occupancy).ravel() - occupancy.sum(axis=1)
            )
            return value, surplus * scale

        limits = {"maxiter": 150, "gtol": 3e-3, "ftol": 1e-9}
        self._shift = scipy.optimize.minimize(
            dual, self._shift, jac=True, method="L-BFGS-B", options=limits
        ).x
        occupancy, push = solve(self._shift)
        # Where the reply all but avoids a state, its occupancy says little about how to act there.
        local = tilted(self.cells.baseline, self.cells.logger, push)
        occupancy += tuning.LOCAL_RESERVE * precision.sum(axis=1, keepdims=True) * local
        table = occupancy / np.maximum(occupancy.sum(axis=1, keepdims=True), 1e-300)
        return table, float(np.sum(self.occupancy(table) * self.advantage))


def _prior_counts(visits: Floats, sums: Floats, noise: Floats) -> Floats:
    """As `prior_count`, but of the form k·visitsᵖ: rare actions may differ more than usual ones."""
    seen = (visits >= min(tuning.TELLING_VISITS, visits.max())) & (noise > 0)
    sizes, group = np.unique(visits[seen], return_inverse=True)
    squares = np.bincount(group, sums[seen] ** 2 / (visits * noise)[seen])
    log_k, power = (axis.ravel() for axis in np.meshgrid(_LOG_PRIORS, _POWERS))
    inflation = 1 + sizes ** (1 - power[:, None]) / np.exp(log_k[:, None])
    fit = (
        np.log(inflation) @ np.bincount(group)
        + (1 / inflation) @ squares
        + tuning.POWER_COST * power
    )
    posterior = np.exp((fit.min() - fit) / 2)
    posterior /= posterior.sum()
    return np.exp(posterior @ log_k) * np.maximum(visits, 1) ** (posterior @ power)
