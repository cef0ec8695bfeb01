import sqlite3
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import chisquare

from armor.policies.sql import policy_sql
from armor.policies.table import TablePolicy
from tests.policies.examples import BASELINE, LINEAR, POLICIES, ROWS, TABLE, TREE


def in_duckdb(query, frame):
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.register("states", frame)
        return connection.sql(query).df()


def in_sqlite(query, frame):
    connection = sqlite3.connect(":memory:")
    frame.to_sql("states", connection, index=False)
    result = pd.read_sql(query, connection)
    connection.close()
    return result


@pytest.fixture(params=[in_duckdb, in_sqlite], scope="module")
def run(request):
    def run(policy, rows):
        frame = pd.DataFrame(rows)
        return request.param(policy_sql(policy), frame.assign(id=frame.index)).sort_values("id")

    return run


def one_to_one(column, labels):
    """A policy that gives the k-th label the action k, and any other the action "none"."""
    return TablePolicy(
        action_columns=("offer",),
        own_keys=tuple((f"a{place}",) for place in range(len(labels))),
        own_columns=(column,),
        states=tuple((label,) for label in labels),
        table=np.eye(len(labels)),
        fallback=replace(BASELINE, table=np.array([[1.0, 0, 0]])),
    )


@pytest.mark.parametrize("name", sorted(POLICIES.keys() - {"linear", "scoped", "amended"}))
def test_the_query_gives_the_policys_probabilities(name, run):
    policy = POLICIES[name]
    result = run(policy, ROWS)
    expected = policy.probabilities(ROWS)
    assert_allclose(result[[f"p_{action}" for action in policy.actions]], expected, atol=1e-15)
    drawn = [list(map(str, policy.actions)).index(action) for action in result.offer]
    chances = expected[np.arange(len(drawn)), drawn]
    assert chances.min() > 0
    defers = result.get("p_(defer)", 0) > 0
    assert_allclose(result.propensity.astype(float), np.where(defers, np.nan, chances))


def test_each_row_gets_a_draw_of_its_own(run):
    counts = run(BASELINE, {"draw": [0] * 5000, "p_none": 9}).offer.value_counts()
    # The database draws, unseeded: this fails by chance once in a billion runs.
    assert chisquare(counts[["none", "o'clock", "10"]], [2500, 1500, 1000]).pvalue > 1e-9


@pytest.mark.parametrize(
    ("labels", "cells", "expected"),
    [
        (["1", "2.5", "-30"], [1.0, 2.5, -30.0, 10.0, None], "a0 a1 a2 none none"),
        (["10", "0", ""], [10, 0, 1, None], "a0 a1 none a2"),
        (["True", "False"], [True, False], "a0 a1"),
        (["1.1", "1.10"], ["1.10", "1.1"], "a1 a0"),
        (["1.2", "1.2.0", "007", "7"], ["1.2.0", "1.20", "007", "7.0"], "a1 a0 a2 a3"),
    ],
)
def test_labels_match_whatever_the_columns_type(labels, cells, expected, run):
    assert " ".join(run(one_to_one("x", labels), {"x": cells}).offer) == expected


@settings(max_examples=12)
@given(
    st.lists(st.text("'\";-/*\\%_{}é\nx", min_size=1).map("<{}>".format), min_size=2, unique=True)
)
def test_labels_and_names_stay_text(run, texts):
    column, *labels = texts
    policy = replace(one_to_one(column, labels), own_keys=tuple((label,) for label in labels))
    assert list(run(policy, {column: labels}).offer) == labels


def test_an_unknown_state_without_a_fallback_gets_no_action(run):
    rows = {"region": ["north", "unseen"], "age": [30, 30]}
    assert list(run(replace(TABLE, fallback=None), rows).offer.isna()) == [False, True]


def test_the_command(command, tmp_path):
    TREE.save(tmp_path / "tree.npz")
    done = command("export", tmp_path / "tree.npz", "--table", "shop.visits")
    assert 'FROM "shop"."visits"' in done.out
    command("export", tmp_path / "tree.npz", "--out", tmp_path / "tree.sql")
    assert (tmp_path / "tree.sql").read_text() == policy_sql(TREE)
    LINEAR.save(tmp_path / "linear.npz")
    done = command("export", tmp_path / "linear.npz")
    assert (done.code, "only tables and trees" in done.err) == (2, True)
