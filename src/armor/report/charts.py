"""Where to draw estimates and their bounds. Places are percentages, so a chart fits any width."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, isfinite, log10

from armor.report.text import figure

_MARGIN = 7  # percent of the width, left free on each side for the ticks' labels
_MOST_STEPS = 4
_REACH = 8  # a bound this many times further out than all else runs off the chart


@dataclass(frozen=True)
class Interval:
    label: str
    estimate: float | None
    lower: float | None = None
    upper: float | None = None
    good: bool = False


@dataclass(frozen=True)
class Chart:
    intervals: Sequence[Interval]
    reference: float | None
    ticks: Sequence[float]
    unit: str = ""  # what the axis measures

    @classmethod
    def of(cls, intervals: Sequence[Interval], reference: float | None, unit: str = "") -> "Chart":
        core = _finite([reference, *(each.estimate for each in intervals)]) or [0.0]
        ends = _finite([end for each in intervals for end in (each.lower, each.upper)])
        nearest = min((max(min(core) - end, end - max(core), 0) for end in ends), default=0)
        reach = _REACH * max(max(core) - min(core), nearest)
        shown = core + [end for end in ends if min(core) - reach <= end <= max(core) + reach]
        return cls(intervals, reference, _ticks(min(shown), max(shown)), unit)

    @classmethod
    def axis(cls, values: Sequence[float | None]) -> "Chart":
        """One that spans all these values."""
        shown = _finite(values) or [0.0]
        return cls((), None, _ticks(min(shown), max(shown)))

    def place(self, value: float) -> str:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return f"{min(max(_MARGIN + share * (100 - 2 * _MARGIN), 0), 100):.2f}%"

    def height(self, value: float) -> str:
        """The same place on an upright axis, from the top."""
        return f"{100 - float(self.place(value)[:-1]):.2f}%"

    def shows(self, value: float | None) -> bool:
        return value is not None and self.place(value) not in ("0.00%", "100.00%", "nan%")

    def label(self, tick: float) -> str:
        apart = len({figure(each) for each in self.ticks}) == len(self.ticks)
        return figure(tick) if apart else f"{tick:,.10g}"


def _finite(values: Sequence[float | None]) -> list[float]:
    return [value for value in values if value is not None and isfinite(value)]


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that span the range."""
    if high - low <= 1e-9 * max(abs(low), 1e-200):
        low, high = low - (abs(low) or 1), high + (abs(high) or 1)
    unit = 10.0 ** floor(log10((high - low) / _MOST_STEPS))
    steps = (unit * multiple for multiple in (1, 2, 5, 10, 20))
    step = next(step for step in steps if ceil(high / step) - floor(low / step) <= _MOST_STEPS)
    return [count * step for count in range(floor(low / step), ceil(high / step) + 1)]
