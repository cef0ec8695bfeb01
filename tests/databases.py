"""Running an exported query. Dialects without a database at hand go through SQLGlot to DuckDB."""

import os
import re
import sqlite3
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pandas as pd
import psycopg
import pyarrow as pa
import pytest
import sqlglot

import armor

REAL = ["duckdb", "sqlite", "postgres"]
TRANSLATED = ["mysql", "bigquery", "snowflake", "spark"]
DEFAULT = ["default in duckdb", "default in sqlite"]
_UNTRANSLATED = {
    "CHAR CHARACTER SET utf8mb4": "VARCHAR",
    " COLLATE utf8mb4_0900_bin": "",
    "NORMALIZE(": "NFC_NORMALIZE(",
}
_POSTGRES_TYPES = {
    bool: "boolean",
    int: "bigint",
    float: "float8",
    str: "text",
    list: "text[]",
    date: "date",
    datetime: "timestamp",
    Decimal: "numeric",
}


def at_hand():
    return [name for name in REAL if name != "postgres" or os.environ.get("ARMOR_POSTGRES")]


def run(database, policy, rows, **options):
    """The query's rows, in the order of `rows`, which is a dict of lists."""
    dialect = None if database in DEFAULT else database
    rows = rows | {"id": list(range(len(next(iter(rows.values())))))}
    query = armor.policy_sql(policy, dialect=dialect, **options)
    if database in TRANSLATED:
        query = sqlglot.transpile(query, database, "duckdb")[0]
        query = re.sub(r"\(ROW(\((?:'(?:[^']|'')*'|[^')])*\))\)", r"\1", query)  # MySQL's VALUES
        for theirs, ours in _UNTRANSLATED.items():
            query = query.replace(theirs, ours)
    engine = {"sqlite": _sqlite, "postgres": _postgres}.get(database.split()[-1], _duckdb)
    cursor, records = engine(query, rows)
    frame = pd.DataFrame(records, columns=[column[0] for column in cursor])
    return frame.rename(columns={"ID": "id"}).sort_values("id", ignore_index=True)


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _duckdb(query, rows):
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.register("states", pa.table(rows))
        result = connection.execute(query)
        return result.description, result.fetchall()


def _sqlite(query, rows):
    def stored(cell):
        return str(cell) if isinstance(cell, date | Decimal) else cell

    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"create table states ({', '.join(map(_quoted, rows))})")
        records = zip(*(map(stored, cells) for cells in rows.values()), strict=True)
        connection.executemany(f"insert into states values ({','.join('?' * len(rows))})", records)
        result = connection.execute(query)
        return result.description, result.fetchall()


def _postgres(query, rows):
    def kind(cells):
        kinds = {type(cell) for cell in cells if cell is not None}
        return _POSTGRES_TYPES[float if float in kinds else next(iter(kinds), str)]

    if not os.environ.get("ARMOR_POSTGRES"):
        pytest.skip("set ARMOR_POSTGRES to a server's connection string")
    with psycopg.connect(os.environ["ARMOR_POSTGRES"], options="-c jit=off") as connection:
        columns = ", ".join(f"{_quoted(name)} {kind(cells)}" for name, cells in rows.items())
        connection.execute(f"create temporary table states ({columns})")
        with connection.cursor().copy("copy states from stdin") as copy:
            for record in zip(*rows.values(), strict=True):
                copy.write_row(record)
        result = connection.execute(query)
        return result.description, result.fetchall()
