"""Every kind of source gives the same table, whole, in batches or in stretches."""

import csv
import io
import sys
from decimal import Decimal

import dask.dataframe as dd
import fsspec
import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from fsspec.implementations.memory import MemoryFile
from hypothesis import given
from hypothesis import strategies as st

from armor import InputError, read_policy
from armor.tables import cells as csv_cells
from armor.tables import read, stretches
from armor.tables.files import without_secrets
from armor.tables.frames import original, with_columns
from armor.tables.read import batches, open_table
from armor.tables.stretches import Stretches
from armor.tables.write import table_writer
from tests.tables.test_labels import spelled

FRAME = pd.DataFrame({"id": [1, 2, 3], "region": ["north", "Köln", "south"], "p": [0.5, 0.25, 0.1]})
CELLS = {"id": ["1", "2", "3"], "region": ["north", "Köln", "south"], "p": ["0.5", "0.25", "0.1"]}
TEXT = FRAME.to_csv(index=False)


def cells(table):
    return {name: spelled(table.column(name)) for name in table.names}


def saved(folder, content, name="log.csv"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def copied(source, out, **added):
    with table_writer(out) as write:
        for batch in batches(source):
            write({name: np.full(batch.size, value) for name, value in added.items()}, batch)
    return out


def test_statistical_packages_and_other_sources(tmp_path):
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    pyreadstat.write_dta(FRAME, str(tmp_path / "a.dta"))
    pyreadstat.write_sav(FRAME, str(tmp_path / "a.sav"), variable_value_labels={"id": {1: "one"}})
    pyreadstat.write_xport(FRAME, str(tmp_path / "a.xpt"))
    FRAME.astype({"p": "float32"}).to_stata(tmp_path / "single.dta", write_index=False, version=118)
    saved(tmp_path, zstd.compress(TEXT.encode()), "a.csv.zst")
    saved(tmp_path, TEXT + "\nSource: CRM\nAll rights reserved\n")
    saved(tmp_path, FRAME.to_json(orient="records", lines=True), "lines.txt")
    streams = [
        io.StringIO(TEXT),
        io.BytesIO(TEXT.encode("utf-16")),
        io.StringIO(FRAME.to_json(orient="records")),
    ]
    for source in [
        *tmp_path.iterdir(),
        *streams,
        FRAME.to_dict("records"),
        dd.from_pandas(FRAME, 2),
    ]:
        assert cells(open_table(source)) == CELLS, source


def test_a_workbook_with_a_codebook_and_a_footnote(tmp_path):
    sheets = {
        "Codebook": [["column", "meaning"], ["id", "customer"], ["region", "where"]],
        "Data": [list(FRAME), *FRAME.to_numpy().tolist(), [], ["Source: CRM"]],
    }
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
    assert cells(open_table(tmp_path / "a.xlsx")) == CELLS
    assert open_table(tmp_path / "a.xlsx", "codebook").names == ("column", "meaning")
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        open_table(tmp_path / "a.xlsx", "Dta")
    with pytest.raises(InputError, match="not a workbook"):
        open_table(saved(tmp_path, TEXT), "Data")


def test_a_last_row_that_was_cut_off_is_no_footnote(tmp_path):
    with pytest.raises(InputError, match="row 4: The header has 3 cells"):
        open_table(saved(tmp_path, "city,a,b\nRome,1,2\nOslo,3,4\nNew Yo"))


def test_an_unnamed_index_of_text_leaves_the_header_in_place(tmp_path):
    table = open_table(saved(tmp_path, ",region,plan\nann,north,a\nbob,south,b\ncy,east,c\n"))
    assert (table.names, table.size) == (("", "region", "plan"), 3)


def test_json_strings_stay_as_written(tmp_path):
    key = "38CBF24F-70B2-4C76-AA0C-970D0C8D388E"
    line = f'{{"slot":"10:30","user":{{"key":"{key}"}},"open":["09:00"]}}'
    expected = {"slot": ["10:30"], "user.key": [key], "open": ["09:00"]}
    assert cells(open_table(saved(tmp_path, line, "a.jsonl"))) == expected


def test_hive_partitions(tmp_path):
    frame = pd.DataFrame({"region": ["NA", None, "a/b"], "x": [1, 2, 3]})
    frame.to_parquet(tmp_path, partition_cols=["region"])
    assert cells(open_table(tmp_path)) == {"x": ["1", "2", "3"], "region": ["NA", "", "a/b"]}
    assert cells(open_table(tmp_path / "region=NA"))["region"] == ["NA"]


@pytest.mark.parametrize(
    ("marker", "kind"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_lake_tables_are_refused_by_name(tmp_path, marker, kind):
    saved(tmp_path, "{}", marker)
    saved(tmp_path, FRAME.to_parquet(), "data/day=1/part.parquet")
    for source in (tmp_path, tmp_path / "data", f"{tmp_path}/**/*.parquet"):
        with pytest.raises(InputError, match=kind):
            open_table(source)


def test_a_policy_with_an_action_spelt_two_ways_is_refused():
    with pytest.raises(InputError, match="'EMAIL' looks like a slip for 'email'"):
        read_policy({"region": list("abc"), "action": ["email", "EMAIL", "email"]})


def test_remote_files_folders_and_globs(monkeypatch):
    monkeypatch.setattr(MemoryFile, "readline", lambda _: b"")  # as narrow as that of S3
    storage = fsspec.filesystem("memory")
    storage.pipe({f"/bucket/logs/day={day}/part.parquet": FRAME.to_parquet() for day in (1, 2)})
    storage.pipe("/bucket/log.csv", TEXT.encode())
    twice = {name: own * 2 for name, own in CELLS.items()} | {"day": list("111222")}
    try:
        assert cells(table := open_table("memory://bucket/log.csv")) == CELLS
        assert table.checksum == open_table(io.StringIO(TEXT)).checksum
        for source in ("memory://bucket/logs", "memory://bucket/logs/*/*.parquet"):
            assert cells(open_table(source)) == cells(Stretches.of(source).stretch(0, 6)) == twice
        with pytest.raises(InputError, match="Did you mean 'logs'"):
            open_table("memory://bucket/logz")
    finally:
        storage.rm("/bucket", recursive=True)
    with pytest.raises(InputError, match="nowhere"):
        open_table("nowhere://bucket/log.csv")


def test_a_urls_secrets_are_not_recorded():
    assert without_secrets("sftp://ann:key@host/a.csv?signature=1/2") == "sftp://host/a.csv"


@given(
    st.lists(st.lists(st.text('a1,"\r\n é', max_size=4), min_size=2, max_size=2), max_size=12),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(8, 60),
)
def test_blocks_of_any_size_hold_the_cells_that_were_written(tmp_path_factory, rows, newline, size):
    rows = [[str(place), *row] for place, row in enumerate(rows)]
    lines = [",".join('"' + cell.replace('"', '""') + '"' for cell in row) for row in rows]
    path = saved(tmp_path_factory.getbasetemp(), newline.join(["k,x,y", *lines, ""]), "cut.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(read, "BATCH_BYTES", size)
        out = copied(path, path.with_name("copy.csv"))
    with out.open(newline="", encoding="utf-8") as stream:
        assert list(csv.reader(stream))[1:] == rows


def test_batches_and_stretches_know_their_rows(tmp_path, monkeypatch):
    for module, name in [
        (read, "BATCH_BYTES"),
        (stretches, "BLOCK_BYTES"),
        (csv_cells, "BLOCK_BYTES"),
    ]:
        monkeypatch.setattr(module, name, 64)
    text = "Title\n\nk,x\n" + "".join(f"{k},{k / 7}\n" + "\n" * (k == 3) for k in range(40))
    whole = open_table(path := saved(tmp_path, text))
    assert whole.numbers("x").tolist() == [k / 7 for k in range(40)]
    assert [batch.row_number(batch.size - 1) for batch in batches(path)][-1] == 44
    assert Stretches.of(path, 1000) is None
    files = Stretches.of(path, 10)
    assert len(files.pieces) > 5
    assert cells(files.stretch(7, 33)) == {name: own[7:33] for name, own in cells(whole).items()}
    assert files.error(39, "x", "", "").row == 44
    assert original(whole, "x").tolist() == [str(k / 7) for k in range(40)]
    with pytest.raises(InputError, match="row 45: The header has 2 cells, but this row has 3"):
        open_table(saved(tmp_path, text + "1,2,3\n"))


def test_many_short_files_keep_their_own_rows(tmp_path):
    bodies = ["1,a\n\n2,b\n", "", '3,"c\nd"\n \nx,e\n']
    for day, body in enumerate(bodies):
        saved(tmp_path, "k,x\n" + body, f"day={day}/part.csv")
    table = open_table(tmp_path)
    assert cells(table) == {"k": list("123x"), "x": ["a", "b", "c\nd", "e"], "day": list("0022")}
    assert original(table, "k").tolist() == list("123x")
    with pytest.raises(InputError, match=r"day=2.part\.csv, row 4, column 'k'"):
        table.numbers("k")
    saved(tmp_path, "k,x\n1,a\n2,b\n3\n", "day=1/part.csv")
    with pytest.raises(InputError, match=r"day=1.part\.csv, row 4: The header has 2"):
        open_table(tmp_path)


def test_a_column_may_be_called_file_row_number(tmp_path):
    pl.DataFrame({"file_row_number": [9, 8, 7]}).write_parquet(tmp_path / "a.parquet")
    assert cells(Stretches.of(tmp_path / "a.parquet").stretch(1, 3)) == {
        "file_row_number": ["8", "7"]
    }


def test_cells_are_passed_on_as_written(tmp_path):
    text = 'id,version,items,country,phone,price\n007,1.10,"101,102",NA,+4915112345678,2.0\n'
    out = copied(saved(tmp_path, text), tmp_path / "out.csv", p=0.5)
    assert out.read_text() == text.replace("price", "price,p").replace("2.0", "2.0,0.5")


def test_types_are_passed_on(tmp_path, monkeypatch):
    monkeypatch.setattr(read, "BATCH_ROWS", 1)
    frame = pl.DataFrame(
        {
            "id": [2**60 + 1, None],
            "ok": [True, None],
            "amount": [Decimal("12345678901234567.89")] * 2,
            "obs": [[0.5, 1.0], [2.0, 3.0]],
            "note": ["=1+1", "+49 151"],
        }
    ).with_columns(at=pl.datetime(2024, 1, 2, time_zone="UTC"), small=pl.lit(3, pl.UInt8))
    frame.write_parquet(tmp_path / "in.parquet")
    for source in (tmp_path / "in.parquet", frame):
        out = pl.read_parquet(copied(source, tmp_path / "out.parquet", p=0.5))
        assert out.schema == {**frame.schema, "p": pl.Float64}
        assert out.drop("p").equals(frame)
    assert pl.read_csv(copied(frame, tmp_path / "out.csv"))["note"].to_list() == [
        "'=1+1",
        "+49 151",
    ]
    assert (
        with_columns(open_table(frame), {"p": [1, 2]}, {"ok": "was"})
        .drop("p")
        .equals(frame.rename({"ok": "was"}))
    )


def test_a_pandas_frame_comes_back_with_its_index():
    frame = FRAME.set_index("region")
    out = with_columns(open_table(frame), {"action": ["a", "b", "c"]}, {})
    pd.testing.assert_frame_equal(out, frame.assign(action=["a", "b", "c"]))
