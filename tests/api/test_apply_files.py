"""What is read, saved and deployed is what the user wrote."""

import csv
import json
import tracemalloc
from datetime import UTC, datetime
from decimal import Decimal
from io import StringIO
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import armor
from armor.api import drawing
from armor.policies.linear import Feature, LinearPolicy
from armor.tables import read
from armor.tables.labels import label_of
from tests import databases
from tests.policies.examples import AMENDMENT, BASELINE, POLICIES, ROWS


@pytest.fixture
def applied(command, tmp_path, monkeypatch):
    """Runs the command on a policy and rows given as text."""
    monkeypatch.chdir(tmp_path)

    def run(policy, rows, *options):
        Path("policy.csv").write_text(policy, "utf-8")
        Path("rows.csv").write_text(rows, "utf-8")
        return command("apply", "policy.csv", "rows.csv", *options)

    return run


@pytest.mark.parametrize(
    ("labels", "cell"),
    [
        (["≤30", ">30"], "≤30"),
        (["5 €", "5 $"], "5 €"),
        (["✓", "→"], "✓"),
        (["1.10", "1.1"], "1.10"),
        (["1.1", "1.10"], "1.1"),
        (["NA", "EU"], "NA"),
        (["São\u00a0Paulo", "Lima"], "São Paulo\t"),
    ],
)
def test_a_label_means_the_same_in_a_batch_of_one(labels, cell, applied):
    done = applied("x,action\n{},right\n{},wrong\n".format(*labels), f'id,x\n1,"{cell}"\n')
    assert list(csv.reader(StringIO(done.out)))[1] == ["1", cell, "right", "1"]


@pytest.mark.parametrize(
    "rows",
    [
        'id,version,items,country,phone,price\n1,1.10,"101,102",NA,+4915112345678,1.5\n'
        '2,2.20,"103,104",NA,+14155550123,2.50\n',
        ",region,plan\nann,north,a\nbob,south,b\ncy,east,c\n",
    ],
)
def test_other_cells_are_passed_on_as_written(rows, applied):
    head, *lines = rows.splitlines()
    expected = [f"{head},action,propensity", *(f"{line},call,1" for line in lines)]
    assert applied("action\ncall\n", rows).out.splitlines() == expected


def test_two_spellings_of_an_action_are_refused(applied):
    done = applied("region,action\nnorth,email\nsouth,EMAIL\n", "region\nnorth\n")
    assert (done.code, done.out, "EMAIL" in done.err) == (2, "", True)


def test_a_partition_named_na_is_a_label(tmp_path):
    for region in ("EU", "NA"):
        (folder := tmp_path / f"region={region}").mkdir()
        pq.write_table(pa.table({"n": [1]}), folder / "part.parquet")
    policy = {"region": ["NA", "EU"], "action": ["call", "email"]}
    armor.apply(policy, tmp_path, out=(out := tmp_path.with_suffix(".csv")))
    assert out.read_text().splitlines()[1:] == ["1,EU,email,1", "1,NA,call,1"]


TYPED = pa.table(
    {
        "at": pa.array([datetime(2024, 1, 1, 10, tzinfo=UTC)] * 2, pa.timestamp("us", "UTC")),
        "ok": [True, False],
        "n": [2**60 + 1, None],
        "small": pa.array([1, 2], pa.int8()),
        "amount": pa.array([Decimal("12345678901234567.89")] * 2, pa.decimal128(19, 2)),
        "code": [" 007", ""],
        "action": ["old", None],
    }
)


def test_parquet_keeps_its_types(tmp_path):
    pq.write_table(TYPED, tmp_path / "rows.parquet")
    armor.apply("always:call", tmp_path / "rows.parquet", out=tmp_path / "out.parquet")
    result = pq.read_table(tmp_path / "out.parquet")
    assert result.column_names[-3:] == ["input_action", "action", "propensity"]
    assert result.columns[:-2] == TYPED.columns


def test_a_frame_comes_back_as_it_went_in():
    indexed = TYPED.to_pandas(types_mapper=pd.ArrowDtype).set_axis([7, 3])
    for frame in (TYPED, pl.from_arrow(TYPED), indexed):
        result = armor.apply("always:call", frame).to_frame()
        assert type(result) is type(frame)
        own, new = pa.table(frame), pa.table(result)
        assert new.columns[:7] == own.columns[:7]
        assert new["action"].to_pylist() == ["call", "call"]
    assert list(result.index) == [7, 3]


@pytest.mark.parametrize("name", ["exploring", "scoped", "boosted", "amendment"])
@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_batches_and_blocks_change_nothing(name, out, tmp_path, monkeypatch):
    rows = pd.DataFrame(ROWS).assign(own=["none", "10", "o'clock"] * 31 + ["new"] * 3)
    rows.to_parquet(tmp_path / "rows.parquet")
    policy = POLICIES.get(name, AMENDMENT)
    options = {"probabilities": True, "proposed": "own" if policy is AMENDMENT else None}
    whole = armor.apply(policy, rows, **options)
    monkeypatch.setattr(read, "BATCH_ROWS", 80)
    monkeypatch.setattr(drawing, "BLOCK_CELLS", 1)
    streamed = armor.apply(policy, tmp_path / "rows.parquet", out=tmp_path / out, **options)
    result = (pd.read_csv if out.endswith("csv") else pd.read_parquet)(tmp_path / out)
    chances = [column for column in whole.keys() if column.startswith("p_")]  # noqa: SIM118
    assert list(result) == whole.keys()
    assert np.allclose(result[chances], whole.to_frame()[chances])
    assert (streamed.rows, streamed.unknown_states) == (96, whole.unknown_states)
    assert streamed.out_of_scope == whole.out_of_scope == 54 * (name == "scoped")
    for row in result[result.propensity.notna() & (result.offer != "new")].to_dict("records"):
        assert row["propensity"] == pytest.approx(row[f"p_{row['offer']}"])


def test_a_streamed_holdout_joins_an_episodes_steps(tmp_path, monkeypatch):
    step, episode = np.divmod(np.arange(300), 100)
    rows = pd.DataFrame({"episode": episode, "step": step, "region": "north", "age": 30})
    rows.to_parquet(tmp_path / "rows.parquet")
    policy = POLICIES["linear"].tested_against(BASELINE)
    whole = armor.apply(policy, rows, holdout=0.3).to_frame()
    monkeypatch.setattr(read, "BATCH_ROWS", 80)
    monkeypatch.setattr(drawing, "BLOCK_CELLS", 1)
    armor.apply(policy, tmp_path / "rows.parquet", holdout=0.3, out=tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), whole)


def test_memory_does_not_grow_with_rows_times_actions(monkeypatch):
    policy = LinearPolicy(
        action_columns=("action",),
        own_keys=tuple((f"a{place}",) for place in range(200)),
        own_columns=("x",),
        features=(Feature("x"),),
        weights=np.ones((2, 200)),
    )
    monkeypatch.setattr(drawing, "BLOCK_CELLS", 2**16)
    tracemalloc.start()
    try:
        assert armor.apply(policy, {"x": np.linspace(0, 1, 20_000)}).rows == 20_000
        assert tracemalloc.get_traced_memory()[1] < 20_000 * 200 * 8 / 4
    finally:
        tracemalloc.stop()


def written(columns, path):
    """The same table in every format."""
    with path.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    records = pa.table(columns).to_pylist()
    path.with_suffix(".jsonl").write_text("\n".join(map(json.dumps, records)))
    pq.write_table(pa.table(columns), path.with_suffix(".parquet"))
    with pd.ExcelWriter(
        path.with_suffix(".xlsx"),
        engine="xlsxwriter",
        engine_kwargs={"options": {"strings_to_formulas": False}},
    ) as book:
        pd.DataFrame(columns).to_excel(book, index=False)
    files = [path.with_suffix(kind) for kind in (".csv", ".jsonl", ".parquet", ".xlsx")]
    return [*files, pd.DataFrame(columns), pl.DataFrame(columns)]


NUMBER_LIKE = ["1.10", "1.1", "007", "7", "12e3", "0.5", "-1", "+1", "1_0", "0x1F", "NA", "null"]
NUMBER_LIKE += ["9007199254740993", "9007199254740992", "True", "2024-01-02", "1/2", "5%", "=1+1"]
LABELS = st.one_of(
    st.sampled_from(NUMBER_LIKE),
    st.from_regex(r"-?[0-9]{1,3}(\.[0-9]{0,2}[1-9])?", fullmatch=True),
    st.text(st.characters(categories="LMNPS"), min_size=1, max_size=4),
).filter(lambda text: label_of(text) == normalize("NFC", text) == text)


@settings(max_examples=6, phases=[Phase.generate])
@given(st.lists(LABELS, min_size=2, max_size=4, unique=True))
def test_labels_go_unchanged_from_log_to_deployment(tmp_path_factory, labels):
    folder, best = tmp_path_factory.mktemp("labels"), ["a≤", "1.10", "007", "NA"][: len(labels)]
    state, action = np.divmod(np.arange(60 * len(labels) ** 2) % len(labels) ** 2, len(labels))
    log = {"state": [labels[k] for k in state], "action": [best[k] for k in action]}
    log["reward"] = (state == action).astype(int).tolist()
    log["propensity"] = [1 / len(labels)] * len(state)
    candidate = {"state": labels, "action": best}
    for source, table in zip(
        written(log, folder / "log"), written(candidate, folder / "new"), strict=True
    ):
        verdict = armor.improve(source, candidate=table, return_range=(0, 1))
        assert verdict.adopted
        assert verdict.gain == pytest.approx(1 - 1 / len(labels), abs=0.15)
    verdict.policy.save(folder / "policy.npz")
    policy = armor.load_policy(folder / "policy.npz")
    assert [str(policy.decide({"state": label}).action) for label in labels] == best
    for part in (slice(None), slice(1)):
        rows = {"state": labels[part], "n": list(range(len(labels[part])))}
        for source in written(rows, folder / "rows"):
            assert list(armor.apply(policy, source)["action"]) == best[part]
    for database in databases.at_hand():
        assert list(databases.run(database, policy, {"state": labels}).action) == best
