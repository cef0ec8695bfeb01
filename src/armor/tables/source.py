"""What the rest of the product needs from a file or a frame."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from armor.arrays import Floats
from armor.errors import InputError, suggest
from armor.tables.columns import Column, Rows


class Source(ABC):
    """Named columns of equal length, in the order in which the user gave the rows."""

    name: str

    @property
    @abstractmethod
    def checksum(self) -> str: ...

    @abstractmethod
    def column(self, name: str) -> Column: ...

    def row_number(self, index: int) -> int:
        """The number under which the user finds this row."""
        return index + 1

    def numbers(self, name: str) -> Floats:
        """A column that must hold numbers, with NaN where missing."""
        numbers = self.column(name).numbers
        if numbers is None:
            raise InputError("It holds text.", "Give numbers.", file=self.name, column=name)
        return numbers


@dataclass(frozen=True, eq=False)
class RowsSource(Source):
    name: str
    rows: Rows

    @property
    def checksum(self) -> str:
        digest = sha256()
        for name, column in self.rows.columns.items():
            values = column.numbers
            if values is None:
                codes, labels = column.labels
                values = codes.astype(np.float64)
                digest.update(repr(list(labels)).encode())
            digest.update(name.encode() + values.tobytes())
        return digest.hexdigest()

    def column(self, name: str) -> Column:
        if name not in self.rows.columns:
            cure = suggest(name, self.rows.names)
            raise InputError("There is no such column.", cure, file=self.name, column=name)
        return self.rows.columns[name]
