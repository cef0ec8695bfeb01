"""What a test found out about one candidate."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from armor.policies.base import Policy
from armor.result import NOT_JSON

Guarantee: TypeAlias = Literal["finite-sample", "approximate"]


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
    """The gain on another outcome, signed so that more is better."""

    column: str
    gain: float
    lower_bound: float
    required: float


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
    worst_model_gain: float | None = None  # the certificate's upper bracket
    data_needs: tuple[DataNeed, ...] = ()

    def passes(self, required: float) -> bool:
        held = all(guarded.lower_bound > guarded.required for guarded in self.guardrails)
        return held and self.lower_bound > required
