"""Columns to CSV or Parquet, after any that are only passed on."""

import gzip
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from armor.atomic import replacing
from armor.errors import InputError
from armor.tables.columns import Column, NumberColumn, TimeColumn, column_of
from armor.tables.labels import find_name
from armor.tables.source import Originals, Source
from armor.tables.spellings import guarded
from armor.terminal import printable


def write_table(path: str | os.PathLike[str] | None, columns: Mapping[str, Any]) -> None:
    """Write `Column`s or arrays as .csv, .tsv (either with .gz) or .parquet; or else print."""
    with table_writer(path) as write:
        write(columns)


@contextmanager
def table_writer(path: str | os.PathLike[str] | None) -> Iterator[Callable[..., None]]:
    """Yields `write(added, table=None, renamed=None, rows=None)`, to be called for each batch.

    The `table`'s columns come first, as they were given; `added` is for these `rows` of it, or all.
    The file appears whole or not at all.
    """
    name = ".csv" if path is None else Path(path).name.lower()
    if not name.endswith((".parquet", ".csv", ".tsv", ".csv.gz", ".tsv.gz")):
        cure = "End the name with .csv, .tsv, .csv.gz or .parquet."
        raise InputError("Tables are not written in this format.", cure, file=str(path))
    with ExitStack() as stack:
        draft = None if path is None else stack.enter_context(replacing(path))
        scratch = TemporaryDirectory(prefix=".armor-", dir=draft and draft.parent)
        writer = _Writer(name, draft, Path(stack.enter_context(scratch)))
        yield writer.write
        writer.finish()


class _Writer:
    def __init__(self, name: str, draft: Path | None, scratch: Path) -> None:
        self._draft, self._scratch, self._is_packed = draft, scratch, name.endswith(".gz")
        self._separator = "" if name.endswith(".parquet") else "\t" if ".tsv" in name[-7:] else ","
        self._passed: list[str] | None = None  # the first batch's own columns
        self._parts: list[Path] = []
        self._table: Source | None = None
        self._runs: list[Originals] = []

    def write(
        self,
        added: Mapping[str, Any],
        table: Source | None = None,
        renamed: Mapping[str, str] | None = None,
        rows: slice | None = None,
    ) -> None:
        columns = {name: column_of(values) for name, values in added.items()}
        if table is None:
            self._write_part(list(columns.items()))
            return
        if table is not self._table:
            self._table, self._runs = table, list(table.originals(as_text=bool(self._separator)))
        start, stop, _ = (rows or slice(None)).indices(table.size)
        first = 0
        for run in self._runs:
            own = np.arange(max(start - first, 0), min(stop - first, run.size))
            if len(own) or not self._parts:
                passed = [
                    ((renamed or {}).get(name, name), x if isinstance(x, str) else x.take(own))
                    for name, x in self._aligned(run, table)
                ]
                new = [(name, x.take(own + first - start)) for name, x in columns.items()]
                data = f"(from data limit {len(own)} offset {max(start - first, 0)}) as data"
                self._write_part([*passed, *new], run.connection, data)
            first += run.size

    def _aligned(self, run: Originals, table: Source) -> list[tuple[str, str | Column]]:
        """Several files may order and spell their columns differently."""
        names = [name for name, _ in run.columns]
        self._passed = names if self._passed is None else self._passed
        if names == self._passed:
            return run.columns
        found = [find_name(name, names) for name in self._passed]
        odd = [name for name, own in zip(self._passed, found, strict=True) if own is None]
        if odd := odd or sorted(set(names).difference(found)):
            problem, cure = "Only some files have this column.", "Give them one at a time."
            raise InputError(problem, cure, file=table.name, column=odd[0])
        return [
            (name, dict(run.columns)[own or ""])
            for name, own in zip(self._passed, found, strict=True)
        ]

    def _write_part(
        self, columns: list[tuple[str, str | Column]], connection: Any = None, data: str = ""
    ) -> None:
        from armor.tables.sql import connect, literal, quoted

        arrays, cells = {}, []
        for place, (name, column) in enumerate(columns):
            if isinstance(column, Column):
                arrays[f"_{place}_"], column = self._array(column, f"new._{place}_")
            cells.append(f"{column} as {quoted(name or f'column{place}')}")
        sources = [data] * (connection is not None) + ["new"] * bool(arrays)
        connection = connection or connect()
        if arrays:
            connection.register("new", arrays)
        form = f"csv, header false, delimiter '{self._separator}'" if self._separator else "parquet"
        part = self._scratch / str(len(self._parts))
        query = f"select {', '.join(cells)} from {' positional join '.join(sources)}"
        _run(connection, f"copy ({query}) to {literal(str(part.absolute()))} (format {form})")
        if self._separator:
            if not self._parts:
                header = self._separator.join(_cell(name) for name, _ in columns)
                self._emit(f"{header}\n".encode(errors="replace"))
            with part.open("rb") as stream:
                while block := stream.read(2**22) + stream.readline():
                    self._emit(block)
            part.unlink()
        self._parts.append(part)

    def _array(self, column: Column, sql: str) -> tuple[np.ndarray[Any, Any], str]:
        """The column's values, and the expression that writes them."""
        if isinstance(column, NumberColumn):
            values = np.ascontiguousarray(column.values)
            if self._separator and values.dtype.kind == "f":
                sql = f"rtrim(replace({sql}::varchar || ' ', '.0 ', ''))"  # 2, not 2.0
            return values, sql
        if isinstance(column, TimeColumn) and not self._separator:
            return column.values.astype("datetime64[us]"), sql
        codes, labels = column.labels
        texts = list(map(guarded, labels)) if self._separator else labels
        return np.array(texts, dtype=object)[codes], f"nullif({sql}::varchar, '')"

    def _emit(self, content: bytes) -> None:
        if self._draft is None:
            sys.stdout.write(
                printable(content.decode()) if sys.stdout.isatty() else content.decode()
            )
            return
        with self._draft.open("ab") as stream:
            stream.write(gzip.compress(content, 3, mtime=0) if self._is_packed else content)

    def finish(self) -> None:
        import duckdb

        from armor.tables.sql import literal, path_literal

        if self._separator or self._draft is None:
            return
        if len(self._parts) == 1:
            self._parts[0].replace(self._draft)
            return
        parts = ", ".join(map(path_literal, self._parts))
        scan = f"read_parquet([{parts}], union_by_name = true, hive_partitioning = false)"
        query = f"copy (from {scan}) to {literal(str(self._draft.absolute()))} (format parquet)"
        with duckdb.connect(config={"threads": 1}) as alone:  # more would queue rows in memory
            _run(alone, f"set enable_progress_bar = false; {query}")


def _run(connection: Any, query: str) -> None:
    import duckdb

    try:
        connection.execute(query)
    except (duckdb.Error, UnicodeError) as error:
        raise OSError(str(error).splitlines()[0].rpartition('": ')[2].rstrip(".")) from error


def _cell(label: str) -> str:
    text = guarded(label)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;|\t\r\n]', text) else text
