"""A verdict from the neural search, with its estimates and learning curves."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from armor.report.text import bullets, figure, grid, group, section, text
from armor.report.verdict import Verdict
from armor.report.verdict_page import page

if TYPE_CHECKING:
    from rich.console import RenderableType


_CAPTIONS = {
    "advantage": ("Gain per step", "how much the critics prefer the candidate to the baseline"),
    "departure": ("Departure", "how differently the two act, from 0"),
    "bellman_error": ("Critics' error", "should settle"),
    "model_misfit": ("Model's misfit", "should fall"),
}


@dataclass(frozen=True, kw_only=True)
class Estimates:
    """Discounted values by neural fitted Q evaluation, in the log's units. No test uses them."""

    gamma: float
    candidate: float
    baseline: float


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NeuralVerdict(Verdict):
    """If `tested` is false, `gain` is the difference of the `estimates`, and there is no bound."""

    tested: bool
    estimates: Estimates
    curves: dict[str, list[float]]

    def _repr_html_(self, *, whole: bool = False) -> str:
        curves = [_curve(self.curves[name], *words) for name, words in _CAPTIONS.items()]
        return page(self, "neural.html", whole=whole, curves=curves)

    def __rich__(self) -> RenderableType:
        if self.adopted:
            return super().__rich__()
        estimates = self.estimates
        rows = [
            ("Baseline", figure(estimates.baseline)),
            ("Candidate", figure(estimates.candidate)),
        ]
        title = (
            f"The candidate is uncertified. Estimates of {self.outcome}, discounted at "
            f"{estimates.gamma:g}"
        )
        if self.tested:
            return group(super().__rich__(), section(title, grid(rows)))
        return group(
            text("KEEP your policy", "bold yellow"),
            text(self.reason),
            section(title, grid(rows)),
            section("Notes", bullets(self.assumptions)),
        )


@dataclass(frozen=True)
class Curve:
    title: str
    caption: str
    points: str  # in a box 100 wide and 100 high
    low: float
    high: float


def _curve(values: list[float], title: str, caption: str) -> Curve:
    low, high = min(values), max(values)
    across = np.linspace(0, 100, len(values))
    down = 100 * (high - np.array(values)) / ((high - low) or 1)
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, down, strict=True))
    return Curve(title, caption, points, low, high)
