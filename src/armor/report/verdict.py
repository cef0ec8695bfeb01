"""The verdict on the terminal."""

from collections.abc import Mapping
from math import isfinite

from rich.console import Group, RenderableType

from armor.inference.verdict import Verdict
from armor.report.text import bullets, figure, grid, section, text

_CHANGES_SHOWN = 6
_ACTIONS_SHOWN = 3


def html(verdict: Verdict, *, whole: bool = False) -> str:
    from armor.report.verdict_page import page

    return page(verdict, whole=whole)


def terminal(verdict: Verdict) -> Group:
    headline = "ADOPT the new policy" if verdict.adopted else "KEEP your policy"
    parts: list[RenderableType] = [
        text(headline, "bold green" if verdict.adopted else "bold yellow"),
        text(" ".join([verdict.reason, verdict.policy.remark][: 1 + verdict.adopted])),
        "",
        grid(_figures(verdict)),
    ]
    if verdict.changes:
        verb = "changes" if verdict.adopted else "would change"
        title = f"The candidate {verb} {verdict.overall.moved:.0%} of decisions"
        rows = (
            (change.where, f"{change.share:.1%}", _mix(change.before), _mix(change.after))
            for change in verdict.changes[:_CHANGES_SHOWN]
        )
        more = ", most of all here" if len(verdict.changes) > _CHANGES_SHOWN else ""
        parts.append(section(title + more, grid(rows, ("where", "steps", "baseline", "candidate"))))
    if needs := verdict.finding.data_needs[:_CHANGES_SHOWN]:
        wanted = ((need.state, need.action, f"{need.visits:,}") for need in needs)
        title = "More data would raise the bound most here"
        parts.append(section(title, grid(wanted, ("where", "action", "visits"))))
    return Group(*parts, section("This assumes that", bullets(verdict.assumptions)))


def _figures(verdict: Verdict) -> list[tuple[str, str, str]]:
    finding, old, new = verdict.finding, verdict.baseline_value, verdict.candidate_value
    kind = "holds at any sample size" if verdict.guarantee == "finite-sample" else "approximate"
    word = "Saving" if verdict.is_cost else "Gain"
    rows = [
        ("Baseline", figure(old), f"{verdict.outcome} per episode, under {verdict.baseline_name}"),
        ("Candidate", figure(new), finding.candidate.name),
        (word, figure(verdict.gain, signed=True), f"estimated on {finding.episodes:,} episodes"),
        ("Lower bound", _bound(verdict.lower_bound), f"δ = {verdict.delta:g}; {kind}"),
    ]
    if finding.test:
        rows.append(("Decided by", finding.test, ""))
    if finding.worst_model_gain is not None:
        worst = figure(finding.worst_model_gain, signed=True)
        rows.append(("Worst model", worst, "the least gain found in a model that fits the log"))
    for guarded in finding.guardrails:
        way = "improves" if guarded.gain >= 0 else "worsens"
        holds = "holds" if guarded.lower_bound > guarded.required else "is not shown to hold"
        limit = f"the limit of {guarded.required:g} {holds}"
        words = f"{guarded.column} {way} by about {figure(abs(guarded.gain))}; {limit}"
        rows.append(("Guardrail", _bound(guarded.lower_bound), words))
    return rows


def _bound(value: float) -> str:
    return figure(value, signed=True) if isfinite(value) else "none"


def _mix(probabilities: Mapping[str, float]) -> str:
    shown = [f"{action} {chance:.0%}" for action, chance in probabilities.items()]
    return ", ".join(shown[:_ACTIONS_SHOWN]) + (", …" if len(shown) > _ACTIONS_SHOWN else "")
