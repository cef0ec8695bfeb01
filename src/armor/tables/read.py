"""One door for every table: logs, policies and rows to act on."""

import os
import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from io import IOBase
from itertools import groupby
from pathlib import Path
from typing import Any

from armor import progress
from armor.errors import InputError
from armor.tables.delimited import Delimited
from armor.tables.files import (
    decoded,
    files_of,
    is_path,
    kind_of,
    path_of,
    read_bytes,
    reading,
    without_secrets,
)
from armor.tables.frames import frame_of
from armor.tables.source import Source
from armor.tables.stack import Stack

BATCH_ROWS, BATCH_BYTES = 2**18, 2**23
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*\[?\s*\{\s*"')
_KINDS = {
    "parquet": (".parquet",),
    "json": (".json", ".jsonl", ".ndjson", ".dsjson"),
    "workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "arrow": (".arrow", ".feather"),
    "statistical": (".dta", ".sav", ".zsav", ".por", ".xpt", ".sas7bdat"),
    "pickle": (".pkl", ".pickle", ".joblib", ".pt", ".pth", ".d3"),
}


def open_table(source: Any, sheet: str | None = None) -> Source:
    """A file, folder, glob, open file or data frame. Columns are converted on first use."""
    if isinstance(source, Source):
        return source
    if not is_path(source):
        _check_sheet("frame", sheet, None)
        return _open_stream(source) if isinstance(source, IOBase) else frame_of(source)
    name = os.fspath(source)
    files = files_of(name)
    parts = list(_open_files(progress.track(files, "Reading files"), sheet))
    table = parts[0] if files == [path_of(name)] else Stack(name, parts)
    table.name, table.files = without_secrets(table.name), tuple(files)
    return table


def batches(source: Any, sheet: str | None = None) -> Iterator[Source]:
    """The rows in order, in at least one batch. Those of CSV and Parquet are of bounded size."""
    if not is_path(source):
        yield open_table(source, sheet)
        return
    name = os.fspath(source)
    files = files_of(name)
    for path in files:
        for batch in _batches_of(path, sheet):
            yield batch if files == [path_of(name)] else Stack(name, [batch])


def _batches_of(path: Path, sheet: str | None) -> Iterator[Source]:
    from armor.tables import cells, typed

    _check_sheet(kind := format_of(path), sheet, str(path))
    if kind == "csv":
        yield from cells.read_batches(Delimited(str(path), path), BATCH_BYTES)
    elif kind == "parquet":
        for first in range(0, max(typed.parquet_rows(path), 1), BATCH_ROWS):
            yield typed.read_parquet(path, range(first, first + BATCH_ROWS))
    else:
        yield _open_file(path, sheet)


def format_of(path: Path) -> str:
    """By its ending, or else by its start."""
    if named := next((name for name, kinds in _KINDS.items() if kind_of(path) in kinds), None):
        return named
    start = read_bytes(path, 256)
    return "parquet" if start.startswith(b"PAR1\x15") else "json" if _JSON.match(start) else "csv"


def _open_files(files: Iterable[Path], sheet: str | None) -> Iterator[Source]:
    from armor.tables import cells

    for kind, paths in groupby(files, format_of):
        if kind == "csv" and sheet is None:
            yield from cells.read_each(Delimited(str(path), path) for path in paths)
        else:
            yield from (_open_file(path, sheet) for path in paths)


def _open_file(path: Path, sheet: str | None) -> Source:
    from armor.tables import cells, typed

    _check_sheet(kind := format_of(path), sheet, name := str(path))
    match kind:
        case "parquet":
            return typed.read_parquet(path)
        case "json":
            return typed.read_json(name, decoded(read_bytes(path), name))
        case "arrow":
            return typed.read_feather(path)
        case "statistical":
            return typed.read_statistical(path)
        case "workbook":
            from armor.tables.workbook import sheet_as_csv

            return cells.read_csv(Delimited(name, sheet_as_csv(path, sheet), ","))
        case "pickle":
            problem = "This is a pickle, and opening one runs whatever code it holds."
            raise InputError(problem, "Save the data as Parquet or CSV.", file=name)
    return cells.read_csv(Delimited(name, path))


def _open_stream(stream: Any) -> Source:
    """CSV or JSON."""
    from armor.tables import cells, typed

    with reading(name := str(getattr(stream, "name", "the stream"))):
        content = stream.read()
        content = content.encode() if isinstance(content, str) else content
    if _JSON.match(content):
        table: Source = typed.read_json(name, decoded(content, name))
    else:
        table = cells.read_csv(Delimited(name, content))
    table.checksum = sha256(content).hexdigest()
    return table


def _check_sheet(kind: str, sheet: str | None, name: str | None) -> None:
    if sheet is not None and kind != "workbook":
        raise InputError("It is not a workbook.", "Leave out --sheet.", file=name)
