"""The verdict on the terminal."""

from collections.abc import Mapping

from rich.console import Group, RenderableType

from armor.inference.verdict import Verdict
from armor.report.accounts import accounts, bound, groups
from armor.report.phrases import hidden_bias, outcome_of
from armor.report.text import bullets, change, figure, grid, percent, section, text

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
    if words := hidden_bias(verdict):
        parts.append(section("Hidden bias (approximate)", text(words)))
    if verdict.finding.groups:
        parts.append(groups(verdict.finding.groups))
    if verdict.changes:
        verb = "changes" if verdict.adopted else "would change"
        title = f"The candidate {verb} {percent(verdict.overall.moved)} of decisions"
        rows = (
            (each.where, f"{each.share:.1%}", _mix(each.before), _mix(each.after))
            for each in verdict.changes[:_CHANGES_SHOWN]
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
    relative = f"{change(verdict.lift, relative=True)}; " if verdict.lift else ""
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
        ("Lower bound", bound(verdict.lower_bound), f"δ = {verdict.delta:g}; {kind}"),
    ]
    if finding.test:
        rows.append(("Decided by", finding.test, ""))
    if finding.worst_model_gain is not None:
        worst = figure(finding.worst_model_gain, signed=True)
        rows.append(("Worst model", worst, "the least gain found in a model that fits the log"))
    return rows + accounts(finding, finding.guardrails)


def _mix(probabilities: Mapping[str, float]) -> str:
    shown = [f"{action} {chance:.0%}" for action, chance in probabilities.items()]
    return ", ".join(shown[:_ACTIONS_SHOWN]) + (", …" if len(shown) > _ACTIONS_SHOWN else "")
