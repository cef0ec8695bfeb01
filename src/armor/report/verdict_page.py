"""The verdict as a page that a clinician or a product manager can read."""

from dataclasses import replace
from math import isfinite
from typing import Any

from armor.api.method import Method
from armor.inference.finding import Finding
from armor.inference.verdict import Change, Verdict
from armor.policies.decision import DEFERRED
from armor.report.charts import Chart, Interval
from armor.report.pages import command_of, rendered
from armor.report.text import percent

_MOST_FINDINGS = 12


def page(
    verdict: Verdict, template: str = "verdict.html", *, whole: bool = True, **more: Any
) -> str:
    """A whole page, or a fragment for a notebook."""
    best = verdict.finding
    others = [finding for finding in verdict.findings if finding is not best]
    others.sort(key=lambda finding: (-finding.lower_bound, -finding.gain))
    rivals = [_interval(finding, verdict) for finding in [best, *others[: _MOST_FINDINGS - 1]]]
    column = " + ".join(verdict.baseline.action_columns)
    job = "round" if "round" in verdict.record else "improve"
    return rendered(
        template,
        whole=whole,
        **more,
        verdict=verdict,
        best=best,
        word="saving" if verdict.is_cost else "gain",
        bounded=isfinite(verdict.lower_bound),
        chart=Chart.of([replace(rivals[0], label="Candidate against baseline")], verdict.required),
        rivals=Chart.of(rivals, verdict.required),
        changes=[(change, _moves(change, column)) for change in verdict.changes],
        overall=_moves(verdict.overall, column),
        defers=DEFERRED in verdict.baseline.actions,
        command=command_of(job, verdict.record, Method()) if verdict.record else None,
    )


def _interval(finding: Finding, verdict: Verdict) -> Interval:
    passes = finding.passes(verdict.required)
    return Interval(finding.candidate.name, finding.gain, finding.lower_bound, good=passes)


def _moves(change: Change, column: str) -> list[tuple[str, float, float]]:
    """Each action's chance before and after, the largest shifts first and rises before falls."""
    moves = [
        (_named(action, column), change.before.get(action, 0.0), change.after.get(action, 0.0))
        for action in {**change.after, **change.before}
    ]
    moves.sort(key=lambda move: (-round(abs(move[2] - move[1]), 6), move[1] - move[2]))
    return [move for move in moves if percent(move[1]) != percent(move[2])]


def _named(action: str, column: str) -> str:
    """A bare number would not read as an action."""
    return action if any(map(str.isalpha, action)) else f"{column} = {action}"
