"""What the training episodes settle about a test. These choices affect only its power."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf, nextafter

from armor.inference.budgets import Budget, SpendTest
from armor.inference.claim import Claim
from armor.inference.evidence import ChunkedTest, Evidence, MakeTest, Test
from armor.inference.groups import GroupTest, Protection
from armor.logs.groups import Census
from armor.logs.log import Log
from armor.logs.shards import Shards
from armor.policies.base import Policy

_THRESHOLD = 0.2  # standard errors above the bar, as the training episodes gauge them


@dataclass(frozen=True, eq=False)
class FittedTest:
    """A test of one claim, made from the training episodes."""

    claim: Claim
    test: Test
    train: Log  # with the claim's outcome as its reward
    is_reward: bool = True
    seen: float = 1.0  # the share of the training episodes that `train` holds
    source: Log | None = None  # the training episodes as they were, gaps and all
    _previews: dict[Policy, Evidence] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.claim.name or self.train.reward_column

    def chunked(self, shards: Shards) -> ChunkedTest:
        if isinstance(self.test, GroupTest):
            return replace(self.test, census=Census.of(shards, self.test.column))
        assert isinstance(self.test, ChunkedTest)
        return self.test

    def weigh(self, policy: Policy, log: Log) -> Evidence:
        return self.test.weigh(policy, self.claim.view(log, policy))

    def preview(self, policy: Policy) -> Evidence:
        """The evidence of the training episodes themselves."""
        if policy not in self._previews:
            own = self.test.weigh(policy, self.train)
            error, pull = own.standard_error * self.seen**0.5, own.worst_pull * self.seen
            self._previews[policy] = replace(own, standard_error=error, worst_pull=pull)
        return self._previews[policy]

    def threshold(self, policy: Policy, *, last: bool) -> float:
        """What the bound must exceed for the sequence to go on, and the least then reported."""
        if not self.is_reward:
            return nextafter(self.claim.required, inf)
        if last:
            return inf
        return self.claim.required + _THRESHOLD * self.preview(policy).standard_error

    def room(self, evidence: Evidence) -> float:
        """By how many margins the gain exceeds what is required. About 1 is needed to pass."""
        margin = evidence.margin(self.claim.question.delta)
        return (evidence.gain - self.claim.required) / max(margin, 1e-300)


def fit_tests(
    make: MakeTest, claims: Sequence[Claim], train: Log, seen: float = 1.0
) -> list[FittedTest]:
    """The first claim is the reward's."""
    views = ((claim, claim.view(train)) for claim in claims)
    return [
        FittedTest(claim, _test(make, view, claim), view, claim is claims[0], seen, train)
        for claim, view in views
    ]


def _test(make: MakeTest, train: Log, claim: Claim) -> Test:
    if isinstance(claim, Protection):
        return GroupTest.of(make, train, claim)
    if isinstance(claim, Budget) and claim.is_direct:
        return SpendTest(train, claim)
    return make(train, claim)
