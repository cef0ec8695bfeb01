"""Training rows with every column coded, which is the form that the learners take."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from armor.kernel.arrays import Floats, Ints
from armor.policies.coding import Coding
from armor.policies.linear import LARGEST
from armor.tables.columns import Column, Rows

_SAMPLE = 20_000  # rows, from which bins are set
_QUANTILES = np.concatenate([[0.002, 0.006], np.arange(1, 64) / 64, [0.994, 0.998]])
_MOST_SINGLES = 0.5  # of the rows; a column with more labels that occur once holds ids
_ROWS_PER_CODE = 20  # with as many, whole numbers may be the codes of categories
_MOST_CELLS = 20_000_000  # to learn from; further rows add little

# The forecast and the search code the same columns.
_CODED: WeakKeyDictionary[Column, dict[str, list[tuple[Coding, Any]]]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Coded:
    codings: tuple[Coding, ...]
    codes: tuple[NDArray[np.integer], ...]  # for each coding, each row's code
    size: int

    @classmethod
    def of(cls, rows: Rows) -> Coded:
        """Bins for numbers, and labels for text and yes-or-no columns. Whole numbers may get both.

        A column that never varies, or that holds ids, gets neither.
        """
        pairs = [pair for name in rows.names for pair in _coded(name, rows)]
        return cls(tuple(pair[0] for pair in pairs), tuple(pair[1] for pair in pairs), rows.size)

    def take(self, rows: Ints) -> Coded:
        return Coded(self.codings, tuple(codes.take(rows) for codes in self.codes), len(rows))

    def only(self, codings: Container[Coding]) -> Coded:
        return self.select([place for place, own in enumerate(self.codings) if own in codings])

    def select(self, places: Sequence[int]) -> Coded:
        codings, codes = [self.codings[p] for p in places], [self.codes[p] for p in places]
        return Coded(tuple(codings), tuple(codes), self.size)


def thinned(rows: Rows, width: int = 0) -> tuple[Ints, Rows]:
    """As many of the rows as are worth learning from, with their places. `width` adds columns."""
    cells = rows.size * (len(rows.columns) + width + 4)
    if cells <= _MOST_CELLS:
        return np.arange(rows.size), rows
    places = np.flatnonzero(np.random.default_rng(0).random(rows.size) < _MOST_CELLS / cells)
    return places, rows.take(places)


def _coded(name: str, rows: Rows) -> list[tuple[Coding, Any]]:
    known = _CODED.setdefault(rows.columns[name], {})
    if name not in known:
        known[name] = [
            (coding, coding.codes(rows).astype(np.min_scalar_type(coding.size)))
            for coding in codings_of(name, rows.columns[name])
            if coding.size > 1
        ]
    return known[name]


def codings_of(name: str, column: Column) -> Iterator[Coding]:
    if (numbers := column.numbers) is not None:
        sample = numbers[:: 1 + len(numbers) // _SAMPLE]
        sample = np.sort(sample[np.abs(sample) < LARGEST])
        distinct = int(np.count_nonzero(np.diff(sample))) + 1
        whole = bool(np.all(sample == np.floor(sample)))
        if not (whole and distinct <= 2):
            missing = bool(np.isnan(numbers).any())
            yield Coding(name, edges=_edges(sample, distinct, whole), missing=missing)
            if not whole or distinct * _ROWS_PER_CODE > len(numbers):
                return
    codes, labels = column.labels
    counts = np.bincount(codes)
    if np.count_nonzero(counts == 1) <= _MOST_SINGLES * len(codes):
        yield Coding(name, labels=tuple(labels[code] for code in np.flatnonzero(counts).tolist()))


def _edges(ordered: Floats, distinct: int, whole: bool) -> tuple[float, ...]:
    """Round numbers, each between two neighbouring values, at about even quantiles."""
    few = distinct <= len(_QUANTILES)
    below = np.unique(ordered if few else ordered[(_QUANTILES * len(ordered)).astype(np.int64)])
    below = below[below < ordered[-1:]]
    if whole or not len(below):
        return tuple(below.tolist())
    edges = (below + ordered[np.searchsorted(ordered, below, side="right")]) / 2
    gaps = np.diff(np.concatenate([ordered[:1], edges, ordered[-1:]]))
    digits = np.ceil(0.3 - np.log10(np.maximum(np.minimum(gaps[:-1], gaps[1:]), 1e-300)))
    return tuple(sorted(set(map(round, edges.tolist(), digits.astype(np.int64).tolist()))))


def bin_values(coding: Coding) -> Floats:
    """A typical number for each bin, read from the edges so that no outlier can move it."""
    edges = np.array(coding.edges)
    if len(edges) < 2:
        return np.arange(len(edges) + 1.0)
    ends = [2 * edges[0] - edges[1]], edges, [2 * edges[-1] - edges[-2]]
    return np.convolve(np.concatenate(ends), [0.5, 0.5], "valid")
