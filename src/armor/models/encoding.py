"""Whether states can be counted in a table, and otherwise their columns as a matrix of numbers."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from armor.kernel.arrays import Floats, Ints, pair_up
from armor.logs.log import Log
from armor.policies.linear import LARGEST, Feature, features_of, indicators
from armor.tables.columns import Column, NumberColumn, Rows

_STEPS_PER_STATE = 5
_EPISODES_PER_KIND = 3  # for each combination of the columns that never change in an episode
_FEW_STATES = 50
_MOST_TABLE_PAIRS = 2_000_000
_SAMPLE = 50_000
_FURTHEST = 1000  # spreads from the centre


def states_repeat(log: Log) -> bool:
    """Whether states recur, in different episodes, often enough to be counted one by one."""
    return log.cached(states_repeat, lambda: _states_repeat(log))


def _states_repeat(log: Log) -> bool:
    if any(_is_fine(log, name) and is_measurement(log, name) for name in log.state.names):
        return False
    columns = [column.ranks for column in log.state.columns.values()]
    if _outnumber(columns, log.steps // _STEPS_PER_STATE):
        return False
    first = log.offsets[:-1]
    fixed = (x[first] for x in columns if np.array_equal(np.repeat(x[first], log.lengths), x))
    return log.one_step or not _outnumber([*fixed], log.episodes // _EPISODES_PER_KIND)


def _outnumber(columns: list[Ints], most: int) -> bool:
    """Whether the combinations of these codes are more than a few, and more than `most`."""
    sizes, most = [int(codes.max(initial=0)) + 1 for codes in columns], max(most, _FEW_STATES)
    if prod(sizes) <= most:
        return False
    group = np.zeros(len(columns[0]), dtype=np.int64)
    for codes, size in zip(columns, sizes, strict=True):
        group, combinations, _ = pair_up(group, codes, size)
        if len(combinations) > most:
            return True
    return False


def has_table_states(log: Log) -> bool:
    """Whether states repeat, and are few enough for tables of them in several folds."""
    return states_repeat(log) and len(log.state.groups()[1]) * len(log.actions) <= _MOST_TABLE_PAIRS


def has_measurements(log: Log) -> bool:
    """Whether some column's fractions seldom repeat, which even a few episodes show."""
    fine = (log.state.columns[name].numbers for name in log.state.names if _is_fine(log, name))
    return any(x is not None and len(np.unique(x[:_SAMPLE])) > len(x[:_SAMPLE]) / 2 for x in fine)


def is_measurement(log: Log, name: str) -> bool:
    """Whether a state column holds numbers that are too many to treat as labels."""
    numbers = log.state.columns[name].numbers
    if numbers is None:
        return False
    sample = numbers[:: max(1, log.steps // 200_000)]
    return len(np.unique(sample)) > max(_FEW_STATES, len(sample) / _STEPS_PER_STATE)


def _is_fine(log: Log, name: str) -> bool:
    """Whole numbers may be the ids of many states; fractions are measurements."""
    numbers = log.state.columns[name].numbers
    return numbers is not None and bool(np.any(numbers[:_SAMPLE] > np.floor(numbers[:_SAMPLE])))


@dataclass(frozen=True, eq=False)
class Encoded:
    """Rows' features in a compact form, which become a matrix a few at a time."""

    features: tuple[Feature, ...]  # the indicators first
    numbers: np.ndarray[tuple[int, int], np.dtype[np.float32]]
    codes: np.ndarray[tuple[int, int], np.dtype[np.int32]]

    @classmethod
    def of(cls, rows: Rows, features: tuple[Feature, ...] | None = None) -> Encoded:
        """By default, the features are the rows' own. An absurd number counts as missing."""
        rows = Rows({name: _sane(column) for name, column in rows.columns.items()}, rows.size)
        if features is None:
            found = features_of(rows, whole_as_labels=True)
            features = tuple(sorted(found, key=lambda each: each.label is None))
        numeric = [each for each in features if each.label is None]
        numbers = np.zeros((rows.size, len(numeric)), dtype=np.float32)
        for column, each in zip(numbers.T, numeric, strict=True):
            column[:] = np.clip(each.standardised(rows), -_FURTHEST, _FURTHEST)
        codes = np.array([*indicators(features, rows)], dtype=np.int32).reshape(-1, rows.size)
        return cls(features, numbers, np.ascontiguousarray(codes.T))

    def width(self, bends: int = 0) -> int:
        return 1 + len(self.features) + self.numbers.shape[1] * bends

    def matrix(self, rows: Ints, knots: tuple[float, ...] = ()) -> Floats:
        """Numbers, a hinge for each at each knot, indicators, and last a column of ones."""
        numbers, count = self.numbers.take(rows, axis=0), self.numbers.shape[1]
        matrix = np.zeros((len(rows), self.width(len(knots))))
        matrix[:, :count] = numbers
        for place, knot in enumerate(knots, start=1):
            matrix[:, place * count : (place + 1) * count] = np.maximum(numbers - knot, 0)
        labels = matrix[:, count * (1 + len(knots)) :]
        labels[np.arange(len(rows))[:, None], self.codes.take(rows, axis=0)] = 1
        matrix[:, -1] = 1
        return matrix


def _sane(column: Column) -> Column:
    if column.numbers is None or not (absurd := np.abs(column.numbers) >= LARGEST).any():
        return column
    return NumberColumn(np.where(absurd, np.nan, column.numbers))
