import inspect
import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from armor import InputError
from armor.policies import file, function, packing
from armor.policies.base import Policy
from armor.policies.columns import ActionColumnPolicy, UniformAvailablePolicy
from armor.policies.file import can_save, fingerprint, load_policy
from armor.policies.layered import laid_over
from armor.policies.table import TablePolicy, everywhere
from armor.policies.tree import Split
from tests.policies.examples import BASELINE, LINEAR, POLICIES, ROWS, TABLE, TREE


@pytest.fixture
def path(tmp_path):
    return tmp_path / "policy.npz"


def rewrite(path, change):
    """Edit the manifest, and sign the result."""
    with np.load(path) as archive:
        arrays = {name: archive[name] for name in archive if name != "checksum"}
    manifest = json.loads(arrays["manifest"].tobytes())
    change(manifest)
    arrays["manifest"] = packing.as_bytes(json.dumps(manifest))
    np.savez(path, **arrays, checksum=packing.as_bytes(packing.checksum(arrays)))


@pytest.mark.parametrize("policy", POLICIES.values(), ids=POLICIES)
def test_a_policy_comes_back_the_same(policy, path):
    policy.save(path)
    first = path.read_bytes()
    loaded = load_policy(path)
    assert loaded.actions == policy.actions
    assert_array_equal(loaded.probabilities(ROWS), policy.probabilities(ROWS))
    assert fingerprint(loaded) == fingerprint(policy)
    loaded.save(path)
    assert path.read_bytes() == first


def test_the_units_that_chose_a_policy_stay_with_it(path):
    units = np.array([[1, 2**64 - 1], [3, 4]], dtype=np.uint64)
    for policy in (TREE, POLICIES["exploring"]):
        laid_over(replace(policy, chosen_by=units), TABLE).tested_against(TABLE).save(path)
        assert_array_equal(load_policy(path).chosen_by, units, strict=True)


def test_a_users_own_class_is_refused(path):
    class Mine(TablePolicy):
        pass

    mine = Mine(**{name: getattr(BASELINE, name) for name in BASELINE.__dataclass_fields__})
    assert all(map(can_save, POLICIES.values()))
    for policy in (
        mine,
        laid_over(replace(TREE, fallback=mine), TABLE),
        TABLE.tested_against(mine),
    ):
        assert not can_save(policy)
        with pytest.raises(InputError, match="A Mine cannot be saved"):
            policy.save(path)
    assert not path.exists()


def test_every_kind_that_can_be_saved_can_be_read_under_its_fixed_name():
    def below(kind):
        return {each for child in kind.__subclasses__() for each in (child, *below(child))}

    ours = {kind for kind in below(Policy) if kind.__module__.startswith("armor.policies.")}
    data = {
        kind for kind in ours if not (inspect.isabstract(kind) or issubclass(kind, function.Called))
    }
    assert data == set(file.KINDS.values())
    assert " ".join(sorted(file.KINDS)) == (
        "action-column amendment boosted column-controller density-column jittered-controller "
        "layered linear linear-controller neural neural-controller probability-columns scoped "
        "scoped-controller table tree tree-controller uniform-available"
    )


def test_only_the_latest_baseline_is_saved(path):
    TREE.tested_against(TABLE.tested_against(BASELINE)).save(path)
    baseline = load_policy(path).baseline
    assert fingerprint(baseline) == fingerprint(TABLE)


def test_the_file_holds_no_clock_time(path):
    TABLE.save(path)
    with zipfile.ZipFile(path) as archive:
        assert {member.date_time for member in archive.infolist()} == {(1980, 1, 1, 0, 0, 0)}


def test_it_loads_and_runs_with_numpy_alone(path):
    replace(LINEAR, available="stock", fallback=TABLE).save(path)
    script = f"""
import sys
class NumPyOnly:
    def find_spec(self, name, *_):
        if name.split(".")[0] not in (*sys.stdlib_module_names, "numpy", "armor"):
            raise ImportError(name)
sys.meta_path.insert(0, NumPyOnly())
from armor.policies.file import load_policy
print(load_policy({str(path)!r}).decide(dict(region="north", age=50, stock="none")).deferred)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("False\n", "")


def test_damage_anywhere_is_refused_or_harmless(path):
    TABLE.save(path)
    whole = path.read_bytes()
    refused = 0
    for place in range(0, len(whole), 3):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert fingerprint(load_policy(path)) == fingerprint(TABLE)
        except InputError:
            refused += 1
    assert refused > len(whole) / 6
    for length in (0, 10, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="damaged"):
            load_policy(path)


def test_an_edited_array_fails_the_checksum(path):
    TABLE.save(path)
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez(path, **{**arrays, "array0": arrays["array0"][::-1]})
    with pytest.raises(InputError, match="checksum"):
        load_policy(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(version=3), "newer ARMOR.*format 3"),
        (lambda manifest: manifest["rules"][0].update(kind="forest"), "newer ARMOR.*'forest'"),
        (lambda manifest: manifest.update(format="other"), "another program"),
        (lambda manifest: manifest.update(rules=[]), "no rule"),
        (lambda manifest: manifest.update(rules=manifest["rules"] * 51), "100 rules"),
        (lambda manifest: manifest["rules"][0].update(own_columns=[1, 2]), "wrong type"),
        (lambda manifest: manifest["rules"][0]["states"].pop(), "do not fit"),
    ],
)
def test_a_manifest_that_cannot_be_used_is_refused(change, message, path):
    TABLE.save(path)
    rewrite(path, change)
    with pytest.raises(InputError, match=f"policy.npz.*{message}"):
        load_policy(path)


@pytest.mark.parametrize(
    "policy",
    [
        replace(TABLE, table=TABLE.table * 2),
        replace(TREE, splits=(TREE.splits[0], Split("age", yes=1, no=~2, threshold=0.0))),
        replace(LINEAR, weights=LINEAR.weights * np.nan),
    ],
)
def test_unsound_rules_are_refused(policy, path):
    policy.save(path)
    with pytest.raises(InputError, match="do not fit"):
        load_policy(path)


def test_foreign_files_are_refused_and_never_unpickled(path):
    with pytest.raises(InputError, match="Cannot read"):
        load_policy(path)
    np.savez(path, weights=np.zeros(3))
    with pytest.raises(InputError, match="no manifest"):
        load_policy(path)
    np.savez(path, manifest=np.array([{}], dtype=object))
    with pytest.raises(InputError, match="allow_pickle"):
        load_policy(path)


def test_limits_hold_for_reading_and_writing(path, monkeypatch):
    TABLE.save(path)
    long = BASELINE
    for _ in range(100):
        long = everywhere(("offer",), {("none",): 0.01}, fallback=long)
    with pytest.raises(InputError, match="100 rules"):
        long.save(path)
    monkeypatch.setattr(packing, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="larger"):
        load_policy(path)


@pytest.mark.parametrize("kind", [ActionColumnPolicy, UniformAvailablePolicy])
def test_policies_that_read_their_choices_from_a_column_are_saved_too(kind, path):
    policy = kind(action_columns=("offer",), own_keys=(("a",), ("b",)), own_columns=("rule",))
    policy.save(path)
    assert load_policy(path).decide({"rule": "b"}).probabilities == {"a": 0, "b": 1}
