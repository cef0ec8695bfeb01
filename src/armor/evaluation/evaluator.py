"""Everything that is said of one policy: estimates, bounds, risk and forecast."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple, TypeVar

import numpy as np

from armor import progress
from armor.estimators.drift import NextPeriod, next_period
from armor.estimators.registry import chosen, estimates
from armor.estimators.support import Diagnostics, diagnostics
from armor.estimators.target import Target
from armor.estimators.trace import UndefinedError
from armor.evaluation.finite_bounds import Planned
from armor.evaluation.intervals import Bounder
from armor.evaluation.remarks import leaves_support, policy_notes
from armor.evaluation.result import PolicyValue
from armor.evaluation.risk import Bounded, Risk, risk
from armor.evaluation.selection import Choice, safe_choice
from armor.logs.design import moving_target

Found = TypeVar("Found")
Ranged = TypeVar("Ranged", Bounded, NextPeriod, PolicyValue)

_PREFERRED = ("magic", "wdr", "cwpdis", "wis")
_CROSSED = "The bounds cross, so the propensities may not be the chances of the logged actions."
_INCOMPLETE = "Some returns are missing or cut off, which only the default interval allows for."
_NO_RANGE = "No range of returns was declared."
_UNSUPPORTED = "The policy often takes actions that the logger never does."


class Figures(NamedTuple):
    values: dict[str, float]
    undefined: dict[str, str]  # why each other estimate does not exist
    found: Diagnostics


def figures_of(target: Target) -> Figures:
    return Figures(*estimates(target, chosen(target)), diagnostics(target))


@dataclass(frozen=True, eq=False)
class Evaluator:
    baseline: Target
    baseline_value: float | None
    bounder: Bounder | None
    delta: float  # one policy's share
    incomplete: bool = False  # some returns are not known

    def evaluate(self, target: Target, figures: Figures) -> PolicyValue:
        """In units of reward; `as_costs` turns them into costs."""
        names, (values, undefined, found) = chosen(target), figures

        def attempt(name: str, compute: Callable[[], Found]) -> Found | None:
            progress.stage(f"Bounding {target.name}")
            try:
                return compute()
            except UndefinedError as error:
                undefined[name] = str(error)
                return None

        interval = attempt("interval", lambda: self._interval(target, found))
        estimator = attempt("estimate", lambda: recommended(target, values, found, interval))
        estimate = None
        if estimator:
            estimate = float(np.clip(values[estimator], *(interval or _limits(target))))
        share, gain = target.prepared.methods.risk, None
        if estimate is not None and self.baseline_value is not None:
            gain = estimate - self.baseline_value
        gain_bound = attempt("gain_lower_bound", lambda: self._gain(target, found))
        if gain is not None and gain_bound is not None:
            gain = max(gain, gain_bound)
        tail = attempt("risk", lambda: self._risk(target, share)) if share else None
        forecast = None
        if target.log.time is not None and not target.prepared.methods.confounding:
            forecast = attempt("forecast", lambda: self._forecast(target, found))
        return PolicyValue(
            name=target.name,
            estimate=estimate,
            estimator=estimator,
            lower_bound=interval and interval[0],
            upper_bound=interval and interval[1],
            gain=gain,
            gain_lower_bound=gain_bound,
            estimates={name: values.get(name) for name in names},
            undefined=undefined,
            diagnostics=found,
            notes=policy_notes(target, found, forecast),
            risk=tail,
            forecast=forecast,
        )

    def select(self, targets: Sequence[Target], values: Sequence[PolicyValue]) -> Choice:
        try:
            for target, value in zip(targets, values, strict=True):
                bounder = self._fit_for(target, value.diagnostics)
        except UndefinedError as error:
            return Choice(None, f"The log cannot tell which is best. {error}")
        middles = [
            value.estimate if value.estimate is not None else value.lower_bound for value in values
        ]
        leader = int(np.argmax([-inf if middle is None else middle for middle in middles]))
        return safe_choice(targets, targets[leader], bounder, self.delta * len(targets))

    def _interval(self, target: Target, found: Diagnostics) -> tuple[float, float]:
        bounder = self._fit_for(target, found)
        ends = [bounder.value(target, sign, self.delta / 2) for sign in (1, -1)]
        lower, upper = np.clip(ends, *_limits(target)).tolist()
        if lower > upper:
            raise UndefinedError(_CROSSED)
        return lower, upper

    def _risk(self, target: Target, share: float) -> Risk:
        self._require_plain_log(target)
        return risk(target, share, self.delta)

    def _require_plain_log(self, target: Target) -> None:
        if self.incomplete:
            raise UndefinedError(_INCOMPLETE)
        exact = self.bounder and self.bounder.guarantee != "approximate"
        if exact and target.log.design.logger == "changed" and "time" in target.log.settings:
            raise UndefinedError("The logger changes along the log, which only the default allows.")

    def _gain(self, target: Target, found: Diagnostics) -> float:
        bounder = self._fit_for(target, found)
        if target.policy is self.baseline.policy:
            return 0.0
        _refuse_a_moving_target(self.baseline)
        if bounder.guarantee == "approximate":
            self._fit_for(self.baseline, diagnostics(self.baseline))
        low, high = _limits(target)
        return max(bounder.gain(target, self.baseline, self.delta), low - high)

    def _forecast(self, target: Target, found: Diagnostics) -> NextPeriod:
        if leaves_support(target, found):
            raise UndefinedError(_UNSUPPORTED)
        return next_period(target, self.delta / 2)

    def _fit_for(self, target: Target, found: Diagnostics) -> Bounder:
        """The bounder, unless it needs support that is plainly lacking."""
        if self.bounder is None:
            raise UndefinedError(_NO_RANGE)
        _refuse_a_moving_target(target)
        if not isinstance(self.bounder, Planned):
            self._require_plain_log(target)
        if self.bounder.guarantee == "approximate" and leaves_support(target, found):
            raise UndefinedError(_UNSUPPORTED)
        return self.bounder


def _refuse_a_moving_target(target: Target) -> None:
    if error := moving_target(target.log, target.policy):
        raise UndefinedError(f"{error.problem} {error.cure}")


def recommended(
    target: Target,
    values: dict[str, float],
    found: Diagnostics,
    interval: tuple[float, float] | None = None,
) -> str:
    """The first consistent, low-variance estimator that the interval does not contradict."""
    if leaves_support(target, found):
        raise UndefinedError(_UNSUPPORTED)
    if target.acts_as_logged and "is" in values:
        return "is"
    # Without weights or a model, CWPDIS counts the rest of the episode as 0.
    names = [
        name for name in _PREFERRED if name in values and (name != "cwpdis" or "wis" in values)
    ]
    if target.prepared.layout.longest == 1 and "wdr" in names:
        names.remove("magic")  # in one step the weights are light, so it would only add bias
    if not names:
        raise UndefinedError("No episode carries any weight, and there is no model.")
    low, high = interval or _limits(target)
    slack = 1e-9 * abs(values[names[0]])
    return min(names, key=lambda name: max(slack, low - values[name], values[name] - high))


def value_of(target: Target, figures: Figures | None = None) -> float | None:
    """One estimate alone, as for a baseline."""
    if target.acts_as_logged:
        return figures.values["is"] if figures else float(target.trace.returns.mean())
    values, _, found = figures or (*estimates(target, _PREFERRED), diagnostics(target))
    try:
        return values[recommended(target, values, found)]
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


def _limits(target: Target) -> tuple[float, float]:
    return target.prepared.question.return_limits(target.log) or (-inf, inf)
