"""Spreadsheets."""

import zipfile
from pathlib import Path
from typing import Any, Literal

import fastexcel

from armor.errors import InputError, suggest
from armor.tables.files import reading
from armor.tables.grid import Grid, filled_width
from armor.tables.labels import label_of
from armor.tables.spellings import NUMBER_PATTERN
from armor.tables.sql import read_frame

MAX_WORKBOOK_BYTES = 2**31  # once unpacked


def read_workbook(path: Path, sheet: str | None) -> Grid:
    """The sheet that holds a table. Others may hold notes, in a single column."""
    with reading(path):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                    raise InputError("It unpacks to over 2 GiB.", "Save it as CSV.", file=str(path))
    try:
        book = fastexcel.read_excel(path)
        sheets = {name: _cells(book, name) for name in book.sheet_names}
    except fastexcel.FastExcelError as error:
        problem = f"Cannot read it as a workbook: {str(error).splitlines()[0]}."
        raise InputError(problem, "Save it again, as .xlsx or CSV.", file=str(path)) from None
    if sheet is not None:
        if sheet not in sheets:
            raise InputError(
                f"There is no sheet {sheet!r}.", suggest(sheet, sheets), file=str(path)
            )
        return Grid(str(path), sheets[sheet])
    tables = [
        name for name, rows in sheets.items() if sum(filled_width(row) > 1 for row in rows) > 1
    ]
    if len(tables) > 1:
        problem = f"Several sheets hold a table: {', '.join(tables)}."
        raise InputError(problem, "Name one with --sheet.", file=str(path))
    return Grid(
        str(path), sheets[tables[0]] if tables else max(sheets.values(), key=len, default=[])
    )


def _cells(book: fastexcel.ExcelReader, sheet: str) -> list[list[str]]:
    def fetch(kind: Literal["string", "float"]) -> list[Any]:
        loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind)
        if loaded.width == 0 or loaded.visible != "visible":
            return []
        return read_frame(sheet, loaded).connection.execute("from data").fetchall()

    rows = zip(fetch("string"), fetch("float"), strict=True)
    return [list(map(_cell, texts, numbers)) for texts, numbers in rows]


def _cell(text: str | None, number: float | None) -> str:
    """fastexcel rounds numbers to nine places as text, and reads the text `007` as the number 7."""
    if text is None or number is None or not NUMBER_PATTERN.fullmatch(text):
        return (text or "").removesuffix(" 00:00:00")
    return label_of(number) if float(text) != number else text
