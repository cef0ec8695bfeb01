import json
import shlex

import pandas as pd
import pytest

import armor

RANGE = ("--return-range", 0, 1)


@pytest.fixture
def simulated(command, tmp_path, monkeypatch):
    """The command that `simulate` suggests for its log."""
    monkeypatch.chdir(tmp_path)
    done = command("simulate", "marketing", "--episodes", 4000, "--out", "log.csv", "--json")
    return shlex.split(json.loads(done.out)["command"])[1:]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_demo_shows_the_truth_beside_the_verdict(command):
    shown = command("demo").out
    assert "ADOPT" in shown
    assert "The truth" in shown


def test_the_same_input_gives_the_same_files(command, simulated, tmp_path):
    printed = json.loads(command(*simulated, "--out", "a", "--json").out)
    command(*simulated, "--out", "b")
    first = contents(tmp_path / "a")
    assert first == contents(tmp_path / "b")
    assert set(first) == {"verdict.json", "policy.npz", "policy.csv", "report.html"}
    assert json.loads(first["verdict.json"]) == printed
    assert printed["adopted"]
    assert {"checksum", "settings", "seed", "version"} <= set(printed["record"])
    rows = {"segment": ["enthusiast", "unheard of"], "interest": ["cold", "cold"]}
    saved, table = (armor.read_policy(f"a/policy.{kind}") for kind in ("npz", "csv"))
    assert sorted(saved.probabilities(rows)[1]) == pytest.approx([0.3, 0.3, 0.4])
    known = {name: values[:1] for name, values in rows.items()}
    assert sorted(table.probabilities(known)[0]) == pytest.approx(
        sorted(saved.probabilities(known)[0])
    )


def test_bad_input_leaves_earlier_outputs_whole(command, simulated, tmp_path):
    command(*simulated, "--out", "out")
    before = contents(tmp_path / "out")
    done = command(*simulated[:-1], 0.5, "--out", "out")
    assert (done.code, contents(tmp_path / "out")) == (2, before)
    assert all(part in done.err for part in ("log.csv", "row ", "'reward'", "widen --return-range"))


def test_a_table_from_an_earlier_run_does_not_outlive_it(command, simulated, tmp_path):
    command(*simulated, "--out", "out")
    command(*simulated, "--out", "out", "--search", "linear")
    assert "policy.csv" not in contents(tmp_path / "out")


def test_a_users_own_file_is_never_replaced(command, simulated, tmp_path):
    (tmp_path / "policy.csv").write_text("action\narticle\n")
    assert command(*simulated, "--out", ".").code == 2
    assert (tmp_path / "policy.csv").read_text() == "action\narticle\n"


def verdict_of(command, *arguments):
    done = command("improve", *arguments, *RANGE, "--json")
    assert done.code == 0, done.err
    return json.loads(done.out)


def test_the_voters_should_all_hear_about_their_neighbours(command, public_data, tmp_path):
    shares = tmp_path / "shares.csv"
    shares.write_text(
        "messages,probability\nControl,.625\nCivic Duty,.125\nHawthorne,.125\nNeighbors,.125\n"
    )
    roles = (
        "--where hhsize=1 --state sex,yearofbirth,primary2004 "
        "--action messages --reward primary2006"
    )
    log = public_data / "data/voters/voters.csv.gz"
    verdict = verdict_of(command, log, *roles.split(), "--logging-policy", shares)
    assert verdict["adopted"]
    assert verdict["lower_bound"] >= 0.05


def test_the_stroke_trial_is_kept(command, public_data, tmp_path):
    shares = tmp_path / "shares.csv"
    heparin = {"N": 0.25, "L": 0.125, "M": 0.125}
    rows = [f"{aspirin},{dose},{share}" for aspirin in "YN" for dose, share in heparin.items()]
    shares.write_text("\n".join(["RXASP,RXHEP,probability", *rows]))
    roles = (
        "--state AGE,SEX,RCONSC,RSBP,RATRIAL,RDELAY,STYPE --action RXASP,RXHEP --reward OCCODE "
        "--recode RXHEP:H=M --recode OCCODE:0=,9=,1=0,2=0,3=1,4=1 --missing-reward 0"
    )
    log = public_data / "data/stroke/ist.csv.gz"
    assert not verdict_of(command, log, *roles.split(), "--logging-policy", shares)["adopted"]


def test_the_two_stage_opioid_trial_is_kept(command, public_data, tmp_path):
    def table(name):
        return pd.read_csv(public_data / f"data/opioid/{name}.csv.gz")

    steps = table("randomization").merge(table("everybody").query("project == 30"))
    visits, screens = (
        table("visit").query("what == 'visit'"),
        table("uds").query("what == 'Opioid'"),
    )
    weeks = [set(zip(rows.who, rows.when // 7, strict=True)) for rows in (visits, screens)]
    clean = pd.Series([who for who, week in weeks[0] - weeks[1] if 0 <= week < 24]).value_counts()
    last = steps.which == steps.groupby("who").which.transform("max")
    steps["reward"] = last * steps.who.map(clean).fillna(0) / 24
    steps.assign(stage=steps.which, propensity=0.5).to_csv(tmp_path / "trial.csv", index=False)
    roles = "--episode who --step which --state stage --action treatment"
    verdict = verdict_of(command, tmp_path / "trial.csv", *roles.split())
    assert (verdict["adopted"], verdict["episodes"]) == (False, 653)
    assert verdict["baseline_value"] > 0


@pytest.mark.parametrize("name", ["bts", "random"])
def test_the_open_bandit_logs_have_too_few_clicks(command, public_data, name):
    roles = (
        "--state position,user_feature_* --action item_id --reward click "
        "--propensity propensity_score"
    )
    log = public_data / f"data/open-bandit/men-{name}.csv.gz"
    assert not verdict_of(command, log, *roles.split())["adopted"]
