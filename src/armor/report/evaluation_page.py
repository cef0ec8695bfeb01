"""An evaluation as a page, and the files that it leaves behind."""

import json
from pathlib import Path

from armor.atomic import replacing
from armor.errors import InputError
from armor.estimators.settings import Methods
from armor.evaluation.result import Evaluation, PolicyValue
from armor.inference.power import MOST_GROWTH, Precision
from armor.report import evaluation as words
from armor.report.accounts import accounts, groups_chart
from armor.report.charts import Chart, Interval
from armor.report.pages import command_of, rendered


def page(result: Evaluation) -> str:
    return _html(result, whole=True)


def fragment(result: Evaluation) -> str:
    return _html(result, whole=False)


def save_evaluation(result: Evaluation, folder: Path) -> None:
    """Write evaluation.json and report.html, replacing only an earlier evaluation's."""
    record, report = folder / "evaluation.json", folder / "report.html"
    if (folder / "verdict.json").exists() or (report.exists() and not record.exists()):
        problem = "This file is not from an earlier evaluation, and would be replaced."
        raise InputError(problem, "Choose another folder for --out.", file=str(report))
    with replacing(report) as html, replacing(record) as draft:
        html.write_text(page(result), "utf-8")
        draft.write_text(json.dumps(result.to_dict(), indent=2, allow_nan=False) + "\n", "utf-8")


def _html(result: Evaluation, *, whole: bool) -> str:
    values = [Interval(p.name, p.estimate, p.lower_bound, p.upper_bound) for p in result.policies]
    gains = [Interval(p.name, p.gain, p.gain_lower_bound, good=_beats(p)) for p in result.policies]
    return rendered(
        "evaluation.html",
        whole=whole,
        result=result,
        words=words,
        sentence=_sentence(result),
        word="saving" if result.is_cost else "gain",
        values=Chart.of(values, result.baseline_value),
        gains=Chart.of(gains, 0.0),
        accounts=accounts,
        groups_chart=groups_chart,
        needs={policy.name: _more_data(policy, result) for policy in result.policies},
        command=command_of("evaluate", result.record, Methods()) if result.record else None,
    )


def _beats(policy: PolicyValue) -> bool:
    return policy.gain_lower_bound is not None and policy.gain_lower_bound > 0


def _sentence(result: Evaluation) -> str:
    rival = "the logging policy" if result.baseline_name == "logged" else result.baseline_name
    if all(policy.gain_lower_bound is None for policy in result.policies):
        return f"Estimates only: no policy's {'saving' if result.is_cost else 'gain'} has a bound"
    better = [policy.name for policy in result.policies if _beats(policy)]
    if len(result.policies) == 1:
        verb = "is" if better else "is not shown to be"
        return f"{result.policies[0].name} {verb} better than {rival}"
    if len(better) > 1:
        return f"{len(better)} of {len(result.policies)} policies are better than {rival}"
    return f"{better[0] + ' is' if better else 'No policy is shown to be'} better than {rival}"


def _more_data(policy: PolicyValue, result: Evaluation) -> str:
    """Margins fall about as 1/√episodes, where the log covers the policy."""
    if policy.gain is None or policy.gain_lower_bound is None:
        return ""
    if _beats(policy):
        return "No more data is needed to show that it is better."
    if (policy.diagnostics.unsupported or 0) > 0.01:
        return "More of the same data will not settle it: log the actions that it takes."
    if policy.gain <= 0:
        return "Its estimate is no better than the baseline's, so more data may not help it."
    margin = policy.gain - policy.gain_lower_bound
    more = Precision(result.episodes, margin / 2, margin).episodes_needed(policy.gain)
    if more is None or more > MOST_GROWTH * result.episodes:
        return "To show so small a difference would take over 100 times as many episodes."
    return f"If the estimate is right, a new log of about {more:,} episodes would show it."
