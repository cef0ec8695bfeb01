import bz2
import gzip
import json
import lzma
import zipfile
from datetime import date, datetime
from hashlib import sha256

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import feather

from armor import InputError
from armor.tables import frames, sql
from armor.tables.columns import column_of
from armor.tables.read import open_table

CLEAN = "id,city,amount\n007,São Paulo,1234.5\n7,Köln,0.25\n8,,-3\n"
CELLS = {
    "id": ["007", "7", "8"],
    "city": ["São Paulo", "Köln", ""],
    "amount": ["1234.5", "0.25", "-3"],
}
FRAME = {"id": CELLS["id"], "city": ["São Paulo", "Köln", None], "amount": [1234.5, 0.25, -3]}


def cells(table, names=None):
    coded = {name: table.column(name).labels for name in names or table.names}
    return {name: [labels[code] for code in codes] for name, (codes, labels) in coded.items()}


@pytest.fixture(params=["small", "large"])
def saved(request, tmp_path, monkeypatch):
    """Opens some content as a file, through each of the two ways of converting cells."""
    if request.param == "large":
        monkeypatch.setattr(sql, "FEW_CELLS", 0)

    def save(content, name="log.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(tmp_path / name)

    return save


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace(".25", ",25"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n8", "\nid,city,amount\n8"),
        CLEAN.replace("id,city,amount", " ID ,City,A mount"),
        CLEAN.replace("o P", "o\u00a0P").replace("ö", "o\u0308"),
        "Sales export\nMade on,2024\n\n" + CLEAN,
        CLEAN.replace("-3", "\u2212\uff13"),
        f"```csv\n{CLEAN}```\n",
        CLEAN + "(3 rows)\n",
        CLEAN.replace("\n", "\r\n", 2).replace("Köln", '  "Köln"'),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved, content):
    assert cells(saved(content), CELLS) == CELLS


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(saved, ending, module):
    packed = module.compress(CLEAN.encode())
    assert cells(saved(packed, f"log.csv.{ending}")) == CELLS
    with pytest.raises(InputError, match="Cannot read it"):
        saved(packed[:-9], f"cut.csv.{ending}")


def test_every_container_gives_the_same_cells(tmp_path):
    frame = pd.DataFrame(FRAME)
    frame.to_parquet(tmp_path / "a [1].parquet")
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_json(tmp_path / "a.json", orient="records")
    frame.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1, engine="xlsxwriter")
    feather.write_feather(frame, tmp_path / "a.feather")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("log.csv", CLEAN)
        archive.writestr("__MACOSX/._log.csv", "x")
    in_memory = [
        FRAME,
        FRAME | {"id": column_of(FRAME["id"])},
        frame,
        frame.set_index("id"),
        frame.astype({"city": "category"}),
    ]
    arrows = [
        pl.DataFrame(FRAME),
        pl.LazyFrame(FRAME),
        pa.table(FRAME),
        pa.table(FRAME).to_reader(),
    ]
    for source in [*tmp_path.iterdir(), *in_memory, *arrows]:
        assert cells(open_table(source), CELLS) == CELLS, source


def test_long_text_columns_of_pandas_go_through_duckdb_unchanged(monkeypatch):
    monkeypatch.setattr(frames, "_MANY_ROWS", 0)
    assert cells(open_table(pd.DataFrame(FRAME))) == CELLS


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        (["1", "2", "1.5"], ["1", "2", "1.5"]),
        (["1.1", "1.10", "2"], ["1.1", "1.10", "2"]),
        (["1.50", "2.25", "NA"], ["1.50", "2.25", "NA"]),
        (["NA", "US"], ["NA", "US"]),
        (["12e3", "12000"], ["12e3", "12000"]),
        (["1e-05", "2"], ["0.00001", "2"]),
        (["9007199254740993", "9007199254740992"], ["9007199254740993", "9007199254740992"]),
        (["9007199254740993", ""], ["9007199254740993", ""]),
        (["1" * 30, "1" * 29 + "2"], ["1" * 30, "1" * 29 + "2"]),
        (["TRUE", "false", "True"], ["True", "False", "True"]),
        (["10%", "$5"], ["10%", "$5"]),
    ],
)
def test_no_cell_is_retyped_at_a_loss(saved, column, labels):
    assert cells(saved("k,x\n" + "".join(f"a,{cell}\n" for cell in column)))["x"] == labels


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n1,2\n3\n4,5\n", "row 3: The header has 2 cells, but this row has 1"),
        ("a,b\n1,2\n1,2\n\n3,4,5\n", "row 5: The header has 2 cells, but this row has 3"),
        ('a,b\n1,2\n3,"4\n5,6\n', "row 3: A quote is left open"),
        ("a,b,b\n1,2,3\n", "Several columns have this name"),
        ("a,bb\n1,2\n", "Did you mean 'bb'"),
        ("Title\n\na,b\n1,2\n,\n3,soon\n", "row 6, column 'b': 'soon' is not a number"),
        ('a,b\n1,"1,234"\n', "row 2, column 'b': '1,234' is ambiguous"),
        ("a;b\n1;850\n2;1.234\n", "Row 3 holds 1.234, whose point may mark"),
        (bytes(range(256)), "not text"),
    ],
)
def test_refusals_name_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        saved(content).numbers("b")


def test_missing_files_pickles_and_other_objects(tmp_path):
    (tmp_path / "visits.pkl").write_bytes(b"\x80\x04.")
    with pytest.raises(InputError, match=r"no such file. Did you mean 'visits\.pkl'"):
        open_table(tmp_path / "visit.pkl")
    with pytest.raises(InputError, match="pickle"):
        open_table(tmp_path / "visits.pkl")
    with pytest.raises(InputError, match="not a table"):
        open_table(3)


def test_folders_and_globs_stack_files_in_natural_order(tmp_path):
    for day, content in [(2, "a,b\n1,x\n"), (10, "B,A\ny,2.5\nz,oops\n")]:
        (tmp_path / f"day={day}").mkdir()
        (tmp_path / f"day={day}" / "part.csv").write_text(content)
    (tmp_path / "_SUCCESS").touch()
    expected = {"a": ["1", "2.5", "oops"], "b": ["x", "y", "z"], "day": ["2", "10", "10"]}
    for source in (tmp_path, f"{tmp_path}/*/*.csv"):
        assert cells(open_table(source)) == expected
    with pytest.raises(InputError, match=r"day=10.part\.csv, row 3, column 'a'"):
        open_table(tmp_path).numbers("a")


def test_nested_and_typed_values_agree_between_sources(tmp_path):
    data = {
        "obs": [[0.5, 1.0], [2.0, 3.0]],
        "open": [["a", "b"], ["c"]],
        "day": [datetime(2024, 1, 2), None],
        "flag": [True, None],
        "count": [None, 3],
    }
    expected = {
        "obs_0": ["0.5", "2"],
        "obs_1": ["1", "3"],
        "open": ["a|b", "c"],
        "day": ["2024-01-02", ""],
        "flag": ["True", ""],
        "count": ["", "3"],
    }
    (tmp_path / "a.jsonl").write_text(
        '{"obs":[0.5,1],"open":["a","b"],"day":"2024-01-02","flag":true}\n'
        '{"obs":[2,3],"open":["c"],"count":3}\n'
    )
    for source in (pd.DataFrame(data), pl.DataFrame(data), tmp_path / "a.jsonl"):
        assert cells(open_table(source)) == expected


def test_json_keeps_mixed_types_and_dates_as_typed(saved):
    rows = [{"x": "007", "user": {"day": "01-02-2024"}}, {"x": 7, "user": {"day": "03-02-2024"}}]
    table = saved("\n".join(map(json.dumps, rows)), "a.jsonl")
    assert cells(table) == {"x": ["007", "7"], "user.day": ["01-02-2024", "03-02-2024"]}


def test_a_workbook_keeps_every_digit_and_its_row_numbers(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "d/m/yy"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet()
        rows = [["p", "when"], [1 / 3, date(2024, 2, 1)], [], [1e-12, "never"]]
        for place, row in enumerate(rows):
            sheet.write_row(2 + place, 0, row)
    table = open_table(tmp_path / "a.xlsx")
    assert table.numbers("p").tolist() == [1 / 3, 1e-12]
    assert cells(table)["when"] == ["2024-02-01", "never"]
    assert table.row_number(1) == 6


def test_two_sheets_of_data_are_ambiguous(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="xlsxwriter") as book:
        for name in ("May", "June"):
            pd.DataFrame(FRAME).to_excel(book, sheet_name=name)
    with pytest.raises(InputError, match="May, June"):
        open_table(tmp_path / "a.xlsx")


def outcome(path):
    try:
        table = open_table(path)
        return cells(table, [name for name in table.names if table.names.count(name) == 1])
    except InputError as error:
        return str(error)


PIECES = [
    "1",
    "07",
    "1.5",
    "1.50",
    "2,5",
    "1e-3",
    "NA",
    "",
    " ",
    "x",
    "é",
    '"q,r"',
    '"',
    "-0",
    " 3",
]


@given(
    st.lists(st.lists(st.sampled_from(PIECES), min_size=2, max_size=3), max_size=6),
    st.sampled_from(",;\t"),
)
def test_cells_convert_alike_in_sql_and_in_python(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "twin.csv"
    path.write_text("\n".join(map(separator.join, [["a", "b"], *rows])), encoding="utf-8")
    plain = outcome(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sql, "FEW_CELLS", 0)
        assert outcome(path) == plain


@given(
    st.binary(max_size=60) | st.text('ab1.,;"\n\r\t{}[]: ', max_size=40).map(str.encode),
    st.sampled_from(["csv", "csv.gz", "zip", "jsonl", "parquet", "xlsx", "arrow"]),
)
def test_any_bytes_give_a_table_or_a_refusal(tmp_path_factory, content, ending):
    path = tmp_path_factory.getbasetemp() / f"any.{ending}"
    path.write_bytes(content)
    result = outcome(path)
    assert (
        path.name in result if isinstance(result, str) else len(set(map(len, result.values()))) <= 1
    )


def test_a_files_checksum_is_of_its_bytes(saved):
    assert saved("a\n1\n").checksum == sha256(b"a\n1\n").hexdigest()
    first, second = (open_table({"a": np.array([value])}) for value in (1, 2))
    assert cells(first) != cells(second)
    assert first.checksum != second.checksum
