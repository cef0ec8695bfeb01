import json
import shlex

import numpy as np
import pandas as pd
import pytest

import armor
from armor.domains.ordinary import ORDINARY


@pytest.fixture(scope="module")
def export():
    rng, rows = np.random.default_rng(0), 3000
    offer = rng.choice(["email", "call"], rows)
    bought = rng.random(rows) < 0.3
    return pd.DataFrame(
        {
            "Order no": np.arange(rows),
            "Age band": rng.choice(["young", "old"], rows),
            "basket": bought * rng.integers(5, 9, rows),
            "opened": (offer == "email") & (rng.random(rows) < 0.5),
            "Offer sent": offer,
            "prob": 0.5,
            "Bought?": np.where(bought, "yes", "no"),
        }
    )


def test_roles_are_guessed_and_outcomes_kept_out_of_the_state(export):
    found = armor.inspect(export)
    assert found.suggested == {
        "action": "Offer sent",
        "propensity": "prob",
        "reward": "Bought?",
        "state": ["Age band"],
    }
    assert set(found.outcome_like) == {"basket", "opened"}
    assert (found.episodes, found.coverage.states, found.coverage.pairs_seen) == (3000, 2, 4)
    assert armor.read_log(export, **found.suggested).episodes == 3000
    assert list(armor.inspect(export, state="opened,Age band").outcome_like) == ["opened"]


def test_the_printed_command_runs(export, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export.to_csv("it's $HOME.csv", sep=";", index=False)
    words = shlex.split(command("inspect", "it's $HOME.csv").out.splitlines()[-1])
    assert words[:3] == ["armor", "improve", "it's $HOME.csv"]
    assert command(*words[1:]).code == 0
    assert (tmp_path / "verdict/verdict.json").exists()


def test_no_range_is_read_from_the_log(command, tmp_path):
    rng = np.random.default_rng(0)
    steps = {"customer_id": np.repeat(np.arange(200), 3), "week": [1, 2, 3] * 200}
    rest = {"treatment": rng.integers(2, size=600), "revenue": rng.random(600), "propensity": 0.5}
    pd.DataFrame(steps | rest).to_csv(tmp_path / "log.csv", index=False)
    found = json.loads(command("inspect", tmp_path / "log.csv", "--json").out)
    assert (found["roles"]["episode"], found["roles"]["step"]) == ("customer_id", "week")
    assert found["tests"][0]["needs"] == ["--return-range LO HI"]
    assert "--return-range" not in found["command"]
    assert command(*shlex.split(found["command"])[1:]).code == 0
    declared = armor.inspect(tmp_path / "log.csv", return_range=(-1e-7, 3)).command
    assert "improve" in declared
    assert command(*shlex.split(declared)[1:-2]).code == 0


def test_which_tests_a_log_allows(export):
    def allowed(frame, **options):
        return [test.allowed for test in armor.inspect(frame, **options).tests]

    assert allowed(export) == [True] * 4
    assert allowed(export, propensity="") == [False, True, True, True]
    assert allowed(export, cluster="Order no", max_cluster_size=1) == [True, False, True, True]
    assert allowed(export, state="Order no") == [True, False, True, True]


def test_a_cluster_size_is_left_for_the_user_to_declare(export, tmp_path):
    export.assign(cluster=np.arange(3000) // 2).to_csv(tmp_path / "log.csv", index=False)
    assert "--max-cluster-size N " in armor.inspect(tmp_path / "log.csv").command


def test_a_table_that_is_no_log_is_still_described(command, tmp_path):
    (tmp_path / "a.csv").write_text("name,\x1b[2Jcolour\nx,\x1b]0;red\x07\n")
    result = command("inspect", tmp_path / "a.csv")
    assert (result.code, "--action" in result.out) == (0, True)
    assert not {"\x1b", "\x07"} & set(result.out)


def test_a_fault_that_no_guess_caused_is_bad_input(command, tmp_path):
    (tmp_path / "a.csv").write_text("age,action,reward,propensity\n1,a,1,0.5\n2,b,0,0\n")
    result = command("inspect", tmp_path / "a.csv")
    assert (result.code, "row 3, column 'propensity'" in result.err) == (2, True)


def test_outcomes_of_the_stroke_trial_are_flagged(public_data):
    found = armor.inspect(
        public_data / "data/stroke/ist.csv.gz",
        state="AGE,SEX,RCONSC,RSBP,RATRIAL,RDELAY,STYPE,FDEAD,DASP14",
        action="RXASP",
        reward="OCCODE",
        recode="OCCODE:1=0,2=0,3=1,4=1,0=0,9=0",
        logging_policy="uniform",
    )
    assert set(found.outcome_like) == {"FDEAD", "DASP14"}


def advised(columns, tmp_path):
    pd.DataFrame(columns).to_csv(tmp_path / "log.csv", index=False)
    return armor.inspect(tmp_path / "log.csv")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("one-coin-per-user", "--episode '' --step '' --cluster user_id --max-cluster-size N"),
        ("unnamed-users", "--cluster user_id"),
        ("regulars", "--cluster user "),
        ("ramp", "--baseline logged"),
        ("missing-by-arm", "--missing-reward worst"),
        ("pooled-shares", None),
        ("transition-rows", None),
    ],
)
def test_the_command_never_contradicts_how_the_log_was_made(name, words, tmp_path):
    found = advised(ORDINARY[name].export(seed=0), tmp_path)
    assert words in found.command if words else found.command is None


def test_missing_outcomes_are_shown_by_action(tmp_path):
    columns = {"action": ["A", "B"] * 50, "reward": [None, 1, 1, 1] * 25, "propensity": 0.5}
    found = advised(columns, tmp_path)
    assert found.design["Missing outcomes"] == "50% under A, 0% under B"
    assert [action.mean_reward for action in found.coverage.actions] == [1, 1]


@pytest.mark.parametrize("offer", ["assigned", "invited"])
def test_the_offer_is_the_action_and_not_its_uptake(offer, tmp_path):
    rng = np.random.default_rng(0)
    offered, willing = rng.integers(2, size=(2, 2000))
    columns = {offer: offered, "treatment": offered * willing, "outcome": willing}
    suggested = advised(columns, tmp_path).suggested
    assert (suggested["action"], suggested.get("state")) == (offer, None)


@pytest.mark.parametrize("order", [["action", "reward", "stars"], ["revenue", "action", "reward"]])
def test_a_second_measure_of_the_outcome_is_no_state(order, tmp_path):
    rng = np.random.default_rng(0)
    action, reward = rng.integers(2, size=(2, 2000))
    second = np.where(rng.random(2000) < 0.8, reward, 1 - reward)
    columns = {name: {"action": action, "reward": reward}.get(name, second) for name in order}
    assert "state" not in advised(columns, tmp_path).suggested
