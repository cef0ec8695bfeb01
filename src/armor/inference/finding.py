"""What a test found out about one candidate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from armor.policies.base import Policy
from armor.result import NOT_JSON

Guarantee: TypeAlias = Literal["finite-sample", "approximate"]
Kind: TypeAlias = Literal["guardrail", "budget", "protect"]

_CAUTION = 0.3  # margins, taken off each gain when choosing among candidates that passed
_LEAST_PROVEN = 0.15  # of the best bound, for a bolder candidate to be chosen over that one


@dataclass(frozen=True, eq=False)
class Share:
    """One fixed sequence of a plan, for the record."""

    delta: float
    candidates: Sequence[str]
    claims: Sequence[str]  # their outcomes, in the order of testing
    thresholds: Sequence[Sequence[float]]  # candidates × claims
    episodes: int


@dataclass(frozen=True)
class Candidate:
    name: str
    policy: Policy = field(metadata=NOT_JSON)


@dataclass(frozen=True, kw_only=True)
class DataNeed:
    """A state and action where more data would raise the bound."""

    state: str
    action: str
    visits: int
    worth: float  # about how much of the gap between the gain and its bound is due to this pair


@dataclass(frozen=True, kw_only=True)
class Guarded:
    """A claim beside the reward's, which holds if `lower_bound` is above `required`.

    A guardrail's gain is signed so that more is better. A budget's is what is left of it. For a
    protected column it is that of the `group` most at risk, and the bound is on every group's.
    """

    column: str
    gain: float
    lower_bound: float
    required: float
    kind: Kind = "guardrail"
    group: str | None = None
    margin: float = field(default=0.0, metadata=NOT_JSON)
    centred: bool = field(default=True, metadata=NOT_JSON)


@dataclass(frozen=True, kw_only=True)
class Budgeted:
    """The mean per episode of the price, or of the uses of some actions."""

    what: str
    limit: float
    spend: float
    upper_bound: float
    holds: bool


@dataclass(frozen=True, kw_only=True)
class GroupGain:
    """The gain over the baseline in the episodes that have one label."""

    column: str
    label: str  # empty for a missing value
    episodes: int  # among those tested
    gain: float | None
    lower_bound: float
    upper_bound: float
    unchanged: bool = False  # the policy leaves this group to the baseline


@dataclass(frozen=True, kw_only=True, eq=False)
class Finding:
    """Figures are returns in the log's units, and a gain is a saving where rewards are costs."""

    candidate: Candidate
    gain: float
    lower_bound: float
    delta: float  # the share spent on this candidate
    episodes: int  # those that the test used
    effective_episodes: float | None = None
    largest_weight: float | None = None
    standard_error: float | None = None
    margin: float | None = None  # about how far the gain had to exceed what was required
    caveat: str = ""  # why the test declined to give a useful bound
    guardrails: tuple[Guarded, ...] = ()
    budgets: tuple[Budgeted, ...] = ()
    groups: tuple[GroupGain, ...] = ()  # of the best candidate only
    spend: float | None = None  # the mean price per episode, as estimated
    baseline_spend: float | None = None
    uncapped_gain: float | None = None  # an estimate, which nothing bounds
    worst_model_gain: float | None = None  # the certificate's upper bracket
    data_needs: tuple[DataNeed, ...] = ()
    test: str = ""  # which one decided, where there were several
    veto: str = ""  # why it may not be adopted, whatever its bound
    chosen: bool = field(default=False, metadata=NOT_JSON)  # the vetoes were applied to this one
    centred: bool = field(default=True, metadata=NOT_JSON)
    share: Share | None = field(default=None, metadata=NOT_JSON)

    @classmethod
    def of(
        cls,
        candidate: Candidate,
        claims: Sequence[Any],
        evidence: Sequence[Any],
        bounds: Sequence[float],
        level: float,
        share: Share,
    ) -> Finding:
        """From each `Claim`, its `Evidence` and its bound, with the reward's last."""
        *others, (_, _, main, bound) = zip(share.claims, claims, evidence, bounds, strict=True)
        guardrails = (
            Guarded(
                column=name,
                gain=own.gain,
                lower_bound=lower,
                required=claim.required,
                kind=claim.kind,
                group=getattr(own, "group", None),
                margin=own.margin(level),
                centred=own.centred,
            )
            for name, claim, own, lower in others
        )
        return cls(
            candidate=candidate,
            gain=main.gain,
            lower_bound=bound,
            delta=level,
            episodes=share.episodes,
            effective_episodes=main.effective_episodes,
            largest_weight=main.largest_weight,
            standard_error=main.standard_error,
            margin=main.margin(level),
            caveat=next((own.caveat for own in evidence if own.caveat), ""),
            guardrails=tuple(guardrails),
            centred=main.centred,
            share=share,
        )

    def passes(self, required: float) -> bool:
        held = all(guarded.lower_bound > guarded.required for guarded in self.guardrails)
        return held and self.lower_bound > required and not self.veto

    @property
    def usual_margin(self) -> float:
        return max(self.margin or self.gain - self.lower_bound, 1e-300)


def best_of(findings: Sequence[Finding], required: float) -> Finding:
    """The one to adopt, or else the one that came closest. Their bounds must hold together."""
    if chosen := [finding for finding in findings if finding.chosen]:
        return chosen[0]
    if not (passed := [finding for finding in findings if finding.passes(required)]):
        return max(findings, key=lambda f: (not f.caveat, (f.gain - required) / f.usual_margin))
    least = _LEAST_PROVEN * max(finding.lower_bound - required for finding in passed)
    proven = (finding for finding in passed if finding.lower_bound - required >= least)
    return max(proven, key=lambda finding: finding.gain - _CAUTION * (finding.margin or 0))
