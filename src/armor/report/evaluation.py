"""What `evaluate` returns."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from armor.atomic import replacing
from armor.errors import InputError
from armor.estimators.drift import NextPeriod
from armor.estimators.settings import Methods
from armor.evaluation.result import PolicyValue
from armor.evaluation.risk import Bounded
from armor.evaluation.selection import Choice
from armor.inference.finding import Guarantee
from armor.inference.power import MOST_GROWTH, Precision
from armor.models.propensities import Calibration
from armor.report.accounts import accounts, groups, groups_chart
from armor.report.charts import Chart, Interval
from armor.report.pages import command_of, rendered
from armor.report.phrases import outcome_of
from armor.report.result import Result, scalars
from armor.report.text import bullets, figure, grid, group, section, text

if TYPE_CHECKING:
    from rich.console import RenderableType

_FIGURES = {"estimate": "estimate", "interval": "interval", "gain_lower_bound": "bound on the gain"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evaluation(Result):
    """All the policies' intervals hold together with probability 1 − `delta`.

    So do all their gains' bounds, and all their bounds on risk. Each selection errs with
    probability at most `delta`.
    """

    policies: tuple[PolicyValue, ...]
    delta: float
    guarantee: Guarantee | None  # None if there are no bounds
    bound: str | None
    baseline_name: str
    baseline_value: float | None
    selection: Choice | None  # with several policies
    fair_selection: Choice | None  # with a gap too
    outcome: str  # the reward column
    is_cost: bool
    episodes: int
    steps: int
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]
    calibration: Calibration | None  # of estimated propensities
    record: Mapping[str, Any] = field(default_factory=dict)  # settings and version

    def __getitem__(self, name: str) -> PolicyValue:
        return {policy.name: policy for policy in self.policies}[name]

    def __rich__(self) -> RenderableType:
        parts: list[RenderableType] = [text(headline(self), "bold"), "", _summary(self)]
        if lines := conclusions(self):
            parts += ["", bullets(lines)]
        names = [policy.name for policy in self.policies]
        parts.append(section("Estimators", grid(estimator_rows(self), ["", *names])))
        if rows := list(outlook_rows(self)):
            parts.append(
                section("Risk and forecast", grid(rows, ["Policy", "", "Estimate", "Interval"]))
            )
        for policy in self.policies:
            parts.append(section(f"About {policy.name}", bullets(remarks(policy))))
            if money := accounts(policy, policy.protected):
                parts += ["", grid(money)]
            if policy.groups:
                parts.append(groups(policy.groups))
        parts.append(section("Assumptions", bullets(self.assumptions)))
        return group(*parts)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write evaluation.json and report.html, replacing only an earlier evaluation's."""
        folder = Path(folder)
        record, report = folder / "evaluation.json", folder / "report.html"
        if (folder / "verdict.json").exists() or (report.exists() and not record.exists()):
            problem = "This file is not from an earlier evaluation, and would be replaced."
            raise InputError(problem, "Choose another folder for --out.", file=str(report))
        with replacing(report) as html, replacing(record) as draft:
            html.write_text(self._repr_html_(whole=True), "utf-8")
            draft.write_text(json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n", "utf-8")

    def _repr_html_(self, *, whole: bool = False) -> str:
        gains = [
            Interval(p.name, p.gain, p.gain_lower_bound, good=_beats(p)) for p in self.policies
        ]
        return rendered(
            "evaluation.html",
            whole=whole,
            result=self,
            headline=headline(self),
            conclusions=conclusions(self),
            estimator_rows=estimator_rows(self),
            outlook_rows=list(outlook_rows(self)),
            remarks=remarks,
            sentence=_sentence(self),
            word="saving" if self.is_cost else "gain",
            values=self._chart(),
            gains=Chart.of(gains, 0.0),
            accounts=accounts,
            groups_chart=groups_chart,
            needs={policy.name: _more_data(policy, self) for policy in self.policies},
            command=command_of("evaluate", self.record, Methods()) if self.record else None,
        )

    def __repr__(self) -> str:
        shown = [f"{each.name!r}: {figure(each.estimate)}" for each in self.policies[:3]]
        estimates = ", ".join(shown + ["..."] * (len(self.policies) > 3))
        return f"Evaluation(estimates={{{estimates}}}, episodes={self.episodes})"

    def _rows(self) -> list[dict[str, Any]]:
        return [scalars(policy) for policy in self.policies]

    def _chart(self) -> Chart:
        values = [Interval(p.name, p.estimate, p.lower_bound, p.upper_bound) for p in self.policies]
        return Chart.of(values, self.baseline_value, f"{self.outcome} (dashed: the baseline)")


def headline(result: Evaluation) -> str:
    total = "" if result.steps == result.episodes else "total "
    direction = "; less is better" if result.is_cost else ""
    outcome = outcome_of(result.outcome, result.is_cost, result.record)
    return f"Mean {total}{outcome}, from {result.episodes:,} episodes{direction}"


def conclusions(result: Evaluation) -> list[str]:
    lines = []
    if result.guarantee:
        together = " together" if len(result.policies) > 1 else ""
        lines.append(
            f"Bounds are {result.guarantee} ({result.bound}), and hold{together} with probability "
            f"{1 - result.delta:.10g}."
        )
    for kind, choice in (("Safe", result.selection), ("Fair", result.fair_selection)):
        if choice:
            lines.append(f"{kind} selection: {choice.reason}")
    return [*lines, *result.notes]


def estimator_rows(result: Evaluation) -> list[list[str]]:
    return [
        [name, *(_figure(policy.estimates[name]) for policy in result.policies)]
        for name in result.policies[0].estimates
    ]


def outlook_rows(result: Evaluation) -> Iterator[list[str]]:
    for policy in result.policies:
        ranges: dict[str, Bounded | NextPeriod] = {}
        if risk := policy.risk:
            worst = f"worst {100 * risk.share:g}%"
            ranges = {f"edge of the {worst}": risk.quantile, f"mean of the {worst}": risk.tail_mean}
        if policy.forecast:
            ranges["next period (approximate)"] = policy.forecast
        for label, ranged in ranges.items():
            interval = _interval(ranged.lower_bound, ranged.upper_bound)
            yield [policy.name, label, _figure(ranged.estimate), interval]


def remarks(policy: PolicyValue) -> list[str]:
    """Its notes, then what is undefined, with each reason given once."""
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in policy.undefined.items():
        names_by_reason.setdefault(reason, []).append(_FIGURES.get(name, name))
    missing = (f"No {', '.join(names)}. {reason}" for reason, names in names_by_reason.items())
    return [*policy.notes, *missing]


def _summary(result: Evaluation) -> RenderableType:
    gain = "Saving" if result.is_cost else "Gain"
    rows = [
        [
            policy.name,
            _figure(policy.estimate) + (f" ({policy.estimator})" if policy.estimator else ""),
            _interval(policy.lower_bound, policy.upper_bound),
            _figure(policy.gain, signed=True),
            _figure(policy.gain_lower_bound, signed=True),
        ]
        for policy in result.policies
    ]
    rows.append([result.baseline_name, _figure(result.baseline_value), "", "(baseline)", ""])
    return grid(rows, ["Policy", "Estimate", "Interval", gain, f"{gain} is at least"])


def _figure(value: float | None, *, signed: bool = False) -> str:
    if value is not None and abs(value) >= 1e15:
        return f"{value:.3g}"
    return "undefined" if value is None else figure(value, signed=signed)


def _interval(lower: float | None, upper: float | None) -> str:
    return "undefined" if lower is None else f"{_figure(lower)} to {_figure(upper)}"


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
