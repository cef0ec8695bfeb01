"""What `evaluate` finds of one policy. A gain in costs is a saving."""

from dataclasses import dataclass

from armor.estimators.drift import NextPeriod
from armor.estimators.support import Diagnostics
from armor.evaluation.risk import Risk
from armor.inference.finding import Budgeted, GroupGain, Guarded


@dataclass(frozen=True, kw_only=True)
class PolicyValue:
    name: str
    estimate: float | None  # the recommended one
    estimator: str | None  # which one that is
    lower_bound: float | None
    upper_bound: float | None
    gain: float | None  # over the baseline
    gain_lower_bound: float | None
    estimates: dict[str, float | None]
    undefined: dict[str, str]  # why any figure is None
    diagnostics: Diagnostics
    notes: tuple[str, ...]
    risk: Risk | None = None
    forecast: NextPeriod | None = None
    spend: float | None = None  # the mean price per episode, as estimated
    baseline_spend: float | None = None
    uncapped_gain: float | None = None
    budgets: tuple[Budgeted, ...] = ()
    groups: tuple[GroupGain, ...] = ()
    protected: tuple[Guarded, ...] = ()
