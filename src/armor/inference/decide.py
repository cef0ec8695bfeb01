"""From the findings to a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil, floor, isfinite, log10
from typing import Any

import numpy as np

from armor.estimators.weights import step_ratios
from armor.inference.changes import changes_between
from armor.inference.evidence import Aim
from armor.inference.finding import Candidate, Finding, Guarantee
from armor.inference.verdict import Verdict
from armor.kernel.arrays import run_sums
from armor.logs.log import Log
from armor.models.counts import Counts, mean_choices, successors
from armor.policies.base import Policy

_CAUTION = 0.3  # margins, taken off each gain when choosing among candidates that passed
_FOR_POWER = 0.84  # standard errors beyond the margin, to pass four times in five


def decide(
    log: Log,
    aim: Aim,
    findings: Sequence[Finding],
    *,
    guarantee: Guarantee,
    assumptions: Sequence[str],
    baseline_name: str,
    record: Mapping[str, Any],
    episodes: int | None = None,
) -> Verdict:
    """The findings' bounds must hold together, so that any that passes may be adopted.

    If `log` is only a sample, `episodes` is the size of the whole.
    """
    episodes = episodes or log.episodes
    passed = [finding for finding in findings if finding.passes(aim.required)]
    if not findings:
        unchanged = Candidate("the baseline", aim.baseline)
        findings = [Finding(candidate=unchanged, gain=0.0, lower_bound=0.0, delta=0.0, episodes=0)]
    if passed:
        best = max(passed, key=lambda finding: finding.gain - _CAUTION * (finding.margin or 0))
    else:
        best = max(findings, key=lambda finding: _closeness(finding, aim))
    baseline, candidate = aim.baseline, best.candidate.policy
    overall, changes = changes_between(log, baseline, candidate)
    more = None if passed else _more_episodes(episodes, best, aim)
    kept = baseline.tested_against(baseline.baseline or baseline)
    value = _baseline_value(log, aim) if aim.benchmark is None else aim.benchmark
    return Verdict(
        adopted=bool(passed),
        reason=_why_adopt(best, aim) if passed else _why_keep(best, aim, overall.moved, more),
        gain=best.gain,
        lower_bound=best.lower_bound,
        required=aim.required,
        delta=aim.question.delta,
        guarantee=guarantee,
        assumptions=tuple(assumptions),
        policy=_within_scope(candidate, log).tested_against(baseline) if passed else kept,
        outcome=log.reward_column,
        is_cost=log.is_cost,
        baseline_name=baseline_name if aim.benchmark is None else "the value you require",
        baseline=baseline,
        baseline_value=-value if log.is_cost and value is not None else value,
        candidate_value=_candidate_value(log, aim, value, best.gain),
        finding=best,
        findings=tuple(findings),
        changes=changes,
        overall=overall,
        episodes=episodes,
        more_episodes=more,
        record=record,
    )


def _candidate_value(log: Log, aim: Aim, baseline: float | None, gain: float) -> float | None:
    """None if it is impossible, as when the gain assumes the worst of unlogged actions."""
    low, high = aim.question.return_limits(log) or (-np.inf, np.inf)
    if baseline is None or not low <= baseline + gain <= high:
        return None
    return -(baseline + gain) if log.is_cost else baseline + gain


def _within_scope(policy: Policy, log: Log) -> Policy:
    if not (where := log.settings.get("where")):
        return policy
    rules = where if isinstance(where, str) else " and ".join(where)
    return replace(policy, remark=f"This policy was tested only on episodes with {rules}.")


def _margin(finding: Finding) -> float:
    return max(finding.margin or finding.gain - finding.lower_bound, 1e-300)


def _closeness(finding: Finding, aim: Aim) -> tuple[bool, float]:
    return not finding.caveat, (finding.gain - aim.required) / _margin(finding)


def _more_episodes(episodes: int, finding: Finding, aim: Aim) -> int | None:
    """Enough to tell the estimate from the bar, were it right; margins fall as 1/√episodes."""
    if finding.candidate.policy is aim.baseline or not isfinite(_margin(finding)):
        return None
    if finding.gain + 3 * _margin(finding) < aim.required:
        return None  # it plainly falls short
    reach = _margin(finding) + _FOR_POWER * (finding.standard_error or 0)
    # An estimate at the bar would ask for no end of data, and is too noisy to take so literally.
    gaps = [(reach, abs(finding.gain - aim.required))] * (finding.lower_bound <= aim.required)
    gaps += [
        (1.5 * (guarded.gain - guarded.lower_bound), abs(guarded.gain - guarded.required))
        for guarded in finding.guardrails
        if -np.inf < guarded.lower_bound <= guarded.required
    ]
    growth = max((min(need / max(gap, 1e-300), 7) ** 2 for need, gap in gaps), default=2)
    more = episodes * max(growth - 1, 0.5)
    unit = 10 ** max(floor(log10(more)) - 1, 0)
    return int(ceil(more / unit) * unit)


def _bar(aim: Aim) -> str:
    if aim.required < 0:
        return f"loses less than {-aim.required:g}"
    rival = "the baseline" if aim.benchmark is None else "the value you require"
    return f"beats {rival}" + (f" by more than {aim.required:g}" if aim.required else "")


def _why_adopt(finding: Finding, aim: Aim) -> str:
    guarded = ", and every guardrail holds" if finding.guardrails else ""
    return f"The log shows that the candidate {_bar(aim)}{guarded}."


def _why_keep(finding: Finding, aim: Aim, changed_share: float, more: int | None) -> str:
    if changed_share == 0:
        return "The search found no change that this log supports."
    if finding.caveat:
        return f"The candidate cannot be judged: {finding.caveat}."
    settle = f" About {more:,} more episodes would settle it." if more else ""
    if finding.lower_bound > aim.required:
        broken = [g.column for g in finding.guardrails if not g.lower_bound > g.required]
        return (
            f"The candidate {_bar(aim)}, but may do too much harm to {', '.join(broken)}.{settle}"
        )
    if finding.gain > aim.required:
        return f"As estimated, the best candidate {_bar(aim)}, but that could be chance.{settle}"
    return f"There is no sign that any candidate {_bar(aim)}.{settle}"


def _baseline_value(log: Log, aim: Aim) -> float | None:
    """An estimate to show beside the gain. No test uses it."""
    returns = aim.question.returns(log)
    if aim.baseline is log.logger:
        return float(returns.mean())
    if log.continuous_action is not None:
        return None
    if log.propensity is not None:
        with np.errstate(divide="ignore"):
            log_weights = run_sums(np.log(step_ratios(log, aim.baseline)), log.offsets)
        if isfinite(log_weights.max()):
            return float(np.average(returns, weights=np.exp(log_weights - log_weights.max())))
    state, keys = log.state.groups()
    if len(keys) > log.steps / 5:
        return None
    counts = Counts.of(log, state, successors(log, state), len(keys))
    table = mean_choices(log.choices(aim.baseline), state, len(keys)).over(log.actions)
    model = counts.fitted(aim.question.gamma)
    unseen = model.occupancy(table)[counts.visits == 0].sum()
    return model.value(table) if unseen < 0.05 else None
