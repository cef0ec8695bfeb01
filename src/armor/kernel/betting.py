"""Lower bounds by betting, which hold at every sample size (Waudby-Smith and Ramdas, 2024).

Each score is at least `floor`. Every other argument, and the number and order of the scores, must
be fixed without seeing them. `spread` guesses their standard deviation and `aim` says where
precision matters most; both affect only tightness.
"""

from __future__ import annotations

from collections.abc import Callable
from math import asinh, ceil, erfc, log, pi, sqrt

import numpy as np

from armor.kernel.arrays import Floats
from armor.kernel.blocks import CompressedScores

_MOST_AT_RISK = 0.95  # of the wealth, on one score
_OVERSHOOT = 1.15  # aiming exactly at the goal would approach it without arriving
_PRIOR_SCORES = 3  # the weight of the guessed spread
_MOST_MEANS = 20_000
_SIZE_SHARE = 0.05  # of δ, to bound the mean size of a cluster

_Z = np.linspace(-21, 1.2, 1500)
_LOG_NORMAL_CDF = np.log([erfc(-z / sqrt(2)) / 2 for z in _Z])
_INVERSE_MILLS = np.exp(-(_Z**2) / 2 - _LOG_NORMAL_CDF) / sqrt(2 * pi)
_HALF_OCTAVES = np.arange(-8, 25)  # constant stakes, from the one that suits the guessed spread
_LOG_PRIOR = -0.4 * np.minimum(np.abs(_HALF_OCTAVES), 10)
_LOG_PRIOR -= np.logaddexp.reduce(_LOG_PRIOR)


def betting_lower_bound(
    scores: Floats | CompressedScores,
    *,
    floor: float,
    delta: float,
    mean_range: tuple[float, float],
    spread: float | None = None,
    aim: float | None = None,
) -> float:
    """For scores whose mean, given the earlier ones, is at most μ, which lies in `mean_range`.

    For each m on a fixed grid, wealth is multiplied by 1 + stake·(score − m), with stakes set from
    earlier scores. If m ≥ μ it is a supermartingale, so by Ville's inequality it reaches 1/δ with
    probability at most δ. The bound is the last m up to which all wealths got there. As in
    STaR-Bets (Voráček and Orabona, 2025), stakes aim at the wealth still missing; ours would
    replicate the one-sided z test on normal scores.
    """
    low, high = max(mean_range[0], floor), mean_range[1]
    scores = CompressedScores.checked(scores, floor)
    if (size := scores.size) == 0:
        return low
    spread = spread if spread and 0 < spread < 1e150 else (high - low) / 2
    means = _grid(low, high, spread / sqrt(size), aim, size)
    # Declining to reject is always valid, and means above the sample's would not be rejected.
    means = means[means <= sum(block.total for block in scores.blocks) / size]
    pending, wealth = means, np.full(len(means), log(delta))  # ln(δ·wealth), so the goal is 0
    start, total, squares = 0, 0.0, 0.0
    for block in scores.blocks:
        error = squares - 2 * pending * total + start * pending**2
        variance = (np.maximum(error, 0) + _PRIOR_SCORES * spread**2) / (start + _PRIOR_SCORES)
        hedge = np.interp(wealth - log(_OVERSHOOT), _LOG_NORMAL_CDF, _INVERSE_MILLS)
        stake = hedge / np.sqrt(variance * (size - start))
        stake = np.minimum(stake, _MOST_AT_RISK / (pending - floor))
        wealth += np.log1p(stake[:, None] * (block.values - pending[:, None])) @ block.counts
        start, total, squares = start + block.size, total + block.total, squares + block.squares
        pending, wealth = pending[wealth < 0], wealth[wealth < 0]
        if len(pending) == 0:
            break
    rejected = means[means < pending[0]] if len(pending) else means
    return float(rejected[-1]) if len(rejected) else low


def _grid(low: float, high: float, error: float, aim: float | None, size: int) -> Floats:
    """Means in (low, high], a small part of the guessed standard error apart."""
    if aim is None:
        count = min(_MOST_MEANS, max(500, ceil(50 * (high - low) / error)))
        return np.linspace(low, high, count + 1)[1:]
    step = float(np.clip(6 / sqrt(size), 0.003, 0.02))  # of the distance from the aim
    reach = asinh(max(high - aim, aim - low) / error) / step
    means = aim + error * np.sinh(step * np.arange(-ceil(reach), ceil(reach) + 1))
    return means[(means > low) & (means <= high)]


def drifting_lower_bound(
    scores: Floats | CompressedScores, *, floor: float, delta: float, spread: float, aim: float
) -> float:
    """On the average of the scores' means given the past, however those drift or depend on it.

    With y = score − floor and means ν, Π (1 + λy)/(1 + λν) has a mean of 1 for a constant λ, and so
    has a fixed mixture over λ. Replacing each ν by their average can only lower it, since the
    logarithm is concave. It is read once, at the end, where it passes 1/δ with chance at most δ.
    """
    scores = CompressedScores.checked(scores, floor)
    if (size := scores.size) == 0:
        return floor
    spread, depth = spread if 0 < spread < 1e150 else 1.0, max(aim - floor, 1e-9)
    at_risk = min(sqrt(2 * log(1 / delta) / size) * depth / spread, _MOST_AT_RISK)
    stakes = at_risk / (1 - at_risk) / depth * 2 ** (_HALF_OCTAVES / 2)
    growth = _LOG_PRIOR + log(delta)
    for block in scores.blocks:
        growth = growth + np.log1p(np.outer(stakes, block.values - floor)) @ block.counts
    # One stake alone rejects up to here. Log wealth is convex and falling, so Newton's steps from
    # below never pass the root.
    mean = np.max(np.expm1(growth / size) / stakes)
    for _ in range(6 if mean > 0 else 0):
        wealth = np.exp(growth - size * np.log1p(stakes * mean))
        mean += log(wealth.sum()) * wealth.sum() / (size * wealth @ (stakes / (1 + stakes * mean)))
    return floor + max(float(mean), 0)


def per_episode_bound(
    per_slot: Callable[[float], float], fullness: CompressedScores | None, size: int, delta: float
) -> float:
    """From a bound on the mean of (a cluster's sum / `size`) to one on the mean per episode.

    `fullness` is each cluster's episodes over `size`, or None without clusters. A gain is least
    in full clusters, and a loss worst in empty ones.
    """
    if fullness is None:
        return per_slot(delta)
    bound = per_slot(delta * (1 - _SIZE_SHARE))
    return bound / fullness_limit(fullness, size, delta * _SIZE_SHARE, upper=bound >= 0)


def fullness_limit(fullness: CompressedScores, size: int, delta: float, *, upper: bool) -> float:
    signed, low, high = (-fullness, -1, -1 / size) if upper else (fullness, 1 / size, 1)
    return abs(betting_lower_bound(signed, floor=low, delta=delta, mean_range=(low, high)))
