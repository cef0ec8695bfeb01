"""Dicts of columns, and data frames through Narwhals."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.tables.columns import (
    MAX_VECTOR,
    Column,
    NumberColumn,
    TextColumn,
    TimeColumn,
    column_of,
    factorise,
)
from armor.tables.labels import find_name, labels_of
from armor.tables.source import Originals, Source

_MANY_ROWS = 50_000  # from here on, DuckDB repays its loading
_Parts = Iterator[tuple[str, Callable[[], Column]]]


class Frame(Source):
    """A column of vectors `a` becomes `a_0`, `a_1` and so on, and one of dicts `a.b`."""

    def __init__(self, data: Mapping[Any, Any], name: str = "the data frame") -> None:
        self.name = name
        self._given = {
            str(key).strip(): [values] if np.isscalar(values) or not _has_rows(values) else values
            for key, values in data.items()
        }
        sizes = {
            len(values.ranks if isinstance(values, Column) else values)
            for values in self._given.values()
        }
        if len(sizes) > 1:
            raise InputError(
                "The columns differ in length.", "Give one value for every row.", file=name
            )
        self._size = max(sizes, default=0)
        self._parts = [part for item in self._given.items() for part in self._spread(*item)]

    def _spread(self, name: str, values: Any) -> _Parts:
        first = None if isinstance(values, Column) else next(iter(values), None)
        if isinstance(first, Mapping):
            for key, part in _by_column(list(values)).items():
                yield from self._spread(f"{name}.{key}", part)
        elif isinstance(first, list | tuple | np.ndarray):
            yield from self._vectors(name, values)
        else:
            yield name, partial(column_of, values)

    def _vectors(self, name: str, values: Any) -> _Parts:
        try:
            matrix = np.asarray(values if getattr(values, "ndim", 1) > 1 else list(values))
        except ValueError:
            matrix = np.array([], dtype=object)
        if matrix.dtype.kind in "biuf":
            if (width := matrix[0].size) > MAX_VECTOR:
                problem = f"Each row holds {width:,} numbers, and the limit is {MAX_VECTOR:,}."
                raise InputError(problem, "Give features, not images.", file=self.name, column=name)
            for place, part in enumerate(matrix.reshape(len(matrix), width).T):
                yield f"{name}_{place}", partial(column_of, part)
        if matrix.dtype.kind != "f":  # perhaps labels, such as the available actions
            yield (
                name,
                lambda: column_of(["|".join(labels_of(np.ravel(x).tolist())) for x in values]),
            )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self._parts)

    @property
    def size(self) -> int:
        return self._size

    def load(self, name: str) -> Column:
        return self._parts[self.names.index(name)][1]()

    def originals(self, *, as_text: bool) -> Iterator[Originals]:
        columns: list[tuple[str, str | Column]] = []
        for name, load in self._parts:
            column = load()
            if isinstance(column, TextColumn) and name in self._given:
                cells = values_of(self._given[name]).tolist()
                if set(map(type, cells)) == {str}:
                    column = TextColumn(*factorise(cells))
            columns.append((name, column))
        yield Originals(self.size, columns)


class _DataFrame(Frame):
    def __init__(self, frame: Any) -> None:
        import narwhals as nw

        self.frame = frame
        index = nw.maybe_get_index(frame)
        levels = [] if index is None else [n for n in index.names if n and n not in frame.columns]
        if levels:
            frame = nw.from_native(frame.to_native().reset_index(levels))[[*frame.columns, *levels]]
        self._whole = frame
        super().__init__({series.name: series for series in frame.iter_columns()})

    def _spread(self, name: str, values: Any) -> _Parts:
        import narwhals as nw

        if not isinstance(values, nw.Series):
            yield from super()._spread(name, values)
        elif values.dtype.is_nested():
            table = self._in_duckdb(values.alias("x").to_frame(), [name])
            yield from ((part, partial(table.load, part)) for part in table.names)
        elif values.dtype == nw.Object:
            yield from super()._spread(name, values.to_list())
        else:
            yield name, partial(self._column, values)

    def _column(self, series: Any) -> Column:
        import narwhals as nw

        kind = series.dtype
        if kind == nw.Datetime:
            in_utc = series.dt.convert_time_zone("UTC") if kind.time_zone else series
            return TimeColumn(in_utc.dt.replace_time_zone(None).to_numpy())
        if kind.is_float() or (
            (kind.is_integer() or kind == nw.Boolean) and not series.null_count()
        ):
            return column_of(series.to_numpy())
        if len(series) > _MANY_ROWS and (
            kind.is_integer() or kind in (nw.String, nw.Categorical, nw.Enum)
        ):
            return self._in_duckdb(series.alias("x").to_frame(), ["x"]).load("x")
        return column_of(series.to_list())

    def _in_duckdb(self, frame: Any, titles: Sequence[str]) -> Source:
        from armor.tables.sql import read_arrow

        is_pandas = frame.implementation.is_pandas()
        return read_arrow(self.name, frame.to_native() if is_pandas else frame, titles)

    @property
    def original_names(self) -> tuple[str, ...]:
        return tuple(self._given)

    def originals(self, *, as_text: bool) -> Iterator[Originals]:
        return self._in_duckdb(self._whole, self.original_names).originals(as_text=as_text)


def frame_of(data: Any) -> Source:
    """A dict of columns, a list of rows as dicts, any frame that Narwhals knows, or Arrow data."""
    if isinstance(data, Mapping):
        return Frame(data)
    if isinstance(data, Iterator | list | tuple) and not hasattr(data, "__arrow_c_stream__"):
        rows = list(data)
        if all(isinstance(row, Mapping) for row in rows):
            return Frame(_by_column(rows))
    import narwhals as nw

    if hasattr(data, "dask"):  # Narwhals is handing Dask over to a plug-in
        data = data.compute()
    try:
        frame = nw.from_native(data, pass_through=True)
        frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    except nw.exceptions.DuplicateError:
        problem = "Several columns have one name."
        raise InputError(problem, "Rename all but one.", file="the data frame") from None
    if isinstance(frame, nw.DataFrame):
        return _DataFrame(frame)
    if hasattr(data, "__arrow_c_stream__"):
        from armor.tables.sql import read_arrow

        return read_arrow("the data frame", data)
    cure = "Give a path, a data frame, a dict of columns or a list of dicts."
    raise InputError(f"An object of type {type(data).__name__} is not a table.", cure)


def with_columns(table: Source, added: Mapping[str, Any], renamed: Mapping[str, str]) -> Any:
    """The table with these columns too: the user's own kind of frame, or else any installed."""
    import narwhals as nw

    arrays = {name: values_of(values) for name, values in added.items()}
    if isinstance(table, _DataFrame):
        names = {name: renamed.get(str(name).strip()) for name in table.frame.columns}
        frame = table.frame.rename({old: new for old, new in names.items() if new})
        backend = frame.implementation
    elif backend := next(filter(find_spec, ("pandas", "polars", "pyarrow")), None):
        own = {renamed.get(name, name): original(table, name) for name in table.original_names}
        frame, arrays = None, own | arrays
    else:
        raise InputError("No library of data frames is installed.", "Install pandas or Polars.")
    series = {
        name: nw.new_series(name, x.tolist() if x.dtype == object else x, backend=backend)
        for name, x in arrays.items()
    }
    return (nw.from_dict(series) if frame is None else frame.with_columns(**series)).to_native()


def original(table: Source, name: str) -> np.ndarray[Any, Any]:
    """One of `table.original_names`, as it was given. The cells of a CSV file are text."""
    parts = []
    for run in table.originals(as_text=False):
        columns = dict(run.columns)
        column = columns[find_name(name, list(columns)) or name]
        if isinstance(column, str):
            result = run.connection.execute(f"select {column} from data")
            if str(result.description[0][1]).startswith(("DECIMAL", "HUGEINT")):  # not as floats
                values = np.array([cell for (cell,) in result.fetchall()], dtype=object)
            else:
                (values,) = result.fetchnumpy().values()
            if np.ma.is_masked(values):
                gap = {"f": np.nan, "M": np.datetime64("NaT")}.get(values.dtype.kind)
                values = np.where(np.ma.getmask(values), np.array(gap), values.data)
            parts.append(np.asarray(values))
        else:
            parts.append(values_of(column))
    return np.concatenate(parts)


def values_of(values: Any) -> np.ndarray[Any, Any]:
    """A column as an array of numbers, times or labels."""
    if isinstance(values, NumberColumn | TimeColumn):
        return values.values
    if isinstance(values, Column):
        codes, labels = values.labels
        return np.array(labels, dtype=object)[codes]
    return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)


def _has_rows(values: Any) -> bool:
    return isinstance(values, Column) or hasattr(values, "__len__")


def _by_column(rows: Sequence[Any]) -> dict[Any, list[Any]]:
    rows = [row if isinstance(row, Mapping) else {} for row in rows]
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: [row.get(key) for row in rows] for key in keys}
