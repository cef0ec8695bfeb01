"""Everything that is said of one policy: estimates, bounds, risk and forecast."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple, TypeVar

import numpy as np

from armor import progress
from armor.estimators.case import Case
from armor.estimators.drift import NextPeriod, next_period
from armor.estimators.registry import chosen, estimates
from armor.estimators.support import Diagnostics, diagnostics
from armor.estimators.trace import UndefinedError
from armor.policies.base import DEFER
from armor.safety.drift import propensities_drift
from armor.safety.evaluation import PolicyValue
from armor.safety.intervals import Bounder
from armor.safety.remarks import leaves_support, policy_notes
from armor.safety.risk import Bounded, risk
from armor.safety.selection import Choice, safe_choice

Found = TypeVar("Found")
Ranged = TypeVar("Ranged", Bounded, NextPeriod, PolicyValue)

_PREFERRED = ("magic", "wdr", "cwpdis", "wis")
_NO_RANGE = "No range of returns was declared."
_UNSUPPORTED = "The policy often takes actions that the logger never does."


class Figures(NamedTuple):
    values: dict[str, float]
    undefined: dict[str, str]  # why each other estimate does not exist
    found: Diagnostics


def figures_of(case: Case) -> Figures:
    return Figures(*estimates(case, chosen(case)), diagnostics(case))


@dataclass(frozen=True, eq=False)
class Appraiser:
    baseline: Case
    baseline_value: float | None
    bounder: Bounder | None
    delta: float  # one policy's share

    def appraise(self, case: Case, figures: Figures) -> PolicyValue:
        """In units of reward; `as_costs` turns them into costs."""
        names, (values, undefined, found) = chosen(case), figures

        def attempt(name: str, compute: Callable[[], Found]) -> Found | None:
            progress.stage(f"Bounding {case.name}")
            try:
                return compute()
            except UndefinedError as error:
                undefined[name] = str(error)
                return None

        interval = attempt("interval", lambda: self._interval(case, found))
        estimator = attempt("estimate", lambda: recommended(case, values, found, interval))
        estimate = values[estimator] if estimator else None
        share, gain = case.study.methods.risk, None
        if estimate is not None and self.baseline_value is not None:
            gain = estimate - self.baseline_value
        gain_bound = attempt("gain_lower_bound", lambda: self._gain(case, found))
        tail = attempt("risk", lambda: risk(case, share, self.delta)) if share else None
        forecast = None
        if case.log.time is not None:
            forecast = attempt("forecast", lambda: self._forecast(case, found))
        return PolicyValue(
            name=case.name,
            estimate=estimate,
            estimator=estimator,
            lower_bound=interval and interval[0],
            upper_bound=interval and interval[1],
            gain=gain,
            gain_lower_bound=gain_bound,
            estimates={name: values.get(name) for name in names},
            undefined=undefined,
            diagnostics=found,
            notes=policy_notes(case, found, forecast),
            risk=tail,
            forecast=forecast,
        )

    def select(self, cases: Sequence[Case], values: Sequence[PolicyValue]) -> Choice:
        try:
            for case, value in zip(cases, values, strict=True):
                bounder = self._fit_for(case, value.diagnostics)
        except UndefinedError as error:
            return Choice(None, f"The log cannot tell which is best. {error}")
        middles = [
            value.estimate if value.estimate is not None else value.lower_bound for value in values
        ]
        leader = int(np.argmax([-inf if middle is None else middle for middle in middles]))
        return safe_choice(cases, cases[leader], bounder, self.delta * len(cases))

    def _interval(self, case: Case, found: Diagnostics) -> tuple[float, float]:
        bounder = self._fit_for(case, found)
        ends = [bounder.value(case, sign, self.delta / 2) for sign in (1, -1)]
        lower, upper = np.clip(ends, *_limits(case)).tolist()
        return lower, upper

    def _gain(self, case: Case, found: Diagnostics) -> float:
        bounder = self._fit_for(case, found)
        if case.policy is self.baseline.policy:
            return 0.0
        _refuse_a_moving_target(self.baseline)
        if bounder.guarantee == "approximate":
            self._fit_for(self.baseline, diagnostics(self.baseline))
        return bounder.gain(case, self.baseline, self.delta)

    def _forecast(self, case: Case, found: Diagnostics) -> NextPeriod:
        if leaves_support(case, found):
            raise UndefinedError(_UNSUPPORTED)
        return next_period(case, self.delta / 2)

    def _fit_for(self, case: Case, found: Diagnostics) -> Bounder:
        """The bounder, unless it needs support that is plainly lacking."""
        if self.bounder is None:
            raise UndefinedError(_NO_RANGE)
        _refuse_a_moving_target(case)
        if self.bounder.guarantee == "approximate" and leaves_support(case, found):
            raise UndefinedError(_UNSUPPORTED)
        return self.bounder


def _refuse_a_moving_target(case: Case) -> None:
    """Bets in order of time need one value throughout, which a changing logger does not have."""
    follows_logger = case.is_logger or DEFER in getattr(case.policy, "keys", ())
    if follows_logger and case.log.time is not None and propensities_drift(case.log):
        raise UndefinedError(
            "The logger changes along the log. Give a fixed --baseline and --policy; or say "
            "--time '' to mean the logger's average."
        )


def recommended(
    case: Case,
    values: dict[str, float],
    found: Diagnostics,
    interval: tuple[float, float] | None = None,
) -> str:
    """The first consistent, low-variance estimator that the interval does not contradict."""
    if leaves_support(case, found):
        raise UndefinedError(_UNSUPPORTED)
    # Without weights or a model, CWPDIS counts the rest of the episode as 0.
    names = [
        name for name in _PREFERRED if name in values and (name != "cwpdis" or "wis" in values)
    ]
    if case.study.layout.longest == 1 and "wdr" in names:
        names.remove("magic")  # in one step the weights are light, so it would only add bias
    if not names:
        raise UndefinedError("No episode carries any weight, and there is no model.")
    low, high = interval or _limits(case)
    slack = 1e-9 * abs(values[names[0]])
    return min(names, key=lambda name: max(slack, low - values[name], values[name] - high))


def value_of(case: Case, figures: Figures | None = None) -> float | None:
    """One estimate alone, as for a baseline."""
    if case.is_logger:
        return figures.values["is"] if figures else float(case.trace.returns.mean())
    values, _, found = figures or (*estimates(case, _PREFERRED), diagnostics(case))
    try:
        return values[recommended(case, values, found)]
    except UndefinedError:
        return None


def negated(value: float | None) -> float | None:
    return None if value is None else 0.0 - value


def as_costs(value: PolicyValue) -> PolicyValue:
    """Values change sign and their bounds change places. A gain stays a gain."""
    tail, forecast = value.risk, value.forecast
    if tail:
        tail = replace(tail, quantile=_flipped(tail.quantile), tail_mean=_flipped(tail.tail_mean))
    return replace(
        _flipped(value),
        estimates={name: negated(estimate) for name, estimate in value.estimates.items()},
        risk=tail,
        forecast=forecast and _flipped(forecast),
    )


def _flipped(ranged: Ranged) -> Ranged:
    ends = {"lower_bound": negated(ranged.upper_bound), "upper_bound": negated(ranged.lower_bound)}
    return replace(ranged, estimate=negated(ranged.estimate), **ends)  # type: ignore[arg-type]


def _limits(case: Case) -> tuple[float, float]:
    return case.study.question.return_limits(case.log) or (-inf, inf)
