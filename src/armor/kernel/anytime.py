"""An anytime-valid bound that does not depend on the order of the rows.

For scores x ≥ −f and a stake λ < 1/f, exp(λx − ψ(λf)·x²/f²) ≤ 1 + λx, where ψ(u) = −ln(1 − u) − u
(Fan, Grama and Liu, 2015). So exp(λΣ(x − μ) − ψ(λf)·Σx²/f²) is a supermartingale, where μ is each
score's mean given the rows that came before it. By Ville's inequality, a fixed mixture of these
ever reaches 1/δ with probability at most δ.

The mixture is over stakes, and over blends of two scores for the same row. It reads only sums, so
a log that is sorted anew each day gives the same bound. The means may differ from row to row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log

import numpy as np

from armor.kernel.arrays import Floats

_STAKES = 0.9 * 2 ** (-np.arange(32) / 2)  # suited to floors of −1 and below
_BLENDS = np.linspace(0, 1, 33)
_STAKE_PRIOR = 1 / (6 + np.arange(len(_STAKES)))
_BLEND_PRIOR = np.where(_BLENDS % 1 == 0, 5.0, 1.0)
_LOG_PRIOR = np.log(np.outer(_BLEND_PRIOR / _BLEND_PRIOR.sum(), _STAKE_PRIOR / _STAKE_PRIOR.sum()))
_NEWTON_STEPS = 6


@dataclass(frozen=True, eq=False)
class Bet:
    """Two scores for each row, either of which has a mean of at most the row's true one."""

    sums: Floats  # of each score, over the rows
    products: Floats  # 2 × 2: the sums of their squares and products
    floors: tuple[float, float]  # below 0; the least of floors that were each known before its row
    prior: float = 1.0  # fixed in advance; over all bets that might be made, it sums to at most 1


def total_lower_bound(bets: Sequence[Bet], delta: float) -> float:
    """With probability 1 − `delta`, this is never above the sum of the true means so far."""
    mixing = np.column_stack([1 - _BLENDS, _BLENDS])
    parts = []
    for bet in bets:
        sums, depth = mixing @ bet.sums, -(mixing @ bet.floors)
        squares = np.sum((mixing @ bet.products) * mixing, axis=1)
        blend, stake = np.nonzero(np.outer(depth, _STAKES) < 1)
        risked = depth[blend] * _STAKES[stake]
        penalty = (-np.log1p(-risked) - risked) * squares[blend] / depth[blend] ** 2
        head_start = _LOG_PRIOR[blend, stake] + log(bet.prior * delta)
        parts.append((_STAKES[stake], _STAKES[stake] * sums[blend] - penalty + head_start))
    stakes, growths = np.concatenate(parts, axis=1)
    if len(stakes) == 0:
        return -np.inf
    # One gambler alone rejects up to here. Log wealth is convex and falling, so Newton's steps
    # from below never pass the root.
    total = np.max(growths / stakes)
    for _ in range(_NEWTON_STEPS):
        wealth = np.exp(growths - stakes * total)
        total += log(wealth.sum()) * wealth.sum() / (wealth @ stakes)
    return float(total)
