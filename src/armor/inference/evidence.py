"""What every test provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, runtime_checkable

from armor.inference.claim import Claim
from armor.inference.finding import Guarantee
from armor.inference.power import predicted_margin
from armor.logs.log import Log
from armor.policies.base import Policy


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What some episodes say about one policy's gain, in the log's units."""

    gain: float
    standard_error: float
    lower_bound: Callable[[float], float]  # from δ
    worst_pull: float = 0.0  # how far one unit, seen or not, could lower the gain
    drifting: bool = False  # the bound allows for any drift, and is wider
    centred: bool = True  # small errors in the propensities hardly move the gain
    effective_episodes: float | None = None
    largest_weight: float | None = None
    caveat: str = ""  # why the test declines to give a useful bound

    def margin(self, delta: float) -> float:
        """About how far below the gain the bound lies."""
        return predicted_margin(self.standard_error, self.worst_pull, delta, drifting=self.drifting)


class Test(Protocol):
    """Made from training episodes, which it may use freely; then weighs policies on others.

    Every log that it gets has the claim's outcome as its reward.
    """

    guarantee: ClassVar[Guarantee]

    def assumptions(self) -> tuple[str, ...]: ...

    def weigh(self, policy: Policy, log: Log) -> Evidence: ...


@runtime_checkable
class ChunkedTest(Protocol):
    """A test that can also weigh a log a shard at a time."""

    def scorer(self, policy: Policy, units: int) -> Callable[[Log, int], Any]:
        """A function that pickles, from a shard and the units before it to a summary that adds."""

    def evidence(self, policy: Policy, summary: Any) -> Evidence: ...


MakeTest = Callable[[Log, Claim], Test]
