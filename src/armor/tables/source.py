"""What the rest of the product needs from a file or a frame."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, SupportsInt

import numpy as np

from armor.errors import InputError, suggest
from armor.kernel.arrays import Bools, Floats, Ints, compact
from armor.tables.columns import Column, NumberColumn, Rows, TextColumn
from armor.tables.files import combined, digest_of
from armor.tables.ids import IdColumn
from armor.tables.labels import find_name, folded, is_absent
from armor.tables.spellings import NotANumberError, spelled_numbers


class Originals(NamedTuple):
    """Rows as the user gave them. A column is an expression over the connection's `data`."""

    size: int
    columns: list[tuple[str, str | Column]]
    connection: Any = None


class Source(ABC):
    """Named columns of equal length, in the order in which the user gave the rows."""

    name: str
    files: Sequence[Path] = ()
    doubts: Mapping[str, str] = {}  # why each of these columns cannot be read for certain
    # In part of a table: the refusals that stand only if every other part agrees.
    unmatched: list[InputError] | None = None

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def load(self, name: str) -> Column:
        """The column with exactly this name, which is among `names`."""

    @property
    def original_names(self) -> tuple[str, ...]:
        """Before structs and vectors are spread."""
        return self.names

    def originals(self, *, as_text: bool) -> Iterator[Originals]:
        """The rows to pass on, in runs: with their own types, or spread out as cells of a CSV."""
        yield Originals(self.size, [(name, self.load(name)) for name in self.names])

    @cached_property
    def _loaded(self) -> dict[str, Column]:
        return {}

    @cached_property
    def checksum(self) -> str:
        """Of the files' bytes, or else of the columns that have been read."""
        if self.files:
            return combined(list(map(digest_of, self.files)))
        digest = sha256()
        for name, column in sorted(self._loaded.items()):
            if isinstance(column, NumberColumn):
                digest.update(name.encode() + column.numbers.tobytes())
            elif isinstance(column, IdColumn):
                digest.update(name.encode() + column.ids.tobytes())
            else:
                codes, labels = column.labels
                digest.update(repr((name, list(labels))).encode() + codes.tobytes())
        return digest.hexdigest()

    def release(self) -> None:
        """Forget the columns that files can give again."""
        if self.files:
            self._loaded.clear()

    def has(self, name: str) -> bool:
        return folded(name) in self._spellings

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.names:
            spellings.setdefault(folded(name), []).append(name)
        return spellings

    def resolve(self, name: str) -> str:
        """The source's own spelling of a column's name."""
        alike = self._spellings.get(folded(name), [])
        found = find_name(name, alike)
        if found is not None and alike.count(found) == 1:
            return found
        if self.has(name):
            problem, cure = "Several columns have this name.", "Rename all but one."
        else:
            problem, cure = "There is no such column.", suggest(name, filter(None, self.names))
        raise InputError(problem, cure, file=self.name, column=name)

    def column(self, name: str) -> Column:
        name = self.resolve(name)
        if name in self.doubts:
            cure = "Write numbers like 1234.5, and save the file with commas between the cells."
            raise InputError(self.doubts[name], cure, file=self.name, column=name)
        if name not in self._loaded:
            self._loaded[name] = self.load(name)
        return self._loaded[name]

    def preload(self, names: Sequence[str]) -> None:
        """Load those of these columns that come sooner together than one by one."""
        return

    def select(self, names: Sequence[str]) -> Rows:
        self.preload(names)
        return Rows({name: self.column(name) for name in names}, self.size)

    def numbers(self, name: str) -> Floats:
        """A column that must hold numbers, with NaN where missing. `yes` is 1 and `5%` is 0.05."""
        column = self.column(name)
        if isinstance(column, NumberColumn):
            return column.numbers
        if isinstance(column, TextColumn) and column.mark and column.numbers is not None:
            return column.numbers
        codes, labels = column.labels
        used, codes = compact(codes, len(labels))
        try:
            return spelled_numbers([labels[code] for code in used])[codes]
        except NotANumberError as error:
            first = int(np.argmax(np.isin(codes, error.places)))
            problem = f"{labels[used[codes[first]]][:60]!r} {error.problem}"
            raise self.error(first, name, problem, error.cure) from None

    def iso_seconds(self, name: str) -> Floats | None:
        """A short cut for `times_in`, where the source can read ISO dates without making labels."""
        return None

    def missing(self, name: str) -> Bools:
        """Empty cells; and `NA` and its kin, if they stand among numbers."""
        column = self.column(name)
        if isinstance(column, IdColumn):
            return np.zeros(self.size, dtype=bool)
        if isinstance(column, NumberColumn):
            gaps = np.isnan(column.values)
            return column.forms == 0 if column.forms is not None and gaps.all() else gaps
        codes, labels = column.labels
        if labels and not all(map(is_absent, labels)) and (numbers := column.numbers) is not None:
            return np.isnan(numbers)
        return codes == (labels.index("") if "" in labels else -1)

    def places(self, rows: Ints) -> Ints:
        """Where these rows stand in the whole table."""
        return rows

    def row_number(self, index: int) -> int:
        """The number under which the user finds this row."""
        return index + 1

    def error(self, index: SupportsInt, column: str | None, problem: str, cure: str) -> InputError:
        row = self.row_number(int(index))
        return InputError(problem, cure, file=self.name, row=row, column=column)


class RowsSource(Source):
    def __init__(self, name: str, rows: Rows) -> None:
        self.name, self.rows = name, rows

    @property
    def names(self) -> tuple[str, ...]:
        return self.rows.names

    @property
    def size(self) -> int:
        return self.rows.size

    @cached_property
    def _loaded(self) -> dict[str, Column]:
        return dict(self.rows.columns)

    def load(self, name: str) -> Column:
        return self.rows.columns[name]


class Edited(Source):
    """A table with some columns replaced or added."""

    def __init__(self, table: Source, columns: Mapping[str, Column]) -> None:
        self.name, self.files, self._table, self._columns = table.name, table.files, table, columns
        self.unmatched = table.unmatched

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (
            *self._table.names,
            *(name for name in self._columns if name not in self._table.names),
        )

    @property
    def size(self) -> int:
        return self._table.size

    def load(self, name: str) -> Column:
        return self._columns.get(name) or self._table.column(name)

    def preload(self, names: Sequence[str]) -> None:
        self._table.preload([name for name in names if name not in self._columns])

    def places(self, rows: Ints) -> Ints:
        return self._table.places(rows)

    def error(self, index: SupportsInt, column: str | None, problem: str, cure: str) -> InputError:
        return self._table.error(index, column, problem, cure)
