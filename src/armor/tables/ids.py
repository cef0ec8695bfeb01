"""Ids: their order, and a hash that depends on nothing but each id's label."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from armor.kernel.arrays import Hashes, Ints, mix, offsets_of, pair_up
from armor.tables.columns import Column, NumberColumn, Rows, TextColumn
from armor.tables.labels import loosest, rank

# Text that is its own label: longer than any word for true, false or missing, and not a number.
ID_PATTERN, NOT_AN_ID = r"[!-&(-+\--~]{6,64}", r"[-+.0-9eE]*"


@dataclass(frozen=True, eq=False)
class IdColumn(Column):
    """Text as bytes of one width, so that millions of ids are handled without Python loops."""

    ids: np.ndarray[Any, Any]

    @cached_property
    def _distinct(self) -> tuple[np.ndarray[Any, Any], Ints]:
        return np.unique(self.ids, return_inverse=True)

    @cached_property
    def labels(self) -> tuple[Ints, Sequence[str]]:
        return self.ranks, list(map(bytes.decode, self._distinct[0].tolist()))

    @property
    def ranks(self) -> Ints:
        return self._distinct[1]

    @property
    def numbers(self) -> None:
        return None

    def take(self, rows: Ints) -> IdColumn:
        return IdColumn(self.ids[rows])


def ranks_of(column: Column) -> Ints:
    """Codes that sort as the labels do, without spelling out numbers."""
    return column.ranks


def joint_ranks(rows: Rows) -> Ints:
    """The groups of `Rows.groups`, without their keys."""
    joint = np.zeros(rows.size, dtype=np.int64)
    for column in rows.columns.values():
        if joint.max() == rows.size - 1:
            break
        ranks = column.ranks
        joint = pair_up(joint, ranks, int(ranks.max()) + 1)[0]
    return joint


def hashes_of(column: Column) -> Hashes:
    """For each row: `mix(k)` for a whole number k, and otherwise a hash of the label's bytes."""
    if isinstance(column, IdColumn):
        ids = column.ids
        return _hashed(ids.tobytes(), np.arange(len(ids)) * ids.itemsize, np.strings.str_len(ids))
    if isinstance(column, NumberColumn):
        values = column.values
        if values.dtype.kind in "iu":
            return mix(values.astype(np.uint64))
        if np.all((np.abs(values) < 2**53) & (values == np.floor(values))):
            return mix(values.astype(np.int64).astype(np.uint64))
    codes, labels = column.labels
    texts = [label.encode(errors="surrogatepass") for label in labels]
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    hashes = _hashed(b"".join(texts), offsets_of(lengths)[:-1], lengths)
    numbers = labels[: bisect_left(labels, True, key=lambda label: rank(label)[0])]
    whole = {
        place: int(label) % 2**64
        for place, label in enumerate(numbers)
        if len(label) <= 20 and "." not in label and -(2**63) <= int(label) < 2**64
    }
    hashes[list(whole)] = mix(np.array(list(whole.values()), dtype=np.uint64))
    return hashes[codes]


def loose_hashes_of(column: Column) -> Hashes:
    """The hashes of the loosest spellings, under which a stored round may know an id like 1.50."""
    if isinstance(column, NumberColumn):
        return hashes_of(NumberColumn(column.values))
    codes, labels = column.labels
    return hashes_of(TextColumn.of(codes, list(map(loosest, labels))))


def _hashed(content: bytes, starts: Ints, lengths: Ints) -> Hashes:
    """Each text's bytes are mixed in eight at a time."""
    words = np.ndarray(len(content) + 1, "<u8", content + bytes(8), strides=(1,))
    hashes = mix(~lengths.astype(np.uint64))
    live, own = np.arange(len(starts)), hashes.copy()
    while len(live):
        if lengths.min() <= 0:
            hashes[live] = own
            on = lengths > 0
            live, own, starts, lengths = live[on], own[on], starts[on], lengths[on]
        spare_bits = (8 * np.maximum(8 - lengths, 0)).view(np.uint64)
        own = mix(own ^ (words[starts] << spare_bits))
        starts, lengths = starts + 8, lengths - 8
    return hashes
