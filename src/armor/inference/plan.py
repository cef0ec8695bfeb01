"""The plan: every test that a job will make and its share of δ, fixed before any is made."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import tee
from math import fsum
from operator import add
from typing import Any

from armor import progress
from armor.inference.claim import Claim
from armor.inference.evidence import Evidence
from armor.inference.finding import Candidate, Finding, Share
from armor.inference.tuning import FittedTest
from armor.kernel.sequence import fixed_sequence
from armor.logs.log import Log
from armor.logs.shards import Shards
from armor.policies.base import Policy


@dataclass(frozen=True, eq=False)
class FixedSequence:
    """Candidates to test in turn, on episodes that chose neither them nor their tests."""

    candidates: Sequence[Candidate]
    tests: Sequence[FittedTest]  # one for each claim, in the order of testing: the reward's last
    episodes: Log | Shards
    share: Share

    @classmethod
    def of(
        cls,
        candidates: Sequence[Candidate],
        tests: Sequence[FittedTest],
        episodes: Log | Shards,
        delta: float,
    ) -> FixedSequence:
        """`tests` has the reward's first, as a goal lists its claims."""
        tests = [*tests[1:], tests[0]]
        thresholds = [
            [test.threshold(each.policy, last=each is candidates[-1]) for test in tests]
            for each in candidates
        ]
        names = [each.name for each in candidates], [test.name for test in tests]
        return cls(candidates, tests, episodes, Share(delta, *names, thresholds, episodes.episodes))


@dataclass(frozen=True, eq=False)
class Plan:
    delta: float
    sequences: Sequence[FixedSequence]
    others: Sequence[Share] = ()  # of bounds that hold for all policies at once

    def __post_init__(self) -> None:
        shares = [share.delta for share in (*(each.share for each in self.sequences), *self.others)]
        if min(shares, default=1) <= 0 or fsum(shares) > self.delta * (1 + 1e-12):
            raise ValueError(f"The shares {shares} do not fit within δ = {self.delta}.")


def run(plan: Plan) -> list[Finding]:
    """With probability 1 − δ, every bound in these findings holds."""
    findings = []
    for sequence in plan.sequences:
        weighed, again = tee(_weighed(sequence))
        bounds = ([evidence.lower_bound for evidence in claims] for claims in weighed)
        tested = fixed_sequence(bounds, sequence.share.thresholds, sequence.share.delta)
        for (level, reported), candidate, evidence in zip(
            tested, sequence.candidates, again, strict=False
        ):
            claims = [test.claim for test in sequence.tests]
            findings.append(
                Finding.of(candidate, claims, evidence, reported, level, sequence.share)
            )
    return findings


def _weighed(sequence: FixedSequence) -> Iterator[Sequence[Evidence]]:
    """Each candidate's evidence on each claim. Shards are read once, for all of them."""
    log, policies = sequence.episodes, [candidate.policy for candidate in sequence.candidates]
    if isinstance(log, Log):
        for candidate in sequence.candidates:
            progress.stage(f"Testing {candidate.name}")
            yield [test.weigh(candidate.policy, log) for test in sequence.tests]
        return
    tests = [(each.claim, each.chunked(log)) for each in sequence.tests]
    scorers = [(claim, p, test.scorer(p, log.units)) for p in policies for claim, test in tests]
    stretches = log.map(partial(_summaries, scorers), "Testing")
    wholes = iter(reduce(lambda own, more: list(map(add, own, more)), stretches))
    for policy in policies:
        yield [test.evidence(policy, next(wholes)) for _, test in tests]


def _summaries(
    scorers: Sequence[tuple[Claim, Policy, Callable[[Log, int], Any]]], shard: Log, start: int
) -> list[Any]:
    for claim in dict.fromkeys(claim for claim, _, _ in scorers):
        claim.check(shard)
    return [scorer(claim.view(shard, policy), start) for claim, policy, scorer in scorers]
