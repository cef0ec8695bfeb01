import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from armor import read_log
from armor.kernel.arrays import mix
from tests.checks import refused

STEPS = {
    "episode": [10, 9, 10, 9, 10, 100],
    "step": [2, 1, 0, 0, 1, 0],
    "state": ["c", "b", "a", "a", "b", "a"],
    "action": ["x", "y", "y", "x", "x", "y"],
    "reward": [3.0, 5.0, 1.0, 4.0, 2.0, 6.0],
    "propensity": [0.5] * 6,
}


def changed(column, row, value):
    return {**STEPS, column: [*STEPS[column][:row], value, *STEPS[column][row + 1 :]]}


def without(*names):
    return {name: values for name, values in STEPS.items() if name not in names}


def summary(log):
    state, keys = log.state.groups()
    arrays = (log.offsets, log.action, log.reward, log.propensity, log.unit_id, state)
    return keys, log.actions, [array.tolist() for array in arrays]


def test_episodes_are_sorted_by_id_and_steps_by_number():
    log = read_log(STEPS)
    assert log.reward.tolist() == [4, 5, 1, 2, 3, 6]
    assert log.offsets.tolist() == [0, 2, 5, 6]
    assert log.unit_id.tolist() == mix(np.array([9, 10, 100], dtype=np.uint64)).tolist()
    assert [log.actions[code] for code in log.action[:2]] == [("x",), ("y",)]
    assert not log.one_step
    assert read_log(log) is log


def test_without_steps_rows_keep_their_order_or_follow_the_time():
    assert read_log(without("step")).reward.tolist() == [5, 4, 3, 1, 2, 6]
    timed = read_log(without("step") | {"when": np.array(STEPS["step"]) + 7}, time="when")
    assert timed.reward.tolist() == [4, 5, 1, 2, 3, 6]
    assert timed.time.tolist() == [7, 7, 7]


def test_without_episodes_each_row_is_one_and_nothing_is_assumed():
    log = read_log({"action": [1, 2], "reward": ["yes", "no"], "age": [30, 40]})
    assert (log.one_step, log.state.names, log.propensity) == (True, (), None)
    assert log.reward.tolist() == [1, 0]
    assert log.unit_id.tolist() == mix(np.arange(2, dtype=np.uint64)).tolist()


@given(st.permutations(range(6)), st.sampled_from(["{}", "user-{}", "00{}"]))
def test_row_order_and_container_change_nothing(tmp_path_factory, order, spelling):
    frame = pd.DataFrame(STEPS | {"episode": list(map(spelling.format, STEPS["episode"]))})
    shuffled, folder = frame.iloc[order], tmp_path_factory.getbasetemp()
    shuffled.to_csv(folder / "log.csv")
    shuffled.to_parquet(folder / "log.parquet")
    for source in (shuffled, pl.from_pandas(shuffled), folder / "log.csv", folder / "log.parquet"):
        assert summary(read_log(source)) == summary(read_log(frame))


def test_appending_rows_keeps_the_ids_even_if_their_type_changes():
    longer = {name: [*values, values[-1]] for name, values in STEPS.items()}
    longer["episode"][-1] = "new"
    assert read_log(longer).unit_id[:3].tolist() == read_log(STEPS).unit_id.tolist()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (
            STEPS,
            {"reward": "rewrad"},
            "column 'rewrad': There is no such column. Did you mean 'reward'",
        ),
        (without("action"), {}, "Name the action's column with --action"),
        (STEPS, {"rewards": "reward"}, "no option 'rewards'"),
        (STEPS, {"state": "state,reward"}, "column 'reward': A policy cannot look at this"),
        (STEPS, {"reward": "reward", "cost": "reward"}, "Both"),
        (
            changed("propensity", 1, 0),
            {},
            "row 2, column 'propensity': The propensity is 0 or less",
        ),
        (changed("propensity", 1, -0.5), {}, "row 2.*0 or less"),
        (changed("propensity", 2, 1.5), {}, "row 3.*above 1"),
        (changed("propensity", 3, None), {}, "row 4.*propensity is missing"),
        (changed("reward", 4, None), {}, "row 5, column 'reward'.*--missing-reward"),
        (changed("reward", 4, np.inf), {"missing_reward": 0}, "row 5.*infinite"),
        (changed("reward", 4, "lots"), {}, "row 5.*'lots' is not a number"),
        (changed("action", 0, None), {}, "row 1, column 'action'.*missing"),
        (
            changed("action", 0, "X"),
            {},
            "row 1.*'X' looks like a slip for 'x'.*--recode action:X=x",
        ),
        (changed("action", 0, "(defer)"), {}, "row 1.*deferral"),
        (changed("episode", 0, None), {}, "row 1, column 'episode'.*missing"),
        (changed("step", 4, 0), {}, "row 5, column 'step': This step is repeated"),
        (changed("step", 0, 3), {}, "row 1.*step before this one is missing"),
        (changed("step", 0, 1.5), {}, "row 1.*not whole"),
        (changed("step", 5, 4), {}, "row 6.*lacks its first step"),
        (without("episode"), {}, "--episode"),
        ({name: [] for name in STEPS}, {}, "no rows"),
        (STEPS | {"cluster": [1] * 6}, {}, "--max-cluster-size"),
        (STEPS, {"max_cluster_size": 2}, "--cluster"),
        (STEPS | {"cluster": [1] * 6}, {"max_cluster_size": 2}, "3 episodes, over the declared 2"),
        (STEPS | {"cluster": [2, 1, 1, 1, 1, 1]}, {"max_cluster_size": 3}, "row 1.*two clusters"),
        (STEPS | {"truncated": [0, 0, 1, 0, 0, 0]}, {}, "row 3.*goes on after this cut"),
        (STEPS | {"open": ["x"] * 6}, {"available": "open"}, "row 2.*not listed as available"),
        (STEPS, {"next_state": "step,episode"}, "one next-state column for each"),
        (STEPS, {"where": "reward>2"}, "would bias every estimate"),
        (STEPS, {"where": "state=A"}, "Did you mean 'a'"),
        (STEPS, {"where": "state"}, "Write it like"),
        (STEPS, {"recode": "state:a=b"}, "state column cannot be recoded"),
        (STEPS, {"recode": "action"}, "Write it like"),
    ],
)
def test_bad_input_names_the_place_and_the_cure(data, options, message):
    with refused(message):
        read_log(data, **options)


def test_costs_and_the_rule_for_missing_ones_are_recorded():
    log = read_log(changed("reward", 5, None), cost="reward", missing_reward=9, time="")
    assert log.is_cost
    assert log.reward.tolist() == [-4, -5, -1, -2, -3, -9]
    settings = json.loads(json.dumps(log.settings))
    assert settings["notes"] == [
        "A missing cost counts as 9 (1 of 6 rows: 33.3% under y, 0% under x)."
    ]
    assert (settings["cost"], settings["time"], "reward" in settings) == ("reward", "", False)
    del settings["notes"]
    assert summary(read_log(changed("reward", 5, None), **settings)) == summary(log)


def test_clusters_cuts_and_next_states():
    more = {
        "cluster": list("hhhhhk"),
        "truncated": [1, 0, 0, 0, 0, None],
        "next_state": list("dcbbcb"),
    }
    log = read_log(STEPS | more, max_cluster_size=2)
    assert log.unit_id[0] == log.unit_id[1] != log.unit_id[2]
    assert log.truncated.tolist() == [False, True, False]
    following, keys = log.next_state.groups(["state"])
    assert "".join(keys[code][0] for code in following) == "bcbcdb"


def test_available_actions_join_the_state_and_the_actions():
    log = read_log(
        without("propensity") | {"open": ["x|y|z"] + ["y | x"] * 5},
        available="open",
        logging_policy="uniform",
    )
    assert log.state.names == ("state", "open")
    assert log.actions == (("x",), ("y",), ("z",))
    assert log.propensity.tolist() == [0.5, 0.5, 0.5, 0.5, 1 / 3, 0.5]


def test_continuous_actions_and_patterns():
    data = {"obs": np.eye(2), "dose": [0.3, 1.7], "reward": [0, 1], "propensity": [2.5, 0.1]}
    log = read_log(data, state="obs_*", action=["dose"], continuous=True)
    assert (log.state.names, log.actions) == (("obs_0", "obs_1"), ())
    assert log.continuous_action.tolist() == [[0.3], [1.7]]
    assert log.propensity.tolist() == [2.5, 0.1]


def test_where_keeps_whole_episodes_by_their_first_step():
    log = read_log(STEPS | {"size": [1, 1, 1, 2, 2, 1]}, where=["size<2", "state!=b,c"])
    assert log.reward.tolist() == [1, 2, 3, 6]
    assert "2 of 3 episodes with size<2" in log.settings["notes"][0]


def test_where_keeps_each_rows_id():
    data = {"action": [1, 2, 1], "reward": [0, 0, 1], "size": [2, 1, 1]}
    assert read_log(data, where="size=1").unit_id.tolist() == read_log(data).unit_id[1:].tolist()


def test_the_stroke_trial_needs_no_glue_code(public_data):
    shares = {
        "RXASP": list("YYYNNN"),
        "RXHEP": list("NLMNLM"),
        "probability": [0.25, 0.125, 0.125] * 2,
    }
    log = read_log(
        public_data / "data/stroke/ist.csv.gz",
        state="age,RATRIAL",
        action="RXASP,RXHEP",
        reward="OCCODE",
        recode=["RXHEP:H=M", "OCCODE:1=0,2=0,3=1,4=1,0=,9="],
        missing_reward=0,
        logging_policy=shares,
    )
    raw = pd.read_csv(
        public_data / "data/stroke/ist.csv.gz", usecols=["OCCODE"], encoding="latin-1"
    )
    assert (log.episodes, len(log.actions)) == (19_435, 6)
    assert log.reward.tolist() == raw.OCCODE.isin([3, 4]).tolist()
