"""The monitor's budgets and groups."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from armor.inference.budgets import Budget, expected_spend
from armor.inference.finding import GroupGain
from armor.inference.scoring import LoggerModel
from armor.inference.watch import Comparison, Scores, Totals
from armor.kernel.arrays import Floats
from armor.kernel.scores import Weighted
from armor.logs.deployment import Deployment
from armor.logs.groups import check_group_count
from armor.logs.log import Log
from armor.policies.base import Policy

_SHALLOWEST = -1e-3  # a bet needs a floor below 0


def spend_comparison(
    log: Log, claim: Budget, policy: Policy, logger: Deployment | LoggerModel
) -> tuple[Comparison, Floats]:
    """The policy against spending nothing; and minus each episode's spend."""
    returns, ones = claim.question.returns(claim.outcome(log)), np.ones(log.episodes)
    each, nothing = np.arange(log.episodes + 1), 0 * ones
    if isinstance(logger, Deployment):
        weight = logger.weights()[0]
        own = Weighted(each, weight, weight - 1, 1 / (1 - logger.share) - 1)
    elif claim.is_direct and claim.prices:
        own = Weighted(each, ones, nothing, nothing)
        returns = -expected_spend(log, policy, claim.prices)
    else:
        own = logger.weighted(log, policy, np.ones(log.steps))
    nobody = Weighted(each, nothing, nothing, nothing)
    # With G = 1 − spend, the scores for a gain bound G − 1, and those for a loss bound −G.
    both = Comparison.by_propensities(own, nobody, np.clip(1 + returns / claim.most, 0, 1))
    spent = [
        Scores(scores + 1, (min(first + 1, _SHALLOWEST), min(second + 1, _SHALLOWEST)))
        for scores, (first, second) in both.for_loss
    ]
    return Comparison((own.weight, ones), both.for_gain, spent), returns


@dataclass(frozen=True, eq=False)
class GroupTotals:
    """One column's. More groups may appear, so δ is shared among the most that are allowed."""

    column: str
    totals: dict[str, Totals]

    def __add__(self, other: GroupTotals) -> GroupTotals:
        both = {k: own + other.totals[k] for k, own in self.totals.items() if k in other.totals}
        return GroupTotals(self.column, self.totals | other.totals | both)

    def gains(
        self, bound: Callable[[Totals], tuple[float, float]], unchanged: Callable[[str], bool]
    ) -> list[GroupGain]:
        check_group_count(len(self.totals), self.column)
        found = []
        for label, own in sorted(self.totals.items()):
            gain, loss = (0.0, 0.0) if unchanged(label) else bound(own)
            values = own.values
            found.append(
                GroupGain(
                    column=self.column,
                    label=label,
                    episodes=own.episodes,
                    gain=values and min(max(values[0] - values[1], gain), 0.0 - loss),
                    lower_bound=gain,
                    upper_bound=0.0 - loss,
                    unchanged=unchanged(label),
                )
            )
        return found
