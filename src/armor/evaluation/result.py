"""What `evaluate` returns. Figures are in the log's units, and a gain in costs is a saving."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from armor.estimators.drift import NextPeriod
from armor.estimators.support import Diagnostics
from armor.evaluation.risk import Risk
from armor.evaluation.selection import Choice
from armor.inference.finding import Budgeted, GroupGain, Guarantee, Guarded
from armor.models.propensities import Calibration
from armor.result import Result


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


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evaluation(Result):
    """All the policies' intervals hold together with probability 1 − `delta`.

    So do all their gains' bounds, and all their bounds on risk. Each selection errs with
    probability at most `delta`.
    """

    view = "evaluation"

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
