"""A run that cannot finish says why, and leaves nothing behind."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import dask
import pytest
from distributed import Client, LocalCluster

import armor
from armor import workers
from tests.large import READING, visits, written

ARMOR = (sys.executable, "-m", "armor")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("policy.csv").write_text("city,action\n北京,打电话\n", "utf-8")
    Path("rows.csv").write_text("city\n" + "北京\n" * 5000, "utf-8")
    return tmp_path


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("words", [["export", "policy.csv"], ["apply", "policy.csv", "rows.csv"]])
def test_redirected_output_is_utf8(words, folder):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*ARMOR, *words], capture_output=True, env=environment, check=True)
    assert "北京" in done.stdout.decode()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_under_standard_output(folder):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*ARMOR, "export", "policy.csv"], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (1, b"armor: Cannot go on: No space left on device.\n")


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_a_full_disk_leaves_the_earlier_output(out, folder):
    resource = pytest.importorskip("resource")
    Path(out).write_text("earlier")
    Path("rows.csv").write_text("city\n" + "北京\n" * 20, "utf-8")
    done = subprocess.run(
        [*ARMOR, "apply", "policy.csv", "rows.csv", "--out", out],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "Cannot write" in done.stderr
    assert (Path(out).read_text(), names(folder)) == ("earlier", [out, "policy.csv", "rows.csv"])


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_leaves_no_shards(stop, command, tmp_path, monkeypatch, request):
    earlier = signal.signal(stop, signal.SIG_DFL)  # a background job starts with SIGINT ignored
    request.addfinalizer(lambda: signal.signal(stop, earlier))
    log, scratch, seen = written(visits(3000), tmp_path / "log"), tmp_path / "scratch", []
    scratch.mkdir()

    def track(items, description):
        for item in items:
            if description.startswith("Checking"):
                seen.extend(scratch.rglob("*"))
                signal.raise_signal(stop)
            yield item

    monkeypatch.setattr(armor.progress, "track", track)
    options = ("--return-range", 0, 1, "--shard-rows", 1000, "--scratch", scratch)
    done = command("improve", log, "--state", READING["state"], *options)
    assert (done.code, done.err) == (128 + stop, f"armor: Stopped by {stop.name}.\n")
    assert seen
    assert names(scratch) == []


@pytest.mark.parametrize(
    "words",
    [
        "export policy.csv --out policy.csv",
        "export saved --out saved/../saved/policy.npz",
        "apply policy.csv rows.csv --out rows.csv",
        "apply policy.csv r*.csv --out link.csv",
        "apply saved rows.csv --holdout 0.1 --baseline policy.csv --out policy.csv",
    ],
)
def test_no_output_replaces_an_input(words, command, folder):
    armor.read_policy("policy.csv").save("saved/policy.npz")
    Path("link.csv").hardlink_to("rows.csv")
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    done = command(*words.split())
    assert (done.code, "This is an input" in done.err) == (2, True)
    assert before == {path: path.read_bytes() for path in folder.rglob("*.*")}


def test_a_verdict_does_not_replace_its_candidate(command, folder):
    Path("log.csv").write_text("action,reward,propensity\n" + "a,1,0.5\nb,0,0.5\n" * 99)
    words = ["improve", "log.csv", "--return-range", 0, 1, "--out", "out"]
    assert command(*words).code == 0
    before = Path("out/policy.npz").read_bytes()
    done = command(*words, "--candidate", "out/policy.npz")
    assert (done.code, "This is an input" in done.err) == (2, True)
    assert Path("out/policy.npz").read_bytes() == before


def cluster(**options):
    return LocalCluster(host="127.0.0.1", dashboard_address=None, protocol="tcp", **options)


def test_a_cluster_without_workers_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(workers, "_PATIENCE", 0.3)
    with (
        cluster(n_workers=0, processes=False) as empty,
        Client(empty, set_as_default=False) as client,
        pytest.raises(armor.InputError, match="no workers"),
    ):
        list(workers.mapped(abs, [1], client, ""))


def test_a_lost_scheduler(monkeypatch):
    monkeypatch.setattr(workers, "_PATIENCE", 0.3)
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "0.5s"}),
        cluster(n_workers=0, processes=False) as lost,
        Client(lost.scheduler_address, timeout=1, set_as_default=False) as client,
    ):
        monkeypatch.setattr(armor.progress, "stage", lambda _: lost.sync(lost.scheduler.close))
        with pytest.raises(armor.InputError, match="scheduler was lost"):
            list(workers.mapped(abs, [1], client, ""))


def test_a_task_that_kills_its_workers():
    options = {"n_workers": 1, "scheduler_kwargs": {"allowed_failures": 0}}
    with (
        cluster(**options) as small,
        Client(small, set_as_default=False) as client,
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        for executor in (client, pool):
            with pytest.raises(armor.InputError, match="Workers died"):
                list(workers.mapped(os._exit, [1], executor, ""))
