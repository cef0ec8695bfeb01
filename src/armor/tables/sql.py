"""Tables that DuckDB holds or reads: CSV cells, Parquet, JSON and Arrow."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints
from armor.tables.columns import (
    COMMA_FORMS,
    FORMS,
    MAX_VECTOR,
    Column,
    NumberColumn,
    TimeColumn,
    factorise,
)
from armor.tables.ids import LONGEST_ID, SHORTEST_ID, IdColumn
from armor.tables.labels import folded, is_absent
from armor.tables.source import Originals, Source
from armor.tables.spellings import NUMBER, typed_column

Connection = duckdb.DuckDBPyConnection
FEW_CELLS = 300  # Python converts this many distinct cells faster than SQL converts the rows
_FETCHED_CELLS = 2**23  # in one query
_FEW_LABELS = 64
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


def path_literal(path: Any) -> str:
    """DuckDB reads a path as a pattern. It reaches remote storage through fsspec."""
    if isinstance(path, Path):
        return literal(glob.escape(str(path.absolute())))
    _register(os.getpid(), path.fs)
    return literal(glob.escape(path.fs.unstrip_protocol(path.path)))


@cache
def _register(process: int, storage: Any) -> None:
    name = storage.protocol if isinstance(storage.protocol, str) else storage.protocol[0]
    with _database(process).cursor() as connection:
        if not connection.filesystem_is_registered(name):
            connection.register_filesystem(storage)


@contextmanager
def translating(name: str) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, UnicodeError) as error:
        problem = f"Cannot read it: {str(error).splitlines()[0].rstrip('. ')[:300]}."
        raise InputError(problem, "Check it, or export it again.", file=name) from None


@contextmanager
def on_disk(contents: Sequence[bytes], name: str) -> Iterator[str]:
    """A list of paths for a query, since DuckDB reads text only from files."""
    try:
        with TemporaryDirectory(prefix="armor-") as folder:
            paths = [Path(folder, str(place)) for place in range(len(contents))]
            for path, content in zip(paths, contents, strict=True):
                path.write_bytes(content)
            yield f"[{', '.join(map(path_literal, paths))}]"
    except OSError as error:
        problem = f"Cannot use the temporary folder: {error.strerror}."
        raise InputError(problem, "Make room there, or set TMPDIR.", file=name) from None
    except InputError as error:
        raise InputError(error.problem.replace(str(path), name), error.cure, file=name) from None


class SqlTable(Source):
    """The table or view `data`. A struct's fields become `a.b`, and a vector's `a_0`, `a_1`."""

    keeps_commas = False  # in labels, where they mark decimals

    def __init__(
        self, name: str, connection: Connection, first: int = 0, titles: Sequence[str] = ()
    ) -> None:
        """`first` counts the file's rows before these. `titles` replace the columns' names."""
        self.name, self.connection, self.first = name, connection, first
        self._size = self.scalars("count(*)")[0]
        data = connection.sql("from data")
        titles = [title.strip() for title in titles or data.columns]
        self._columns = list(zip(titles, map(quoted, data.columns), data.types, strict=False))

    @cached_property
    def _fields(self) -> list[tuple[str, str, str]]:
        return [field for column in self._columns for field in self._flattened(*column)]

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
    def original_names(self) -> tuple[str, ...]:
        return tuple(column[0] for column in self._columns)

    @property
    def size(self) -> int:
        return self._size

    def row_number(self, index: int) -> int:
        return self.first + index + 1

    def originals(self, *, as_text: bool) -> Iterator[Originals]:
        columns: list[tuple[str, str | Column]] = [column[:2] for column in self._columns]
        if as_text:  # `guarded`, but for signed numbers such as those of telephones
            formula = "^(''*[=@\\t\\r]|''+[-+]|[-+].*[^-0-9 .()])"
            columns = [
                (name, f"regexp_replace({sql}::varchar, '{formula}', '''\\0')" if text else sql)
                for name, sql, kind in self._fields
                for text in [kind in ("varchar", "enum")]
            ]
        yield Originals(self.size, columns, self.connection)

    def field(self, name: str) -> tuple[str, str]:
        """A column's expression and type."""
        return self._fields[self.names.index(name)][1:]

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with translating(self.name):
            return self.connection.execute(query).fetchall()

    def scalars(self, *aggregates: str) -> tuple[Any, ...]:
        return self.rows(f"select {', '.join(aggregates)} from data")[0]

    def fetch(self, *expressions: str) -> list[Any]:
        """For each, an array with a value for each row; masked if any is null."""
        named = ", ".join(f"{sql} as _{place}_" for place, sql in enumerate(expressions))
        with translating(self.name):
            arrays = list(
                self.connection.execute(f"select {named} from data").fetchnumpy().values()
            )
        if len(arrays[0]) != self.size:
            raise InputError("It changed while it was read.", "Run again.", file=self.name)
        return arrays

    def iso_seconds(self, name: str) -> Floats | None:
        sql, kind = self.field(name)
        if kind != "varchar":
            return None
        moment = f"case when {sql} like '____-__-__%' then try_cast({sql} as timestamptz) end"
        (seconds,) = self.fetch(f"epoch({moment})")
        return None if hasattr(seconds, "mask") else seconds

    def numbers(self, name: str) -> Floats:
        """Where only the values matter, how they were written need not be examined."""
        sql, kind = self.field(own := self.resolve(name))
        if kind == "varchar" and own not in self._loaded:
            (values,) = self.fetch(f"coalesce(try_cast({self.as_number(sql)} as double), 'nan')")
            if np.isfinite(values).all():
                return values
        return super().numbers(name)

    def preload(self, names: Sequence[str]) -> None:
        """Each query reads a Parquet file's list of all its columns."""
        own = [name for name in names if self._spellings.get(folded(name)) == [name]]
        fields = [(name, *self.field(name)) for name in own if name not in self._loaded]
        wanted = [(name, sql) for name, *field in fields if (sql := _as_numbers(*field))]
        width = max(_FETCHED_CELLS // max(self.size, 1), 1)
        for start in range(0, len(wanted), width):
            batch, expressions = zip(*wanted[start : start + width], strict=True)
            for name, values in zip(batch, self.fetch(*expressions), strict=True):
                if column := _number_column(values):
                    self._loaded[name] = column

    def load(self, name: str) -> Column:
        sql, kind = self.field(name)
        if kind == "date" or kind.startswith("timestamp"):
            (times,) = self.fetch(f"{sql}::timestamp")
            return TimeColumn(np.ma.filled(times, np.datetime64("NaT", "us")))
        if (number := _as_numbers(sql, kind)) and (column := _number_column(*self.fetch(number))):
            return column
        if kind == "decimal":  # its last zeros come from the column's type
            sql = rf"regexp_replace({sql}::varchar, '(\.\d*[1-9])0+$', '\1')"
        return self._from_text(f"coalesce({sql}::varchar, '')")

    def as_number(self, cell: str) -> str:
        """The cell, written like 1234.5 if it is a number."""
        return cell

    def typed(self, codes: Ints, cells: Sequence[str]) -> Column:
        """The column of these distinct cells. The short cuts below give what this would."""
        return typed_column(codes, cells)

    def _from_text(self, text: str) -> Column:
        if self.size <= FEW_CELLS * 16:
            codes, distinct = factorise(self.fetch(text)[0].tolist())
            if len(distinct) <= FEW_CELLS:
                return self.typed(codes, distinct)
        number = self.as_number(text)
        cells = {cell for (cell,) in self.rows(f"select {number} from data limit 100")}
        if all(NUMBER.fullmatch(cell) or is_absent(cell) for cell in cells):
            column = self._whole(number, cells) or self.fractions(number)
        else:
            column = self._listed(text) if len(cells) <= _FEW_LABELS / 2 else None
            if not column and len(cells) > 2 and min(map(len, cells)) >= SHORTEST_ID:
                column = self._ids(text)
        return column or self._coded(text)

    def _whole(self, text: str, sample: set[str]) -> Column | None:
        if not all(cell.lstrip("-").isdigit() for cell in sample):
            return None
        whole = f"try_cast({text} as bigint)"
        (values,) = self.fetch(f"case when {whole}::varchar = {text} then {whole} end")
        return None if hasattr(values, "mask") else NumberColumn(values)

    def fractions(self, text: str, known: str = "null") -> Column | None:
        """None unless each cell is a number or a gap. `known` values stand in for empty cells."""
        gaps = [gap for gap in FORMS if gap and is_absent(gap)]
        words = " ".join(f"when {literal(gap)} then {FORMS.index(gap)}" for gap in gaps)
        point, is_scientific = f"strpos({text}, '.')", f"contains(lower({text}), 'e')"
        is_plain = "false" if self.keeps_commas else f"not suffix({text}, '0')"
        form = f"""case when {text} = '' then 0
            when not regexp_full_match({text}, {literal(NUMBER.pattern)})
                then (case {text} {words} else -1 end)
            when strlen({text}) > 15 then (case when {point} between 1 and 9 then 0
                when {is_scientific} then 0 else -1 end)
            when {is_plain} then 0 when {point} = 0 then 0 when {is_scientific} then 0
            else strlen({text}) - {point} + {COMMA_FORMS * self.keeps_commas} end"""
        value = f"coalesce({known}, try_cast({text} as double), 'nan')"
        values, forms = self.fetch(value, f"({form})::tinyint")
        if forms.min() < 0:
            return None
        forms[(values == np.floor(values)) & (forms < COMMA_FORMS)] = 0
        return NumberColumn(values, forms if forms.any() else None)

    def _ids(self, text: str) -> Column | None:
        distinct, least, most = self.scalars(
            f"approx_count_distinct({text})", f"min(strlen({text}))", f"max(strlen({text}))"
        )
        if distinct < max(self.size / 8, FEW_CELLS) or least < SHORTEST_ID or most > LONGEST_ID:
            return None
        return IdColumn.of(self.fetch(text)[0])

    def _listed(self, text: str) -> Column | None:
        """None unless there are few labels, which SQL can then number itself."""
        found = self.rows(f"select distinct {text} from data limit {_FEW_LABELS + 1}")
        cells = sorted(cell for (cell,) in found)
        if len(cells) > _FEW_LABELS or "\0" in "".join(cells):
            return None
        (codes,) = self.fetch(f"enum_code(({text})::enum({', '.join(map(literal, cells))}))")
        return self.typed(codes.astype(np.int64), cells)

    def _coded(self, text: str) -> Column:
        """Rows are matched to the distinct cells by their hashes."""
        query = f"select x, hash(x) as h from (select distinct {text} as x from data) order by x"
        with translating(self.name):
            cells = self.connection.execute(query).fetchnumpy()
        order = np.argsort(cells["h"])
        known = np.asarray(cells["h"])[order]
        if (known[1:] == known[:-1]).any():
            return self.typed(*factorise(self.fetch(text)[0].tolist()))
        places = np.searchsorted(known, self.fetch(f"hash({text})")[0])
        return self.typed(order[places], cells["x"].tolist())


def _as_numbers(sql: str, kind: str) -> str | None:
    if kind in ("float", "double"):
        return f"coalesce({sql}, 'nan'::{kind})"
    return sql if kind in _WHOLE else None


def _number_column(values: Any) -> Column | None:
    """None if there are gaps among whole numbers that floats would round."""
    if not hasattr(values, "mask"):
        return NumberColumn(values)
    if np.abs(values.filled(0).astype(np.float64)).max() < 2**53:
        return NumberColumn(values.astype(np.float64).filled(np.nan))
    return None


def read_arrow(name: str, frame: Any, titles: Sequence[str] = ()) -> SqlTable:
    """A pandas frame, or anything that gives an Arrow stream."""
    connection = connect()
    with translating(name):
        if hasattr(frame, "iloc"):
            connection.register("data", frame)
        else:  # a stream can be read only once
            connection.register("stream", frame)
            connection.execute("create temp table data as from stream")
    return SqlTable(name, connection, titles=titles)
