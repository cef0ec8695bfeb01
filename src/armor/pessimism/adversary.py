"""ARMOR's adversary over all tabular models. It finds a bad model, and so certifies nothing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from armor.kernel.arrays import Floats
from armor.models.counts import END
from armor.models.mdp import MDP
from armor.pessimism.balls import Balls, betting_regret, sums
from armor.pessimism.confidence import ConfidenceSet

_ROUNDS = 12
_ALLOCATIONS = 4
_STEPS = (1, 1 / 2, 1 / 4, 1 / 16)
_ENOUGH = 0.003  # a round that adds less than this share of the damage is the last


@dataclass(frozen=True, eq=False)
class WorstModel:
    model: MDP
    gain: float  # of the policy over the baseline, both in that model
    spent: Floats  # states × actions: the log-likelihood given up at each pair
    blame: Floats  # states × actions: to first order, the gain that doubt about each pair can undo


class Adversary:
    """Reweights each pair's logged outcomes, and may add an ending that pays an extreme return."""

    def __init__(self, models: ConfidenceSet) -> None:
        self.models = models
        data = models.experience
        known, paid = data.outcomes.coarse, data.payments.coarse
        # A pair seen only at a cut has rewards but no successors.
        cut = np.bincount(known.pair, minlength=data.pairs)[paid.pair] == 0
        self.counts = known + paid.take(cut)
        self.visits = self._by_pair(self.counts.count)
        self.frequency = self.counts.count / self.visits[self.counts.pair]
        low, high = np.fmax.reduce(models.ranges.low), np.fmin.reduce(models.ranges.high)
        self.low, self.high = (data.by_pair(np.where(low <= high, x, np.nan)) for x in (low, high))
        # In the fitted model, an action never logged is worth what the state's logged ones are.
        logged = data.visits / np.maximum(data.visits.sum(axis=1, keepdims=True), 1)
        usual = self._model(self.frequency, np.zeros(data.pairs)).state_values(logged)
        usual = np.fmin(np.fmax(data.by_pair(usual), self.low), self.high)
        self.unseen_pay = np.where(self.visits > 0, 0, usual)
        self.fitted = self._model(self.frequency, self.unseen_pay)

    def gain(self, policy: Floats, model: MDP) -> float:
        return model.value(policy) - model.value(self.models.baseline)

    def worst(self, policy: Floats, alpha: float | None = None) -> WorstModel:
        """Frank-Wolfe descent on the gain, giving up at most `alpha` of log-likelihood in all.

        By default the budget is what the truth needs to explain one mean at each pair, and no pair
        takes more than the certificate allows it, so that the two bracket the true worst case.
        """
        cap = alpha
        if alpha is None:
            alpha = float(betting_regret(self.visits).sum() - np.log(self.models.delta))
            levels = self.models.levels
            cap = min(levels[kind] for kind in ("baseline", "outcomes", "moves", "payments"))
        assert cap is not None
        law, pay, model = self.frequency, self.unseen_pay, self.fitted
        gain = hoped = self.gain(policy, model)
        balls = Balls(self.counts.pair, self.counts.count, np.full(len(self.visits), float(cap)))
        blame = np.zeros(len(self.visits))
        for done in range(_ROUNDS):
            new_law, new_pay, damage = self._reply(policy, model, balls, alpha, cap)
            blame += (damage - blame) / (done + 1)
            before = gain
            for step in _STEPS:
                mixed = law + step * (new_law - law), pay + step * (new_pay - pay)
                trial = self._model(*mixed)
                if (lower := self.gain(policy, trial)) < gain:
                    (law, pay), model, gain = mixed, trial, lower
                    break
            if before - gain <= _ENOUGH * (hoped - gain):
                break
        spent = self._by_pair(self.counts.count * np.log(self.frequency / np.maximum(law, 1e-300)))
        return WorstModel(model, gain, spent.reshape(model.shape), blame.reshape(model.shape))

    def _reply(
        self, policy: Floats, model: MDP, balls: Balls, alpha: float, cap: float
    ) -> tuple[Floats, Floats, Floats]:
        """The model that is worst for the gain's tangent at `model`, and each pair's damage."""
        counts, worth = self.counts, np.zeros(len(self.frequency))
        weight = np.zeros(len(self.visits))
        for sign, table in ((1, policy), (-1, self.models.baseline)):
            occupancy = sign * model.occupancy(table).ravel()
            ahead = counts.reward + model.gamma * counts.ahead(model.state_values(table))
            worth += occupancy[counts.pair] * ahead
            weight += occupancy
        extreme = np.where(weight > 0, self.low, self.high)
        floor = weight * extreme
        np.fmin.at(floor, counts.pair, worth)
        fitted = self._by_pair(self.frequency * worth) + weight * self.unseen_pay

        balls.budget = np.full(len(weight), float(cap))
        damage = loss = np.fmax(fitted - balls.lowest(worth, floor), 0)
        # Damage grows as a power of the budget, so at the optimum the two are in proportion.
        for _ in range(_ALLOCATIONS):
            balls.budget = _share_out(loss * (self.visits > 0), alpha, cap)
            loss = np.fmax(fitted - balls.lowest(worth, floor), 0)
        law = balls.worst_law(worth, floor)
        mass, escapes = self._by_pair(law), floor == weight * extreme
        law /= np.where(escapes, 1, mass)[counts.pair]
        return law, np.where(escapes, np.maximum(1 - mass, 0) * extreme, 0), damage

    def _model(self, law: Floats, pay: Floats) -> MDP:
        data, counts = self.models.experience, self.counts
        live = counts.successor != END
        places = (counts.pair[live], counts.successor[live])
        return MDP(
            transition=sparse.csr_array((law[live], places), shape=(data.pairs, len(data.keys))),
            reward=(self._by_pair(law * counts.reward) + pay).reshape(data.shape),
            start=data.starts / data.starts.sum(),
            gamma=self.models.gamma,
            horizon=data.horizon,
        )

    def _by_pair(self, values: Floats) -> Floats:
        return sums(self.counts.pair, values, self.models.experience.pairs)


def _share_out(claims: Floats, total: float, cap: float) -> Floats:
    """Shares of `total` in proportion to the claims, none above `cap`."""
    ordered = np.sort(claims[claims > 0])[::-1]
    if len(ordered) == 0:
        return claims
    rates = (total - cap * np.arange(len(ordered))) / np.cumsum(ordered[::-1])[::-1]
    return np.minimum(rates.max() * claims, cap)
