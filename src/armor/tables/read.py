"""One door for every table: logs, policies and rows to act on."""

import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from armor import progress
from armor.errors import InputError
from armor.extras import require
from armor.tables.delimited import read_delimited
from armor.tables.files import decoded, files_of, is_parquet, kind_of, read_bytes
from armor.tables.frames import Frame
from armor.tables.source import Source
from armor.tables.stack import Stack

JSON_KINDS = (".json", ".jsonl", ".ndjson", ".dsjson")
_PICKLE_KINDS = (".pkl", ".pickle", ".joblib", ".pt", ".pth", ".d3")


def open_table(source: Any, sheet: str | None = None) -> Source:
    """A file, folder, glob, data frame or dict of columns. Columns are converted on first use."""
    if isinstance(source, Source):
        return source
    if not isinstance(source, str | os.PathLike):
        return _open_frame(source)
    name = os.fspath(source)
    files = files_of(name)
    parts = [_open_file(path, sheet) for path in progress.track(files, "Reading files")]
    table = parts[0] if files == [Path(name).expanduser()] else Stack(name, parts)
    table.files = tuple(files)
    return table


def _open_frame(data: Any) -> Source:
    if isinstance(data, Mapping) or (hasattr(data, "items") and hasattr(data, "columns")):
        return Frame(data)
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):
        data = data.collect()
    if not hasattr(data, "__arrow_c_stream__"):
        cure = "Give a path, a data frame or a dict of columns."
        raise InputError(f"An object of type {type(data).__name__} is not a table.", cure)
    return _sql().read_frame("the data frame", data)


def _open_file(path: Path, sheet: str | None) -> Source:
    kind = kind_of(path)
    if is_parquet(path):
        return _sql().read_parquet(path)
    if kind in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return import_module("armor.tables.workbook").read_workbook(path, sheet)
    if kind in (".arrow", ".feather"):
        return _read_arrow(path)
    if kind in JSON_KINDS:
        return _sql().read_json(str(path), decoded(read_bytes(path), str(path)))
    if kind in _PICKLE_KINDS:
        problem = "This is a pickle, and opening one runs whatever code it holds."
        raise InputError(problem, "Save the data as Parquet or CSV.", file=str(path))
    return read_delimited(path)


def _read_arrow(path: Path) -> Source:
    arrow = extra("pyarrow", path)
    try:
        table = arrow.ipc.open_file(str(path)).read_all()
        table.validate(full=True)
    except (arrow.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"Cannot read it: {error}.", "Export it again.", file=str(path)) from None
    return _sql().read_frame(str(path), table)


def _sql() -> Any:
    return import_module("armor.tables.sql")


def extra(package: str, path: Path) -> Any:
    """A package that only some formats need."""
    require("formats", "Reading this", package, file=str(path))
    return import_module(package)
