"""Tables that DuckDB reads for us."""

from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from armor.tables.columns import Column, column_of
from armor.tables.source import Source


def connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False})


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class ParquetTable(Source):
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self.data = connect().execute("from read_parquet(?)", [str(path)]).fetchnumpy()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.data)

    @property
    def size(self) -> int:
        return len(self.data[self.names[0]])

    def load(self, name: str) -> Column:
        values: Any = self.data[name]
        return column_of(values.tolist() if np.ma.is_masked(values) else values)
