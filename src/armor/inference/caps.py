"""Where to stop the control variate. Every cap is valid, so this choice affects only power.

A low cap lifts the scores' floor, which lets the bet stake more. But an episode that meets the cap
keeps the noise of its later weights, which is large when returns lie near the top of their range.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import hypot, sqrt

from armor.inference.scoring import Paired

_HARMLESS = 0.15  # a cap of this × spread × √units hardly restrains the bet
_FLOOR_COST = 2.7  # in the bound, of a floor of −1, over that of a spread of 1/√units
_QUIET = 1.1  # times the uncapped spread; a higher cap has little left to remove
_DOUBLINGS = 5


@dataclass(frozen=True)
class Caps:
    """What the training episodes show of one policy's scores."""

    peak: float  # no training episode meets a higher cap
    spread: float  # with no cap
    tried: dict[float, tuple[float, float]]  # each cap's spread and floor

    @classmethod
    def of(cls, training: Paired) -> Caps:
        peak, episodes = training.peak, len(training.returns)
        uncapped = training.scores(peak)
        # One imagined score of 1 keeps the guess sane on a small or quiet training part.
        caps = cls(peak, sqrt((uncapped @ uncapped + 1) / (episodes + 1)), {})
        lowest, uncapped_spread = caps._harmless(episodes), float(uncapped.std())
        for doublings in range(_DOUBLINGS + 1):
            cap = min(peak, lowest * 2**doublings)
            spread = float(training.scores(cap).std()) if cap < peak else uncapped_spread
            caps.tried[cap] = spread, training.floor(cap)
            if spread <= _QUIET * uncapped_spread:
                break
        return caps

    def best(self, units: int) -> float:
        def cost(cap: float) -> float:
            spread, floor = self.tried[cap]
            return hypot(spread * sqrt(units), _FLOOR_COST * floor)

        return max(self._harmless(units), min(self.tried, key=cost))

    def _harmless(self, units: int) -> float:
        return min(self.peak, max(1.0, _HARMLESS * self.spread * sqrt(units)))
