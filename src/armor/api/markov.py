"""--markov: replay and ARMOR's certificate, within one δ.

Replay tests what a training part proposed. The certificate holds for all policies at once, so the
whole log both chooses and tests. Their shares of δ depend on the kind of log alone.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from armor.api.held_out import held_out
from armor.api.method import Method
from armor.errors import InputError
from armor.inference.certificate import ASSUMPTIONS, ROW_ASSUMPTION, Markov, certify
from armor.inference.claim import Claim
from armor.inference.finding import Candidate, Finding, Guarded, Share, best_of
from armor.inference.markov_log import MarkovLog
from armor.inference.plan import FixedSequence, Plan, run
from armor.inference.replay import ReplayTest, replay_tests
from armor.inference.stationarity import Stationarity
from armor.inference.tuning import FittedTest
from armor.logs.log import Design, Log
from armor.logs.provenance import check_unseen
from armor.logs.shards import Sharded, Shards
from armor.logs.split import Units
from armor.models.encoding import states_repeat
from armor.models.remaining import Limits
from armor.models.tabular import Tabular
from armor.policies.base import DEFER
from armor.search.explore import exploring
from armor.search.registry import named_search
from armor.search.replay import ReplaySearch
from armor.search.task import Task, proposals_of

PILOT_SHARE = 0.2  # which sets up the replay of a policy that was fixed in advance
_TRAIN_SHARES = (0.5, 0.72)  # the second, if the first shows room to spare
_ROOM_TO_SPARE = 1.35  # margins
_CERTIFICATE_SHARES = (0.05, 0.5)  # of δ: with episodes; with rows, whose riders are few
_GUARDRAILS = "What is assumed of the reward holds for each guardrail too."

Found = tuple[list[Finding], list[str]]


def markov_findings(
    log: Log,
    claims: Sequence[Claim],
    method: Method,
    given: Candidate | None,
    markov: Markov,
    sharded: Sharded | None = None,
) -> Found:
    """Findings whose bounds hold together, and what they assume."""
    if method.approximate:
        return _approximate(log, claims, method, given, markov)
    claim, delta = claims[0], claims[0].question.delta
    checked = MarkovLog.of(log, claims, markov.value_range)
    defers = DEFER in claim.baseline.keys or (given and DEFER in given.policy.keys)
    certifies = not (checked.too_large or defers or claim.benchmark is not None)
    replayable = None if method.fits_baseline else checked.replayable
    if not (replayable or certifies):
        raise checked.obstacle(claim)
    share = 1.0 if replayable is None else _CERTIFICATE_SHARES[checked.are_rows] * certifies
    if given and replayable:
        check_unseen(log, given.policy)

    findings, replay, others = (
        list[Finding](),
        None,
        [_share(claims, delta * share, log)] * certifies,
    )
    if replayable:
        replay = _Replay.of(replayable, claims, method, given, markov.value_range, sharded)
        findings = replay.run(Plan(delta, replay.sequences(delta * (1 - share)), others))
    if certifies and not (replay and replay.leaves_nothing(findings)):
        findings += _certified(log, claims, method, given, markov, others[0], replay)

    best = best_of(findings, claim.required) if findings else None
    by_replay = replay if not best or best.test == "replay" else None
    if best and best.passes(claim.required):
        checked.checks.veto(claims, follows_logger=bool(by_replay and by_replay.follows_logger))
    own = (
        by_replay.assumptions
        if by_replay
        else [ROW_ASSUMPTION] * (log.one_step and checked.are_rows)
    )
    return findings, [*ASSUMPTIONS, *own, *[_GUARDRAILS] * (len(claims) > 1)]


@dataclass(frozen=True, eq=False)
class _Replay:
    """All that the training part settles."""

    task: Task
    tests: Sequence[ReplayTest]  # the reward's first
    rest: Log | Shards
    candidates: Sequence[Candidate]
    search: ReplaySearch | None = None

    @classmethod
    def of(
        cls,
        log: Log,
        claims: Sequence[Claim],
        method: Method,
        given: Candidate | None,
        value_range: Limits | None,
        sharded: Sharded | None = None,
    ) -> "_Replay":
        claim, columns = claims[0], [name for each in claims for name in each.columns]
        # Shards are replayed apart, which a logger that learns would tie together.
        whole = sharded and not log.design.in_time_order
        units = (
            replace(sharded, head=log) if sharded and whole else Units.of(log, claim.question.seed)
        )
        name, search = named_search(method.search) if method.search else ("armor", None)
        for share in (
            [method.train_share]
            if method.train_share
            else [PILOT_SHARE]
            if given
            else _TRAIN_SHARES
        ):
            train, rest, more = units.split(share, 0, columns)
            tests = replay_tests(train, claims, rest, value_range)
            more = None if callable(method.search) else more  # those lie beside the test's
            task = Task(
                tests[0].train, claim.baseline, claim.question, rest.episodes, claim, more=more
            )
            if given or search:
                found = proposals_of(search, task) if search else []
                candidates = [given] if given else [Candidate(name, each.policy) for each in found]
                return cls(task, tests, rest, exploring(candidates, task, method.explore))
            own = ReplaySearch(task, tests)
            if own.room < _ROOM_TO_SPARE:
                break
        candidates = [Candidate(name, policy) for policy in own.policies]
        return cls(task, tests, rest, exploring(candidates, task, method.explore), own)

    @property
    def follows_logger(self) -> bool:
        return self.tests[0].riders.follows_logger

    @property
    def assumptions(self) -> list[str]:
        return list(self.tests[0].assumptions())

    def sequences(self, delta: float) -> list[FixedSequence]:
        tests = [FittedTest(t.claim, t, t.train, t is self.tests[0]) for t in self.tests]
        return [FixedSequence.of(self.candidates, tests, self.rest, delta)] * bool(self.candidates)

    def run(self, plan: Plan) -> list[Finding]:
        """The riders' estimates are too noisy to rank the search's own policies, unless plainly."""
        findings = [replace(finding, test="replay") for finding in run(plan)]
        passed = [each for each in findings if each.passes(self.tests[0].claim.required)]
        if self.search and passed:
            last = passed[-1]
            return [f for f in findings if f is last or f.gain - f.usual_margin * 1.5 > last.gain]
        return findings

    def leaves_nothing(self, findings: Sequence[Finding]) -> bool:
        """Whether the boldest candidate passed, so that the certificate has little to add."""
        required, boldest = self.tests[0].claim.required, self.candidates[-1:]
        return any(each.candidate in boldest and each.passes(required) for each in findings)


def _share(claims: Sequence[Claim], delta: float, log: Log) -> Share:
    names = [claim.column or log.reward_column for claim in claims]
    return Share(
        delta, ["every policy"], names, [[claim.required for claim in claims]], log.episodes
    )


def _certified(
    log: Log,
    claims: Sequence[Claim],
    method: Method,
    given: Candidate | None,
    markov: Markov,
    share: Share,
    replay: _Replay | None,
) -> list[Finding]:
    reward, rest = claims[0], None

    def certificate(claim: Claim, candidate: Candidate | None) -> Finding:
        return certify(
            claim.view(log),
            claim.baseline,
            claim.question,
            delta=share.delta / len(claims),
            candidate=candidate,
            required=claim.required,
            markov=markov if claim is reward else None,
            fitted_baseline=method.fits_baseline,
            held_out=rest and claim.view(rest),
        )

    def guarded(finding: Finding) -> Finding:
        found = ((claim, certificate(claim, finding.candidate)) for claim in claims[1:])
        guardrails = tuple(
            Guarded(
                column=str(c.column), gain=f.gain, lower_bound=f.lower_bound, required=c.required
            )
            for c, f in found
        )
        return replace(finding, guardrails=guardrails, share=share)

    task = Task(log, reward.baseline, reward.question)
    if method.search and replay:
        candidates, rest = replay.candidates, replay.rest if isinstance(replay.rest, Log) else None
    elif method.search:  # part of the log is kept from it, for the estimate of the gain
        name, search = named_search(method.search)
        units = Units.of(replace(log, design=Design()), reward.question.seed)
        train, rest, _ = units.split(method.train_share or _TRAIN_SHARES[1], 0, reward.columns)
        found = proposals_of(search, replace(task, log=train))
        candidates = exploring(
            [Candidate(name, each.policy) for each in found], task, method.explore
        )
    elif given:
        candidates = exploring([given], task, method.explore)
    else:
        own = certificate(reward, None)
        if not method.explore:
            return [guarded(own)]
        explorer = certificate(reward, exploring([own.candidate], task, method.explore)[0])
        return [guarded(replace(explorer, gain=min(explorer.gain, own.gain)))]
    return [guarded(certificate(reward, candidate)) for candidate in candidates]


def _approximate(
    log: Log, claims: Sequence[Claim], method: Method, given: Candidate | None, markov: Markov
) -> Found:
    """On a table of states: replay where it has room to spare, and else a held-out model."""
    claim, checks, replay = claims[0], None, None
    if log.one_step or not states_repeat(log):
        if log.next_state is not None and log.one_step and states_repeat(log):
            return markov_findings(log, claims, replace(method, approximate=False), given, markov)
        return held_out(log, claims, method, given)
    with suppress(InputError):  # the model needs no range, and allows for clusters
        checks = Stationarity(log, Tabular.numbering(log, claim.question.horizon))
        if not (given or method.search):
            method = replace(method, train_share=method.train_share or _TRAIN_SHARES[0])
            ready = MarkovLog.of(log, claims, markov.value_range).replayable
            replay = ready and _Replay.of(ready, claims, method, None, markov.value_range)
    if replay and replay.search and replay.search.is_sure:
        findings = replay.run(Plan(claim.question.delta, replay.sequences(claim.question.delta)))
        assumed = [*ASSUMPTIONS, *replay.assumptions]
    else:
        searching = method if given or method.search else replace(method, search="armor")
        (findings, assumed), replay = held_out(log, claims, searching, given), None
    if checks and any(finding.passes(claim.required) for finding in findings):
        checks.veto(claims, follows_logger=bool(replay and replay.follows_logger), memory=False)
    return findings, assumed
