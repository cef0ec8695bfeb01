"""Scores in order, compressed to what a bet reads of them.

Where a sample is cut depends only on its size. So stretches of it can be compressed apart, on any
machine, and joined into just what the whole would have given.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import groupby, pairwise
from math import ceil

import numpy as np

from armor.kernel.arrays import Floats, Ints

_BLOCK_SHARE = 0.04  # of the rows still to come; stakes change only between blocks
_KNOTS = 96
_LEAST_PIECE, _MOST_PIECES = 2**15, 2**16  # a longer block is compressed a piece at a time


@dataclass(frozen=True, eq=False)
class Block:
    """A few weighted values that stand for consecutive scores."""

    size: int
    total: float
    squares: float
    values: Floats
    counts: Floats

    @classmethod
    def of(cls, scores: Floats) -> Block:
        total, squares = float(scores.sum()), float(np.einsum("i,i", scores, scores))
        return cls(len(scores), total, squares, *spread_onto_knots(scores))

    @classmethod
    def joined(cls, pieces: Sequence[Block]) -> Block:
        if len(pieces) == 1:
            return pieces[0]
        size, total, squares, values, counts = zip(*(vars(p).values() for p in pieces), strict=True)
        knots = spread_onto_knots(np.concatenate(values), np.concatenate(counts))
        return cls(sum(size), sum(total), sum(squares), *knots)


@dataclass(frozen=True, eq=False)
class CompressedScores:
    """A stretch of a sample of `size` scores: raw ones, then compressed pieces, then raw ones."""

    size: int
    start: int
    lead: Floats
    pieces: tuple[Block, ...] = ()
    tail: Floats = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(cls, scores: Floats) -> CompressedScores:
        return cls(len(scores), 0, scores)

    @classmethod
    def checked(cls, scores: Floats | CompressedScores, floor: float) -> CompressedScores:
        whole = scores if isinstance(scores, CompressedScores) else cls.of(scores)
        for block in whole.blocks:
            if not block.values.min(initial=np.inf) >= floor or np.isnan(block.total):
                raise ValueError(f"A score lies below the floor of {floor}.")
        return whole

    def compressed(self) -> CompressedScores:
        """Only scores whose piece reaches beyond this stretch stay raw."""
        cuts = _cuts(self.size)[1] - self.start
        cuts = cuts[(cuts >= 0) & (cuts <= len(self.lead))]
        if self.pieces or len(self.tail) or len(cuts) == 0:
            return self
        lead, *whole, tail = np.split(self.lead, cuts)
        return CompressedScores(
            self.size, self.start, lead.copy(), tuple(map(Block.of, whole)), tail.copy()
        )

    def __add__(self, following: CompressedScores) -> CompressedScores:
        """This stretch must start the sample."""
        own, other = self.compressed(), following.compressed()
        raw = np.concatenate([own.tail, other.lead])
        seam = CompressedScores(self.size, other.start - len(own.tail), raw).compressed()
        pieces = own.pieces + seam.pieces + other.pieces
        return replace(own, pieces=pieces, tail=np.concatenate([seam.tail, other.tail]))

    def __neg__(self) -> CompressedScores:
        pieces = (replace(each, total=-each.total, values=-each.values) for each in self.pieces)
        return replace(self, lead=-self.lead, pieces=tuple(pieces), tail=-self.tail)

    @cached_property
    def blocks(self) -> list[Block]:
        """Of a whole sample."""
        (edges, cuts), pieces = _cuts(self.size), self.compressed().pieces
        owned = zip(np.searchsorted(edges, cuts[1:]).tolist(), pieces, strict=True)
        runs = groupby(owned, key=lambda pair: pair[0])
        return [Block.joined([piece for _, piece in run]) for _, run in runs]


@lru_cache(maxsize=16)
def _cuts(size: int) -> tuple[Ints, Ints]:
    """The ends of the blocks, and of their pieces."""
    edges, piece = [0], max(_LEAST_PIECE, size // _MOST_PIECES)
    while (start := edges[-1]) < size:
        # Early blocks are short too, so that a poor guess of the spread is soon corrected.
        edges.append(start + min(ceil(_BLOCK_SHARE * (size - start)), max(start, 8, size // 500)))
    cuts = [cut for start, stop in pairwise(edges) for cut in range(start, stop, piece)]
    return np.array(edges), np.array([*cuts, size])


def spread_onto_knots(values: Floats, counts: Floats | None = None) -> tuple[Floats, Floats]:
    """A few weighted values that stand for many.

    Each value is split between the knots on either side of it, keeping its mean. The logarithm is
    concave, so this can only lower the wealth.
    """
    if len(values) <= _KNOTS:
        return values.copy(), np.ones(len(values)) if counts is None else counts
    centre = np.average(values, weights=counts)
    width = np.sqrt(np.average((values - centre) ** 2, weights=counts)) + 1e-12
    ends = np.array([values.min(), values.max()])
    first, last = np.arcsinh((ends - centre) / width)
    knots = centre + width * np.sinh(np.linspace(first, last, _KNOTS))
    knots[[0, -1]] = ends
    position = np.interp(values, knots, np.arange(_KNOTS))
    below = position.astype(np.int64)
    upper = position - below if counts is None else (position - below) * counts
    raised = np.bincount(below, upper, _KNOTS)
    shares = np.bincount(below, counts, _KNOTS) - raised
    shares[1:] += raised[:-1]
    used = np.flatnonzero(shares > 0)
    return knots[used], shares[used].astype(np.float64)
