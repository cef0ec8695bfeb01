import json
import shlex

import numpy as np
import pandas as pd
import pytest

import armor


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
    assert allowed(export, state="Order no") == [True, False, True, False]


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
