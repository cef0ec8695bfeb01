"""A betting bound for a sample of known size, nearly as tight as the t bound."""

from math import asinh, ceil, log, sqrt

import numpy as np
from scipy.special import ndtri

from armor.bounds.tape import Tape
from armor.kernel.arrays import Floats

_MOST_AT_RISK = 0.95  # of the wealth, on one row
_OVERSHOOT = 1.15  # aiming exactly at the goal would approach it without arriving
_PRIOR_ROWS = 3  # the weight of the guessed spread
_MOST_MEANS = 20_000


def hedged_lower_bound(
    scores: Floats | Tape,
    *,
    floor: float,
    delta: float,
    mean_range: tuple[float, float],
    spread: float | None = None,
    aim: float | None = None,
) -> float:
    """A lower bound on the mean, too high with probability at most `delta`, at every sample size.

    Each score must be at least `floor` and, given the earlier ones, have a mean of at most μ,
    which lies in `mean_range`. Every argument, and the number and order of the scores, must be
    fixed without seeing them. `spread` guesses their standard deviation, and `aim` says where
    precision matters most; both affect only tightness.

    For each m on a fixed grid, wealth is multiplied by 1 + stake·(score − m), with stakes set from
    earlier rows. If m ≥ μ it is a supermartingale, so by Ville's inequality it reaches 1/δ with
    probability at most δ (Waudby-Smith and Ramdas, 2024). The bound is the last m up to which all
    wealths got there. As in STaR-Bets (Voráček and Orabona, 2025), stakes aim at the wealth still
    missing; ours are those that would replicate the one-sided z test on normal scores.
    """
    low, high = max(mean_range[0], floor), mean_range[1]
    tape = scores if isinstance(scores, Tape) else Tape.of(scores)
    size, blocks = tape.size, tape.blocks
    if size == 0:
        return low
    if not (least := np.concatenate([block.values for block in blocks]).min()) >= floor:
        raise ValueError(f"A score of {least} lies below the floor of {floor}.")
    spread = spread or (high - low) / 2
    means = _grid(low, high, spread / sqrt(size), aim, size)
    # Declining to reject is always valid, and means above the sample's would not be rejected.
    means = means[means <= sum(block.total for block in blocks) / size]

    pending, wealth = means, np.full(len(means), log(delta))  # ln(δ·wealth), so the goal is 0
    start, total, squares = 0, 0.0, 0.0
    for block in blocks:
        error = squares - 2 * pending * total + start * pending**2
        variance = (np.maximum(error, 0) + _PRIOR_ROWS * spread**2) / (start + _PRIOR_ROWS)
        chance = np.exp(np.maximum(wealth, -200)) / _OVERSHOOT
        hedge = np.exp(-(ndtri(chance) ** 2) / 2) / (chance * sqrt(2 * np.pi))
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
