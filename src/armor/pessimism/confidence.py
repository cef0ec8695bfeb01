"""A confidence set over all tabular models, and bounds that hold in every model of it.

docs/guarantees.md has the proof. Every array here is a true bound at every sweep, so stopping
early costs tightness and never validity. NaN stands for "no bound".
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from armor.kernel.arrays import Bools, Floats
from armor.logs.log import Log
from armor.logs.question import Question
from armor.models.counts import END, Counts
from armor.models.remaining import Limits, Remaining
from armor.pessimism.balls import Balls, betting_regret, least_chances, sums, surprise
from armor.pessimism.baseline_values import BaselineValues
from armor.pessimism.experience import Experience
from armor.pessimism.ranges import Ranges, ranges_to_come
from armor.policies.base import Policy

_TOLERANCE = 1e-6  # of the range of returns
_OFTEN = 5  # a rarer move is given no sure chance
_MOST_SWEEPS = 10_000
_MOST_WORK = 300_000_000  # outcomes × sweeps, for one recursion


@dataclass(frozen=True, eq=False)
class Bound:
    """Lower bounds for one policy."""

    gain: float  # on the mean over start states
    by_state: Floats  # on the gain from each state, at the first step
    anywhere: float  # on the gain from any state at all, or NaN


@dataclass(frozen=True, eq=False)
class ConfidenceSet:
    """Holds the true model with probability 1 − delta, however the logged actions were chosen."""

    experience: Experience
    ranges: Ranges
    baseline: Floats  # states × actions
    gamma: float
    delta: float
    fitted_baseline: bool = False  # it came from this log, so its values were not fixed in advance

    @classmethod
    def of(
        cls,
        log: Log,
        baseline: Policy,
        question: Question,
        value_range: Limits | None = None,
        *,
        fitted_baseline: bool = False,
    ) -> ConfidenceSet:
        data = Experience.of(log.with_actions(baseline.keys), question.horizon)
        ranges = ranges_to_come(data, Remaining.declared(log, question, value_range))
        table = data.table(baseline)
        return cls(data, ranges, table, question.gamma, question.delta, fitted_baseline)

    @cached_property
    def levels(self) -> dict[str, float]:
        """−ln of the chance that one ball of each kind may miss, in shares fixed in advance."""
        shares = {"baseline": 0.5, "outcomes": 0.15, "moves": 0.15, "payments": 0.1}
        shares["baseline"] /= max(self.stages - 1, 1)
        if self.fitted_baseline:
            shares |= {"outcomes": 0.4, "moves": 0.4}  # the baseline's own are never used
        if self.experience.horizon == 1:
            shares["payments"] = 0.9  # the other three are never used
        seen = np.count_nonzero(self.experience.visits)
        levels = {kind: surprise(self.delta * share, int(seen)) for kind, share in shares.items()}
        starts = int(np.count_nonzero(self.experience.starts))
        return levels | {
            "starts": -np.log(0.05 * self.delta),
            "each start": surprise(0.05 * self.delta, starts),
        }

    @property
    def stages(self) -> int:
        return self.experience.horizon or 1

    def balls(self, kind: str) -> Balls:
        data = self.experience
        if kind in ("outcomes", "moves"):
            counts, make = getattr(data, kind), Balls.for_every_mean
        else:
            counts = (data.outcomes if kind == "baseline" else data.payments).coarse
            make = Balls.for_one_mean
        return make(counts.pair, counts.count, data.pairs, self.levels[kind])

    @cached_property
    def baseline_values(self) -> BaselineValues:
        data, ranges = self.experience, self.ranges
        low, least = self._baseline_side(1, ranges.low)
        high, most = self._baseline_side(-1, -ranges.high)
        doubt = np.fmax(self.gamma * (-most - least), 0)

        moves = data.moves
        often = np.flatnonzero((moves.count >= _OFTEN) & (moves.successor != END))
        often = often[:0] if self.fitted_baseline else often
        pair, count = moves.pair[often], moves.count[often]
        misses = sums(moves.pair, moves.count)[pair] - count
        chances = least_chances(count, misses, self.balls("baseline").budget[pair])
        places, shape = (pair, moves.successor[often]), (data.pairs, len(data.keys))
        return BaselineValues(low, -high, doubt, sparse.csr_array((chances, places), shape))

    def bound(self, policy: Floats, *, differs_elsewhere: bool = False) -> Bound:
        """Bound the gain of any policy, even one chosen from this log.

        `differs_elsewhere` says that it may also leave the baseline in states that the log lacks.
        """
        values = self.baseline_values
        changed = (policy != self.baseline).any(axis=1)
        advantage = values.advantage(policy, self.baseline)
        recursion = Recursion(self, policy > 0, None if differs_elsewhere else changed)
        value, gain = recursion.first()
        if not (self.experience.horizon or differs_elsewhere) and (advantage[0, changed] > 0).all():
            # The policy improvement theorem: no state loses.
            value, gain = (self.baseline * values.low[0]).sum(axis=1), np.zeros_like(gain)

        def backup(stage: int, value: Floats, gain: Floats) -> tuple[Floats, Floats]:
            q, excess = recursion.pairs(stage, value, gain)
            stepwise = advantage[stage] + (policy * excess).sum(axis=1)
            gain = np.fmax(stepwise, recursion.gain(stage, policy, q, excess))
            return (policy * q).sum(axis=1), gain

        _, gain = self.sweep(backup, value, gain, give_up=True)
        anywhere = recursion.anywhere(gain)
        return Bound(self._over_starts(gain, anywhere), gain, anywhere)

    def sweep(
        self, backup: Callable[..., tuple[Floats, ...]], *bounds: Floats, give_up: bool = False
    ) -> tuple[Floats, ...]:
        """Apply `backup(stage, *bounds)` from the last stage to the first, or until it settles.

        With `give_up`, also stop when the last bound rises too slowly ever to pass 0 on average.
        """
        data = self.experience
        if data.horizon:
            for stage in reversed(range(self.stages)):
                bounds = backup(stage, *bounds)
            return bounds
        sweeps = min(_MOST_WORK // (len(data.outcomes.coarse.pair) + data.pairs), _MOST_SWEEPS)
        first = data.starts > 0
        for left in range(sweeps, 0, -1):
            old, bounds = bounds, tuple(map(np.fmax, bounds, backup(0, *bounds)))
            rise = np.fmax.reduce(np.subtract(bounds, old), axis=None)
            if rise <= -_TOLERANCE * self.ranges.worst_loss:
                break
            if give_up and np.average(bounds[-1][first], weights=data.starts[first]) < -left * rise:
                break
        return bounds

    @cached_property
    def mean_reward_low(self) -> Floats | None:
        if self.ranges.reward is None:
            return None
        floor = np.full(self.experience.pairs, float(self.ranges.reward[0]))
        return self.balls("payments").lowest(self.experience.payments.coarse.reward, floor)

    def _baseline_side(self, sign: int, floor: Floats) -> tuple[Floats, Floats]:
        """Lower bounds on sign × the baseline's action values, and the next values behind them."""
        data, balls = self.experience, self.balls("baseline")
        for_any_policy = self._least_values(sign) if self.fitted_baseline else None
        q, ahead = np.empty((self.stages, *data.shape)), np.zeros_like(floor)

        def backup(stage: int, value: Floats) -> tuple[Floats]:
            least, counts = data.by_pair(floor[stage]), data.outcomes.coarse
            if stage + 1 == data.horizon:
                low = self.balls("payments").lowest(sign * data.payments.coarse.reward, least)
            elif for_any_policy:
                low = for_any_policy(value, least)
            else:
                worth = sign * counts.reward + self.gamma * counts.ahead(value)
                # Coarse rewards and shared doubt both need that the floor lifts no outcome.
                lifted = worth < least[counts.pair]
                np.minimum.at(least, counts.pair[lifted], worth[lifted])
                low, ahead[stage] = balls.lowest(worth, least), value
            q[stage] = low.reshape(data.shape)
            return ((self.baseline * q[stage]).sum(axis=1),)

        self.sweep(backup, floor[-1])
        return q, ahead

    def _least_values(self, sign: int) -> Callable[[Floats, Floats], Floats]:
        """From sign × next values and each pair's floor to bounds that hold for every policy."""
        data, rewards = self.experience, self.ranges.reward
        outcomes, moves = self.balls("outcomes"), self.balls("moves")
        lowest, highest = sorted(sign * np.array(rewards or (np.nan, np.nan), dtype=np.float64))
        paid = sign * data.payments.coarse.reward
        mean_reward = self.balls("payments").lowest(paid, np.full(data.pairs, lowest))

        def least_values(value: Floats, floor: Floats) -> Floats:
            worth = sign * data.outcomes.reward + self.gamma * data.outcomes.ahead(value)
            # Noisy rewards never repeat, so also bound their mean apart from the next state.
            ahead = moves.lowest(self.gamma * data.moves.ahead(value), floor - highest)
            return np.fmax(outcomes.lowest(worth, floor), mean_reward + ahead)

        return least_values

    def _over_starts(self, gain: Floats, anywhere: float) -> float:
        data = self.experience
        floor = float(np.fmax(anywhere, self.ranges.worst_loss))
        if data.are_rows and floor < 0:
            return floor  # rows do not tell where episodes start
        count, height = data.starts[data.starts > 0], np.fmax(gain[data.starts > 0] - floor, 0)
        one = np.zeros(len(count), dtype=np.int64)
        together = Balls.for_every_mean(one, count, 1, self.levels["starts"])
        # A gain in one start state among thousands would vanish in that ball, but not in its own.
        budget = np.full(len(count), self.levels["each start"] + betting_regret(count.sum()))
        chance = least_chances(count - 1, count.sum() - count, budget)
        return floor + float(max(together.lowest(height, np.zeros(1))[0], chance @ height))


class Recursion:
    """One step back for a policy's value and for its gain, each of which tightens the other."""

    def __init__(self, models: ConfidenceSet, used: Bools, changed: Bools | None) -> None:
        self.models, self.changed = models, changed

        def needed(kind: str) -> tuple[Counts, Balls]:
            balls = models.balls(kind)
            kept = np.flatnonzero((balls.count > 0) & used.ravel()[balls.group])
            counts = getattr(models.experience, kind).take(kept)
            return counts, Balls(counts.pair, balls.count[kept], balls.budget)

        self.outcomes, self.outcome_balls = needed("outcomes")
        self.moves, self.gain_balls = needed("moves")
        self.value_balls = replace(self.gain_balls)
        self.least_gain = 0.0

    def first(self) -> tuple[Floats, Floats]:
        """Bounds on the value and the gain that hold for every policy."""
        low, high = self.models.ranges.low[-1], self.models.ranges.high[-1]
        return low, low - high

    def anywhere(self, gain: Floats) -> float:
        """From any state, the two policies run alike until they reach one where they differ."""
        if self.changed is None:
            return np.nan
        least = float(gain[self.changed].min(initial=0))
        if self.models.experience.horizon:  # they may part at any later stage
            least = self.least_gain = float(np.minimum(least, self.least_gain))
        return least

    def pairs(self, stage: int, value: Floats, gain: Floats) -> tuple[Floats, Floats]:
        """Lower bounds on the policy's action values, and on their excess over the baseline's."""
        models, data, gamma = self.models, self.models.experience, self.models.gamma
        baseline_low = models.baseline_values.low[stage]
        if stage + 1 == data.horizon:
            excess = np.zeros(data.shape)
            if self.changed is None:  # the tables do not show what differs in states never acted in
                worst = models.ranges.low[stage] - models.ranges.high[stage]
                excess[data.examples.size :] = worst[data.examples.size :, None]
            return baseline_low, excess
        low, high = models.ranges.low[stage], models.ranges.high[stage]
        anywhere = self.anywhere(gain)
        floor = data.by_pair(np.fmax(gamma * anywhere, low - high))
        excess = self.gain_balls.lowest(gamma * self.moves.ahead(gain), floor).reshape(data.shape)

        worth = self.outcomes.reward + gamma * self.outcomes.ahead(value)
        q = self.outcome_balls.lowest(worth, data.by_pair(low))
        if models.mean_reward_low is not None and len(data.outcomes.pair) > len(data.moves.pair):
            # Noisy rewards never repeat, so bound their mean apart from the next state.
            least = np.minimum(models.ranges.anywhere[min(stage + 1, models.stages - 1)], 0)
            ahead = self.value_balls.lowest(self.moves.ahead(value), np.full(data.pairs, least))
            q = np.fmax(q, models.mean_reward_low + gamma * ahead)
        q = np.fmax(q.reshape(data.shape), baseline_low + excess)
        return q, np.fmax(excess, q - models.baseline_values.high[stage])

    def gain(self, stage: int, policy: Floats, q: Floats, excess: Floats) -> Floats:
        """Where both policies take the same action, only its excess counts."""
        baseline, high = self.models.baseline, self.models.baseline_values.high[stage]
        shared = np.minimum(policy, baseline)
        return (shared * excess + (policy - shared) * q - (baseline - shared) * high).sum(axis=1)
