"""State columns as a matrix of numbers, for a regression or a classifier."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from armor.kernel.arrays import Floats, Ints, pair_up
from armor.logs.log import Log
from armor.tables.columns import Rows
from armor.tables.labels import KeyIndex

_MOST_LABELS = 50  # of one column; rarer ones are not told apart
_STEPS_PER_STATE = 5
_FEW_STATES = 50
_MOST_TABLE_PAIRS = 2_000_000
_SAMPLE = 50_000
_LARGEST = 1e100  # a number beyond this counts as missing
_FURTHEST = 1000  # spreads from the centre


def states_repeat(log: Log) -> bool:
    """Whether states recur often enough to be counted one by one. No fraction becomes a label."""
    most = max(_FEW_STATES, log.steps // _STEPS_PER_STATE)
    if any(_is_fine(log, name) and is_measurement(log, name) for name in log.state.names):
        return False
    columns = log.state.columns.values()
    if prod(len(column.labels[1]) for column in columns) <= most:
        return True
    group = np.zeros(log.steps, dtype=np.int64)
    for codes, labels in (column.labels for column in columns):
        group, states, _ = pair_up(group, codes, len(labels))
        if len(states) > most:
            return False
    return True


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
class Encoding:
    """Numbers are standardised, and labels become indicators. No reward is read."""

    scales: dict[str, tuple[float, float]]  # a numeric column's centre and spread
    labels: dict[str, tuple[str, ...]]
    gappy: tuple[str, ...]  # numeric columns with missing values

    @classmethod
    def of(cls, state: Rows) -> Encoding:
        sample = state.take(np.arange(0, state.size, 1 + state.size // _SAMPLE))
        scales, labels, gappy = {}, {}, []
        for name, column in sample.columns.items():
            numbers = state.columns[name].numbers is not None and column.numbers
            if isinstance(numbers, np.ndarray):
                present = numbers[np.abs(numbers) < _LARGEST]
                if len(present):
                    scales[name] = float(present.mean()), float(present.std()) or 1.0
                if len(present) < len(numbers):
                    gappy.append(name)
                if not 2 < len(np.unique(present)) <= _MOST_LABELS or np.any(present % 1):
                    continue
            codes, texts = column.labels
            commonest = np.argsort(-np.bincount(codes), kind="stable")[:_MOST_LABELS]
            labels[name] = tuple(texts[code] for code in commonest.tolist())
        return cls(scales, labels, tuple(gappy))

    def encode(self, rows: Rows) -> Encoded:
        numbers = np.zeros((rows.size, len(self.scales) + len(self.gappy)), dtype=np.float32)
        for place, name in enumerate([*self.scales, *self.gappy]):
            if (values := rows.columns[name].numbers) is None:
                continue
            absent = ~(np.abs(values) < _LARGEST)
            if place < len(self.scales):
                centre, spread = self.scales[name]
                standard = (np.where(absent, centre, values) - centre) / spread
                numbers[:, place] = np.clip(standard, -_FURTHEST, _FURTHEST)
            else:
                numbers[:, place] = absent
        codes, width = np.zeros((rows.size, len(self.labels)), dtype=np.int32), 0
        for place, (name, known) in enumerate(self.labels.items()):
            index, (own, texts) = KeyIndex([(text,) for text in known]), rows.columns[name].labels
            found = np.array([index.find((text,)) for text in texts])
            codes[:, place] = np.where(found < 0, -1, found + width)[own]
            width += len(known)
        return Encoded(numbers, codes, width)


@dataclass(frozen=True, eq=False)
class Encoded:
    """Rows in a compact form, which become a matrix a few at a time."""

    numbers: np.ndarray[tuple[int, int], np.dtype[np.float32]]
    codes: np.ndarray[tuple[int, int], np.dtype[np.int32]]
    indicators: int

    def width(self, bends: int = 0) -> int:
        return 1 + self.numbers.shape[1] * (1 + bends) + self.indicators

    def matrix(self, rows: Ints, knots: tuple[float, ...] = ()) -> Floats:
        """Numbers, a hinge for each at each knot, indicators, and last a column of ones."""
        numbers, count = self.numbers.take(rows, axis=0), self.numbers.shape[1]
        matrix = np.zeros((len(rows), self.width(len(knots))))
        matrix[:, :count] = numbers
        for place, knot in enumerate(knots, start=1):
            matrix[:, place * count : (place + 1) * count] = np.maximum(numbers - knot, 0)
        indicators = matrix[:, count * (1 + len(knots)) :]
        indicators[np.arange(len(rows))[:, None], self.codes.take(rows, axis=0)] = 1
        matrix[:, -1] = 1
        return matrix
