"""Logarithmic smoothing (Sakhi, Aouali, Alquier and Chopin, 2024): one bet, at one stake.

Raising a score never lowers this bound. So it can be searched over thresholds at no cost in δ.
"""

from math import expm1, log

import numpy as np

from armor.kernel.arrays import Floats

_STAKES = 2.0 ** np.arange(-13, 3)  # over the mean; more would stake all on a quiet sample


def fixed_stake(values: Floats, stake: float, delta: float, size: int | None = None) -> float:
    """For scores of at least 0 and a stake fixed in advance. With `size`, a prediction."""
    growth = float(np.log1p(stake * values).mean())
    return expm1(growth + log(delta) / (size or len(values))) / stake


def best_stake(values: Floats, delta: float, size: int) -> tuple[float, float]:
    """The highest bound that `size` more scores like these promise, and the stake for it."""
    stakes = _STAKES / (values.mean() or 1)
    return max((fixed_stake(values, stake, delta, size), float(stake)) for stake in stakes)
