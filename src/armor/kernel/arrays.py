"""Array types, and arithmetic on flat columns cut into runs by offsets."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Hashes: TypeAlias = NDArray[np.uint64]

CACHED = 2**15  # values
_FEW_RUNS = 200


def offsets_of(lengths: Ints) -> Ints:
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    offsets[1:] = np.cumsum(lengths)
    return offsets


def run_sums(values: Floats, offsets: Ints) -> Floats:
    """The sum of each run. No run may be empty."""
    if len(values) == len(offsets) - 1:
        return values
    return np.add.reduceat(values, offsets[:-1])


def run_accumulate(operation: np.ufunc, values: Floats, offsets: Ints) -> Floats:
    """`operation.accumulate` within each run, so that rounding and overflow stay in their run.

    No run may be empty. All advance a row at a time while many are left, and the last few are
    finished one by one.
    """
    if len(values) == len(offsets) - 1:
        return values
    lengths = np.diff(offsets)
    if lengths.min() == lengths.max():
        return _accumulate_rows(operation, values.reshape(len(lengths), -1)).ravel()
    result, goes_on = values.copy(), np.ones(len(values), dtype=bool)
    goes_on[offsets[1:] - 1] = False
    rows = offsets[:-1]
    while len(rows := rows.compress(goes_on.take(rows))) > _FEW_RUNS:
        earlier = result.take(rows)
        rows += 1
        result[rows] = operation(earlier, result.take(rows), out=earlier)
    for row, end in zip(rows, offsets[np.searchsorted(offsets, rows, side="right")], strict=True):
        operation.accumulate(result[row:end], out=result[row:end])
    return result


def _accumulate_rows(operation: np.ufunc, table: Floats) -> Floats:
    """NumPy is slow along short rows, so many of those advance together."""
    width = table.shape[1]
    if min(len(table), CACHED // width) <= _FEW_RUNS:
        return operation.accumulate(table, axis=1)
    result = np.empty_like(table)
    for rows in cached_blocks(len(table), width):
        given, block = table[rows].T, result[rows].T
        block[0] = given[0]
        for step in range(1, width):
            operation(block[step - 1], given[step], out=block[step])
    return result


def cached_blocks(rows: int, width: int = 1) -> Iterator[slice]:
    """Stretches of rows short enough to stay in the processor's cache from one pass to the next."""
    size = max(CACHED // width, 1)
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def run_previous(values: Floats, offsets: Ints, first: float) -> Floats:
    """Each row's predecessor in its run, and `first` at the start of a run."""
    previous = np.empty_like(values)
    previous[1:] = values[:-1]
    previous[offsets[:-1]] = first
    return previous


def compact(codes: Ints, size: int) -> tuple[Ints, Ints]:
    """The distinct codes below `size` in order, and each code's place among them."""
    if size > 4 * len(codes) + 1024:
        return np.unique(codes, return_inverse=True)
    present = np.bincount(codes, minlength=size) > 0
    if present.all():
        return np.arange(len(present)), codes.astype(np.int64)
    return np.flatnonzero(present), (np.cumsum(present) - 1).take(codes)


def pair_up(first: Ints, second: Ints, second_size: int) -> tuple[Ints, Ints, Ints]:
    """Number the distinct pairs of two codings: each row's pair, then each pair's two codes."""
    size = (int(first.max(initial=0)) + 1) * second_size
    pairs, codes = compact(first * second_size + second if second_size > 1 else first, size)
    return codes, pairs // second_size, pairs % second_size


def draw(probabilities: Floats, uniform: Floats) -> Ints:
    """One column for each row of `probabilities`, never one whose probability is zero."""
    cumulative = np.cumsum(probabilities, axis=1)
    return (cumulative <= uniform[:, None] * cumulative[:, -1:]).sum(axis=1)


def mix(values: Hashes) -> Hashes:
    """SplitMix64's finaliser: a fixed scrambling of 64-bit values."""
    mixed = values + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed
