"""--protect and --by: any test, made on one group's episodes at a time.

A group is known before the first action. So given the labels, its episodes are a log of their own.

Protection is one claim, about the worst group. The least of the groups' bounds at a level exceeds
that group's gain only if its own bound does, so the groups need not share the level (Berger, 1982).
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from math import inf
from operator import add
from typing import Any, ClassVar

from armor.inference.claim import Claim
from armor.inference.evidence import ChunkedTest, Evidence, MakeTest, Test
from armor.inference.finding import GroupGain, Guarantee, Kind
from armor.logs.groups import Census, groups_of, members
from armor.logs.log import Log
from armor.logs.shards import Shards
from armor.policies.base import DEFER, Policy
from armor.policies.file import can_save, fingerprint
from armor.policies.scope import ScopedPolicy

_UNCHANGED = Evidence(gain=0.0, standard_error=0.0, lower_bound=lambda _: 0.0)
_UNTESTED = Evidence(gain=0.0, standard_error=inf, lower_bound=lambda _: -inf)


@dataclass(frozen=True, kw_only=True, eq=False)
class Protection(Claim):
    """That in every group the gain is above `required`."""

    kind: ClassVar[Kind] = "protect"

    grouping: str

    @property
    def name(self) -> str:
        return self.grouping

    @property
    def columns(self) -> tuple[str, ...]:
        return (*super().columns, self.grouping)


def is_unchanged(policy: Policy, baseline: Policy, column: str, label: str) -> bool:
    """Whether the policy is built to be the baseline in this group, so that it gains exactly 0."""
    if not isinstance(policy, ScopedPolicy) or policy.fallback is None:
        return policy is baseline
    outside = any(each.column == column and not each.holds_for(label) for each in policy.conditions)
    left = outside or is_unchanged(policy.inside, baseline, column, label)
    return left and _are_alike(policy.fallback, baseline)


@lru_cache(maxsize=4)
def _are_alike(first: Policy, second: Policy) -> bool:
    """A policy that was saved and read again is another object."""
    if first is second or first.keys == second.keys == (DEFER,):
        return True
    return can_save(first) and can_save(second) and fingerprint(first) == fingerprint(second)


@dataclass(frozen=True, eq=False)
class GroupTest:
    """Its evidence is that of the group most at risk, with the least of all groups' bounds."""

    guarantee: ClassVar[Guarantee] = "finite-sample"  # or as its inner test says

    inner: Test
    claim: Claim
    column: str
    known: Sequence[str] = ()  # groups that must be tested, even if the test episodes lack them
    census: Census | None = None  # of the shards that it will weigh

    @classmethod
    def of(cls, make: MakeTest, train: Log, claim: Protection) -> GroupTest:
        return cls(make(train, claim), claim, claim.grouping, groups_of(train, claim.grouping)[1])

    def assumptions(self) -> tuple[str, ...]:
        return (
            f"A value of {self.column} that the log lacks is protected only if the policy leaves "
            "it to the baseline.",
        )

    def each(self, policy: Policy, log: Log) -> dict[str, Evidence]:
        return {
            label: _UNCHANGED if self._leaves(policy, label) else self.inner.weigh(policy, part)
            for label, part in members(log, self.column)
        }

    def weigh(self, policy: Policy, log: Log) -> Evidence:
        return self._worst(policy, self.each(policy, log))

    def scorer(self, policy: Policy, _: int) -> Callable[[Log, int], _Summaries]:
        assert self.census
        assert isinstance(self.inner, ChunkedTest)
        sizes = {k: n for k, n in self.census.units.items() if not self._leaves(policy, k)}
        scorers = {label: self.inner.scorer(policy, units) for label, units in sizes.items()}
        return partial(_summaries, self.census, scorers)

    def each_summed(self, policy: Policy, summary: _Summaries) -> dict[str, Evidence]:
        assert self.census
        assert isinstance(self.inner, ChunkedTest)
        found = {label: self.inner.evidence(policy, own) for label, own in summary.own.items()}
        return {label: found.get(label, _UNCHANGED) for label in self.census.units}

    def evidence(self, policy: Policy, summary: _Summaries) -> Evidence:
        return self._worst(policy, self.each_summed(policy, summary))

    def _leaves(self, policy: Policy, label: str) -> bool:
        return is_unchanged(policy, self.claim.baseline, self.column, label)

    def _worst(self, policy: Policy, tested: Mapping[str, Evidence]) -> Evidence:
        found = {label: _UNTESTED for label in self.known if not self._leaves(policy, label)}
        found.update(tested)
        level = self.claim.question.delta
        label = min(found, key=lambda label: found[label].gain - found[label].margin(level))

        def least(delta: float) -> float:
            return min(each.lower_bound(delta) for each in found.values())

        own = vars(replace(found[label], lower_bound=least, caveat=""))
        return _WorstGroup(**own, group=label)


@dataclass(frozen=True, kw_only=True)
class _WorstGroup(Evidence):
    group: str


@dataclass(frozen=True, eq=False)
class _Summaries:
    own: dict[str, Any]

    def __add__(self, following: _Summaries) -> _Summaries:
        both = {k: own + following.own[k] for k, own in self.own.items() if k in following.own}
        return _Summaries(self.own | following.own | both)


def _summaries(
    census: Census, scorers: Mapping[str, Callable[[Log, int], Any]], shard: Log, start: int
) -> _Summaries:
    parts = ((label, part) for label, part in members(shard, census.column) if label in scorers)
    return _Summaries({k: scorers[k](part, census.before[start][k]) for k, part in parts})


def group_gains(
    policy: Policy, claim: Claim, make: MakeTest, train: Log, rest: Log | Shards, delta: float
) -> list[GroupGain]:
    """Intervals for the groups of `claim.by`, which hold together with probability 1 − `delta`."""
    plain = Claim(question=claim.question, baseline=claim.baseline)
    sides = [(own, make(own.view(train), own)) for own in (plain, replace(plain, reverse=True))]
    censuses = [Census.of(rest, column) for column in claim.by]
    level = delta / (2 * sum(len(census.units) for census in censuses))
    gains = []
    for census in censuses:
        up, down = (
            _each(GroupTest(test, own, census.column, census=census), policy, rest)
            for own, test in sides
        )
        for label in sorted(up):
            lower, upper = up[label].lower_bound(level), 0.0 - down[label].lower_bound(level)
            # The two estimates differ only by what is missing or unsupported.
            middle = min(max((up[label].gain - down[label].gain) / 2, lower), upper)
            gains.append(
                GroupGain(
                    column=census.column,
                    label=label,
                    episodes=census.episodes[label],
                    gain=None if up[label].caveat else middle,
                    lower_bound=lower,
                    upper_bound=upper,
                    unchanged=up[label] is _UNCHANGED,
                )
            )
    return gains


def _each(test: GroupTest, policy: Policy, log: Log | Shards) -> dict[str, Evidence]:
    if isinstance(log, Log):
        return test.each(policy, test.claim.view(log, policy))
    scorer = partial(_viewed, test.claim, policy, test.scorer(policy, log.units))
    return test.each_summed(policy, reduce(add, log.map(scorer, "Testing groups")))


def _viewed(
    claim: Claim, policy: Policy, scorer: Callable[[Log, int], _Summaries], shard: Log, start: int
) -> _Summaries:
    return scorer(claim.view(shard, policy), start)
