"""CSV and its kin. DuckDB reads the cells as text, a block of whole rows at a time."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints
from armor.tables.columns import Column
from armor.tables.files import decoded, opened, reading, rest_of
from armor.tables.labels import pointed, tidy
from armor.tables.layout import Layout, filled_width, rows_in
from armor.tables.source import Originals, Source
from armor.tables.spellings import evident_mark, typed_column, unguarded
from armor.tables.sql import Connection, SqlTable, connect, literal, on_disk, translating

BLOCK_BYTES = 2**25
MAX_LINE_BYTES = 2**21
MAX_TEXT_BYTES = 2**34  # held in memory at once
_MOST_REJECTS = 10**6
_LINE = rb"[^\r\n]*+(?:\r\n?|\n|\Z)"


class Block(NamedTuple):
    start: int  # in the unpacked file
    content: bytes
    is_last: bool


@dataclass(frozen=True, eq=False)
class Delimited:
    name: str
    content: Path | bytes
    separators: str = "\t;,|"

    @cached_property
    def layout(self) -> Layout:
        start = decoded(next(self.blocks(2**20)).content, self.name)
        return Layout.of(self.name, start[: MAX_LINE_BYTES * 2], self.separators)

    def blocks(self, size: int, start: int = 0) -> Iterator[Block]:
        """At least one. Each ends at the end of a row."""
        source = self.content
        with (
            reading(self.name),
            nullcontext(BytesIO(source)) if isinstance(source, bytes) else opened(source) as stream,
        ):
            if start:
                stream.seek(start)
            ahead = b""
            while True:
                content = ahead + stream.read(size - len(ahead))
                if b"\0" in content[:4096] or b"\n" not in content:  # UTF-16, or bare returns
                    content += rest_of(stream, self.name)
                lines, left = [stream.readline(MAX_LINE_BYTES)], MAX_LINE_BYTES
                quotes = (b'"' in content and content.count(b'"')) + lines[0].count(b'"')
                while quotes % 2 and left > 0 and (line := stream.readline(MAX_LINE_BYTES)):
                    lines.append(line)
                    quotes, left = quotes + line.count(b'"'), left - len(line)
                content = b"".join([content, *lines])
                if (
                    len(ahead := stream.read(margin := min(size, 2**14))) < margin
                ):  # footnotes stay in one block
                    yield Block(start, content + ahead, True)
                    return
                yield Block(start, content, False)
                start += len(content)

    def table(
        self, blocks: Iterable[Block] | None = None, first: int = 0, rows: range | None = None
    ) -> CsvTable:
        """The whole file; or else these blocks, or `rows` of them, which `first` rows precede."""
        connection, held = connect(), 0
        floats = self.layout.floats if blocks is None or rows else ()  # a batch is passed on
        cells = [f"c{place} varchar" for place in range(len(self.layout.header))]
        cells += [f"v{place} double" for place in floats]
        connection.execute(f"create temp table data ({', '.join(cells)})")
        is_padded = False
        for block in self.blocks(BLOCK_BYTES) if blocks is None else blocks:
            if (held := held + len(block.content)) > MAX_TEXT_BYTES:
                raise InputError(
                    "It holds over 16 GiB of text.", "Save it as Parquet.", file=self.name
                )
            is_padded |= f"{self.layout.separator} ".encode() in block.content[: 2**12]
            self._insert(connection, block, floats)
        if rows is not None:
            kept = f"from data limit {len(rows)} offset {rows.start}"
            connection.execute(f"create or replace temp table data as {kept}")
            first += rows.start
        return CsvTable(self, connection, first, is_padded, floats)

    def batches(self, size: int) -> Iterator[CsvTable]:
        first = 0
        for block in self.blocks(size):
            yield (table := self.table([block], first))
            first += table.size

    def _insert(self, connection: Connection, block: Block, floats: Sequence[int]) -> None:
        header, separator = self.layout.header, self.layout.separator
        content, newline = self._regular(block)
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
        with on_disk(content, self.name) as path, translating(self.name):
            connection.execute(f"""insert into data select {", ".join(kept)}
                from (select *{values} from read_csv({path}, auto_detect = false,
                header = false, delim = {literal(separator)}, quote = '"', escape = '"',
                new_line = '{newline}', allow_quoted_nulls = false, columns = {{{columns}}},
                max_line_size = {MAX_LINE_BYTES}, hive_partitioning = false,
                store_rejects = true, rejects_limit = {_MOST_REJECTS})
                where {is_data if len(cells) > 1 else "c0 is not null"})""")
            if not connection.execute("from reject_errors limit 1").fetchall():
                return
            # Blank rows of any width are fine, unless so many that others went unrecorded.
            rejected = connection.execute(f"""select line, csv_line, error_type from reject_errors
                where regexp_matches(csv_line, '[^\\s\\p{{Z}}{separator}]')
                or (select count(*) from reject_errors) >= {_MOST_REJECTS} order by line limit 1
                """).fetchall()
        if rejected:
            raise self._refusal(block, *rejected[0])

    def _regular(self, block: Block) -> tuple[bytes, str]:
        """The rows in UTF-8 with one kind of line end, as DuckDB needs them, and that line end."""
        content = block.content
        if not content.isascii() or b"\0" in content:
            content = decoded(content, self.name).encode()
        if block.start == 0:
            above = re.match(b"(?:%b){%d}" % (_LINE, self.layout.header_lines), content)
            content = content[above.end() if above else 0 :]
        if block.is_last:
            last = content[-(2**14) :].splitlines(keepends=True)[len(content) > 2**14 :][-50:]
            if notes := self.layout.footnote_lines([line.decode() for line in last]):
                content = content[: -sum(map(len, last[-notes:]))]
        returns = b"\r" in content and content.count(b"\r")
        mixed = returns and not returns == content.count(b"\r\n") == content.count(b"\n")
        if b'"' not in content:
            regular = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if mixed else content
        elif mixed or b'  "' in content:
            quoted = rb'(?<![^%b\r\n]) *("(?:[^"]++|"")*+")|\r\n?' % self.layout.separator.encode()
            return re.sub(quoted, lambda found: found[1] or b"\n", content), r"\n"
        else:
            regular = content
        return regular, r"\r\n" if returns and not mixed else r"\n"

    def _refusal(self, block: Block, line: int, text: str, kind: str) -> InputError:
        row = self.layout.header_rows if block.start == 0 else 0
        if block.start:
            with reading(self.name):
                row = sum(1 for _ in self._rows(block.start))
        if "COLUMNS" in kind:
            cells = next(filter(filled_width, rows_in(text, self.layout.separator)), [])
            problem = (
                f"The header has {len(self.layout.header)} cells, but this row has {len(cells)}."
            )
            cure = "Complete or remove the row, and quote any cell that holds the separator."
        else:
            problem = "A quote is left open or has text after it, or the row is over 2 MiB."
            cure = 'Put quotes around the whole cell, and write a quote inside it as "".'
        return InputError(problem, cure, file=self.name, row=row + line)

    def _rows(self, stop: float = float("inf")) -> Iterator[Sequence[str]]:
        """Those that start in the first `stop` bytes."""
        for start, content, _ in self.blocks(2**20):
            if start >= stop:
                return
            text = decoded(content[: int(min(stop - start, len(content)))], self.name)
            yield from rows_in(text, self.layout.separator)

    def row_number(self, index: int) -> int:
        """As a spreadsheet shows it."""
        below = islice(enumerate(self._rows(), 1), self.layout.header_rows, None)
        numbers = (number for number, row in below if self.layout.is_data(row))
        return next(islice(numbers, index, None), self.layout.header_rows + index + 1)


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
        is_padded: bool,
        floats: Sequence[int],
    ) -> None:
        super().__init__(file.name, connection, first, file.layout.names)
        self._file, self._is_padded, self._floats = file, is_padded, floats
        self.doubts = file.layout.doubts
        self._mark = file.layout.mark
        # Between commas, `1,5` may as well be a list, so there it keeps its spelling as a label.
        self._has_commas = self._mark == "," and file.layout.separator != ","

    def row_number(self, index: int) -> int:
        return self._file.row_number(self.first + index)

    def originals(self, *, as_text: bool) -> Iterator[Originals]:
        if self._floats:  # their text is in the file
            for batch in self._file.batches(BLOCK_BYTES):
                yield from batch.originals(as_text=as_text)
        else:
            cells = ((name, f"c{place}") for place, name in enumerate(self.names))
            yield Originals(self.size, list(cells), self.connection)

    def field(self, name: str) -> tuple[str, str]:
        k = self.names.index(name)
        return f"coalesce(c{k}, v{k}::varchar)" if k in self._floats else f"c{k}", "varchar"

    def load(self, name: str) -> Column:
        k = self.names.index(name)
        is_quick = k in self._floats and self.size and not self._has_commas
        quick = self.fractions(f"coalesce(c{k}, '')", f"v{k}") if is_quick else None
        return quick or super().load(name)

    def as_number(self, sql: str) -> str:
        sql = f"ltrim({sql})" if self._is_padded else sql
        return f"translate({sql}, ',.', '.,')" if self._has_commas else sql

    def numbers(self, name: str) -> Floats:
        own = self.resolve(name)
        is_local = self._mark == "," and not self._has_commas
        if is_local or own in self.doubts or self.names.index(own) in self._floats:
            return Source.numbers(self, name)
        return super().numbers(name)

    def typed(self, codes: Ints, cells: Sequence[str]) -> Column:
        joined, mark = "".join(cells), self._mark
        if "'" in joined:
            cells = [unguarded(tidy(cell)) for cell in cells]
        if mark is None and "," in joined:
            mark = evident_mark(cells[:1000])
        if mark == "," and self._file.layout.separator != ",":
            return typed_column(codes, [pointed(tidy(cell), ",") or cell for cell in cells])
        return typed_column(codes, cells, mark)
