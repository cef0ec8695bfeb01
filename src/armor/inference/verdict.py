"""The answer: adopt this policy, or keep yours."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from armor.inference.finding import Finding, Guarantee, Share
from armor.policies.base import Policy
from armor.result import NOT_JSON


@dataclass(frozen=True, kw_only=True)
class Change:
    """How the candidate differs from the baseline in one state or group of states."""

    where: str
    share: float  # of logged steps
    moved: float  # the probability that shifts to other actions
    before: dict[str, float]
    after: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class ActionResult:
    """What followed one action in the log."""

    action: str
    steps: int
    mean: float | None  # of the known outcomes of those steps, as logged
    missing: float  # the share whose outcome is unknown
    spend: float | None  # the mean price


@dataclass(frozen=True, kw_only=True)
class Personalising:
    """The best rule by state that was tested, against the best single action. Estimates."""

    action: str
    action_gain: float
    rule_gain: float
    better: Literal["rule", "action", "unclear"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Conclusion:
    """A verdict's fields.

    Figures are in the log's units, and describe the best candidate even on keep.
    """

    adopted: bool
    reason: str
    gain: float
    lower_bound: float
    judged: bool  # false if the estimate rests on too little, or was vetoed, to mean anything
    upper_estimate: float | None  # the other end of the interval, which is only approximate
    lift: float | None  # the gain over the baseline's value, where that is plainly above 0
    required: float  # the gain that the lower bound had to exceed
    delta: float
    guarantee: Guarantee
    assumptions: tuple[str, ...]
    policy: Policy = field(metadata=NOT_JSON)  # what to run: on keep, the baseline

    outcome: str  # the reward column
    is_cost: bool
    baseline_name: str
    baseline: Policy = field(metadata=NOT_JSON)
    baseline_value: float | None  # an estimate; None where the log cannot give one
    candidate_value: float | None
    finding: Finding  # the best candidate's
    findings: tuple[Finding, ...]  # every candidate that was tested
    plan: tuple[Share, ...]  # how δ was shared
    changes: tuple[Change, ...]  # the largest first, at most 50
    overall: Change  # over all logged decisions
    actions: tuple[ActionResult, ...]  # the commonest first, at most 50
    sampled: bool  # the actions and the changes are those of the first shard
    plain_trial: bool  # everyone had the same chances, so the actions' means compare
    personalising: Personalising | None
    episodes: int
    more_episodes: int | None  # on keep, the size of a new log that would settle it, if any would
    # How far an unlogged factor could move the odds of an action before the gain fails, about.
    breaking_point: float | None = None
    confounding: float | None = None  # how far the gain was required to withstand
    strongest_confounder: tuple[str, float] | None = None  # the same for a logged column, left out
    record: Mapping[str, Any] = field(default_factory=dict)  # data, settings and version
    # What the neural search found, unless it was adopted.
    uncertified: Policy | None = field(default=None, metadata=NOT_JSON)
