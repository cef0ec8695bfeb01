"""From a verdict to production, and back through the next log."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import armor
from armor.policies.amendment import amendment, needs_proposal
from armor.policies.continuous import ColumnController, TreeController
from armor.policies.table import everywhere, running_system
from tests import databases

UNIT = {"return_range": (0, 1)}
ACTION = ("action",)
OLD = everywhere(ACTION, {("a",): 0.5, ("b",): 0.5})


def trial(**columns):
    """Action b is always the better."""
    size = len(next(iter(columns.values())))
    action = np.random.default_rng(0).choice(["a", "b"], size)
    return pd.DataFrame(columns).assign(action=action, reward=(action == "b") / 2)


def adopted(log, tmp_path, **reading):
    verdict = armor.improve(armor.read_log(log, logging_policy=OLD, **reading), **UNIT)
    assert verdict.adopted
    verdict.save(tmp_path)
    return armor.read_policy(tmp_path)


@pytest.mark.parametrize(
    ("where", "inside", "outside"),
    [
        ("x>=65", [65, 90], [30, None]),
        ("x=north,south", ["north", "south"], ["east", None]),
        ("x!=north", ["south", None], ["north"]),
        ("x=1.1", ["1.1"], ["1.10"]),
        ("x<=2024-01-31", ["2024-01-31 23:00:00"], ["2024-02-01 00:00:00", None]),
        ("x>31 Jan 2024", ["2024-02-01"], ["2024-01-31"]),
    ],
)
def test_outside_its_scope_a_policy_gives_the_baseline(where, inside, outside, tmp_path):
    rows = {"x": inside + outside}
    policy = adopted(trial(x=rows["x"] * 400), tmp_path, where=where)
    expected = [1] * len(inside) + [0.5] * len(outside)
    assert [policy.decide({"x": x}).probabilities["b"] for x in rows["x"]] == expected
    applied = armor.apply(policy, rows, probabilities=True)
    assert (list(applied["p_b"]), applied.out_of_scope) == (expected, len(outside))
    for database in databases.at_hand():
        assert list(databases.run(database, policy, rows).p_b) == expected
    assert not (tmp_path / "policy.csv").exists()
    with pytest.raises(armor.InputError, match="lacks this column"):
        policy.decide({})


def test_a_condition_that_changes_midway_is_judged_at_the_first_step(tmp_path):
    episode, step = np.divmod(np.arange(4000), 2)
    log = trial(episode=episode, step=step, site=episode % 3, pain=episode % 4 - step)
    policy = adopted(log, tmp_path, where=["site<2", "pain>=2"])
    assert "first_pain" in policy.remark
    later = {"site": 0, "pain": 1}
    assert policy.decide(later | {"first_pain": 2}).probabilities["b"] > 0.9
    assert policy.decide(later | {"first_pain": 1, "pain": 2}).probabilities["b"] == 0.5
    with pytest.raises(armor.InputError, match=r"first_pain.*first step"):
        policy.decide(later)
    with pytest.raises(armor.InputError, match=r"first_pain.*first step"):
        armor.apply(policy, log)


def test_a_period_is_no_scope(tmp_path):
    log = trial(time=pd.date_range("2024-01-01", periods=2000, freq="h"))
    policy = adopted(log, tmp_path, where="time<2024-03-01", time="time")
    assert policy.decide({}).action == "b"


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("x>soon", "a number, or a date"),
        ("x>2024-01-01", "holds numbers"),
        ("y>01/02/2024", "ambiguous"),
    ],
)
def test_a_limit_that_cannot_be_meant_is_refused(where, message):
    with pytest.raises(armor.InputError, match=message):
        armor.read_log(trial(x=[20240101, 20240301], y=["2024-01-15"] * 2), where=where)


def sent(policy, together, *, numbered=False, episodes=1500):
    episode, step = np.divmod(np.arange(3 * episodes), 3)
    state = np.random.default_rng(0).integers(2, size=len(step))
    rows = pd.DataFrame({"episode": episode, "turn": step, "state": state})
    options = {"holdout": 0.3, "seed": 0, "step": "turn" if numbered else None}
    parts = [rows] if together else [rows[rows.turn == turn] for turn in range(3)]
    log = pd.concat(armor.apply(policy, part, **options).to_frame() for part in parts)
    return log.assign(reward=(log.action == "b") / 3)


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize(
    "table",
    [
        {"action": ["a", "b"], "probability": [0.1, 0.9]},
        {"state": [0, 1], "action": ["a", "b"]},
        {"state": [0, 0, 1], "action": ["a", "b", "b"], "probability": [0.5, 0.5, 1]},
    ],
)
def test_a_holdout_that_took_every_step_for_the_first_is_refused(table, marked):
    policy = armor.read_policy(table).tested_against(OLD)

    def read(log, **options):
        return armor.read_log(
            log if marked else log.drop(columns="holdout_step", errors="ignore"),
            step="turn",
            **options,
        )

    for sound in (sent(policy, True), sent(policy, False, numbered=True)):
        assert read(sound).episodes == 1500
    log = sent(policy, False)
    with pytest.raises(armor.InputError, match="for the first of its episode"):
        read(log)
    assert armor.monitor(read(log, propensity=""), policy, wait=0, **UNIT).episodes == 1500
    cured = read(log, propensity="", where="held_out=0", logging_policy=policy)
    assert cured.episodes == (log.held_out == 0).sum() / 3


def amending(keep):
    rule = amendment(
        action_columns=ACTION,
        actions=[("a",), ("b",), ("c",)],
        state_columns=["state"],
        states=[("0",), ("1",)],
        keep=np.array([[keep, 1, 1], [1, 1, 1]]),
        instead=np.array([[0, 1, 0], [0, 0, 0]]),
    )
    return rule.tested_against(running_system(ACTION))


def amended_log(policy, size, seed, **options):
    """In state 0, b gains 0.5 over a; in state 1, so does c over both."""
    rng = np.random.default_rng(seed)
    rows = {"episode": seed * size + np.arange(size), "state": rng.integers(2, size=size)}
    rows["action"] = rng.choice(["a", "b", "c"], size, p=[0.5, 0.25, 0.25])
    log = armor.apply(policy, rows, proposed="action", seed=seed, **options).to_frame()
    best = log.action == np.where(log.state == 0, "b", "c")
    return log.assign(reward=1 * (rng.random(size) < 0.2 + 0.5 * best))


def test_an_amendment_logs_its_chance_given_the_proposal():
    log = amended_log(amending(0.25), 2000, 0)
    assert (log.proposed_action == log.input_action).all()
    amended = (log.state == 0) & (log.proposed_action == "a")
    assert (log.action == log.proposed_action)[~amended].all()
    assert_allclose(log.propensity, np.where(amended, np.where(log.action == "b", 0.75, 0.25), 1))
    assert (log.action[amended] == "b").mean() == pytest.approx(0.75, abs=0.07)


def test_a_known_system_makes_the_proposals():
    log = armor.apply(amending(0), {"state": [0] * 99}, running_system=OLD, seed=0).to_frame()
    assert (set(log.proposed_action), set(log.action), set(log.propensity)) == (
        {"a", "b"},
        {"b"},
        {1},
    )


@pytest.mark.parametrize(("keep", "holdout"), [(0, 0.3), (0.5, 0)])
def test_the_next_log_judges_an_amendment(keep, holdout):
    policy = amending(keep)
    watch = armor.monitor(amended_log(policy, 8000, 1, holdout=holdout), policy, **UNIT)
    assert watch.status == "better"
    assert watch.lower_bound < 0.5 * 0.25 * (1 - keep) < watch.upper_bound


def test_rounds_go_on_from_an_amendment(tmp_path):
    options = {"markov": True, "reward_range": (0, 1), "horizon": 1}
    log = amended_log(amending(1), 2000, 0)[["episode", "state", "action", "reward"]]
    first = armor.next_round(log[log.state == 0], tmp_path, **options)
    assert first.adopted
    assert needs_proposal(first.policy)
    with pytest.raises(armor.InputError, match="lacks the proposals"):
        armor.next_round(log.assign(episode=log.episode + 2000), tmp_path, **options)
    log = amended_log(armor.read_policy(tmp_path), 4000, 1, holdout=0.2)
    assert armor.monitor(log, tmp_path, **UNIT).status == "better"
    assert armor.next_round(log, tmp_path, **options).adopted
    chances = armor.read_policy(tmp_path).probabilities({"state": [0, 1]}, proposed=["a", "a"])
    assert min(chances[0, 1], chances[1, 2]) > 0.5


@pytest.mark.parametrize("spread", [0, 0.05])
@pytest.mark.parametrize("usual", [None, "0.2"])
def test_a_dose_rule_is_monitored_through_a_holdout(spread, usual):
    limits = {"low": np.zeros(1), "high": np.ones(1), "spread": np.array([spread])}
    policy = TreeController(action_columns=("dose",), splits=(), table=np.array([[0.8]]), **limits)
    if usual:
        baseline = ColumnController(action_columns=("dose",), centre=(usual,), spread=("0",))
        policy = replace(policy, baseline=baseline)
    rows = {"episode": list(range(600))}
    served = [armor.Holdout(policy, 0.3).decide({}, episode=each) for each in rows["episode"]]
    logs = [armor.apply(policy, rows, holdout=0.3, seed=0).to_frame()]
    assert [each.held_out for each in served] == list(logs[0].held_out == 1)
    assert {each.action for each in served if each.held_out} == {(0.2,) if usual else "(defer)"}
    logs += [
        databases.run(x, policy, rows, holdout=0.3, episode="episode") for x in databases.at_hand()
    ]
    for log in logs:
        assert log.dose.isna().equals((log.held_out == 1) & (not usual))
        dose = log.dose.fillna(0.2).round(2)
        log = armor.read_log(
            log.assign(dose=dose, reward=dose), action="dose", continuous=True, propensity=""
        )
        watch = armor.monitor(log, policy, delta=1e-6, **UNIT)
        assert 0 < watch.lower_bound < 0.6 < watch.upper_bound
    with pytest.raises(armor.InputError, match="never takes this action"):
        armor.monitor(log, replace(policy, table=np.array([[0.6]])), **UNIT)
