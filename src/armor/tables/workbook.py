"""Spreadsheets."""

import csv
import zipfile
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any, Literal

import fastexcel

from armor.errors import InputError, suggest
from armor.tables.files import read_bytes, reading
from armor.tables.labels import find_name, folded, label_of
from armor.tables.layout import filled_width, header_place
from armor.tables.spellings import NUMBER
from armor.tables.sql import read_arrow

MAX_WORKBOOK_BYTES = 2**31  # once unpacked
_Sheet = list[list[str]]


def sheet_as_csv(path: Path, sheet: str | None) -> bytes:
    """The sheet named, or else the visible one that holds a table and does not describe another."""
    content, name = read_bytes(path), str(path)
    with reading(path):
        if zipfile.is_zipfile(BytesIO(content)):
            members = zipfile.ZipFile(BytesIO(content)).infolist()
            if sum(member.file_size for member in members) > MAX_WORKBOOK_BYTES:
                raise InputError("It unpacks to over 2 GiB.", "Save it as CSV.", file=name)
    try:
        book = fastexcel.read_excel(content)
        if sheet is None:
            visible = (
                n for n in book.sheet_names if book.load_sheet(n, n_rows=0).visible == "visible"
            )
            rows = _only_table(name, {title: _cells(book, title) for title in visible})
        elif title := find_name(sheet, book.sheet_names):
            rows = _cells(book, title)
        else:
            raise InputError(
                f"There is no sheet {sheet!r}.", suggest(sheet, book.sheet_names), file=name
            )
    except fastexcel.FastExcelError as error:
        problem = f"Cannot read it as a workbook: {str(error).splitlines()[0]}."
        raise InputError(problem, "Save it again, as .xlsx or CSV.", file=name) from None
    csv.writer(text := StringIO()).writerows(rows)
    return text.getvalue().encode()


def _only_table(name: str, sheets: dict[str, _Sheet]) -> _Sheet:
    tables = [key for key, rows in sheets.items() if sum(filled_width(row) > 1 for row in rows) > 1]
    data = [
        title
        for title in tables
        if not any(_describes(sheets[title], sheets[other]) for other in tables if other != title)
    ] or tables
    if len(data) > 1:
        problem = f"Several sheets hold a table: {', '.join(data)}."
        raise InputError(problem, "Name one with --sheet.", file=name)
    return sheets[data[0]] if data else max(sheets.values(), key=len, default=[])


def _describes(codebook: _Sheet, data: _Sheet) -> bool:
    """Whether one of its first columns mostly lists the other sheet's columns."""
    names = set(map(folded, data[header_place(data) or 0])) - {""}
    below = codebook[(header_place(codebook) or 0) + 1 :][:5000]
    columns = (
        {folded(cell) for cell in cells} - {""} for cells in list(zip(*below, strict=True))[:3]
    )
    return any(len(listed & names) > len(listed) / 2 for listed in columns)


def _cells(book: fastexcel.ExcelReader, sheet: str) -> _Sheet:
    def fetch(kind: Literal["string", "float"]) -> list[Any]:
        loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind)
        if loaded.width == 0:
            return []
        return read_arrow(sheet, loaded).rows("from data")

    rows = zip(fetch("string"), fetch("float"), strict=True)
    return [list(map(_cell, texts, numbers)) for texts, numbers in rows]


def _cell(text: str | None, number: float | None) -> str:
    """fastexcel rounds numbers to nine places as text, and reads the text `007` as the number 7."""
    if text is None or number is None or not NUMBER.fullmatch(text):
        return (text or "").removesuffix(" 00:00:00")
    return label_of(number) if float(text) != number else text
