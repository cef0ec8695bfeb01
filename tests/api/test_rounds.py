import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import armor
from armor.api.ledger import Ledger
from armor.domains.marketing import marketing
from armor.logs.deployment import Deployment
from armor.policies.file import fingerprint, load_policy
from armor.policies.table import everywhere, running_system
from tests.checks import assert_rate_at_most
from tests.deployed import deployed

SHOP = marketing()
QUICK = {"return_range": (0, 1), "search": "tilt"}


def trial(seed, rows=300, ids=True, lift=0.4):
    rng = np.random.default_rng(seed)
    action = rng.integers(2, size=rows)
    reward = 1 * (rng.random(rows) < 0.3 + lift * action)
    log = pd.DataFrame({"action": action, "reward": reward, "propensity": 0.5})
    return log.assign(episode=seed * rows + log.index) if ids else log


@pytest.mark.parametrize("declared", [{"logging_policy": SHOP.logging_policy}, {}])
def test_the_true_value_rises_round_after_round(declared, tmp_path):
    state, options = SHOP.observed.names, {"return_range": (0, 1), "search": "tilt"}
    log = armor.read_log(deployed(SHOP, SHOP.logging_policy, 6000), state=state, **declared)
    first = armor.next_round(log, tmp_path, explore=0.5, **options)
    log = armor.read_log(deployed(SHOP, first.policy, 12_000, 1, holdout=0.1), state=state)
    second = armor.next_round(log, tmp_path, **options)
    saved = load_policy(tmp_path / "policy.npz")
    assert SHOP.value() < SHOP.value(first.policy) < SHOP.value(saved)
    assert SHOP.value(saved.baseline) == pytest.approx(SHOP.value(first.policy))
    assert [entry.delta for entry in second.history] == pytest.approx([0.05 / 2, 0.05 / 6])


@pytest.mark.parametrize("resolved", [None, SHOP.logging_policy])
def test_an_override_of_an_override_runs_as_it_was_tested(resolved, tmp_path):
    system = running_system(["action"])
    current = everywhere(["action"], {("article",): 0.3}, fallback=system).tested_against(system)
    candidate = everywhere(["action"], {("discount",): 0.2}, fallback=system)
    log = armor.read_log(deployed(SHOP, current, 2000, holdout=0.2, running_system=resolved))
    own = Deployment.of(log, current, system).without_holdout()
    assert_allclose(own.propensity, SHOP.table(current)[0, own.action])
    options = {"baseline": current, "candidate": candidate, "tolerated_loss": 0.5}
    result = armor.next_round(log, tmp_path, return_range=(0, 1), **options)
    assert result.adopted
    assert_allclose(SHOP.table(result.policy), 0.8 * SHOP.table(current) + [0, 0.2, 0])


def test_bad_adoptions_over_all_rounds_stay_within_delta(tmp_path):
    """Every candidate is a little worse, and a loose δ gives the rounds a real chance to err."""
    options = {"return_range": (0, 1), "delta": 0.5, "candidate": {"action": [1]}}
    erred = 0
    for run in range(12):
        logs = (trial(10 * run + turn, 200, lift=-0.001) for turn in range(4))
        erred += any(armor.next_round(log, tmp_path / str(run), **options).adopted for log in logs)
    assert_rate_at_most(erred, 12, 0.5)


@pytest.fixture(scope="module")
def one_round(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rounds")
    armor.next_round(trial(0), folder, baseline="uniform", **QUICK)
    return folder


@pytest.fixture
def record(one_round, tmp_path):
    return shutil.copytree(one_round, tmp_path / "record")


@pytest.mark.parametrize(
    "again",
    [
        trial(0),
        trial(0).sample(frac=0.5, random_state=0),
        trial(0).assign(reward=1),
        trial(0).sample(frac=1, random_state=0).assign(episode=np.arange(300) + 5000),
    ],
    ids=["same", "part", "corrected", "renumbered"],
)
def test_no_episode_is_tested_twice(again, record):
    with pytest.raises(armor.InputError, match="used every one"):
        armor.next_round(again, record, seed=1, **QUICK)
    assert Ledger.open(record).number == 2


def test_a_growing_log_is_tested_on_its_new_episodes_alone(record):
    result = armor.next_round(pd.concat([trial(1), trial(0)]), record, **QUICK)
    assert result.verdict.episodes == 300
    assert "Earlier rounds used 300 episodes, which are left out." in result.verdict.assumptions


def test_rows_without_ids_must_be_appended_or_vouched_for(tmp_path):
    first, second, third = (trial(seed, ids=False) for seed in range(3))
    armor.next_round(first, tmp_path, baseline="uniform", **QUICK)
    with pytest.raises(armor.InputError, match="Without ids"):
        armor.next_round(pd.concat([first[150:], second]), tmp_path, **QUICK)
    with pytest.raises(armor.InputError, match="repeat an earlier"):
        armor.next_round(first, tmp_path, all_new=True, **QUICK)
    assert armor.next_round(pd.concat([first, second]), tmp_path, **QUICK).verdict.episodes == 300
    assert armor.next_round(third, tmp_path, all_new=True, **QUICK).number == 3
    with pytest.raises(armor.InputError, match="Without ids"):
        armor.next_round(pd.concat([first, second, third]), tmp_path, **QUICK)


@pytest.mark.parametrize("change", [{"delta": 0.2}, {"gamma": 0.9}, {"baseline": "logged"}])
def test_the_terms_cannot_change(change, record):
    with pytest.raises(armor.InputError, match=f"first round had `?{next(iter(change))}"):
        armor.next_round(trial(1), record, **QUICK | change)


def test_a_kill_at_any_moment_leaves_a_whole_record(record, tmp_path, monkeypatch):
    """Each copy is the folder as a kill would leave it, just before or after a rename."""
    copies = []

    def copying(rename):
        def renamed(*paths):
            for act in (lambda: None, lambda: rename(*paths)):
                act()
                copies.append(shutil.copytree(record, tmp_path / f"killed-{len(copies)}"))

        return renamed

    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(os, name, copying(getattr(os, name)))
        result = armor.next_round(trial(1), record, **QUICK)
    assert {Ledger.open(Path(copy)).number for copy in copies} == {2, 3}
    for copy in copies:
        if Ledger.open(copy).number == 2:
            armor.next_round(trial(1), copy, **QUICK)
        assert Ledger.open(copy).entries == result.history
        assert fingerprint(load_policy(copy / "policy.npz")) == fingerprint(result.policy)


def test_two_runs_cannot_both_spend_one_round(record):
    slower, log = Ledger.open(record), armor.read_log(trial(1))
    verdict = armor.next_round(log, record, **QUICK).verdict
    with pytest.raises(armor.InputError, match="Another run"):
        slower.add(verdict, log, np.ones(300, bool), {})


@pytest.mark.parametrize("name", ["round.json", "ids.bin"])
def test_a_damaged_record_is_refused(name, record):
    (record / "round-1" / name).write_bytes(b"")
    with pytest.raises(armor.InputError, match="cannot be read"):
        armor.next_round(trial(1), record, **QUICK)


def test_the_command(command, record, tmp_path):
    trial(1).to_csv(tmp_path / "log.csv", index=False)
    trial(2).to_csv(tmp_path / "next.csv", index=False)
    options = ("--out", record, "--return-range", 0, 1)
    assert "Round 2: 0.03333 of" in command("round", tmp_path / "log.csv", *options).out
    assert command("round", tmp_path / "log.csv", *options).code == 2
    result = json.loads(command("round", tmp_path / "next.csv", *options, "--json").out)
    assert (result["number"], result["delta"]) == (3, pytest.approx(0.05 / 12))
    assert "armor round" in (record / "round-3/report.html").read_text("utf-8")
    done = command("round", tmp_path / "log.csv", "--out", record / "round-1", *options[2:])
    assert "not a record" in done.err
