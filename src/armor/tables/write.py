"""Columns to CSV or Parquet."""

import gzip
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from armor.atomic import replacing
from armor.errors import InputError
from armor.kernel.arrays import Ints
from armor.tables.columns import Column, NumberColumn, column_of, distinct_values
from armor.tables.spellings import guarded
from armor.terminal import printable

_BLOCK_ROWS = 2**16
_NEEDS_QUOTES = re.compile(r'[",;|\t\r\n]')


def write_table(path: str | os.PathLike[str] | None, columns: Mapping[str, Any]) -> None:
    """Write `Column`s or arrays as .csv, .tsv (either with .gz) or .parquet; or else print."""
    typed = {name: column_of(values) for name, values in columns.items()}
    if path is None:
        for block in _text_blocks(typed, ","):
            sys.stdout.write(printable(block) if sys.stdout.isatty() else block)
        return
    name = Path(path).name.lower()
    if not name.endswith((".parquet", ".csv", ".tsv", ".csv.gz", ".tsv.gz")):
        cure = "End the name with .csv, .tsv, .csv.gz or .parquet."
        raise InputError("Tables are not written in this format.", cure, file=str(path))
    with replacing(path) as draft:
        if name.endswith(".parquet"):
            _write_parquet(draft, typed)
            return
        with draft.open("wb") as stream:
            for block in _text_blocks(typed, "\t" if ".tsv" in name[-7:] else ","):
                content = block.encode(errors="replace")
                stream.write(
                    gzip.compress(content, 3, mtime=0) if name.endswith(".gz") else content
                )


def _text_blocks(columns: Mapping[str, Column], separator: str) -> Iterator[str]:
    yield separator.join(map(_cell, columns)) + "\n"
    coded = [_cells(column) for column in columns.values()]
    for start in range(0, len(coded[0][0]) if coded else 0, _BLOCK_ROWS):
        block = (cells[codes[start : start + _BLOCK_ROWS]].tolist() for codes, cells in coded)
        yield "\n".join(map(separator.join, zip(*block, strict=True))) + "\n"


def _cells(column: Column) -> tuple[Ints, np.ndarray[Any, Any]]:
    """Each row's code, and each code's text."""
    texts: Sequence[str]
    if isinstance(column, NumberColumn):
        distinct, codes = distinct_values(column.values)
        values = distinct.astype(str) if distinct.dtype == np.float32 else distinct
        texts = [
            "" if text == "nan" else text.removesuffix(".0") for text in map(str, values.tolist())
        ]
    else:
        codes, labels = column.labels
        texts = list(map(_cell, labels))
    return codes, np.array(texts, dtype=object)


def _cell(label: str) -> str:
    text = guarded(label)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _write_parquet(path: Path, columns: Mapping[str, Column]) -> None:
    from armor.tables.sql import connect, quoted

    arrays, parts, lists = {}, [], []
    for place, (name, column) in enumerate(columns.items()):
        if isinstance(column, NumberColumn):
            arrays[f"c{place}"] = np.ascontiguousarray(column.values)
            parts.append(f"c{place} as {quoted(name)}")
        else:
            arrays[f"c{place}"], labels = column.labels
            lists.append(list(labels))
            parts.append(f"nullif((?::varchar[])[c{place} + 1], '') as {quoted(name)}")
    with connect() as connection:
        connection.register("arrays", arrays)
        connection.sql(f"select {', '.join(parts)} from arrays", params=lists).write_parquet(
            str(path)
        )
