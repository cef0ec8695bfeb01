"""A greedy policy tree, grown on each row's estimated value of each action."""

from dataclasses import replace
from math import log, sqrt

import numpy as np

from armor.kernel.arrays import Floats
from armor.policies.linear import Feature
from armor.policies.tree import Split, leaves_of
from armor.tables.columns import Rows

_MOST_LEAVES = 12
_FEWEST_IN_LEAF = 30  # rows
_CUTS = 32  # tried in each column


def by_chance(tries: int) -> float:
    """About the most standard errors that the best of so many tries on pure noise would show."""
    return sqrt(2 * log(2 * tries))


def grow_tree(
    features: tuple[Feature, ...], rows: Rows, design: Floats, values: Floats
) -> tuple[Split, ...]:
    """Splits whose two sides do best with different columns of `values` (rows × actions)."""
    splits: tuple[Split, ...] = ()
    offers = {0: _best_cut(features, design, values)}
    while len(offers) < _MOST_LEAVES:
        leaf = max(offers, key=lambda own: offers[own][0])
        if (split := offers[leaf][1]) is None:
            break
        splits = _grown(splits, leaf, split)
        leaves = leaves_of(splits, rows)
        for own in (leaf, len(splits)):
            offers[own] = _best_cut(features, design[leaves == own], values[leaves == own])
    return splits


def _best_cut(
    features: tuple[Feature, ...], design: Floats, values: Floats
) -> tuple[float, Split | None]:
    """The split of one leaf that gains most beyond chance, and by how much."""
    from scipy.sparse import csr_array

    best: tuple[float, Split | None] = 0.0, None
    if (size := len(values)) < 2 * _FEWEST_IN_LEAF:
        return best
    gains = values - values[:, [values.sum(axis=0).argmax()]]
    parts, bar = np.c_[gains, gains**2, np.ones(size)], by_chance(4 * max(len(features), 1))
    for feature, column in zip(features, design[:, 1:].T, strict=True):
        cuts = np.unique(np.quantile(column, np.arange(1, _CUTS) / _CUTS, method="lower"))
        bins = csr_array((np.ones(size), (np.searchsorted(cuts, column), np.arange(size))))
        below = (bins @ parts).cumsum(axis=0)
        sides = np.array([below, below[-1] - below])
        gain, squares = np.split(sides[..., :-1], 2, axis=2)
        merit = (gain - bar * np.sqrt(np.maximum(squares, 0))).max(axis=2).sum(axis=0)
        merit[sides[..., -1].min(axis=0) < _FEWEST_IN_LEAF] = 0
        if merit[place := int(merit.argmax())] > best[0]:
            best = float(merit[place]), _split(feature, column, cuts[place])
    return best


def _split(feature: Feature, values: Floats, cut: float) -> Split:
    """At a round number that parts the values nearly as `cut` does. It has no children yet."""
    if feature.label is not None:
        return Split(feature.column, yes=0, no=0, labels=(feature.label,))
    exact = feature.centre + feature.scale * float(cut + values[values > cut].min()) / 2
    for digits in range(1, 18):
        threshold = float(f"{exact:.{digits}g}")
        yes = values <= (threshold - feature.centre) / feature.scale
        if np.sum(yes != (values <= cut)) <= len(values) / _CUTS / 4:
            break
    return Split(feature.column, 0, 0, threshold, missing_is_yes=feature.centre <= threshold)


def _grown(splits: tuple[Split, ...], leaf: int, split: Split) -> tuple[Split, ...]:
    """`split` in the place of `leaf`. Its no side is a new, last leaf."""

    def child(old: int) -> int:
        return len(splits) if old == ~leaf else old

    relinked = (replace(each, yes=child(each.yes), no=child(each.no)) for each in splits)
    return (*relinked, replace(split, yes=~leaf, no=~(len(splits) + 1)))
