"""The verdict as a page that a clinician or a product manager can read."""

import re
from functools import partial
from math import isfinite
from typing import Any

from armor.inference.finding import Finding
from armor.inference.verdict import Change, Conclusion
from armor.inference.wording import REQUIRED_VALUE
from armor.report import phrases
from armor.report.accounts import groups_chart
from armor.report.charts import Chart, Interval
from armor.report.pages import command_of, rendered
from armor.report.text import percent

_MOST_FINDINGS = 12


def page(
    verdict: Conclusion, template: str = "verdict.html", *, whole: bool = True, **more: Any
) -> str:
    """A whole page, or a fragment for a notebook."""
    best = verdict.finding
    column = " + ".join(verdict.baseline.action_columns)
    job = "round" if "round" in verdict.record else "improve"
    # A worst case has no upper end, and a loss of over 100% would puzzle.
    base, upper = verdict.baseline_value, None if verdict.confounding else verdict.upper_estimate
    if verdict.confounding or verdict.lift is None or verdict.lower_bound < -(base or 0):
        base = None
    scale = 100 / base if base else 1
    gain, lower = verdict.gain * scale, verdict.lower_bound * scale
    against_today = verdict.baseline_name != REQUIRED_VALUE
    label = "The new policy against " + ("today's" if against_today else REQUIRED_VALUE)
    headline = Interval(label, gain, lower, upper and upper * scale, verdict.adopted)
    why, *advice = re.split(r"(?<=\.) (?=[A-Z0-9`])", verdict.reason, maxsplit=1)
    priced = [each for each in verdict.findings if each.spend is not None and not each.caveat]
    limit = next((each.limit for each in best.budgets if each.what == "price"), None)
    return rendered(
        template,
        whole=whole,
        **more,
        verdict=verdict,
        best=best,
        why=why.replace(" candidate", " new policy").replace("the baseline", "today's"),
        advice=advice,
        word="saving" if verdict.is_cost else "gain",
        outcome=phrases.outcome_of(verdict.outcome, verdict.is_cost, verdict.record),
        hidden_bias=phrases.hidden_bias(verdict),
        personalising=phrases.personalising(verdict, partial(_named, column=column)),
        against_today=against_today,
        base=base,
        upper=upper,
        judged=(verdict.judged or verdict.adopted) and isfinite(verdict.lower_bound),
        chart=Chart.of([headline], verdict.required * scale, "%" if base else ""),
        rivals=rivals_of(verdict),
        groups=groups_chart(best.groups),
        actions=[(_named(each.action, column), each) for each in verdict.actions],
        priced=priced,
        limit=limit,
        across=Chart.axis([0, limit, best.baseline_spend, *(each.spend for each in priced)]),
        up=Chart.axis([0, *(each.gain for each in priced)]),
        changes=[(change, _moves(change, column)) for change in verdict.changes],
        overall=_moves(verdict.overall, column),
        mix=[(_named(action, column), share) for action, share in verdict.overall.after.items()],
        command=command_of(job, verdict.record) if verdict.record else None,
    )


def ranked(verdict: Conclusion) -> list[Finding]:
    """The best candidate's, then those with the highest bounds."""
    return sorted(
        verdict.findings, key=lambda f: (f is not verdict.finding, -f.lower_bound, -f.gain)
    )


def rivals_of(verdict: Conclusion) -> Chart:
    intervals = [
        Interval(
            each.candidate.name, each.gain, each.lower_bound, good=each.passes(verdict.required)
        )
        for each in ranked(verdict)[:_MOST_FINDINGS]
    ]
    word = "saving" if verdict.is_cost else "gain"
    return Chart.of(intervals, verdict.required, f"{word} in {verdict.outcome} per episode")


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
