"""How far below the gain a bound will lie, and how many episodes bring it above the bar."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil, floor, hypot, log, log10, sqrt
from statistics import NormalDist

MOST_GROWTH = 100  # of a log; an estimate so near the bar is too noisy to plan by
_MOST_EPISODES = 1e13


def predicted_margin(
    standard_error: float, worst_pull: float, delta: float, *, drifting: bool = False
) -> float:
    errors = sqrt(2 * log(2 / delta)) if drifting else -NormalDist().inv_cdf(delta)
    return hypot(errors * standard_error, log(1 / delta) * worst_pull)


@dataclass(frozen=True)
class Precision:
    """A test on a log of one size, from which that on any other follows.

    The margin has two parts. That of the noise falls as 1/√episodes, and that of the worst outcome
    which the log might have missed as 1/episodes.
    """

    episodes: float
    standard_error: float
    noise: float
    pull: float = 0.0

    @classmethod
    def of(
        cls, episodes: float, error: float, margin: float, delta: float, *, drifting: bool = False
    ) -> Precision:
        """From a margin at the level `delta`, as `predicted_margin` gives it."""
        noise = min(predicted_margin(error, 0, delta, drifting=drifting), margin)
        return cls(episodes, error, noise, sqrt(margin**2 - noise**2))

    def power(self, gap: float, episodes: float) -> float:
        """The chance of passing, for a gain that truly lies `gap` above the bar."""
        share = self.episodes / episodes
        margin = hypot(self.noise * sqrt(share), self.pull * share)
        return NormalDist().cdf((gap - margin) / max(self.standard_error * sqrt(share), 1e-300))

    def episodes_needed(self, gap: float, power: float = 0.8) -> int | None:
        """To two significant figures, rounded up. None where no log would do."""
        low, high = 1.0, _MOST_EPISODES
        if not (gap > 0 and self.power(gap, high) >= power):
            return None
        for _ in range(40):
            middle = sqrt(low * high)
            low, high = (low, middle) if self.power(gap, middle) >= power else (middle, high)
        unit = 10 ** max(floor(log10(high)) - 1, 0)
        return int(ceil(high / unit) * unit)
