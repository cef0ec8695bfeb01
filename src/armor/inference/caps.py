"""Where to stop the control variate. Every cap is valid, so this choice affects only power.

A low cap lifts the scores' floor, which lets the bet stake more. But an episode that meets the cap
keeps the noise of its later weights, which is large when returns lie near the top of their range.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import hypot, sqrt

from armor.kernel.scores import Paired

_HARMLESS = 0.15  # a cap of this × spread × √units hardly restrains the bet
_FLOOR_COST = 2.7  # in the bound, of a floor of −1, over that of a spread of 1/√units
_QUIET = 1.1  # times the uncapped spread; a higher cap has little left to remove
_DOUBLINGS = 5
_PLAINLY_BETTER = 0.8  # of the spread, for a cap of 0: plain importance sampling
_ERRORS = 1.7  # in the bound


@dataclass(frozen=True)
class Caps:
    """What the training episodes show of one policy's scores."""

    peak: float  # no training episode meets a higher cap
    spread: float  # with no cap
    plain_spread: float  # with a cap of 0
    tried: dict[float, tuple[float, float]]  # each cap's spread and floor
    unfinished: float  # the share of episodes that score the floor

    @classmethod
    def of(cls, training: Paired) -> Caps:
        sides = (side for side in (training.candidate, training.baseline) if side is not None)
        peak = max(float(side.reach.max(initial=0)) for side in sides) + 1e-9
        uncapped, plain, episodes = training.scores(peak), training.scores(0), len(training.returns)
        # One imagined score of 1 keeps the guess sane on a small or quiet training part.
        spreads = (sqrt((each @ each + 1) / (episodes + 1)) for each in (uncapped, plain))
        cut = 0.0 if training.unfinished is None else float(training.unfinished.mean())
        caps = cls(peak, next(spreads), next(spreads), {}, cut)
        lowest, uncapped_spread = caps._harmless(episodes), float(uncapped.std())
        for doublings in range(_DOUBLINGS + 1):
            cap = min(peak, lowest * 2**doublings)
            spread = float(training.scores(cap).std()) if cap < peak else uncapped_spread
            caps.tried[cap] = spread, training.floor(cap)
            if spread <= _QUIET * uncapped_spread:
                break
        caps.tried[0.0] = caps.plain_spread, training.floor(0)
        return caps

    def best(self, units: int) -> float:
        def cost(cap: float) -> float:
            spread, floor = self.tried[cap]
            lost = -floor * self.unfinished * units / _ERRORS
            return hypot(spread * sqrt(units), _FLOOR_COST * floor) + lost

        if self.unfinished:
            return min(self.tried, key=cost)
        cap = min(filter(None, self.tried), key=cost)
        misleads = self.plain_spread < _PLAINLY_BETTER * self.tried[cap][0]
        return 0.0 if misleads else max(self._harmless(units), cap)

    def _harmless(self, units: int) -> float:
        return min(self.peak, max(1.0, _HARMLESS * self.spread * sqrt(units)))
