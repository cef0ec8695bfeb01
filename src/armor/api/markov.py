"""--markov: replay and ARMOR's certificate, within one δ.

Replay tests what a training part proposed. The certificate holds for all policies at once, so the
whole log both chooses and tests. Their shares of δ depend on the kind of log alone.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from armor.api.held_out import held_out
from armor.api.method import Method
from armor.api.replay import AMPLE_TRAIN_SHARE, Replay
from armor.errors import InputError
from armor.inference.certificate import ASSUMPTIONS, ROW_ASSUMPTION, Markov, certify
from armor.inference.claim import Claim
from armor.inference.finding import Candidate, Finding, Guarded, Share, best_of
from armor.inference.markov_log import MarkovLog
from armor.inference.stationarity import Stationarity
from armor.logs.log import Design, Log
from armor.logs.shards import Sharded
from armor.logs.split import Units
from armor.models.encoding import states_repeat
from armor.models.tabular import Tabular
from armor.pessimism.experience import TooLargeError
from armor.policies.base import DEFER
from armor.search.explore import exploring
from armor.search.registry import named_search
from armor.search.task import Task, proposals_of

_CERTIFICATE_SHARE = 0.05  # of δ, beside replay; its bound depends little on that
_WITH_ROWS = 0.5  # where riders are few
_MODEL_TRAIN_SHARE = 0.5
_GUARDRAILS = "What is assumed of the reward holds for each guardrail too."


def markov_findings(
    log: Log,
    claims: Sequence[Claim],
    method: Method,
    given: Candidate | None,
    markov: Markov,
    sharded: Sharded | None = None,
) -> tuple[list[Finding], list[str]]:
    """Findings whose bounds hold together, and what they assume."""
    are_rows = log.one_step and log.next_state is not None
    if method.approximate and not (are_rows and states_repeat(log)):
        return _approximate(log, claims, method, given, markov)
    claim, checked = claims[0], MarkovLog.of(log, claims, markov.value_range)
    defers = DEFER in claim.baseline.keys or (given is not None and DEFER in given.policy.keys)
    certifies = not defers and claim.benchmark is None
    shares, findings, replay = list[Share](), list[Finding](), None
    if checked.replayable and not method.fits_baseline:
        part = _WITH_ROWS if checked.checks.seen.are_rows else _CERTIFICATE_SHARE
        shares += [_share(log, claims, part)] * certifies
        replay = Replay.planned(
            checked.replayable, claims, method, given, markov.value_range, sharded
        )
        findings = replay.run(shares)
    elif certifies:
        shares.append(_share(log, claims, 1))
    else:
        raise checked.obstacle(claim)

    leading = [replay.favourite(findings)] if replay and findings else []
    if certifies and not (replay and leading and replay.leaves_little(leading[0])):
        with suppress(*[TooLargeError] * bool(replay)):
            certified = _certified(log, claims, method, given, markov, shares[0], replay)
            findings, leading = findings + certified, leading + certified
    best = best_of(leading, claim.required) if leading else None
    test = replay.tests[0] if replay and (not best or best.test == "replay") else None
    if best and best.passes(claim.required):
        checked.checks.veto(claims, follows_logger=bool(test and test.riders.follows_logger))
    own = test.assumptions() if test else [ROW_ASSUMPTION] * are_rows
    findings = [replace(finding, chosen=finding is best) for finding in findings]
    return findings, [*ASSUMPTIONS, *own, *[_GUARDRAILS] * (len(claims) > 1)]


def _share(log: Log, claims: Sequence[Claim], part: float) -> Share:
    names = [claim.column or log.reward_column for claim in claims]
    bars, delta = [claim.required for claim in claims], claims[0].question.delta
    return Share(part * delta, ["every policy"], names, [bars], log.episodes)


def _certified(
    log: Log,
    claims: Sequence[Claim],
    method: Method,
    given: Candidate | None,
    markov: Markov,
    share: Share,
    replay: Replay | None,
) -> list[Finding]:
    """The certificate's findings. The claims split its share."""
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
            held_out=claim.view(rest) if isinstance(rest, Log) else None,
        )

    def guarded(claim: Claim, candidate: Candidate) -> Guarded:
        own, column = certificate(claim, candidate), str(claim.column)
        return Guarded(
            column=column, gain=own.gain, lower_bound=own.lower_bound, required=claim.required
        )

    task = Task(log, reward.baseline, reward.question)
    if replay and (method.search or given):
        rest = replay.rest if method.search else None
        found = [certificate(reward, candidate) for candidate in replay.candidates]
    elif method.search:  # some of the log is kept from it, to estimate the gain
        name, search = named_search(method.search)
        units = Units.of(replace(log, design=Design()), reward.question.seed)
        train, rest, _ = units.split(method.train_share or AMPLE_TRAIN_SHARE, 0, reward.columns)
        proposed = [
            Candidate(name, p.policy) for p in proposals_of(search, replace(task, log=train))
        ]
        found = [certificate(reward, each) for each in exploring(proposed, task, method.explore)]
    else:
        found = [own := certificate(reward, given)]
        if method.explore:
            explorer = certificate(reward, exploring([own.candidate], task, method.explore)[0])
            found = [
                replace(explorer, gain=explorer.gain if given else min(explorer.gain, own.gain))
            ]
    return [
        replace(each, share=share, guardrails=tuple(guarded(c, each.candidate) for c in claims[1:]))
        for each in found
    ]


def _approximate(
    log: Log, claims: Sequence[Claim], method: Method, given: Candidate | None, markov: Markov
) -> tuple[list[Finding], list[str]]:
    """On a table of states: replay where it is sure to pass, and else a held-out model."""
    claim, checks, replay = claims[0], None, None
    if log.one_step or method.confounding is not None or not states_repeat(log):
        return held_out(log, claims, method, given)
    with suppress(InputError):  # the model needs no range, and allows for clusters
        checks = Stationarity(log, Tabular.numbering(log, claim.question.horizon))
        if not (given or method.search):
            # Both tests have the same training part, which alone chooses between them.
            method = replace(method, train_share=method.train_share or _MODEL_TRAIN_SHARE)
            ready = MarkovLog.of(log, claims, markov.value_range).replayable
            if ready and ready.design.in_time_order == log.design.in_time_order:
                replay = Replay.planned(ready, claims, method, None, markov.value_range)
    if replay and replay.search and replay.search.is_sure:
        findings, assumed = replay.run(), [*ASSUMPTIONS, *replay.tests[0].assumptions()]
        best, follows = replay.favourite(findings), replay.tests[0].riders.follows_logger
        findings = [replace(finding, chosen=finding is best) for finding in findings]
    else:
        searching = method if given or method.search else replace(method, search="armor")
        (findings, assumed), follows = held_out(log, claims, searching, given), False
    if checks and any(finding.passes(claim.required) for finding in findings):
        checks.veto(claims, follows_logger=follows, memory=False)
    return findings, assumed
