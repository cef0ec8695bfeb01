"""Ids: their order, and a hash that depends on nothing but each id's label."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from armor.kernel.arrays import Hashes, Ints, mix, offsets_of, pair_up
from armor.tables.columns import Column, NumberColumn, Rows, TextColumn
from armor.tables.labels import PLAIN_NUMBER, SCIENTIFIC, loosest, rank

SHORTEST_ID, LONGEST_ID = 6, 64  # shorter words may stand for true, false or missing
_NUMBER = re.compile(f"{PLAIN_NUMBER.pattern}|{SCIENTIFIC}".encode())
_ID_BYTES = bytes({0, *range(33, 127)} - set(b",'"))


@dataclass(frozen=True, eq=False)
class IdColumn(Column):
    """Text as bytes of one width, so that millions of ids are handled without Python loops."""

    ids: np.ndarray[Any, Any]

    @classmethod
    def of(cls, cells: np.ndarray[Any, Any]) -> IdColumn | None:
        """None unless each of these texts is plain ASCII that is its own label, and no number."""
        try:
            ids = cells.astype("S")
        except UnicodeError:
            return None
        if ids.tobytes().translate(None, _ID_BYTES):
            return None
        numeric = ids[np.strings.lstrip(ids, b"-+.0123456789eE") == b""]
        return None if any(map(_NUMBER.fullmatch, numeric)) else cls(ids)

    @cached_property
    def _distinct(self) -> tuple[np.ndarray[Any, Any], Ints]:
        """Numbers sort far faster than text, and eight bytes tell most sets of ids apart."""
        ids = self.ids
        letters = ids.view(np.uint8).reshape(len(ids), ids.itemsize)
        varying = np.flatnonzero((letters[:: len(ids) // 999 + 1] != letters[:1]).any(axis=0))
        start = varying[0] if len(varying) else 0
        words = np.zeros((len(ids), 8), np.uint8)
        words[:, : ids.itemsize - start] = letters[:, start : start + 8]
        if len(ids) and (letters[:, :start] == letters[0, :start]).all():
            keys, ranks = np.unique(words.view(">u8")[:, 0].astype(np.uint64), return_inverse=True)
            distinct = np.empty(len(keys), ids.dtype)
            distinct[ranks] = ids
            if len(keys) == len(ids) or (distinct[ranks] == ids).all():
                return distinct, ranks
        return np.unique(ids, return_inverse=True)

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
        if column.forms is None and np.all((np.abs(values) < 2**53) & (values == np.floor(values))):
            return mix(values.astype(np.int64).astype(np.uint64))
    codes, labels = column.labels
    content = "".join(labels).encode(errors="surrogatepass")
    lengths = np.fromiter(map(len, labels), np.int64, len(labels))
    if len(content) != lengths.sum():
        lengths = np.array([len(label.encode(errors="surrogatepass")) for label in labels])
    hashes = _hashed(content, offsets_of(lengths)[:-1], lengths)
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
