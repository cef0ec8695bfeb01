"""The answer: adopt this policy, or keep yours."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from armor.inference.verdict import Conclusion
from armor.report.accounts import accounts, bound, groups
from armor.report.charts import Chart
from armor.report.outputs import save_verdict
from armor.report.phrases import hidden_bias, outcome_of
from armor.report.result import Result, scalars
from armor.report.text import bullets, change, figure, grid, group, percent, section, text
from armor.report.verdict_page import page, ranked, rivals_of

if TYPE_CHECKING:
    from rich.console import RenderableType

_CHANGES_SHOWN = 6
_ACTIONS_SHOWN = 3


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Verdict(Conclusion, Result):
    """Figures are in the log's units, and describe the best candidate even on keep."""

    _leading = ("adopted", "gain", "lower_bound", "delta", "episodes")

    def save(self, folder: str | PathLike[str]) -> None:
        """Write verdict.json, policy.npz, report.html and, for a table policy, policy.csv."""
        save_verdict(self, Path(folder), self._repr_html_(whole=True))

    def _repr_html_(self, *, whole: bool = False) -> str:
        return page(self, whole=whole)

    def _rows(self) -> list[dict[str, Any]]:
        """A row for each candidate that was tested, the best first."""
        return [
            {
                "candidate": each.candidate.name,
                "adopted": self.adopted and each is self.finding,
                **scalars(each),
            }
            for each in ranked(self)
        ]

    def _chart(self) -> Chart:
        return rivals_of(self)

    def __rich__(self) -> RenderableType:
        headline = "ADOPT the new policy" if self.adopted else "KEEP your policy"
        parts: list[RenderableType] = [
            text(headline, "bold green" if self.adopted else "bold yellow"),
            text(" ".join([self.reason, self.policy.remark][: 1 + self.adopted])),
            "",
            grid(_figures(self)),
        ]
        if words := hidden_bias(self):
            parts.append(section("Hidden bias (approximate)", text(words)))
        if self.finding.groups:
            parts.append(groups(self.finding.groups))
        if self.changes:
            verb = "changes" if self.adopted else "would change"
            title = f"The candidate {verb} {percent(self.overall.moved)} of decisions"
            rows = (
                (each.where, f"{each.share:.1%}", _mix(each.before), _mix(each.after))
                for each in self.changes[:_CHANGES_SHOWN]
            )
            more = ", most of all here" if len(self.changes) > _CHANGES_SHOWN else ""
            parts.append(
                section(title + more, grid(rows, ("where", "steps", "baseline", "candidate")))
            )
        if needs := self.finding.data_needs[:_CHANGES_SHOWN]:
            wanted = ((need.state, need.action, f"{need.visits:,}") for need in needs)
            title = "More data would raise the bound most here"
            parts.append(section(title, grid(wanted, ("where", "action", "visits"))))
        return group(*parts, section("This assumes that", bullets(self.assumptions)))


def _figures(verdict: Conclusion) -> list[tuple[str, str, str]]:
    finding, old, new = verdict.finding, verdict.baseline_value, verdict.candidate_value
    kind = "holds at any sample size" if verdict.guarantee == "finite-sample" else "approximate"
    word = "Saving" if verdict.is_cost else "Gain"
    outcome = outcome_of(verdict.outcome, verdict.is_cost, verdict.record)
    relative = f"{change(verdict.lift, relative=True)}; " if verdict.lift else ""
    how = f"estimated on {finding.episodes:,} episodes"
    if not verdict.judged and finding.episodes:
        how += ", and not to be relied on"
    if verdict.confounding:
        relative, how = "", f"at worst, under a hidden factor of {verdict.confounding:g}"
    rows = [
        ("Baseline", figure(old), f"{outcome} per episode, under {verdict.baseline_name}"),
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
    shown = [
        f"{action}{':' * action[-1:].isdigit()} {chance:.0%}"
        for action, chance in probabilities.items()
    ]
    return ", ".join(shown[:_ACTIONS_SHOWN]) + (", …" if len(shown) > _ACTIONS_SHOWN else "")
