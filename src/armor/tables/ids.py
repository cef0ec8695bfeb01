"""Ids: their order, and a hash that depends on nothing but each id's label."""

from bisect import bisect_left

import numpy as np

from armor.kernel.arrays import Hashes, Ints, mix, pair_up
from armor.tables.columns import Column, NumberColumn, Rows, distinct_values
from armor.tables.labels import rank
from armor.tables.packed import PackedColumn


def ranks_of(column: Column) -> Ints:
    """Codes that sort as the labels do, without spelling out numbers."""
    if isinstance(column, NumberColumn):
        return distinct_values(column.values)[1]
    return column.ranks if isinstance(column, PackedColumn) else column.labels[0]


def joint_ranks(rows: Rows) -> Ints:
    """The groups of `Rows.groups`, without their keys."""
    joint = np.zeros(rows.size, dtype=np.int64)
    for column in rows.columns.values():
        if joint.max() == rows.size - 1:
            break
        ranks = ranks_of(column)
        joint = pair_up(joint, ranks, int(ranks.max()) + 1)[0]
    return joint


def hashes_of(column: Column) -> Hashes:
    """For each row: `mix(k)` for a whole number k, and otherwise a hash of the label's bytes."""
    if isinstance(column, PackedColumn):
        return column.hashes()
    if isinstance(column, NumberColumn):
        values = column.values
        if values.dtype.kind in "iu":
            return mix(values.astype(np.uint64))
        if np.all((np.abs(values) < 2**53) & (values == np.floor(values))):
            return mix(values.astype(np.int64).astype(np.uint64))
    codes, labels = column.labels
    hashes = PackedColumn.of(labels).hashes()
    numbers = labels[: bisect_left(labels, True, key=lambda label: rank(label)[0])]
    whole = {
        place: int(label) % 2**64
        for place, label in enumerate(numbers)
        if len(label) <= 20
        and "." not in label
        and label != "-0"
        and -(2**63) <= int(label) < 2**64
    }
    hashes[list(whole)] = mix(np.array(list(whole.values()), dtype=np.uint64))
    return hashes[codes]
