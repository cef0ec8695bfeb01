"""Small trees that imitate a fitted model. Its predictions are free of noise, so few rows do."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from armor.kernel.arrays import Bools, Floats, Ints
from armor.models.coded import Coded
from armor.policies.coding import Coding
from armor.policies.tree import ANY_NUMBER, Split

_SMALLEST_LEAF = 0.002  # of the rows
_WORTH_A_SPLIT = 0.008  # of the merit of a perfect tree
_FIT = 0.25  # the merit of explaining all the variance, beside that of deciding perfectly


class _Cut(NamedTuple):
    merit: float
    place: int  # of its coding
    yes: Bools  # by code


def grow(
    coded: Coded, values: Floats, most: int, *, deciding: bool
) -> tuple[tuple[Split, ...], Ints]:
    """The splits, best first, and each row's leaf. `values` is outputs × rows.

    Leaves are to be alike in their values. When `deciding`, they are above all to gain from taking
    the one output whose sum is largest, or none.
    """
    variance = float(values.var(axis=1).sum()) * coded.size
    possible = float(np.maximum(values.max(axis=0), 0).sum())
    fit, decision = (_FIT, 1 / (possible or np.inf)) if deciding else (most / 4, 0.0)
    fit /= variance or np.inf

    def merit(sums: Floats) -> Floats:
        """From the rows' count, and then each output's sum, along the first axis."""
        alike = np.sum(sums[1:] ** 2, axis=0) / np.maximum(sums[0], 1)
        return fit * alike + decision * np.maximum(sums[1:].max(axis=0), 0)

    def best_cut(rows: Ints) -> _Cut:
        best, own = _Cut(0.0, 0, np.zeros(0, dtype=bool)), [None, *values[:, rows]]
        for place, coding in enumerate(coded.codings):
            codes = coded.codes[place][rows].astype(np.int64)
            sums = np.array([np.bincount(codes, each, coding.size) for each in own], dtype=float)
            total = sums.sum(axis=1, keepdims=True)
            for order in _orders(coding, sums):
                left = np.cumsum(sums[:, order], axis=1)
                gains = merit(left) + merit(total - left) - merit(total)
                gains[np.minimum(left[0], total[0] - left[0]) <= _SMALLEST_LEAF * coded.size] = 0
                if gains.max() > best.merit * (1 + 1e-9):
                    yes = np.isin(np.arange(coding.size), order[: gains.argmax() + 1])
                    best = _Cut(float(gains.max()), place, yes)
        return best

    leaf, cuts = np.zeros(coded.size, dtype=np.int64), [best_cut(np.arange(coded.size))]
    splits: list[Split] = []
    while len(cuts) < most and max(cut.merit for cut in cuts) > _WORTH_A_SPLIT:
        old, new = int(np.argmax([cut.merit for cut in cuts])), len(cuts)
        _, place, yes = cuts[old]
        splits = [_relinked(split, {~old: len(splits)}) for split in splits]
        splits.append(_split(coded.codings[place], yes, ~old, ~new))
        leaf[(leaf == old) & ~yes[coded.codes[place]]] = new
        cuts[old] = best_cut(np.flatnonzero(leaf == old))
        cuts.append(best_cut(np.flatnonzero(leaf == new)))
    return tuple(splits), leaf


def _orders(coding: Coding, sums: Floats) -> Iterator[Ints]:
    """Orders of the codes, any beginning of which may be the codes that answer yes."""
    if coding.labels:
        yield from np.argsort(-sums[1:] / np.maximum(sums[0], 1), axis=1, kind="stable")
        return
    yield np.arange(coding.size)
    if coding.missing:
        yield np.roll(np.arange(coding.size), 1)


def _split(coding: Coding, codes: Bools, yes: int, no: int) -> Split:
    if coding.labels:
        labels = tuple(coding.labels[code] for code in np.flatnonzero(codes).tolist())
        return Split(coding.column, yes, no, labels=labels)
    bins = int(codes[: len(coding.edges) + 1].sum())
    if bins == 0:
        return Split(coding.column, no, yes, ANY_NUMBER)
    threshold = (*coding.edges, ANY_NUMBER)[bins - 1]
    return Split(coding.column, yes, no, threshold, (), coding.missing and bool(codes[-1]))


def _relinked(split: Split, links: dict[int, int]) -> Split:
    return replace(split, yes=links.get(split.yes, split.yes), no=links.get(split.no, split.no))


def merged(splits: tuple[Split, ...], table: Floats) -> tuple[tuple[Split, ...], Floats]:
    """The same rule without the splits that change nothing. `table` has a row for each leaf."""

    def nested(node: int) -> Any:
        """A leaf's row as a tuple, or a list of the split and its two sides."""
        if node < 0:
            return tuple(table[~node].tolist())
        split = replace(splits[node], yes=0, no=0)
        return _joined(split, nested(splits[node].yes), nested(splits[node].no))

    kept: list[Split] = []
    rows: list[tuple[float, ...]] = []

    def flattened(node: Any) -> int:
        if isinstance(node, tuple):
            rows.append(node)
            return -len(rows)
        kept.append(node[0])
        place = len(kept) - 1
        kept[place] = replace(node[0], yes=flattened(node[1]), no=flattened(node[2]))
        return place

    flattened(nested(0 if splits else ~0))
    return tuple(kept), np.array(rows)


def _joined(split: Split, yes: Any, no: Any) -> Any:
    if yes == no:
        return yes
    # A later split on the same column may leave a sliver that acts like its neighbour across this.
    for inner, other, side in (yes, no, 2), (no, yes, 1):
        if isinstance(inner, list) and inner[0].column == split.column and inner[side] == other:
            own = inner[0]
            if own.labels and split.labels:
                both = tuple(label for label in split.labels if label in own.labels)
                either = tuple(dict.fromkeys(split.labels + own.labels))
                return [replace(own, labels=both if side == 2 else either), *inner[1:]]
            if not (own.labels or split.labels):
                gaps = (all if side == 2 else any)([own.missing_is_yes, split.missing_is_yes])
                threshold = (min if side == 2 else max)(own.threshold, split.threshold or 0.0)
                return [replace(own, threshold=threshold, missing_is_yes=gaps), *inner[1:]]
    return [split, yes, no]
