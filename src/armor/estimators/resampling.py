"""The bootstrap of self-normalised estimators, which renormalises in every resample."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from armor.bounds.bootstrap import resample_counts
from armor.estimators.trace import Trace
from armor.kernel.arrays import Floats, Ints

_MOST_GROUPS, _FEWEST_GROUPS = 2000, 20
_MOST_CELLS = 4_000_000


def groups_of(unit: Ints, longest: int) -> Ints:
    """Each episode's group, from its unit's place in a random order.

    A group is resampled as one. Sums over a few thousand groups vary just as sums over their units
    do, so a large log costs one pass rather than one for each resample.
    """
    return unit % int(np.clip(_MOST_CELLS // longest, _FEWEST_GROUPS, _MOST_GROUPS))


@dataclass(frozen=True, eq=False)
class Grouped:
    """A trace summed within groups of episodes. Tables are groups × times."""

    sizes: Floats
    starts: Floats
    terms: Floats  # weighted by their shares
    shares: Floats  # those of ended episodes included

    @classmethod
    def of(cls, trace: Trace, group: Ints) -> Grouped:
        layout, weights, count = trace.layout, trace.weights, int(group.max()) + 1
        cell = layout.step * count + layout.per_episode(group)

        def table(cells: Ints, values: Floats) -> Floats:
            sums = np.bincount(cells, values, layout.longest * count)
            return sums.astype(np.float64, copy=False).reshape(-1, count)

        shares = table(cell, weights.shares)
        if not layout.is_even:
            ending, ended = table(layout.last(cell), layout.last(weights.shares)), np.zeros(count)
            log_totals = weights.log_totals[np.isfinite(weights.log_totals)]
            for time, change in enumerate(np.exp(np.minimum(-np.diff(log_totals), 700))):
                ended = (ended + ending[time]) * change
                shares[time + 1] += ended
        return cls(
            sizes=np.bincount(group).astype(np.float64),
            starts=np.bincount(group, trace.start).astype(np.float64),
            terms=table(cell, weights.shares * trace.terms).T,
            shares=shares.T,
        )

    def resampled(self, resamples: int, seed: int) -> Floats:
        """CWPDIS, or WDR with its model held fixed, on each resample."""
        estimates = []
        for counts in resample_counts(len(self.sizes), resamples, seed, self.terms.shape[1]):
            terms, shares = counts @ self.terms, counts @ self.shares
            steps = np.divide(terms, shares, np.zeros_like(terms), where=shares > 0)
            estimates.append(counts @ self.starts / (counts @ self.sizes) + steps.sum(axis=1))
        return np.concatenate(estimates)
