"""Bounds on a policy's value and on its gain. Only valid pairings of bound and estimator exist."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar, Protocol

from armor.bounds import BOUNDS, Method
from armor.errors import InputError, suggest
from armor.estimators.prepared import PreparedLog
from armor.estimators.registry import ESTIMATORS, SCORES
from armor.estimators.target import Target
from armor.evaluation.approximate_bounds import Guarded, LargeSample, Resampled
from armor.evaluation.finite_bounds import FiniteSample, Planned
from armor.inference.finding import Guarantee

_ALIASES = {"wdr-bootstrap": ("percentile", "wdr"), "model-bootstrap": ("percentile", "am")}
_RESAMPLED = ("wis", "cwpdis", "wdr", "am")


class Bounder(Protocol):
    """`sign` is 1 for a lower bound and -1 for an upper. Figures are in units of reward."""

    guarantee: ClassVar[Guarantee]

    @property
    def name(self) -> str: ...

    def value(self, target: Target, sign: int, delta: float) -> float: ...

    def gain(self, target: Target, baseline: Target, delta: float) -> float: ...


def bounder_for(prepared: PreparedLog, planned: Callable[[], Planned | None]) -> Bounder | None:
    """None where nothing was asked for and no range was declared.

    `planned` gives the default, unless that cannot apply.
    """
    methods, log = prepared.methods, prepared.log
    discrete = log.continuous_action is None
    robust = "dr" if discrete else "pdis"
    if methods.bound is None:
        if methods.approximate or prepared.estimated:
            return Guarded(prepared, BOUNDS["student-t"], robust)
        if prepared.question.return_limits(log) is None:
            return None
        return planned() or FiniteSample(prepared, BOUNDS["betting"], "is")
    method, on = _named(methods.bound)
    name = method.name
    on = (methods.bound_on or on or ("is" if method.guaranteed else robust)).casefold()
    if on not in ESTIMATORS:
        raise InputError(f"There is no estimator named {on!r}.", suggest(on, ESTIMATORS))
    allowed = ("is", "pdis") if method.guaranteed else tuple(SCORES)
    allowed += _RESAMPLED if name == "percentile" else ()
    if on not in allowed:
        needs = "independent, unbiased scores with a floor" if method.guaranteed else "a mean"
        raise InputError(
            f"The {name} bound needs {needs}, and {on} is not that.",
            f"Use --bound-on {' or '.join(allowed)}.",
        )
    if not method.guaranteed:
        return Resampled(prepared, on) if on in _RESAMPLED else LargeSample(prepared, method, on)
    if prepared.estimated:
        raise InputError(
            f"The {name} bound guarantees nothing once propensities are estimated.",
            "Use an approximate bound: student-t, bca or wdr-bootstrap.",
        )
    prepared.question.required_limits(log)
    return FiniteSample(prepared, method, on)


def _named(bound: str | Method) -> tuple[Method, str | None]:
    """The bound, and the estimator that its name implies."""
    if isinstance(bound, Method):
        return bound, None
    if (asked := bound.casefold()) not in (known := [*BOUNDS, *_ALIASES]):
        raise InputError(f"There is no bound named {asked!r}.", suggest(asked, known))
    name, on = _ALIASES.get(asked, (asked, None))
    return BOUNDS[name], on
