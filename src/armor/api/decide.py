"""From the findings to a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np

from armor.inference import wording
from armor.inference.changes import changes_between
from armor.inference.claim import Claim
from armor.inference.description import (
    action_results,
    baseline_value,
    is_a_plain_trial,
    personalising,
)
from armor.inference.finding import Candidate, Finding, Guarantee, Guarded, best_of
from armor.inference.power import MOST_GROWTH, Precision, predicted_margin
from armor.logs.gaps import unfinished, unknown_rewards
from armor.logs.log import Log
from armor.logs.provenance import fingerprint_of
from armor.models.logger_guess import observed_shares
from armor.policies.amendment import needs_proposal
from armor.policies.layered import laid_over
from armor.policies.scope import scoped
from armor.report.verdict import Verdict

_FEWEST_EFFECTIVE = 10  # episodes, for an estimate to be any sign
_FIRM = 5  # standard errors above 0, for a percentage of the baseline to mean anything
_HELD = {
    "guardrail": "every guardrail holds",
    "budget": "it keeps within its budget",
    "protect": "no protected group loses more than you allow",
}


def decide(
    log: Log,
    claim: Claim,
    findings: Sequence[Finding],
    *,
    guarantee: Guarantee,
    assumptions: Sequence[str],
    baseline_name: str,
    record: Mapping[str, Any],
    episodes: int | None = None,
    fitted_baseline: bool = False,
) -> Verdict:
    """The findings' bounds must hold together, so that any that passes may be adopted.

    If `log` is only a sample, `episodes` is the size of the whole.
    """
    episodes = episodes or log.episodes
    if not findings:
        unchanged = Candidate("the baseline", claim.baseline)
        findings = [Finding(candidate=unchanged, gain=0.0, lower_bound=0.0, delta=0.0, episodes=0)]
    value, error = claim.benchmark, 0.0
    if not (log.one_step and log.next_state is not None):  # else a row's return is not the value
        if value is None:
            value, error = baseline_value(log, claim) or (None, 0.0)
        findings = [_possible(finding, log, claim, value) for finding in findings]
    best = best_of(findings, claim.required)
    passed = best.passes(claim.required)
    baseline, candidate = claim.baseline, best.candidate.policy
    compared = baseline, candidate
    if needs_proposal(candidate):  # an amendment is shown on the log's own shares
        usual = observed_shares(log, log.state.names)
        compared = usual, laid_over(candidate, usual)
    overall, changes = changes_between(log, *compared)
    personal = personalising(log, claim, findings, best, overall)
    shown = -value if log.is_cost and value is not None else value
    judged = best.episodes > 0 and not (best.caveat or best.veto or _has_collapsed(best))
    relative = judged and claim.benchmark is None
    more = None if passed else _new_episodes(log, episodes, best, claim)
    running = log.logger if fitted_baseline else baseline  # an estimate may be worse than what runs
    kept = running.tested_against(running.baseline or running)
    if candidate is not baseline:
        candidate = scoped(replace(candidate, chosen_by=fingerprint_of(log)), running, log.scope)
        marked = replace(best, candidate=replace(best.candidate, policy=candidate))
        findings, best = [marked if each is best else each for each in findings], marked
    return Verdict(
        adopted=passed,
        reason=_why_adopt(best, claim) + _passed_over(best, findings)
        if passed
        else f"{_why_keep(best, claim, overall.moved, more, log)} {wording.PLAN}",
        gain=best.gain,
        lower_bound=best.lower_bound,
        judged=judged,
        upper_estimate=_upper_estimate(log, claim, best, value) if judged else None,
        lift=best.gain / shown if relative and shown and shown > _FIRM * error else None,
        required=claim.required,
        delta=claim.question.delta,
        guarantee=guarantee,
        assumptions=tuple(assumptions),
        policy=candidate.tested_against(baseline) if passed else kept,
        outcome=log.reward_column,
        is_cost=log.is_cost,
        baseline_name=baseline_name if claim.benchmark is None else wording.REQUIRED_VALUE,
        baseline=baseline,
        baseline_value=shown,
        candidate_value=_candidate_value(log, claim, value, best.gain),
        finding=best,
        findings=tuple(findings),
        plan=tuple(dict.fromkeys(each.share for each in findings if each.share)),
        changes=changes,
        overall=overall,
        actions=action_results(log),
        sampled=episodes > log.episodes,
        plain_trial=is_a_plain_trial(log),
        personalising=personal if judged else None,
        episodes=episodes,
        more_episodes=more,
        record=record,
    )


def _candidate_value(log: Log, claim: Claim, baseline: float | None, gain: float) -> float | None:
    """None if it is impossible, as when the gain assumes the worst of unlogged actions."""
    low, high = claim.question.return_limits(log) or (-np.inf, np.inf)
    if baseline is None or not low <= baseline + gain <= high:
        return None
    return -(baseline + gain) if log.is_cost else baseline + gain


def _gain_limits(log: Log, claim: Claim, baseline: float | None) -> tuple[float, float]:
    """What the declared range allows."""
    low, high = claim.question.return_limits(log) or (-np.inf, np.inf)
    known = claim.benchmark is not None or claim.baseline is log.logger
    if known and baseline is not None and unknown_rewards(log) is None:
        return low - baseline, high - baseline
    return low - high, high - low


def _possible(finding: Finding, log: Log, claim: Claim, baseline: float | None) -> Finding:
    """With an estimate no lower than the bound, and both within the range."""
    least, most = _gain_limits(log, claim, baseline)
    bound = min(finding.lower_bound, most)
    bound = max(bound, _gain_limits(log, claim, None)[0]) if isfinite(bound) else bound
    return replace(finding, gain=max(min(max(finding.gain, least), most), bound), lower_bound=bound)


def _upper_estimate(log: Log, claim: Claim, best: Finding, baseline: float | None) -> float | None:
    """None where the estimate assumes the worst of something."""
    unknown = unknown_rewards(log) is not None or unfinished(log, claim.question) is not None
    if not best.standard_error or unknown:
        return None
    upper = best.gain + predicted_margin(best.standard_error, 0, claim.question.delta)
    return upper if baseline is None else min(upper, _gain_limits(log, claim, baseline)[1])


def _new_episodes(log: Log, episodes: int, finding: Finding, claim: Claim) -> int | None:
    """The size of a new log that would show every claim, were the estimates right."""
    if finding.candidate.policy is claim.baseline or finding.veto or finding.caveat:
        return None
    if _has_collapsed(finding) or not isfinite(margin := finding.usual_margin):
        return None
    main = Precision(episodes, margin / 2, margin)
    if finding.standard_error and finding.margin:
        error, drifting = finding.standard_error, log.design.in_time_order
        main = Precision.of(episodes, error, margin, finding.delta, drifting=drifting)
    sizes = [main.episodes_needed(finding.gain - claim.required)]
    sizes += [
        Precision(episodes, each.margin / 2, each.margin).episodes_needed(each.gain - each.required)
        for each in finding.guardrails
    ]
    size = None if None in sizes else max(filter(None, sizes))
    return size if size and size <= MOST_GROWTH * episodes else None


def _has_collapsed(finding: Finding) -> bool:
    """Whether a handful of episodes hold nearly all the weight."""
    effective = finding.effective_episodes
    return effective is not None and effective < min(_FEWEST_EFFECTIVE, finding.episodes / 5)


def _bar(claim: Claim) -> str:
    if claim.required < 0:
        return f"loses less than {-claim.required:g}"
    rival = "the baseline" if claim.benchmark is None else wording.REQUIRED_VALUE
    return f"beats {rival}" + (f" by more than {claim.required:g}" if claim.required else "")


def _why_adopt(finding: Finding, claim: Claim) -> str:
    kinds = list(dict.fromkeys(_HELD[each.kind] for each in finding.guardrails))
    guarded = ", " * bool(kinds) + ", ".join([*kinds[:-1], *(f"and {last}" for last in kinds[-1:])])
    return f"The log shows that the candidate {_bar(claim)}{guarded}."


def _passed_over(best: Finding, findings: Sequence[Finding]) -> str:
    """A plainly better candidate that only a limit held back."""
    better = (each for each in findings if each.lower_bound > best.gain)
    for each in sorted(better, key=lambda each: -each.gain):
        if broken := [_doubt(g) for g in each.guardrails if not g.lower_bound > g.required]:
            return f" Another gains about {each.gain:.3g}, but may {' or '.join(broken)}."
    return ""


def _doubt(guarded: Guarded) -> str:
    if guarded.kind == "budget":
        return "overspend its budget" + f" for {guarded.column}" * (guarded.column != "price")
    if guarded.kind == "protect":
        where = f"where {guarded.column} is {guarded.group or 'missing'}"
        return f"lose too much {where if guarded.group is not None else 'by ' + guarded.column}"
    return f"do too much harm to {guarded.column}"


def _why_keep(
    finding: Finding, claim: Claim, changed_share: float, more: int | None, log: Log
) -> str:
    if changed_share == 0:
        return "The search found no change that this log supports."
    if finding.veto or finding.caveat:
        return f"The candidate cannot be judged: {finding.veto or finding.caveat}."
    advice = "".join(f" {line}" for line in wording.of_unfinished(log, claim.question))
    if more:
        advice += (
            f" A new log of about {more:,} episodes would show it 4 times in 5, if the estimate "
            "is right. Each further try risks δ again, even on this log with rows added; "
            "`armor round` keeps one δ over all tries."
        )
    if log.steps == log.episodes and claim.question.steps(log) is None:
        advice += " Every episode has one step: if none could have more, add --horizon 1."
    broken = [_doubt(g) for g in finding.guardrails if not g.lower_bound > g.required]
    if broken and finding.gain > claim.required:
        shown = f"{_bar(claim)}, but " * (finding.lower_bound > claim.required)
        return f"The candidate {shown}may {' or '.join(broken)}.{advice}"
    if _has_collapsed(finding):
        effective = finding.effective_episodes
        return (
            f"The candidate cannot be judged: its weights rest on about {effective:.0f} episodes, "
            "since the logger so seldom acts as it would."
        )
    if finding.gain > claim.required:
        return f"As estimated, the best candidate {_bar(claim)}, but that could be chance.{advice}"
    return f"There is no sign that any candidate {_bar(claim)}.{advice}"
