"""Likelihood balls, one for each group of observations, and the least mean within each."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln, xlogy

from armor.kernel.arrays import Floats, Ints, compact

_DUAL_LIMITS = (1e-12, 1e6)  # in units of the mean height above the floor
_MOST_STEPS = 30
_TOLERANCE = 1e-6
_TINY = 1e-30


def sums(group: Ints, values: Floats, size: int = 0) -> Floats:
    return np.bincount(group, values, size).astype(np.float64, copy=False)


def surprise(delta: float, seen: int) -> float:
    """−ln of the share of `delta` that each of `seen` groups may spend.

    The k-th group to appear is known before its first outcome, and owns k^(−1/5) − (k + 1)^(−1/5)
    of delta. These shares fall and sum to 1, so no list of possible groups is needed.
    """
    last = max(seen, 1)
    return float(-np.log(delta * (last**-0.2 - (last + 1) ** -0.2)))


def betting_regret(observations: Floats | float) -> Floats:
    """How far the log wealth of a Beta(½, ½) mixture of stakes can trail the best stake.

    This is the universal portfolio of Cover and Ordentlich (1996), with two assets.
    """
    return gammaln(0.5) + gammaln(observations + 1) - gammaln(observations + 0.5)


def pattern_log_probability(group: Ints, count: Floats) -> Floats:
    """The log chance of each group's pattern of repeats under Gnedin's (2010) law, γ = ½.

    That law mixes uniform Dirichlet priors over every number of outcomes, and names none.
    """
    total, kinds = np.bincount(group, count), np.bincount(group)
    return (
        np.bincount(group, gammaln(count + 1))
        + (gammaln(kinds) + gammaln(kinds - 0.5) + gammaln(total - kinds + 0.5))
        - (gammaln(total) + gammaln(total + 0.5) + np.log(2) + gammaln(0.5))
    )


@dataclass(eq=False)
class Balls:
    """For each group, the laws p with Σ count·ln(p̂/p) ≤ budget. They may add new outcomes.

    Outcomes are listed flat, and a group without any is unconstrained. An instance remembers its
    last dual solution, so repeated calls with similar values are quick.
    """

    group: Ints  # of each outcome
    count: Floats  # of each outcome; 0 leaves it out
    budget: Floats  # of each group

    @classmethod
    def for_one_mean(cls, group: Ints, count: Floats, size: int, level: float) -> Balls:
        """Wrong with chance e^−level about the mean of one bounded function fixed in advance."""
        return cls(group, count, level + betting_regret(sums(group, count, size)))

    @classmethod
    def for_every_mean(cls, group: Ints, count: Floats, size: int, level: float) -> Balls:
        """Misses the true law with chance e^−level. An outcome's first sighting only names it."""
        seen, row = compact(group, size)
        repeats = count - 1
        total = np.bincount(row, repeats)
        best = np.bincount(row, xlogy(repeats, repeats)) - xlogy(total, total)
        budget = np.full(size, level)
        budget[seen] += best - pattern_log_probability(row, count)
        return cls(group, repeats, budget)

    def lowest(self, values: Floats, floor: Floats) -> Floats:
        """A lower bound on each group's mean, given that no outcome is worth less than `floor`.

        With heights y above the floor, every ν ≥ 0 proves the bound exp(Ê ln(y + ν) − radius) − ν.
        Newton's method only makes it tight. NaN stands for a value or floor that is unknown.
        """
        rows = self._rows
        height, scale = self._heights(values, floor)
        least = floor.copy()
        least[rows.group] += scale * rows.solve(height, self.budget[rows.group] / rows.total)
        return least

    def worst_law(self, values: Floats, floor: Floats) -> Floats:
        """Chances in each ball that about reach `lowest`. What they lack of 1 is on the floor."""
        rows = self._rows
        height, _ = self._heights(values, floor)
        radius = self.budget[rows.group] / rows.total
        rows.solve(height, radius)
        shifted = height + rows.dual[rows.row]
        tilted = rows.weight / shifted
        centre, mass = rows.mean(np.log(shifted)), np.bincount(rows.row, tilted)
        multiplier = np.minimum(np.exp(centre - radius), 1 / mass)
        # An inexact dual may overshoot the ball. Divergence is convex, so mixing steps back inside.
        inside = radius / np.maximum(centre - np.log(multiplier), np.maximum(radius, _TINY))
        law = np.zeros(len(self.count))
        law[rows.kept] = (inside * multiplier)[rows.row] * tilted
        law[rows.kept] += (1 - inside)[rows.row] * rows.weight
        return law

    @cached_property
    def _rows(self) -> _Rows:
        kept = np.flatnonzero(self.count > 0)
        group, row = compact(self.group[kept], len(self.budget))
        total = sums(row, self.count[kept])
        return _Rows(kept, group, row, total, self.count[kept] / total[row], np.ones(len(group)))

    def _heights(self, values: Floats, floor: Floats) -> tuple[Floats, Floats]:
        rows = self._rows
        height = np.fmax(values[rows.kept] - floor[rows.group][rows.row], 0)
        scale = rows.mean(height)
        return height / np.where(scale > 0, scale, 1)[rows.row], scale


def least_chances(hits: Floats, misses: Floats, budget: Floats) -> Floats:
    """The least chance of each event, within its budget of log-likelihood."""
    counts, size = np.column_stack([hits, misses]).ravel(), len(hits)
    balls = Balls(np.arange(2 * size) // 2, counts, budget)
    return balls.lowest(np.tile([1.0, 0.0], size), np.zeros(size))


@dataclass(eq=False)
class _Rows:
    """The groups that have data, numbered from 0."""

    kept: Ints
    group: Ints
    row: Ints
    total: Floats
    weight: Floats
    dual: Floats

    def mean(self, values: Floats) -> Floats:
        return sums(self.row, self.weight * values)

    def solve(self, height: Floats, radius: Floats) -> Floats:
        best = np.zeros(len(radius))
        active, row, weight = np.arange(len(radius)), self.row, self.weight
        for _ in range(_MOST_STEPS):
            dual = self.dual[active]
            shifted = height + dual[row]
            tilted = weight / shifted
            centre, mass = np.bincount(row, weight * np.log(shifted)), np.bincount(row, tilted)
            bound = np.maximum(np.exp(centre - radius) - dual, 0)
            best[active] = np.maximum(best[active], bound)

            # At the optimum the tilted law's divergence is the radius, and its inverse root is
            # nearly linear in the dual.
            divergence = np.maximum(centre + np.log(mass), _TINY)
            slope = np.maximum(np.bincount(row, tilted / shifted) / mass - mass, _TINY)
            step = 2 * divergence * (np.sqrt(divergence / np.maximum(radius, _TINY)) - 1) / slope
            moved = np.clip(np.clip(dual + step, dual / 16, dual * 1000), *_DUAL_LIMITS)
            self.dual[active] = moved

            unsettled = np.abs(np.expm1(divergence - radius) * (moved - dual)) > _TOLERANCE * bound
            if not unsettled.any():
                break
            kept = np.flatnonzero(unsettled[row])
            row, weight, height = (np.cumsum(unsettled) - 1)[row[kept]], weight[kept], height[kept]
            active, radius = active[unsettled], radius[unsettled]
        return best
