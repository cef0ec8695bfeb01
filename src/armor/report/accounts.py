"""Money, limits and groups, for a verdict and an evaluation alike."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite
from typing import TYPE_CHECKING

from armor.evaluation.result import PolicyValue
from armor.inference.finding import Finding, GroupGain, Guarded
from armor.report.charts import Chart, Interval
from armor.report.text import figure, grid, section

if TYPE_CHECKING:
    from rich.console import RenderableType

_GROUPS_SHOWN, _GROUPS_DRAWN = 10, 20


def accounts(
    finding: Finding | PolicyValue, limits: Sequence[Guarded]
) -> list[tuple[str, str, str]]:
    rows = []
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
    for each in limits:
        limit = f"the limit of {figure(round(each.required, 200))}"
        limit += f" {_holds(each.lower_bound > each.required)}"
        way = f"{'improves' if each.gain >= 0 else 'worsens'} by about {figure(abs(each.gain))}"
        if each.kind == "guardrail":
            rows.append(("Guardrail", bound(each.lower_bound), f"{each.column} {way}; {limit}"))
        elif each.kind == "protect":
            rows.append(("Protected", bound(each.lower_bound), f"every {each.column}; {limit}"))
    return rows


def groups(found: Sequence[GroupGain]) -> RenderableType:
    """Those most at risk first."""
    rows = (
        (
            f"{each.column} = {each.label or '(missing)'}",
            f"{each.episodes:,}",
            "unchanged" if each.unchanged else figure(each.gain, signed=True),
            "" if each.unchanged else f"{bound(each.lower_bound)} to {bound(each.upper_bound)}",
        )
        for each in sorted(found, key=lambda each: each.gain or 0)[:_GROUPS_SHOWN]
    )
    title = "By group" + f", the {_GROUPS_SHOWN} that gain least" * (len(found) > _GROUPS_SHOWN)
    return section(title, grid(rows, ("group", "episodes", "gain", "bounds")))


def groups_chart(found: Sequence[GroupGain]) -> Chart:
    """Of many, those that gain least."""
    if len(found) > _GROUPS_DRAWN:
        found = sorted(found, key=lambda each: each.gain or 0)[:_GROUPS_DRAWN]
    intervals = []
    for each in found:
        label = f"{each.column} = {each.label or '(missing)'} ({each.episodes:,} episodes)"
        own = Interval(label, each.gain, each.lower_bound, each.upper_bound, each.lower_bound > 0)
        intervals.append(Interval(label, 0.0) if each.unchanged else own)
    return Chart.of(intervals, 0.0)


def _holds(shown: bool) -> str:
    return "holds" if shown else "is not shown to hold"


def bound(value: float) -> str:
    return figure(value, signed=True) if isfinite(value) else "none"
