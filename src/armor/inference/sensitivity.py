"""The least value of a finite process in the marginal sensitivity model (Tan, 2006).

A hidden confounder multiplies or divides the odds of each action by at most Γ. What an action would
have led to, where it was not taken, is then what it led to where it was, reweighted by factors
between 1/Γ and Γ. The worst such reweighting gives Γ to the lowest 1/(Γ + 1) of the outcomes
(Dorn, Guo and Kallus, 2024). Over several steps it is a backup, for a confounder that is drawn
afresh at each (Bruns-Smith and Zhou, 2023).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from armor.kernel.arrays import Floats, Ints

_BLOCKS = 8  # far from the end, the worst reweighting is kept for this fraction of the steps to go
_PEAK_HEIGHT, _PEAK_WIDTH = 0.78, 0.6  # in standard errors: enough to undo a normal miss


def worst_shares(
    group: Ints, share: Floats, worth: Floats, strength: float, count: Floats
) -> tuple[Floats, Floats]:
    """Each outcome's share in its group's worst case, and a loss whose mean is about its cost.

    Groups are numbered from 0 without a gap, and the shares of each sum to 1. The worst chance of
    an outcome or less exceeds its logged chance most at the tail's edge. Shares from a `count` of
    steps miss that peak by chance, which would flatter the worst case, so the peak is raised.
    """
    order = np.argsort(group + (worth - worth.min()) / (2 * np.ptp(worth) + 1e-300))
    own, reached, tail = group[order], np.cumsum(share[order]), 1 / (1 + strength)
    below, noise = reached - own, np.sqrt(tail * (1 - tail) / count)[own] + 1e-100
    peak = _PEAK_HEIGHT * noise * np.exp(-(((below - tail) / (_PEAK_WIDTH * noise)) ** 2) / 2)
    chance = np.minimum(strength * below, 1 - (1 - below) / strength)
    chance = np.clip(chance + (strength - 1 / strength) * peak, 0, 1)
    worst = np.empty_like(share)
    worst[order] = np.diff(np.maximum.accumulate(own + chance), prepend=0)
    quantile = worth[order[np.searchsorted(reached, np.arange(len(count)) + tail)]]
    excess = worth - quantile[group]
    return worst, excess * np.where(excess > 0, 1 - 1 / strength, 1 - strength)


class WorstCase(NamedTuple):
    """The least value, and how fast it changes with each part of the process."""

    value: float
    by_start: Floats
    by_mass: Floats
    by_doubt: Floats
    by_share: Floats  # at the expense of the rest of its group


@dataclass(frozen=True, kw_only=True, eq=False)
class Process:
    """Each state leads to groups of outcomes, such as those that followed one action there."""

    start: Floats  # by state
    gamma: float
    horizon: int

    state: Ints  # by group
    mass: Floats  # its chance
    doubt: Floats  # the chance that it stands in for what the log did not see
    count: Floats  # of the steps that show it

    group: Ints  # by outcome
    share: Floats
    reward: Floats
    following: Ints  # a state, or one past the last for the end

    def worst(self, strength: float) -> WorstCase:
        group, share, size = self.group, self.share, len(self.start) + 1
        state, mass, doubt = self.state[group], self.mass[group], self.doubt[group]
        values, stages = np.zeros(size), []
        for length in _blocks(self.horizon):
            worth = self.reward + self.gamma * values[self.following]
            worst, loss = worst_shares(group, share, worth, strength, self.count)
            chance = mass * share + doubt * (worst - share)
            moves = sparse.coo_array((self.gamma * chance, (state, self.following)), (size, size))
            chain = moves.tocsr() if length > 2 else moves
            reward = np.bincount(state, chance * self.reward, size)
            for _ in range(length):
                values = reward + chain @ values
            stages.append((length, chain.T, worth, loss))

        presence, (earned, lost) = np.append(self.start, 0), np.zeros((2, len(group)))
        for length, onwards, worth, loss in reversed(stages):
            visits = np.zeros(size)
            for _ in range(length):
                visits, presence = visits + presence, onwards @ presence
            earned += visits[state] * worth
            lost += visits[state] * loss
        by_mass, by_doubt = np.array([np.bincount(group, share * each) for each in (earned, -lost)])
        by_share = mass * (earned - by_mass[group]) - doubt * (lost + by_doubt[group])
        return WorstCase(float(self.start @ values[:-1]), values[:-1], by_mass, by_doubt, by_share)


def _blocks(horizon: int) -> Iterator[int]:
    done = 0
    while done < horizon:
        yield (length := min(max(done // _BLOCKS, 1), horizon - done))
        done += length
