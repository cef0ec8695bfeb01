"""A verdict from the neural search as a page, with its learning curves."""

from dataclasses import dataclass

import numpy as np

from armor.api.neural import NeuralVerdict
from armor.report import verdict_page

_CAPTIONS = {
    "advantage": ("Gain per step", "how much the critics prefer the candidate to the baseline"),
    "departure": ("Departure", "how differently the two act, from 0"),
    "bellman_error": ("Critics' error", "should settle"),
    "model_misfit": ("Model's misfit", "should fall"),
}


@dataclass(frozen=True)
class Curve:
    title: str
    caption: str
    points: str  # in a box 100 wide and 100 high
    low: float
    high: float


def page(verdict: NeuralVerdict, *, whole: bool = True) -> str:
    curves = [_curve(verdict.curves[name], *words) for name, words in _CAPTIONS.items()]
    return verdict_page.page(verdict, "neural.html", whole=whole, curves=curves)


def _curve(values: list[float], title: str, caption: str) -> Curve:
    low, high = min(values), max(values)
    across = np.linspace(0, 100, len(values))
    down = 100 * (high - np.array(values)) / ((high - low) or 1)
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, down, strict=True))
    return Curve(title, caption, points, low, high)
