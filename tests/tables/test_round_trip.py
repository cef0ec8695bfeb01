"""A state in a log gets its own action from the saved policy, however the rows arrive."""

import json

import numpy as np
import pandas as pd
import polars as pl
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import armor
from armor.policies.table import TablePolicy
from armor.tables.labels import label_of
from tests import databases

LABELS = (
    st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1, max_size=5)
    | st.from_regex(r"-?[0-9]{1,3}([.,][0-9]{1,2}0?)?", fullmatch=True)
    | st.sampled_from(["≤30", "NA", "null", "1.1", "1.10", "TRUE", "10:30", "=1", "1e-05"])
)
FORMATS = st.sampled_from(
    ["csv", "tsv.gz", "parquet", "jsonl", "xlsx", "pandas", "polars", "dicts"]
)


def stored(columns, kind, stem):
    frame, path = pd.DataFrame(columns), stem.with_suffix(f".{kind}")
    records = frame.to_dict("records")
    if kind in ("csv", "tsv.gz"):
        frame.to_csv(path, index=False, sep="," if kind == "csv" else "\t")
    elif kind == "parquet":
        frame.to_parquet(path)
    elif kind == "jsonl":
        path.write_text("\n".join(map(json.dumps, records)))
    elif kind == "xlsx":
        with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
            sheet = book.add_worksheet()
            for place, (name, cells) in enumerate(columns.items()):
                sheet.write_column(0, place, [name, *cells])
    return {"pandas": frame, "polars": pl.DataFrame(columns), "dicts": records}.get(kind, path)


@settings(max_examples=25)
@given(st.lists(LABELS, min_size=1, max_size=5, unique_by=label_of), FORMATS, FORMATS)
def test_every_way_gives_the_same_decisions(tmp_path_factory, labels, logged_as, applied_as):
    folder, size = tmp_path_factory.getbasetemp(), len(labels)
    actions = [f"a{place}" for place in range(size)]
    columns = {"state": labels, "action": actions, "reward": [0.5] * size}
    log = armor.read_log(stored(columns, logged_as, folder / "log"))
    group, states = log.state.groups()
    table = np.zeros((size, size))
    table[group, log.action] = 1
    TablePolicy(
        action_columns=("action",),
        own_keys=log.actions,
        own_columns=("state",),
        states=states,
        table=table,
    ).save(folder / "policy.npz")
    policy = armor.read_policy(folder / "policy.npz")
    assert [policy.decide({"state": label}).action for label in labels] == actions
    for first in (0, size - 1):
        rows = stored(
            {"id": list(range(first, size)), "state": labels[first:]}, applied_as, folder / "rows"
        )
        assert list(armor.apply(policy, rows)["action"]) == actions[first:]
    assert list(databases.run("duckdb", policy, {"state": labels}).action) == actions
