"""Second opinions on the very policy about to be adopted.

A veto can only lower a bound, or turn adopt into keep or a refusal, so it costs no δ and may be
approximate. It never leads to another test.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from armor.inference.claim import Claim
from armor.inference.finding import Finding, Guarded, best_of
from armor.inference.groups import Protection
from armor.inference.plan import Plan
from armor.inference.second_opinion import SecondOpinion, rounding_in
from armor.logs.log import Log
from armor.policies.base import DEFER

_FLATTERED = "the gain does not stand once it is freed of {}"


def vetted(plan: Plan, findings: Sequence[Finding], log: Log, required: float) -> list[Finding]:
    """The findings, with the best one checked on each claim. A veto of it stands for them all."""
    if not findings or log.propensity is None:
        return list(findings)
    first = best = best_of(findings, required)
    sequence = next(each for each in plan.sequences if each.share is best.share)
    veto, bounds, passes = "", [], best.passes(required)
    claims: list[Guarded | Finding] = [*best.guardrails, best]
    for test, found in zip(sequence.tests, claims, strict=True):
        bound, claim = found.lower_bound, test.claim
        if claim.needs_weights and bound > -inf and (passes or not _is_exact(log, found.centred)):
            opinion = SecondOpinion.of(best.candidate.policy, claim, test.train, log)
            sums = opinion.sums(sequence.episodes)
            if passes:
                sums.check_weights(log)
                doubts = [*opinion.doubts(sequence.episodes), *opinion.leaks(log)]
                sums = replace(sums, doubts=doubts)
            bound, why = sums.lowered(bound, found.gain, best.delta, centred=found.centred)
            if passes and isinstance(claim, Protection):
                # No test centres on a group's own mean, so the score that does must bear it out.
                each = opinion.by_group(sequence.episodes, claim.grouping)
                lowered = (e.lowered(bound, inf, best.delta, centred=False) for e in each)
                bound, why = min([(bound, why), *lowered])
            if found.lower_bound > claim.required >= bound:
                veto = veto or _FLATTERED.format(why)
            if passes and (stretches := sums.stretches(claim.required, best.delta)):
                if _follows_a_changing_logger(log, claim):
                    veto = veto or stretches.stale(timed=log.when is not None)
                if log.when is not None and log.waiting is None and not claim.column:
                    veto = veto or stretches.unripe()
        bounds.append(bound)
    guardrails = (replace(g, lower_bound=b) for g, b in zip(best.guardrails, bounds, strict=False))
    best = replace(best, lower_bound=bounds[-1], guardrails=tuple(guardrails), chosen=True)
    return [replace(best if each is first else each, veto=veto * passes) for each in findings]


def _is_exact(log: Log, centred: bool) -> bool:
    return centred and log.when is None and not rounding_in(log)


def _follows_a_changing_logger(log: Log, claim: Claim) -> bool:
    follows = claim.baseline is log.logger or DEFER in claim.baseline.keys
    may_change = log.design.logger != "fixed"
    return follows and may_change and not log.design.averaged and claim.benchmark is None
