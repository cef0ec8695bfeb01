"""An evaluation on the terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from armor.estimators.drift import NextPeriod
from armor.evaluation.result import Evaluation, PolicyValue
from armor.evaluation.risk import Bounded
from armor.report.accounts import accounts, groups
from armor.report.text import bullets, figure, grid, section, text

_FIGURES = {"estimate": "estimate", "interval": "interval", "gain_lower_bound": "bound on the gain"}


def html(result: Evaluation) -> str:
    from armor.report.evaluation_page import fragment

    return fragment(result)


def terminal(result: Evaluation) -> Group:
    parts: list[RenderableType] = [text(headline(result), "bold"), "", _summary(result)]
    if lines := conclusions(result):
        parts += ["", bullets(lines)]
    names = [policy.name for policy in result.policies]
    parts.append(section("Estimators", grid(estimator_rows(result), ["", *names])))
    if rows := list(outlook_rows(result)):
        parts.append(
            section("Risk and forecast", grid(rows, ["Policy", "", "Estimate", "Interval"]))
        )
    for policy in result.policies:
        parts.append(section(f"About {policy.name}", bullets(remarks(policy))))
        if money := accounts(policy, policy.protected):
            parts += ["", grid(money)]
        if policy.groups:
            parts.append(groups(policy.groups))
    parts.append(section("Assumptions", bullets(result.assumptions)))
    return Group(*parts)


def headline(result: Evaluation) -> str:
    total = "" if result.steps == result.episodes else "total "
    direction = "; less is better" if result.is_cost else ""
    return f"Mean {total}{result.outcome}, from {result.episodes:,} episodes{direction}"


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
