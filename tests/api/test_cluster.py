"""Two real Dask workers on loopback give the single machine's answers."""

import json
import os
import signal

import numpy as np
import pytest
from distributed import Client, LocalCluster

import armor
from armor import progress
from tests.large import READING, SMALL_SHARDS, UNIT, mild_policy, visits, written


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as own:
        yield own


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    folder = written(visits(), tmp_path_factory.mktemp("log"))
    return armor.scan_log(folder, **READING, **SMALL_SHARDS)


def test_evaluation_is_the_same(client, scan):
    local, spread = (
        armor.evaluate(scan, mild_policy(), executor=each, **UNIT) for each in (None, client)
    )
    assert spread.to_dict() == local.to_dict()


def test_the_commands_give_the_same_json(client, scan, command):
    improve = ["improve", scan.source, "--state", READING["state"], "--return-range", 0, 1]
    audit = ["audit", "marketing", "--method", "default", "--episodes", 300, "--trials", 10]
    for words in ([*improve, "--shard-rows", 3500], audit):
        local = command(*words, "--json")
        spread = command(*words, "--json", "--scheduler", client.scheduler.address)
        assert json.loads(spread.out) == json.loads(local.out)


@pytest.mark.parametrize("stage", ["Checking the log (2 of", "Testing (2 of"])
def test_a_worker_may_be_killed_midway(client, scan, stage):
    client.wait_for_workers(2)
    victims = list(client.run(os.getpid).values())[:1]

    def kill_once(description):
        if description.startswith(stage) and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    token = progress.listener.set(kill_once)
    try:
        verdict = armor.improve(scan, executor=client, **UNIT)
    finally:
        progress.listener.reset(token)
    assert not victims
    assert verdict.adopted
    assert verdict.to_dict() == armor.improve(scan, **UNIT).to_dict()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    frame, folder = visits(3000), tmp_path_factory.mktemp("modes")
    frame["age"] = np.random.default_rng(0).normal(size=len(frame))
    frame["day"] = frame["episode"] // 100
    frame.to_parquet(folder / "log.parquet")
    frame.to_csv(folder / "log.csv", index=False)
    return folder


@pytest.mark.parametrize(
    ("job", "kind", "options"),
    [
        ("improve", "parquet", {"state": "segment,interest,age"}),
        ("improve", "csv", {}),
        ("improve", "parquet", {"time": "day"}),
        ("improve", "parquet", {"approximate": True}),
        ("improve", "parquet", {"markov": True}),
        ("evaluate", "csv", {"state": "segment,interest,age"}),
        ("evaluate", "parquet", {"markov": True}),
        ("monitor", "parquet", {"time": "day"}),
    ],
)
def test_every_mode_runs_on_the_workers(client, folder, job, kind, options):
    given = [folder / f"log.{kind}", *[mild_policy()] * (job != "improve")]
    options = {**READING, **UNIT, "shard_rows": 2000, "scratch": folder.as_uri(), **options}
    stages = []
    token = progress.listener.set(stages.append)
    try:
        spread = getattr(armor, job)(*given, executor=client, **options)
    finally:
        progress.listener.reset(token)
    assert any(stage.startswith("Checking the log (2 of") for stage in stages)
    assert spread.to_dict() == getattr(armor, job)(*given, **options).to_dict()
