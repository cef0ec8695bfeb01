"""Dates and times as seconds."""

import numpy as np

from armor.arrays import Floats
from armor.tables.source import Source


def times_in(table: Source, name: str) -> Floats:
    """Numbers as they are, and dates as seconds since 1970; NaN where missing."""
    column = table.column(name)
    if column.numbers is not None:
        return column.numbers
    codes, labels = column.labels
    return np.array(labels, dtype="datetime64[us]").astype(np.float64)[codes] / 1e6
