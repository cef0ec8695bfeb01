"""Tables that DuckDB reads: Parquet, JSON, Arrow frames and large CSV files."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats, Hashes, Ints, offsets_of
from armor.tables.columns import Column, NumberColumn, TextColumn, TimeColumn, factorise, labels_of
from armor.tables.frames import MAX_VECTOR
from armor.tables.packed import PackedColumn
from armor.tables.source import Source
from armor.tables.spellings import ABSENT, NUMBER, typed_column

Connection = duckdb.DuckDBPyConnection
_FEW_LABELS = 5000  # up to here, Python converts a column's distinct cells faster than SQL its rows
_WHOLE = {f"{sign}{size}int" for sign in ("", "u") for size in ("tiny", "small", "big")}
_WHOLE |= {"integer", "uinteger"}


@cache
def _database(process: int) -> Connection:
    """One for each process, since a forked child has lost its parent's threads."""
    config: Any = {"autoinstall_known_extensions": False, "temp_directory": ""}
    database = duckdb.connect(config=config)
    database.execute("set global TimeZone = 'UTC'")
    return database


def connect() -> Connection:
    connection = _database(os.getpid()).cursor()
    connection.execute("set enable_progress_bar = false")
    return connection


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    """DuckDB reads a path as a pattern, and a prefix like `s3://` as a server."""
    return literal(glob.escape(str(path.absolute())))


@contextmanager
def translating(name: str) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, UnicodeError) as error:
        problem = f"Cannot read it: {str(error).splitlines()[0].rstrip('. ')[:300]}."
        raise InputError(problem, "Check it, or export it again.", file=name) from None


class SqlTable(Source):
    """The table or view `data`. A struct's fields become `a.b`, and a vector's `a_0`, `a_1`."""

    def __init__(
        self,
        name: str,
        connection: Connection,
        *,
        typed: bool = True,
        header: Sequence[str] = (),
        row_number: Callable[[int], int] = lambda index: index + 1,
        decimal_mark: str | None = None,
    ) -> None:
        """Text may stand for numbers, unless `typed`. A CSV file comes with its `header`."""
        self.name, self.connection = name, connection
        self._typed, self._decimal_mark = typed and not header, decimal_mark
        self._row_number = row_number
        self._size = self.scalars("count(*)")[0]
        data = connection.sql("from data")
        self._fields = [
            field
            for title, column, kind in zip(
                header or data.columns, data.columns, data.types, strict=True
            )
            for field in self._flattened(title.strip(), quoted(column), kind)
        ]

    def _flattened(self, name: str, sql: str, kind: Any) -> Iterator[tuple[str, str, str]]:
        """The name, expression and type of each plain column within this one."""
        if kind.id == "struct":
            for part, own in kind.children:
                yield from self._flattened(f"{name}.{part}", f"{sql}[{literal(part)}]", own)
        elif kind.id in ("list", "array"):
            item = kind.children[0][1]
            least, most = self.scalars(f"min(len({sql}))", f"max(len({sql}))")
            vector = least == most and 0 < (most or 0) <= MAX_VECTOR
            if vector and item.id in {*_WHOLE, "float", "double", "boolean"}:
                yield from ((f"{name}_{i}", f"{sql}[{i + 1}]", item.id) for i in range(most))
            if not (vector and item.id in ("float", "double")):
                yield name, f"array_to_string({sql}::varchar[], '|')", "varchar"
        else:
            yield name, f"({sql} ->> '$')" if str(kind) == "JSON" else sql, kind.id

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(field[0] for field in self._fields)

    @property
    def size(self) -> int:
        return self._size

    def row_number(self, index: int) -> int:
        return self._row_number(index)

    def iso_seconds(self, name: str) -> Floats | None:
        sql, kind = self.field(name)
        if kind != "varchar":
            return None
        moment = f"case when {sql} like '____-__-__%' then try_cast({sql} as timestamptz) end"
        seconds = self.fetch(f"epoch({moment})")
        return None if hasattr(seconds, "mask") else seconds

    def field(self, name: str) -> tuple[str, str]:
        """A column's expression and type."""
        return self._fields[self.names.index(name)][1:]

    def scalars(self, *aggregates: str) -> tuple[Any, ...]:
        with translating(self.name):
            return self.connection.execute(f"select {', '.join(aggregates)} from data").fetchall()[
                0
            ]

    def fetch(self, sql: str) -> Any:
        """One value for each row; a masked array if any is null."""
        with translating(self.name):
            values = self.connection.execute(f"select {sql} as x from data").fetchnumpy()["x"]
        if len(values) != self.size:
            raise InputError("It changed while it was read.", "Run again.", file=self.name)
        return values

    def load(self, name: str) -> Column:
        sql, kind = self.field(name)
        if kind == "date" or kind.startswith("timestamp"):
            times = self.fetch(f"{sql}::timestamp")
            return TimeColumn(np.ma.filled(times, np.datetime64("NaT", "us")))
        if kind in ("float", "double"):
            return NumberColumn(self.fetch(f"coalesce({sql}, 'nan'::{kind})"))
        if kind in _WHOLE:
            values = self.fetch(sql)
            if not hasattr(values, "mask"):
                return NumberColumn(values)
            if np.abs(values.filled(0).astype(np.float64)).max() < 2**53:
                return NumberColumn(values.astype(np.float64).filled(np.nan))
        as_typed = self._typed and kind not in ("decimal", "hugeint")
        return self._from_text(f"coalesce({sql}::varchar, '')", as_typed)

    def _from_text(self, text: str, as_typed: bool) -> Column:
        if not as_typed and self._all(
            f"try_cast({text} as bigint)::varchar is not distinct from {text}"
        ):
            return NumberColumn(self.fetch(f"{text}::bigint"))
        distinct = self.scalars(f"approx_count_distinct({text})")[0]
        if distinct > _FEW_LABELS:
            if not as_typed and (numbers := self._many_numbers(text)):
                return numbers
            if distinct > self.size / 4 and (ids := PackedColumn.of_ids(self.fetch(text).tolist())):
                return ids
        codes, cells = self._coded(text)
        if as_typed:
            return TextColumn.of(codes, labels_of(cells))
        return typed_column(codes, cells, self._decimal_mark)

    def _coded(self, text: str) -> tuple[Ints, list[str]]:
        """Each row's code, and the distinct cells. Rows are matched to cells by their hashes."""
        hashes = self.fetch(f"hash({text})")
        with translating(self.name):
            query = (
                f"select x, hash(x) as h from (select distinct {text} as x from data) order by x"
            )
            cells = self.connection.execute(query).fetchnumpy()
        order = np.argsort(cells["h"])
        known = np.asarray(cells["h"])[order]
        if (known[1:] == known[:-1]).any():
            return factorise(self.fetch(text).tolist())
        return order[_places_among(known, hashes)], cells["x"].tolist()

    def numbers(self, name: str) -> Floats:
        """Where only the values matter, how they were typed need not be examined."""
        own = self.resolve(name)
        sql, kind = self.field(own)
        if kind == "varchar" and own not in self.doubts:
            if self._decimal_mark == ",":
                sql = f"case when not contains({sql}, '.') then replace({sql}, ',', '.') end"
            values = self.fetch(f"coalesce(try_cast({sql} as double), 'nan'::double)")
            if np.isfinite(values).all():
                return values
        return super().numbers(name)

    def _many_numbers(self, text: str) -> Column | None:
        """What `typed_column` would give, where that is numbers."""
        absent = ", ".join(map(literal, ABSENT))
        cell = f"case when strlen({text}) > 4 or lower({text}) not in ({absent}) then {text} end"
        if self._decimal_mark == ",":
            if self.scalars(f"bool_or(contains({text}, '.'))")[0]:
                return None
            cell = f"replace({cell}, ',', '.')"
        if not self._all(f"regexp_full_match({cell}, {literal(NUMBER)})"):
            return None
        value = f"try_cast({cell} as double)"
        values = self.fetch(f"coalesce({value}, 'nan'::double)")
        if (np.abs(values) >= 1e14).any() and not self._all(
            f"strlen({text}) <= 15 or not regexp_full_match({text}, '-?[0-9]+')"
        ):
            return None
        spellings = (f"count(distinct {x}) filter ({value} % 1 != 0)" for x in (text, value))
        padded = not self._all(f"not suffix({text}, '0') or {value} % 1 = 0")
        if padded and len(set(self.scalars(*spellings))) > 1:
            return None
        return NumberColumn(values)

    def _all(self, condition: str) -> bool:
        """Whether no row makes the condition false."""
        with translating(self.name):
            return not self.connection.execute(
                f"select 1 from data where not ({condition}) limit 1"
            ).fetchall()


def _places_among(known: Hashes, hashes: Hashes) -> Ints:
    """`np.searchsorted`, sooner: hashes spread evenly, so their top bits all but give the place."""
    bits = len(known).bit_length() + (1 if len(known) > _FEW_LABELS else 6)
    shift = np.uint64(64 - bits)
    starts = offsets_of(np.bincount((known >> shift).view(np.int64), minlength=2**bits))
    places = starts[(hashes >> shift).view(np.int64)]
    short = np.flatnonzero(known[places] < hashes)
    while len(short):
        places[short] += 1
        short = short[known[places[short]] < hashes[short]]
    return places


def read_parquet(path: Path, rows: range | None = None) -> SqlTable:
    connection, first = connect(), rows.start if rows else 0
    scan = f"read_parquet({path_literal(path)}, hive_partitioning = false)"
    if rows:
        scan += f" where file_row_number >= {rows.start} and file_row_number < {rows.stop}"
    with translating(str(path)):
        connection.execute(f"create temp view data as from {scan}")
    return SqlTable(str(path), connection, row_number=lambda index: first + index + 1)


def parquet_rows(path: Path) -> int:
    with translating(str(path)):
        query = f"select num_rows from parquet_file_metadata({path_literal(path)})"
        return connect().execute(query).fetchall()[0][0]


def read_frame(name: str, frame: Any) -> SqlTable:
    """Anything that speaks Arrow."""
    connection = connect()
    with translating(name):
        if hasattr(frame, "columns"):
            connection.register("data", frame)
        else:  # a stream, which can be read only once
            connection.register("stream", frame)
            connection.execute("create temp table data as from stream")
    return SqlTable(name, connection)


def read_json(name: str, text: str) -> SqlTable:
    """One object a line, or an array of objects."""
    connection = connect()
    with TemporaryDirectory() as folder:
        path = Path(folder, "log.json")
        path.write_text(text, encoding="utf-8")
        # Formats that nothing fits keep DuckDB from guessing at dates.
        options = "sample_size = -1, maximum_depth = 8, dateformat = '%Y!', timestampformat = '%Y!'"
        options += (
            ", records = true, field_appearance_threshold = 0, map_inference_threshold = 1000"
        )
        try:
            with translating(name):
                scan = f"read_json({path_literal(path)}, {options})"
                connection.execute(f"create temp table data as from {scan}")
        except InputError as error:
            raise InputError(
                error.problem.replace(str(path), name), error.cure, file=name
            ) from None
    return SqlTable(name, connection, typed=False)


def load_csv(path: Path, separator: str, skip: int, header: Sequence[str]) -> Connection | None:
    """The rows as text, in columns c0, c1 and so on; None unless the file is regular UTF-8."""
    cells = [f"c{place}" for place in range(len(header))]
    columns = ", ".join(f"{cell}: 'varchar'" for cell in cells)
    # CASE stops at the first cell that settles it, which OR does not.
    filled = " ".join(f"when {cell} >= '!' and {cell} < '~' then true" for cell in cells)
    filled += f" else regexp_matches(concat({', '.join(cells)}), '[^\\s\\p{{Z}}]')"
    differs = " ".join(
        f"when not suffix({cell}, {name}) or ltrim(coalesce({cell}, '')) != {name} then true"
        for cell, name in zip(cells, map(literal, header), strict=True)
    )
    scan = f"""read_csv({path_literal(path)}, auto_detect = false, header = false, skip = {skip},
        delim = {literal(separator)}, quote = '"', escape = '"', columns = {{{columns}}},
        strict_mode = true, hive_partitioning = false)"""
    connection = connect()
    try:
        connection.execute(
            f"create temp table data as from {scan} where case {filled} end and case {differs} end"
        )
    except (duckdb.Error, UnicodeError):
        return None
    return connection
