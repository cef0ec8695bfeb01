"""Files whose columns have types: Parquet, JSON, Arrow, and those of Stata, SPSS and SAS."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from duckdb import list_type, sqltypes, struct_type

from armor.extras import require
from armor.tables.files import kind_of, read_bytes, reading
from armor.tables.frames import Frame
from armor.tables.source import Source
from armor.tables.sql import (
    SqlTable,
    connect,
    literal,
    on_disk,
    path_literal,
    read_arrow,
    translating,
)


def read_parquet(path: Path, rows: range | None = None) -> SqlTable:
    connection, scan = connect(), f"read_parquet({path_literal(path)}, hive_partitioning = false)"
    with translating(str(path)):
        titles = connection.sql(f"from {scan}").columns
        # Renamed, since a column of the file's own may be called file_row_number.
        scan += f" as file({', '.join(f'c{place}' for place in range(len(titles)))})"
        if rows is not None:
            scan += f" where file_row_number >= {rows.start} and file_row_number < {rows.stop}"
        connection.execute(f"create temp view data as from {scan}")
    return SqlTable(str(path), connection, rows.start if rows else 0, titles)


def parquet_rows(path: Path) -> int:
    with translating(str(path)):
        query = f"select num_rows from parquet_file_metadata({path_literal(path)})"
        return connect().execute(query).fetchall()[0][0]


def read_json(name: str, text: str) -> SqlTable:
    """One object a line, or an array of objects."""
    connection = connect()
    with on_disk([text.encode()], name) as path, translating(name):
        found = connection.sql(f"""from read_json({path}, records = true, sample_size = -1,
            maximum_depth = 8, field_appearance_threshold = 0, map_inference_threshold = 1000)""")
        kinds = zip(found.columns, map(_as_written, found.types), strict=True)
        columns = ", ".join(f"{literal(key)}: {literal(str(kind))}" for key, kind in kinds)
        scan = f"read_json({path}, records = true, columns = {{{columns}}})"
        connection.execute(f"create temp table data as from {scan}")
    return SqlTable(name, connection)


def _as_written(kind: Any) -> Any:
    """The type with text wherever DuckDB would take strings for dates, times or UUIDs."""
    if kind.id == "struct":
        return struct_type({name: _as_written(own) for name, own in kind.children})
    if kind.id == "list":
        return list_type(_as_written(kind.children[0][1]))
    return sqltypes.VARCHAR if kind.id.startswith(("uuid", "date", "time")) else kind


def read_feather(path: Path) -> Source:
    require("formats", "Reading this", "pyarrow", file=str(path))
    from pyarrow import ipc

    with reading(path), path.open("rb") as stream:
        table = ipc.open_file(stream).read_all()
        table.validate(full=True)
    return read_arrow(str(path), table)


def read_statistical(path: Path) -> Source:
    """Coded values stay codes, as they are in the database that a policy will meet."""
    require("stats", "Reading this", "pyreadstat", file=str(path))
    import pyreadstat

    readers: dict[str, Any] = {
        ".dta": pyreadstat.read_dta,
        ".por": pyreadstat.read_por,
        ".xpt": pyreadstat.read_xport,
        ".sas7bdat": pyreadstat.read_sas7bdat,
    }
    reader = readers.get(kind_of(path), pyreadstat.read_sav)
    with reading(path):
        columns, about = reader(BytesIO(read_bytes(path)), output_format="dict")
        for name, kind in about.readstat_variable_types.items():
            if kind == "float" and about.original_variable_types[name][:2] not in ("%t", "%d"):
                columns[name] = np.array(columns[name], dtype=np.float32)  # so 0.1 stays 0.1
    return Frame(columns, str(path))
