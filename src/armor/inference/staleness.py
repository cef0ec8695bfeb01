"""Whether a gain shown over the whole log holds at its end, and at its start."""

from __future__ import annotations

from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist

import numpy as np

from armor.kernel.arrays import Floats
from armor.logs.periods import PERIODS

_SIGN_OF_CHANGE = 2.5  # standard errors, before a stretch must pass by itself
_SIGN_AMONG_MANY = 3.0  # the same for short stretches, and where only the rows give an order
_STALE = (
    "the logger may have changed, and the latest {:.0%} of the log does not bear the gain out. "
    "Give a fixed --baseline, or say --baseline logged to mean the logger's past average"
)
_UNRIPE = (
    "the latest episodes show lower returns and a larger gain, as when outcomes are still to "
    "come, and the earliest do not bear the gain out. Give --wait, the longest that an outcome "
    "takes; or --wait 0 if all are in"
)


@dataclass(frozen=True, eq=False)
class Stretches:
    """For each period in turn: its episodes, and the sums of scores, returns and their squares."""

    sums: Floats
    inflation: float  # of standard errors, by clusters
    required: float
    delta: float

    def stale(self, *, timed: bool) -> str:
        """Why the gain may not hold against the logger as it is now, if it may not."""
        for periods in (PERIODS // 2**halvings for halvings in range(1, 7)):
            start = min(PERIODS - periods, int(np.flatnonzero(self.sums[0])[-1]))
            if not self._divides(start):
                continue
            (fall, error), (drop, drop_error) = self._fall(1, start), self._fall(3, start)
            # What a logger learns, its returns gain and the new policy's lead loses.
            glance = timed and periods >= PERIODS // 4
            sign = _SIGN_OF_CHANGE if glance else _SIGN_AMONG_MANY
            learned = -drop > sign * drop_error and fall + 2 * error > -drop
            if learned or fall > sign * error:
                holds = self._passes(slice(start, None))
            else:
                holds = not glance or self._mean(1, slice(start, None))[0] > self.required
            if not holds:
                return _STALE.format(periods / PERIODS)
        return ""

    def unripe(self) -> str:
        """Why the gain may be only that outcomes come sooner, if it may."""
        for start in filter(self._divides, (PERIODS // 2, 3 * PERIODS // 4)):
            (fall, error), (drop, drop_error) = self._fall(1, start), self._fall(3, start)
            if drop > _SIGN_OF_CHANGE * drop_error and -fall > error:
                first = max(PERIODS // 4, np.flatnonzero(self.sums[0])[0] + 1)
                return "" if self._passes(slice(first)) else _UNRIPE
        return ""

    def _divides(self, start: int) -> bool:
        return bool(min(self.sums[0, :start].sum(), self.sums[0, start:].sum()) >= 10)

    def _passes(self, part: slice) -> bool:
        gain, error = self._mean(1, part)
        return gain + NormalDist().inv_cdf(self.delta) * error > self.required

    def _fall(self, place: int, start: int) -> tuple[float, float]:
        """With a pooled error, since a short stretch of skewed scores understates its own."""
        before, after = self._mean(place, slice(start)), self._mean(place, slice(start, None))
        early = self.sums[0, :start].sum() / self.sums[0].sum()
        return before[0] - after[0], self._mean(place, slice(None))[1] / sqrt(early * (1 - early))

    def _mean(self, place: int, part: slice) -> tuple[float, float]:
        """With its error: 1 is the score, and 3 the return."""
        size, total, squares = self.sums[[0, place, place + 1], part].sum(axis=1)
        mean = total / size
        return mean, sqrt(max(squares / size - mean**2, 0) / size) * self.inflation
