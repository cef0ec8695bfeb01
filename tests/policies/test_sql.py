import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from math import inf, nan

import numpy as np
import pytest
import sqlglot
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import chisquare, kstest

import armor
from armor.policies.columns import (
    ActionColumnPolicy,
    ProbabilityColumnsPolicy,
    UniformAvailablePolicy,
)
from armor.policies.continuous import ColumnController, LinearController, TreeController
from armor.policies.scope import Condition, scoped
from armor.policies.sql import policy_sql
from armor.policies.table import TablePolicy, everywhere, running_system
from armor.policies.tree import Split
from armor.tables.columns import Rows
from tests import databases
from tests.databases import DEFAULT, REAL, TRANSLATED
from tests.policies.examples import (
    AMENDMENT,
    BASELINE,
    KEYS,
    LINEAR,
    OFFER,
    POLICIES,
    ROWS,
    SCOPE,
    TABLE,
    TREE,
)
from tests.policies.test_stored import STORED

NAMES = [key[0] for key in KEYS]
COUNT = len(ROWS["age"])
KINDS = POLICIES | {
    "action column": ActionColumnPolicy(
        action_columns=OFFER, own_keys=KEYS, own_columns=("rule",), fallback=LINEAR
    ),
    "chance columns": ProbabilityColumnsPolicy(
        action_columns=OFFER, own_keys=KEYS[:2], own_columns=("a", "b")
    ),
    "uniform": UniformAvailablePolicy(action_columns=OFFER, own_keys=KEYS, own_columns=("stock",)),
}
MORE = {"rule": [*NAMES, "new"] * (COUNT // 4), "a": [0.33] * COUNT, "b": [0.66] * COUNT}


@pytest.fixture(params=REAL + DEFAULT, scope="module")
def run(request):
    return partial(databases.run, request.param)


@pytest.fixture(params=REAL, scope="module")
def run_named(request):
    return partial(databases.run, request.param)


def one_to_one(column, labels):
    """A policy that gives the k-th label the action k, and any other the action "none"."""
    return TablePolicy(
        action_columns=("offer",),
        own_keys=tuple((f"a{place}",) for place in range(len(labels))),
        own_columns=(column,),
        states=tuple((label,) for label in labels),
        table=np.eye(len(labels)),
        fallback=everywhere(OFFER, {KEYS[0]: 1.0}),
    )


def assert_acts_as(result, policy, expected):
    result = result.rename(columns=str.lower).rename(columns={"p__defer_": "p_(defer)"})
    names = list(map(str, policy.actions))
    assert_allclose(result[[f"p_{name}" for name in names]], expected, atol=1e-12)
    chances = expected[np.arange(len(result)), list(map(names.index, result.offer))]
    assert chances.min() > 0
    defers = result.get("p_(defer)", 0) > 0
    assert_allclose(result.propensity.astype(float), np.where(defers, nan, chances))


@pytest.mark.parametrize("name", KINDS)
def test_the_query_gives_the_policys_probabilities(name, run):
    policy = KINDS[name]
    assert_acts_as(run(policy, ROWS | MORE), policy, policy.probabilities(ROWS | MORE))


@pytest.mark.parametrize("dialect", TRANSLATED)
def test_other_dialects_parse_and_mean_the_same(dialect):
    for name in ("exploring", "scoped", "amended", "boosted"):
        policy = POLICIES[name]
        assert_acts_as(databases.run(dialect, policy, ROWS), policy, policy.probabilities(ROWS))
    dated = Condition(text="", column="day", relation="<", limit=9, is_date=True)
    policy = scoped(AMENDMENT, BASELINE, [dated]).tested_against(BASELINE)
    query = policy_sql(policy, dialect=dialect, holdout=0.1, episode="e", step="t", proposed="x")
    assert isinstance(sqlglot.parse_one(query, dialect), sqlglot.exp.Select)


def test_each_row_gets_a_draw_of_its_own(run):
    chances = np.arange(20) % 5 / 40
    policy = everywhere(OFFER, {(str(k),): chance for k, chance in enumerate(chances)})
    result = run(policy, {"x": [0] * 4000})
    drawn = result.offer.astype(int)
    assert list(drawn) == list(np.searchsorted(chances.cumsum(), result.draw, side="right"))
    # The database draws, unseeded: such a test fails by chance once in a billion runs.
    assert kstest(result.draw, "uniform").pvalue > 1e-9


@pytest.mark.parametrize(
    ("labels", "cells"),
    [
        (["1", "2.5", "-30", "0", ""], [1.0, 2.5, -30.0, -0.0, nan, None, 10.0]),
        (["0.0000001", "1" + "0" * 21, "inf", "0.0001"], [1e-7, 1e21, inf, 1e-4, -inf]),
        (["10", "0", "NA"], [10, 0, None, 1]),
        (["x", ""], ["x", None, "nan", "NA"]),
        (["True", "False"], [True, False, None]),
        (["1.1", "1.10", "2"], ["1.1", "1.10", "2.0"]),
        (["1.5", "2"], [Decimal("1.50"), Decimal("2.00")]),
        (["1.2", "1.2.0", "007", "7", "1"], ["1.20", "1.2.0", "007", "7.0", "1", "1.", "07.0"]),
        (["a b", "é", "x", "X", ""], ["a\u00a0b", "e\u0301", "x\t\r\n", "\ufeffX\u3000", " ", "e"]),
        (["2024-01-02", "2024-01-03"], [date(2024, 1, 2), date(2024, 1, 3), None]),
        (
            ["2024-01-02", "2024-01-02 09:30:00.500000", "2024-01-02T10:15"],
            [datetime(2024, 1, 2, *clock) for clock in [(), (9, 30, 0, 500_000), (10, 15), (1,)]],
        ),
    ],
)
def test_labels_match_as_in_apply_whatever_the_columns_type(labels, cells, run):
    policy = one_to_one("x", labels)
    expected = [f"a{place}" for place in range(len(labels))]
    offers = list(run(policy, {"x": cells}).offer)
    assert offers[: len(labels)] == expected
    assert offers == list(armor.apply(policy, {"x": cells})["offer"])


@pytest.mark.parametrize("database", ["duckdb", "postgres", "default in duckdb"])
def test_availability_may_be_a_list(database):
    rows = {"stock": [["none", "o'clock"], ["10"], [], None]}
    result = databases.run(database, KINDS["uniform"], rows)
    assert_allclose(result["p_o'clock"], [1 / 2, 0, 1 / 3, 1 / 3])
    assert_allclose(result.p_10, [0, 1, 1 / 3, 1 / 3])


def test_a_threshold_sees_every_digit_and_text_is_no_number(run_named):
    splits = (Split("age", yes=~0, no=~1, threshold=0.3),)
    tree = replace(TREE, own_keys=KEYS[:2], splits=splits, table=np.eye(2), own_columns=("age",))
    for cells in ([0.3, 0.1 + 0.2, nan, -inf], ["0.3", " 1 ", "NA", "-1e3"]):
        assert list(run_named(tree, {"age": cells}).offer) == ["none", "o'clock", "o'clock", "none"]
    if run_named.args != ("postgres",):  # which stops with an error
        assert run_named(tree, {"age": ["old"]}).offer.isna().all()


@pytest.mark.parametrize(
    "cells",
    [
        [datetime(2024, 1, 31, 23, 59, 59, 5), datetime(2024, 2, 1), None],
        ["2024-02-01T01:00:00+02:00", "2024-01-31 23:00:00-02:00", ""],
    ],
)
def test_a_scope_of_dates(cells, run_named):
    before = Condition(text="", column="day", relation="<", limit=1706745600, is_date=True)
    policy = scoped(everywhere(OFFER, {KEYS[1]: 1}), everywhere(OFFER, {KEYS[0]: 1}), [before])
    expected = ["o'clock", "none", "none"]
    assert list(run_named(policy, {"day": cells}).offer) == expected
    assert list(armor.apply(policy, {"day": cells})["offer"]) == expected
    assert [policy.decide({"day": cell}).action for cell in cells] == expected


@pytest.mark.parametrize(
    "policy", [AMENDMENT, TREE, scoped(AMENDMENT, running_system(OFFER), SCOPE)]
)
def test_proposals_take_the_place_of_deferring(policy, run_named):
    result = run_named(policy, ROWS | MORE, proposed="rule")
    assert list(result.proposed_offer) == MORE["rule"]
    for row in result.to_dict("records"):
        chances = policy.decide(row, proposed=row["rule"]).probabilities
        assert row["propensity"] == pytest.approx(
            {str(k): p for k, p in chances.items()}[row["offer"]]
        )
        assert row["propensity"] > 0
    rows = {"region": ["north"], "age": [50], "rule": [None]}
    assert run_named(AMENDMENT, rows, proposed="rule").offer.isna().all()


def test_a_holdout_can_be_monitored(run_named):
    policy = everywhere(OFFER, {KEYS[0]: 0.1, KEYS[2]: 0.9}).tested_against(BASELINE)
    episode, step = np.divmod(np.arange(3000), 2)
    rows = {"episode": [f"u{k}" for k in episode], "step": (step + 1).tolist()}
    log = run_named(policy, rows, holdout=0.25, episode="episode", step="step", first_step=1)
    assert (log.groupby("episode").held_out.nunique() == 1).all()
    sides = log.held_out[::2].to_numpy()
    assert (
        chisquare(
            np.bincount(2 * sides[::2] + sides[1::2]), np.array([9, 3, 3, 1]) * 750 / 16
        ).pvalue
        > 1e-4
    )
    new, old = (
        log.offer.map(dict(zip(NAMES, p, strict=True))) for p in ([0.1, 0, 0.9], [0.5, 0.3, 0.2])
    )
    chance = np.where(log.step == 1, 0.25, log.held_out)
    assert_allclose(log.propensity, new + chance * (old - new))
    log = log.assign(action=log.offer, reward=(log.offer == "10") / 2)
    assert armor.monitor(log, policy, return_range=(0, 1), delta=1e-9, wait=0).status == "better"


def test_without_ids_each_row_is_held_out_by_chance(run):
    policy = everywhere(OFFER, {KEYS[0]: 1}).tested_against(BASELINE)
    log = run(policy, {"x": [0] * 3000}, holdout=0.2)
    mixture = {"none": 0.9, "o'clock": 0.06, "10": 0.04}
    assert_allclose(log.propensity, log.offer.map(mixture))
    assert chisquare(log.offer.value_counts()[list(mixture)], [2700, 180, 120]).pvalue > 1e-9
    assert set(log.offer[log.held_out == 0]) == {"none"}


def test_doses_follow_their_distribution(run_named):
    limits = {"low": np.zeros(1), "high": np.ones(1), "spread": np.array([0.2])}
    shared = {"action_columns": ("dose",), "own_columns": ("age", "region"), **limits}
    line = LinearController(features=LINEAR.features, weights=LINEAR.weights[:, :1], **shared)
    tree = TreeController(splits=TREE.splits, table=np.array([[0.5], [2], [0.1]]), **shared)
    usual = ColumnController(action_columns=("dose",), centre=("3",), spread=("0.5",))
    rows = {name: cells * 5 for name, cells in ROWS.items()}
    for policy in (replace(line, noise="normal"), scoped(tree, usual, SCOPE)):
        result, law = run_named(policy, rows), policy.distribution(Rows.of(rows, policy.columns))
        doses = result[["dose"]].to_numpy()
        assert_allclose(result.propensity, law.density(doses))
        assert kstest(law.chance_between(-inf, doses), "uniform").pvalue > 1e-9


def test_named_columns_make_room_for_the_new_ones(run_named):
    rows = {"offer": ["north"], "draw": [7], "propensity": [0.3]}
    result = run_named(one_to_one("offer", ["north"]), rows, columns="id,offer,draw,propensity")
    kept = result[["offer", "propensity", "input_offer", "input_draw", "input_propensity"]]
    assert kept.to_numpy().tolist() == [["a0", 1, "north", 7, 0.3]]


def test_an_input_with_the_actions_name_does_not_decide(run):
    result = run(one_to_one("x", ["north"]), {"x": ["north"], "offer": ["old"], "p_a0": [0.0]})
    assert result.iloc[0, :3].tolist() == ["a0", 1, 1]


def test_size_is_linear_in_the_policy(run_named):
    policies = [one_to_one("x", [f"s{k}" for k in range(count)]) for count in (124, 499)]
    small, large = (len(policy_sql(policy)) for policy in policies)
    assert large < min(4.3 * small, 300_000)
    assert list(run_named(policies[0], {"x": ["s0", "s123", "t"]}).offer) == ["a0", "a123", "none"]


@settings(max_examples=4, phases=[Phase.generate])
@given(
    st.lists(st.text("'\"`;-/*\\%_${}é\nx", min_size=1).map("<{}>".format), min_size=2, unique=True)
)
@pytest.mark.parametrize("database", REAL + TRANSLATED)
def test_labels_and_names_stay_text(database, texts):
    column, *labels = texts
    column = column.replace("${", "")
    policy = replace(one_to_one(column, labels), own_keys=tuple((label,) for label in labels))
    if database == "bigquery":  # whose names cannot tell these actions apart
        policy = one_to_one(column, labels)
    assert list(databases.run(database, policy, {column: labels}).iloc[:, 0]) == [
        *policy.actions[:-1]
    ]


def test_an_unknown_state_without_a_fallback_gets_no_action(run):
    rows = {"region": ["north", "unseen"], "age": [30, 30]}
    policy = everywhere(OFFER, {KEYS[0]: 0.9}, fallback=replace(TABLE, fallback=None))
    assert list(run(policy, rows).offer.isna()) == [False, True]


@pytest.mark.parametrize("dialect", ["sqlite", None])
def test_sqlite_joins_through_an_index(dialect):
    labels = [str(k) for k in range(200)]
    policy = replace(one_to_one("region", labels), fallback=POLICIES["scoped"])
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table states (region, age)")
        plan = connection.execute(f"explain query plan {policy_sql(policy, dialect=dialect)}")
        searched = [line.split()[1] for *_, line in plan if line.startswith("SEARCH")]
    assert {"r", "armor_list0"} <= set(searched)


def test_the_command(command, tmp_path):
    TREE.save(tmp_path / "tree.npz")
    done = command("export", tmp_path / "tree.npz", "--table", "shop.visits", "--dialect", "mysql")
    assert "FROM `shop`.`visits`" in done.out
    command("export", tmp_path / "tree.npz", "--out", tmp_path / "tree.sql")
    assert (tmp_path / "tree.sql").read_bytes().decode() == policy_sql(TREE)
    AMENDMENT.save(tmp_path / "amendment.npz")
    for policy, message in [
        (STORED / "neural.npz", "armor apply"),
        (tmp_path / "amendment.npz", "--proposed"),
    ]:
        done = command("export", policy)
        assert (done.code, message in done.err) == (2, True)
