"""--budget: the claim that a policy spends at most so much per episode."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from armor.errors import InputError
from armor.inference.claim import Claim
from armor.inference.finding import Kind
from armor.inference.paired import PairedTest
from armor.inference.scoring import LoggerModel, Scorer
from armor.inference.weighted import weighed
from armor.kernel.arrays import Floats
from armor.kernel.scores import Paired, Weighted
from armor.logs.log import Log
from armor.logs.prices import Prices
from armor.logs.question import Question
from armor.policies.base import Policy
from armor.tables.labels import name_list

PRICE = "price"
_AT_MOST = 1e-8  # of the range, so that spending just the limit passes


@dataclass(frozen=True, kw_only=True, eq=False)
class Budget(Claim):
    """Its outcome is minus the spend, so its gain is what is left of the limit."""

    kind: ClassVar[Kind] = "budget"

    what: str
    limit: float
    most: float  # that an episode could spend
    prices: Prices | None  # None where each step's spend was logged
    is_direct: bool  # in one step at listed prices, a policy's spend follows from the state

    @classmethod
    def of(cls, what: Any, limit: float, log: Log, baseline: Policy, question: Question) -> Budget:
        steps, money = question.steps(log), log.money
        if (name := budget_name(what)) == PRICE:
            if money is None or log.spend is None:
                raise InputError("--budget price needs prices.", "Add --price.")
            prices, plain = money.prices, question.gamma == 1 or steps == 1
            most = money.most_spend if plain else question.max_price
        else:
            prices, most = Prices.uses(name_list(name)), None
            prices.check(log.actions, "--budget")
        if prices and steps and not most:
            most = (prices.highest or 1) * steps
        if most is None:
            cure = "Add --horizon." if name != PRICE else "Add --max-price."
            raise InputError(f"--budget {name} needs the most that an episode could use.", cure)
        each = (0.0, prices.highest) if prices and prices.highest else None
        return cls(
            question=replace(question.about((0.0, most)), reward_range=each),
            baseline=baseline,
            required=-_AT_MOST * most,
            benchmark=-min(limit, most),
            reverse=True,
            what=name,
            limit=limit,
            most=most,
            prices=prices,
            is_direct=prices is not None and steps == 1,
        )

    @property
    def name(self) -> str:
        return self.what

    @property
    def needs_weights(self) -> bool:
        return not self.is_direct

    def check(self, log: Log) -> None:
        self.question.check(self.outcome(log))

    def foreseen(self, train: Log) -> Log:
        """A candidate spends no more than the limit, whatever the logger did."""
        usual = max(-float(train.reward.sum()) / train.episodes, self.limit)
        return replace(train, reward=train.reward * self.limit / usual)

    def outcome(self, log: Log) -> Log:
        spend = self.prices.over(log.actions)[log.action] if self.prices else log.spend
        assert spend is not None
        return replace(log.with_outcome(self.what, 0.0 - spend), is_cost=True)


def budget_name(what: Any) -> str:
    return ",".join(name_list(what if isinstance(what, list | tuple) else str(what)))


def expected_spend(log: Log, policy: Policy, prices: Prices) -> Floats:
    """At each step. Where the policy defers, the logged action is a draw of what it would do."""
    choices = log.choices(policy)
    own = (choices.table @ prices.over(choices.keys))[choices.cell]
    return own + choices.defer[choices.cell] * prices.over(log.actions)[log.action]


@dataclass(frozen=True, kw_only=True, eq=False)
class _SpendScorer(Scorer):
    prices: Prices

    def pair(self, policy: Policy, log: Log, *, whole: bool = False) -> Paired:
        assert isinstance(self.rival, float)
        saved = np.clip(1 - expected_spend(log, policy, self.prices) / self.width, 0, 1)
        due, nothing = 1 + self.rival / self.width, np.zeros(log.steps)
        unweighted = Weighted(log.offsets, nothing + 1, nothing, nothing)
        return weighed(Paired(saved, unweighted, None, nothing + due, due), log)


class SpendTest(PairedTest):
    """For a direct budget: the same bet, on scores that need no propensities and no rewards."""

    def __init__(self, train: Log, claim: Budget) -> None:
        assert claim.prices
        low, high = claim.question.required_limits(train)
        score = _SpendScorer(
            question=claim.question,
            low=low,
            width=high - low,
            logger=LoggerModel(train.logger),
            forecast=None,
            rival=-float(min(claim.limit, claim.most)),
            prices=claim.prices,
        )
        super().__init__(train, claim, score)

    def assumptions(self) -> tuple[str, ...]:
        return ()
