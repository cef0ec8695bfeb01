"""The verdict on the terminal."""

from collections.abc import Mapping, Sequence
from math import isfinite

from rich.console import Group, RenderableType

from armor.inference.finding import GroupGain
from armor.inference.verdict import Verdict
from armor.report.phrases import hidden_bias, outcome_of
from armor.report.text import bullets, figure, grid, lift, percent, section, text

_CHANGES_SHOWN = 6
_ACTIONS_SHOWN = 3
_GROUPS_SHOWN = 10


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
    if words := hidden_bias(verdict):
        parts.append(section("Hidden bias (approximate)", text(words)))
    if verdict.finding.groups:
        parts.append(_groups(verdict.finding.groups))
    if verdict.changes:
        verb = "changes" if verdict.adopted else "would change"
        title = f"The candidate {verb} {percent(verdict.overall.moved)} of decisions"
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
    relative = f"{lift(verdict.lift)}; " if verdict.lift else ""
    how = f"estimated on {finding.episodes:,} episodes"
    if verdict.confounding:
        relative, how = "", f"at worst, under a hidden factor of {verdict.confounding:g}"
    rows = [
        (
            "Baseline",
            figure(old),
            f"{outcome_of(verdict)} per episode, under {verdict.baseline_name}",
        ),
        ("Candidate", figure(new), finding.candidate.name),
        (word, figure(verdict.gain, signed=True), relative + how),
        ("Lower bound", _bound(verdict.lower_bound), f"δ = {verdict.delta:g}; {kind}"),
    ]
    if finding.test:
        rows.append(("Decided by", finding.test, ""))
    if finding.worst_model_gain is not None:
        worst = figure(finding.worst_model_gain, signed=True)
        rows.append(("Worst model", worst, "the least gain found in a model that fits the log"))
    if finding.uncapped_gain is not None:
        uncapped = figure(finding.uncapped_gain, signed=True)
        rows.append(("Uncapped", uncapped, "an estimate, which nothing bounds"))
    if finding.spend is not None:
        before = f"per episode, against the baseline's {figure(finding.baseline_spend)}"
        rows.append(("Spend", figure(finding.spend), before))
    for budget in finding.budgets:
        words = f"{budget.what} is about {figure(budget.spend)} per episode; the limit of"
        words += f" {budget.limit:g} {_holds(budget.holds)}"
        rows.append(("Budget", f"≤ {figure(budget.upper_bound)}", words))
    for each in finding.guardrails:
        limit = f"the limit of {figure(round(each.required, 200))} {_holds(each.lower_bound > each.required)}"
        way = f"{'improves' if each.gain >= 0 else 'worsens'} by about {figure(abs(each.gain))}"
        if each.kind == "guardrail":
            rows.append(("Guardrail", _bound(each.lower_bound), f"{each.column} {way}; {limit}"))
        elif each.kind == "protect":
            rows.append(("Protected", _bound(each.lower_bound), f"every {each.column}; {limit}"))
    return rows


def _groups(groups: Sequence[GroupGain]) -> RenderableType:
    """Those most at risk first."""
    rows = (
        (
            f"{each.column} = {each.label or '(missing)'}",
            f"{each.episodes:,}",
            "unchanged" if each.unchanged else figure(each.gain, signed=True),
            "" if each.unchanged else f"{_bound(each.lower_bound)} to {_bound(each.upper_bound)}",
        )
        for each in sorted(groups, key=lambda each: each.gain or 0)[:_GROUPS_SHOWN]
    )
    title = "By group" + f", the {_GROUPS_SHOWN} that gain least" * (len(groups) > _GROUPS_SHOWN)
    return section(title, grid(rows, ("group", "episodes", "gain", "bounds")))


def _holds(shown: bool) -> str:
    return "holds" if shown else "is not shown to hold"


def _bound(value: float) -> str:
    return figure(value, signed=True) if isfinite(value) else "none"


def _mix(probabilities: Mapping[str, float]) -> str:
    shown = [f"{action} {chance:.0%}" for action, chance in probabilities.items()]
    return ", ".join(shown[:_ACTIONS_SHOWN]) + (", …" if len(shown) > _ACTIONS_SHOWN else "")
