"""One door for every table: logs, policies and rows to act on."""

import os
from pathlib import Path
from typing import Any

from armor.tables.delimited import read_delimited
from armor.tables.files import files_of, kind_of
from armor.tables.frames import Frame
from armor.tables.source import Source


def open_table(source: Any) -> Source:
    """A file, folder, glob, data frame or dict of columns. Columns are converted on first use."""
    if isinstance(source, Source):
        return source
    if not isinstance(source, str | os.PathLike):
        return Frame(source)
    return _open_file(files_of(os.fspath(source))[0])


def _open_file(path: Path) -> Source:
    if kind_of(path) == ".parquet":
        from armor.tables.sql import ParquetTable

        return ParquetTable(path)
    return read_delimited(path)
