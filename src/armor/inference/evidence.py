"""What every test provides."""

from collections.abc import Callable
from dataclasses import dataclass
from math import hypot, log
from statistics import NormalDist
from typing import ClassVar, Protocol

from armor.inference.finding import Guarantee
from armor.logs.log import Log
from armor.logs.question import Question
from armor.policies.base import Policy


@dataclass(frozen=True, kw_only=True)
class Aim:
    """The comparison that a test must make."""

    question: Question
    baseline: Policy
    required: float = 0.0  # the gain that must be exceeded
    benchmark: float | None = None  # a fixed value that stands in for the baseline's


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What some episodes say about one policy's gain, in the log's units."""

    gain: float
    standard_error: float
    lower_bound: Callable[[float], float]  # from δ
    worst_pull: float = 0.0  # how far one unit, seen or not, could lower the gain
    effective_episodes: float | None = None
    largest_weight: float | None = None
    caveat: str = ""  # why the test declines to give a useful bound

    def margin(self, delta: float) -> float:
        """About how far below the gain the bound lies."""
        normal = -NormalDist().inv_cdf(delta) * self.standard_error
        return hypot(normal, log(1 / delta) * self.worst_pull)


class Test(Protocol):
    """Made from training episodes, which it may use freely; then weighs policies on others."""

    guarantee: ClassVar[Guarantee]
    aim: Aim

    def __init__(self, train: Log, aim: Aim) -> None: ...

    def assumptions(self) -> tuple[str, ...]: ...

    def weigh(self, policy: Policy, log: Log) -> Evidence: ...
