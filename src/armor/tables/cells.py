"""The cells of CSV files, which DuckDB reads as text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby, islice
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints, offsets_of
from armor.tables import sql
from armor.tables.columns import Column, factorise
from armor.tables.delimited import MAX_LINE_BYTES, Block, Delimited
from armor.tables.labels import pointed, tidy
from armor.tables.source import Originals, Source
from armor.tables.spellings import evident_mark, typed_column, unguarded
from armor.tables.sql import Connection, SqlTable, connect, literal, on_disk, translating

BLOCK_BYTES = 2**25
MAX_TEXT_BYTES = 2**34  # held in memory at once
_MOST_REJECTS = 10**6


def read_csv(file: Delimited) -> CsvTable:
    return _loaded(([block] for block in file.blocks(BLOCK_BYTES)), file, file.layout.floats)


def read_block(block: Block, first: int = 0, rows: range | None = None) -> CsvTable:
    """The block, or only these `rows` of it. `first` counts the file's rows before it."""
    floats = block.file.layout.floats if rows else ()  # a whole block is passed on, as text
    return _loaded([[block]], block.file, floats, first, rows)


def read_batches(file: Delimited, size: int) -> Iterator[CsvTable]:
    first = 0
    for block in file.blocks(size):
        yield (table := read_block(block, first))
        first += table.size


def read_each(files: Iterable[Delimited]) -> Iterator[Source]:
    """A table for each file. Short ones that are alike share their queries, which cost the most."""

    def likeness(file: Delimited) -> Any:
        own = file.layout
        if own.doubts or not file.head.is_last:
            return file
        return own.separator, own.header, own.mark, file.head.regular[1]

    for _, alike in groupby(files, likeness):
        while group := list(islice(alike, 200)):
            if len(group) == 1:
                yield read_csv(group[0])
            else:
                whole = _loaded([[file.head for file in group]], group[0], group[0].layout.floats)
                offsets = offsets_of(np.bincount(whole.fetch("file")[0], minlength=len(group)))
                yield from map(partial(_Share, whole), group, offsets, offsets[1:])
            for file in group:
                del file.head


def _loaded(
    scans: Iterable[Sequence[Block]],
    file: Delimited,
    floats: Sequence[int],
    first: int = 0,
    rows: range | None = None,
) -> CsvTable:
    connection, held = connect(), 0
    cells = [f"c{place} varchar" for place in range(len(file.layout.header))]
    cells += [f"v{place} double" for place in floats]
    # One transaction, or DuckDB would repack the rows after every few blocks.
    connection.execute(f"begin; create temp table data ({', '.join(cells)}, file utinyint)")
    for blocks in scans:
        if (held := held + len(blocks[0].content)) > MAX_TEXT_BYTES:
            raise InputError("It holds over 16 GiB of text.", "Save it as Parquet.", file=file.name)
        _insert(connection, blocks, floats)
    connection.execute("commit")
    if rows:
        kept = f"from data limit {len(rows)} offset {rows.start}"
        connection.execute(f"create or replace temp table data as {kept}")
    return CsvTable(file, connection, first + (rows.start if rows else 0), floats)


def _insert(connection: Connection, blocks: Sequence[Block], floats: Sequence[int]) -> None:
    file = blocks[0].file
    header, separator = file.layout.header, file.layout.separator
    cells = [f"c{place}" for place in range(len(header))]
    columns = ", ".join(f"{cell}: 'varchar'" for cell in cells)
    # `Layout.is_data`. CASE settles most rows by one cell, which OR does not.
    bare = ", ".join(f"ltrim(coalesce({cell}, ''), ' \ufeff')" for cell in cells)
    is_data = f"""case when {cells[-1]} >= '!' and {cells[-1]} < '~'
            and not suffix({cells[-1]}, {literal(header[-1])}) then true
        else regexp_matches(concat({", ".join(cells)}), '[^\\s\\p{{Z}}]')
            and [{bare}] != [{", ".join(map(literal, header))}] end"""
    values = "".join(f", {_float(f'c{place}')} as v{place}" for place in floats)
    kept = [
        f"case when v{place} is null then {cell} end" if place in floats else cell
        for place, cell in enumerate(cells)
    ] + [f"v{place}" for place in floats]
    contents = [block.regular[0] for block in blocks]
    with on_disk(contents, file.name) as paths, translating(file.name):
        connection.execute(f"""insert into data select {", ".join(kept)}, file
            from (select *{values}, file_index as file from read_csv({paths}, auto_detect = false,
                header = false, delim = {literal(separator)}, quote = '"', escape = '"',
                new_line = '{blocks[0].regular[1]}', allow_quoted_nulls = false,
                columns = {{{columns}}}, max_line_size = {MAX_LINE_BYTES},
                hive_partitioning = false, store_rejects = true, rejects_limit = {_MOST_REJECTS})
            where {is_data if len(cells) > 1 else "c0 is not null"})""")
        if not connection.execute("from reject_errors limit 1").fetchall():
            return
        # Blank rows of any width are fine, unless so many that others went unrecorded.
        rejected = connection.execute(f"""
            select parse_filename(file_path)::int as place, line, csv_line, error_type
            from reject_errors join reject_scans using (scan_id, file_id)
            where regexp_matches(replace(csv_line, '""', ''), '[^\\s\\p{{Z}}{separator}]')
                or (select count(*) from reject_errors) >= {_MOST_REJECTS}
            order by place, line limit 1""").fetchall()
    for place, *fault in rejected:
        raise blocks[place].refusal(*fault)


def _float(cell: str) -> str:
    """The value of a long fraction, whose label follows from that alone; otherwise null.

    Such cells are most of a log of features, and take far more room and time as text.
    """
    value = f"try_cast({cell} as double)"
    return f"""case when strlen({cell}) <= 15 or contains({cell}, '_') then null
        when strpos({cell}, '.') = (case when {cell} >= '0' then 2 when {cell} ^@ '-' then 3 end)
            then {value}
        when regexp_full_match({cell}, '-?[1-9][0-9]{{1,7}}\\.[0-9]+') then {value} end"""


class CsvTable(SqlTable):
    """Cell i is the text `ci`, or else the value `vi`."""

    def __init__(
        self,
        file: Delimited,
        connection: Connection,
        first: int,
        floats: Sequence[int],
    ) -> None:
        super().__init__(file.name, connection, first, file.layout.names)
        self._file, self._floats = file, floats
        self.doubts = file.layout.doubts
        self._mark = file.layout.mark
        # `1,5` may as well be a list, so only between semicolons is its label 1.5.
        self.keeps_commas = self._mark == "," and file.layout.separator != ";"

    def row_number(self, index: int) -> int:
        return self._file.row_number(self.first + index)

    def originals(self, *, as_text: bool) -> Iterator[Originals]:
        if self._floats:  # their text is in the file
            for batch in read_batches(self._file, BLOCK_BYTES):
                yield from batch.originals(as_text=as_text)
        else:
            cells = ((name, f"c{place}") for place, name in enumerate(self.names))
            yield Originals(self.size, list(cells), self.connection)

    def field(self, name: str) -> tuple[str, str]:
        return self._text(self.names.index(name)), "varchar"

    def _text(self, k: int) -> str:
        return f"coalesce(c{k}, v{k}::varchar)" if k in self._floats else f"c{k}"

    @cached_property
    def _cells(self) -> list[Any]:
        """Those of a short table, for which a query for each column would take longer."""
        if self.size > sql.FEW_CELLS * max(100 / len(self.names), 1):
            return []
        return self.fetch(*(f"coalesce({self._text(k)}, '')" for k in range(len(self.names))))

    def load(self, name: str) -> Column:
        k = self.names.index(name)
        if self._cells:
            return self.typed(*factorise(self._cells[k].tolist()))
        is_quick = k in self._floats and self.size and self._mark != ","
        quick = self.fractions(f"coalesce(c{k}, '')", f"v{k}") if is_quick else None
        return quick or super().load(name)

    def as_number(self, cell: str) -> str:
        cell = f"ltrim({cell})" if self._file.layout.is_padded else cell
        return f"translate({cell}, ',.', '.,')" if self._mark == "," else cell

    def numbers(self, name: str) -> Floats:
        own = self.resolve(name)
        if self._cells or own in self.doubts or self.names.index(own) in self._floats:
            return Source.numbers(self, name)
        return super().numbers(name)

    def typed(self, codes: Ints, cells: Sequence[str]) -> Column:
        joined, mark = "".join(cells), self._mark
        if "'" in joined:
            cells = [unguarded(tidy(cell)) for cell in cells]
        if mark is None and "," in joined:
            mark = evident_mark(cells[:1000])
        if mark == "," and self._file.layout.separator == ";":
            return typed_column(codes, [pointed(tidy(cell), ",") or cell for cell in cells])
        return typed_column(codes, cells, mark)


class _Share(Source):
    """One file's rows of a table that several share."""

    def __init__(self, whole: CsvTable, file: Delimited, start: int, stop: int) -> None:
        self.name, self._whole, self._file = file.name, whole, file
        self._rows = np.arange(start, stop)

    @property
    def names(self) -> tuple[str, ...]:
        return self._whole.names

    @property
    def size(self) -> int:
        return len(self._rows)

    def load(self, name: str) -> Column:
        return self._whole.column(name).take(self._rows).trimmed()

    def originals(self, *, as_text: bool) -> Iterator[Originals]:
        for batch in read_batches(self._file, BLOCK_BYTES):
            yield from batch.originals(as_text=as_text)

    def row_number(self, index: int) -> int:
        return self._file.row_number(index)
