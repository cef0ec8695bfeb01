"""A label follows from its cell alone."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from armor import read_policy
from armor.tables import sql
from armor.tables.columns import column_of
from armor.tables.ids import hashes_of, loose_hashes_of
from armor.tables.labels import KeyIndex, label_of
from armor.tables.read import open_table
from armor.tables.stack import joined

NUMBERS = st.from_regex(r"-?[0-9]{1,10}(\.[0-9]{1,18}0?)?(e[-+]?[0-9])?", fullmatch=True)
CELLS = (
    NUMBERS
    | st.floats(-1e9, 1e9).map(repr)
    | st.sampled_from(["", "NA", "nan", "na", "1.1", "1.10", "2.0", "-0", "-0.0", "TRUE", " 7"])
    | st.text("a1.≤é北_+", max_size=4)
)


def spelled(column):
    codes, labels = column.labels
    assert len(set(labels)) == len(labels)
    return [labels[code] for code in codes]


@pytest.mark.parametrize("few", [0, sql.FEW_CELLS])
@given(st.lists(NUMBERS, min_size=1, max_size=4) | st.lists(CELLS, min_size=1), st.booleans())
def test_a_label_ignores_the_format_and_the_other_rows(tmp_path_factory, few, cells, among_floats):
    cells = [repr(k / 7) for k in range(1, 7) if among_floats] + cells
    folder, data = tmp_path_factory.getbasetemp(), {"k": range(len(cells)), "x": cells}
    pd.DataFrame(data).to_csv(folder / "own.csv", index=False)
    pl.DataFrame(data).write_parquet(folder / "own.parquet")
    (folder / "own.json").write_text(json.dumps([{"x": cell} for cell in cells]))
    expected = list(map(label_of, cells))
    assert list(map(label_of, expected)) == expected
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sql, "FEW_CELLS", few)
        for source in (*folder.glob("own.*"), data, pl.DataFrame(data)):
            column = open_table(source).column("x")
            assert spelled(column) == expected, source
            halves = [column.take(rows).trimmed() for rows in np.array_split(data["k"], 2)]
            assert spelled(joined(halves)) == expected
            assert (hashes_of(column) == hashes_of(column_of(cells))).all()


@given(st.lists(NUMBERS.map(lambda text: text.replace(".", ",")), max_size=4))
def test_decimal_commas_between_tabs_keep_their_labels(tmp_path_factory, cells):
    cells, path = (
        ["0,50", "2,0", "-0,0", "0,0", *cells],
        tmp_path_factory.getbasetemp() / "commas.tsv",
    )
    path.write_text("k\tx\n" + "".join(f"a\t{cell}\n" for cell in cells))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sql, "FEW_CELLS", 0)
        column = open_table(path).column("x")
    assert spelled(column) == list(map(label_of, cells))
    assert column.numbers is None or column.numbers[:2].tolist() == [0.5, 2]


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([True, 1, 2.5], ["True", "1", "2.5"]),
        ([2**53 + 1, 0.5], [str(2**53 + 1), "0.5"]),
        ([Decimal("12.50"), Decimal("1E+2")], ["12.5", "100"]),
        (
            [datetime(2024, 1, 2), datetime(2024, 1, 2, 3, tzinfo=UTC)],
            ["2024-01-02", "2024-01-02 03:00:00"],
        ),
    ],
)
def test_python_values_keep_their_own_labels(values, labels):
    assert spelled(column_of(values)) == list(map(label_of, values)) == labels


def test_nullable_ids_keep_every_digit(tmp_path):
    ids = [2**53, 2**53 + 1, None]
    frames = [
        pd.DataFrame({"x": pd.array(ids, "Int64")}),
        pl.DataFrame({"x": ids}),
        pa.table({"x": ids}),
    ]
    frames[0].to_parquet(tmp_path / "a.parquet")
    columns = [column_of(frame["x"]) for frame in frames]
    columns += [open_table(source).column("x") for source in (*frames, tmp_path / "a.parquet")]
    for column in columns:
        assert spelled(column) == [str(2**53), str(2**53 + 1), ""]


@pytest.mark.parametrize(
    ("stored", "cell"),
    [
        ("1.5", "1.50"),
        ("", "NA"),
        ("NA", ""),
        ("1e-05", "1e-05"),
        ("2.0", "2.0"),
        ("1234", "1,234"),
        ("1.125", "1,125"),
        ("1,234.5", "1,234.5"),
        ("10:30:00", "10:30"),
        ("2024-01-02 00:00:00", datetime(2024, 1, 2)),
        ("38cbf24f-70b2-4c76-aa0c-970d0c8d388e", "38CBF24F-70B2-4C76-AA0C-970D0C8D388E"),
    ],
)
def test_a_stored_state_is_found_under_any_spelling(stored, cell):
    assert KeyIndex([("7",), (stored,)]).find((label_of(cell),)) == 1


def test_na_is_a_region_among_regions():
    assert KeyIndex([("EU",), ("",)]).find(("NA",)) == -1
    assert KeyIndex([("EU",), ("NA",)]).find(("",)) == -1
    assert not open_table({"x": ["EU", "NA"]}).missing("x").any()
    assert open_table({"x": ["1", "NA"]}).missing("x").tolist() == [False, True]


def test_loose_hashes_are_those_of_the_shortest_ids():
    assert (
        loose_hashes_of(column_of(["1.50", "1,234"])) == hashes_of(column_of([1.5, 1234]))
    ).all()


@pytest.mark.parametrize(
    ("policy", "row", "action"),
    [
        ("age,action\n≤30,call\n>30,email", "≤30", "call"),
        ("age,action\n1.1,old\n1.10,new", "1.10", "new"),
    ],
)
def test_a_policy_finds_its_own_state_in_a_batch_of_one(tmp_path, policy, row, action):
    (tmp_path / "policy.csv").write_text(policy, encoding="utf-8")
    (tmp_path / "rows.csv").write_text(f"age\n{row}\n", encoding="utf-8")
    policy = read_policy(tmp_path / "policy.csv")
    chances = policy.probabilities(open_table(tmp_path / "rows.csv").select(["age"]))
    assert policy.keys[chances.argmax()] == (action,)
