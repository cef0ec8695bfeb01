"""Planning a replay: the split, the candidates and their riders, all from the training part."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from armor.api.method import Method
from armor.inference.claim import Claim
from armor.inference.finding import Candidate, Finding, Share, best_of
from armor.inference.plan import FixedSequence, Plan, run
from armor.inference.replay import PILOT_SHARE, ReplayTest, replay_tests
from armor.inference.tuning import FittedTest
from armor.logs.log import Log
from armor.logs.provenance import check_unseen
from armor.logs.shards import Sharded, Shards
from armor.logs.split import Units
from armor.models.remaining import Limits
from armor.search.explore import exploring
from armor.search.registry import named_search
from armor.search.replay import ReplaySearch
from armor.search.task import Task, proposals_of

TRAIN_SHARE, AMPLE_TRAIN_SHARE = 0.45, 0.72
# The training part grows to each next share if it expects to pass by this many margins. Riders of a
# baseline that is not the logger ask more of the test part.
_SHARES = ((0, TRAIN_SHARE), (1.6, AMPLE_TRAIN_SHARE))
_SPARING_SHARES = ((0, 0.3), (2.2, TRAIN_SHARE), (3, AMPLE_TRAIN_SHARE))
_PLAINLY_BETTER = 1.5  # margins


@dataclass(frozen=True, eq=False)
class Replay:
    tests: Sequence[ReplayTest]  # the reward's first
    rest: Log | Shards
    candidates: Sequence[Candidate]
    search: ReplaySearch | None = None  # if the candidates are its own

    @classmethod
    def planned(
        cls,
        log: Log,
        claims: Sequence[Claim],
        method: Method,
        given: Candidate | None,
        value_range: Limits | None,
        sharded: Sharded | None = None,
    ) -> Replay:
        claim, columns = claims[0], [name for each in claims for name in each.columns]
        units: Units | Sharded = Units.of(log, claim.question.seed)
        if sharded and not log.design.in_time_order:  # a logger that learns ties shards together
            units = replace(sharded, head=log)

        def set_up(share: float) -> tuple[Task, list[ReplayTest], Log | Shards]:
            train, rest, more = units.split(method.train_share or share, 0, columns)
            tests = replay_tests(train, claims, rest, value_range)
            task = Task(tests[0].train, claim.baseline, claim.question, rest.episodes, claim)
            # Further shards lie on disk beside the test's.
            return task if callable(method.search) else replace(task, more=more), tests, rest

        is_logger = claim.baseline is log.logger or log.propensity is not None
        sparing = log.design.in_time_order or not is_logger
        (_, first), *later = _SPARING_SHARES if sparing and not method.search else _SHARES
        task, tests, rest = set_up(PILOT_SHARE if given else first)
        own = None
        if given:
            check_unseen(log, given.policy)
            candidates = [given]
        elif method.search:
            name, search = named_search(method.search)
            candidates = [Candidate(name, each.policy) for each in proposals_of(search, task)]
        else:
            own = ReplaySearch(task, tests)
            for margins, share in later:
                if method.train_share or not own.has_room(margins):
                    break
                task, tests, rest = set_up(share)
                own = ReplaySearch(task, tests)
            candidates = [Candidate("armor", policy) for policy in own.policies]
        return cls(tests, rest, exploring(candidates, task, method.explore), own)

    def run(self, others: Sequence[Share] = ()) -> list[Finding]:
        """With the δ that the other tests leave."""
        whole = self.tests[0].claim.question.delta
        tests = [
            FittedTest(each.claim, each, each.train, each is self.tests[0]) for each in self.tests
        ]
        if not self.candidates:
            return []
        delta = whole - sum(share.delta for share in others)
        plan = Plan(whole, [FixedSequence.of(self.candidates, tests, self.rest, delta)], others)
        return [replace(finding, test="replay") for finding in run(plan)]

    def favourite(self, findings: Sequence[Finding]) -> Finding:
        """Riders' estimates are too noisy to overrule the search's own ranking, unless plainly."""
        required = self.tests[0].claim.required
        best, passed = best_of(findings, required), [f for f in findings if f.passes(required)]
        if not (self.search and passed):
            return best
        return (
            best
            if best.gain > passed[-1].gain + _PLAINLY_BETTER * best.usual_margin
            else passed[-1]
        )

    def leaves_little(self, finding: Finding) -> bool:
        """Whether it passed with most of the gain in sight, leaving little to the certificate."""
        if not finding.passes(self.tests[0].claim.required):
            return False
        if self.search is None:
            return finding.candidate is self.candidates[-1]
        point = self.search.points[self.candidates.index(finding.candidate)]
        return not self.search.might_be_beaten(point.gain)
