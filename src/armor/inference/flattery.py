"""How much of a bound is owed to something other than a gain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist

import numpy as np
from scipy.special import stdtrit

from armor.errors import DesignError
from armor.inference.doubts import Doubt
from armor.inference.staleness import Stretches
from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.logs.periods import PERIODS

_PLAINLY = 4.2  # standard errors, before a log is refused
_NEGLIGIBLE = 0.1  # standard errors of flattery
_EPISODES_PER_GROUP = 300
_LOG_EXACTLY = ". Log each propensity exactly, as it was at that moment"


@dataclass(frozen=True, eq=False)
class Sums:
    """A second opinion's sums over the test episodes."""

    sums: dict[str, Floats]
    doubts: Sequence[Doubt] = ()

    @classmethod
    def of(cls, parts: Sequence[dict[str, Floats]], doubts: Sequence[Doubt] = ()) -> Sums:
        return cls(
            {name: np.sum([each[name] for each in parts], axis=0) for name in parts[0]}, doubts
        )

    def _mean(self, place: int) -> tuple[float, float]:
        """Per episode, with its error: 1 is the score, 2 the return, 3 and 4 the weights."""
        totals, products = self.sums["totals"], self.sums["products"]
        mean = totals[place] / totals[0]
        scatter = products[place, place] - 2 * mean * products[0, place] + mean**2 * products[0, 0]
        return float(mean), sqrt(max(scatter, 0)) / totals[0]

    def check_weights(self, log: Log) -> None:
        episodes = self.sums["totals"][0]
        for name, (mean, error) in (("new policy", self._mean(3)), ("baseline", self._mean(4))):
            # Too few episodes may by chance all have the same weight.
            if mean - 1 > _PLAINLY * error + 15 * mean / episodes:
                raise DesignError(
                    f"The {name}'s weights average {mean:.3g}, and should average at most 1.",
                    "Give the probability with which each logged action was really chosen, and "
                    "leave out no episode because of its actions.",
                    file=log.source.name,
                    column=log.settings.get("propensity"),
                )

    def lowered(
        self, bound: float, gain: float, delta: float, *, centred: bool
    ) -> tuple[float, str]:
        """The bound less what flattered it, unless the centred score bears it out; and why."""
        (score, error), episodes = self._mean(1), self.sums["totals"][0]
        timed = "shares and base rates that change together over time" + _LOG_EXACTLY
        shifts = {doubt.why: doubt.shift for doubt in self.doubts}
        shifts[timed] = self._by_time() / episodes
        worst = max(shifts, key=shifts.__getitem__)
        rounded = "the rounding of the propensities" + _LOG_EXACTLY
        biases = {worst: shifts[worst], rounded: self._by_rounding() / episodes}
        margin = -NormalDist().inv_cdf(delta) * error
        if shared := [doubt for doubt in self.doubts if doubt.variance]:
            # The same clusters chose the policy, so they may flatter it in either direction.
            wider = {
                each.why: -stdtrit(each.freedom, delta / 2) * sqrt(error**2 + each.variance)
                for each in shared
            }
            widest = max(wider, key=wider.__getitem__)
            biases[widest] = biases.get(widest, 0) + wider[widest] - margin
        own = score - sum(biases.values()) - margin
        biases["weights that average more than 1" + _LOG_EXACTLY] = 0.0 if centred else gain - score
        if (flattery := sum(biases.values())) <= _NEGLIGIBLE * error:
            return bound, ""
        return float(min(bound, max(bound - flattery, own))), max(biases, key=biases.__getitem__)

    def _by_time(self) -> float:
        """What the score owes to periods in which both the weights and the returns were high."""
        shifts = [0.0]
        for kind in self.sums.keys() & {"period", "weekday", "hour"}:
            count, excess, residual = groups = self.sums[kind][:3]
            most = count.sum() / _EPISODES_PER_GROUP
            if kind == "period":
                merged = min(2 ** int(np.log2(max(most, 2))), PERIODS)
                count, excess, residual = groups.reshape(3, merged, -1).sum(axis=2)
            # Where the returns do not vary by period, no error in the shares can matter.
            mean, variance = residual.sum() / count.sum(), self.sums[kind][-1].sum() / count.sum()
            between = np.sum((residual - mean * count) ** 2 / np.maximum(count, 1))
            varies = between > variance * (len(count) + 3 * sqrt(2 * len(count)))
            if varies and (kind == "period" or len(count) <= most):
                shifts.append(float(np.sum(excess * residual / np.maximum(count, 1))))
        return max(shifts)

    def _by_rounding(self) -> float:
        """Each value of the propensity is off by its whole rounding, or as the counts show."""
        if "levels" not in self.sums:
            return 0.0
        pull, count, expected = self.sums["levels"]
        most = 0.5 / np.maximum(np.arange(len(pull)), 1)
        shown = np.clip(count / np.maximum(expected, 1e-9) - 1, -most, most)
        error = np.where(expected > 0, shown, most * np.sign(pull))
        return max(float(pull @ (error / (1 + error))), 0.0)

    def stretches(self, required: float, delta: float) -> Stretches | None:
        if "stretch" not in self.sums:
            return None
        count, total, squares = self.sums["stretch"][:3].sum(axis=1)
        inflation = self._mean(1)[1] * count / sqrt(max(squares - total**2 / count, 1e-300))
        return Stretches(self.sums["stretch"], max(inflation, 1), required, delta)
