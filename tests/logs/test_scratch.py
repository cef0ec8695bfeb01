"""Shards on shared storage: only what this run wrote is ever unpickled."""

import pickle
from dataclasses import replace

import fsspec
import numpy as np
import pytest

import armor
from armor.logs.scratch import Scratch
from tests.large import READING, SMALL_SHARDS, UNIT, visits, written


@pytest.fixture(params=["disk", "bucket"])
def place(request, tmp_path):
    return tmp_path if request.param == "disk" else f"memory://bucket/{tmp_path.name}"


@pytest.mark.parametrize("edge", [0, 127, 128, -128, -129, 2**15, 2**31, -(2**63), 2**63 - 1])
def test_items_come_back_as_they_were(place, edge):
    items = [np.append(np.zeros(2000, np.int64), edge), np.linspace(0, 1, 2000)]
    with Scratch.within(place) as scratch:
        scratch.write("a", items)
        for number, item in enumerate(items):
            found = scratch.read("a", number)
            np.testing.assert_array_equal(found, item, strict=True)
            assert found.flags.writeable
            assert found.flags.aligned
    assert not scratch.folder.exists()


@pytest.mark.parametrize("change", ["byte", "short", "swapped", "another key", "no key"])
def test_a_changed_shard_is_never_unpickled(place, change, monkeypatch):
    monkeypatch.setattr(pickle, "loads", lambda *_, **__: pytest.fail("unpickled"))
    with Scratch.within(place) as scratch:
        scratch.write("a", ["first"])
        scratch.write("b", ["other"])
        file = scratch.folder / "a"
        if change.endswith("key"):
            replace(scratch, key=None if change == "no key" else bytes(32)).write("a", ["first"])
        else:
            content, other = file.read_bytes(), (scratch.folder / "b").read_bytes()
            changed = {"byte": content.replace(b"first", b"worst"), "short": content[:-1]}
            file.write_bytes(changed.get(change, other))
        with pytest.raises(armor.InputError, match="not as this run wrote it"):
            scratch.read("a")


def test_the_default_folder_is_private():
    with Scratch.within(None) as scratch:
        assert scratch.folder.stat().st_mode & 0o077 == 0


def test_log_and_scratch_in_a_bucket_give_the_same_verdict(tmp_path):
    folder, storage = written(visits(5000), tmp_path / "log"), fsspec.filesystem("memory")
    storage.put(str(folder), "/lake/log", recursive=True)
    options = READING | SMALL_SHARDS | UNIT
    remote = armor.improve("memory://lake/log", scratch="memory://lake/scratch", **options)
    assert remote.to_dict()["findings"] == armor.improve(folder, **options).to_dict()["findings"]
    assert storage.find("/lake/scratch") == []
    storage.rm("/lake", recursive=True)
