"""Release 3289d56 wrote everything in `stored`, and gave the answers. Never write them again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import armor
from armor.policies.controller import Controller

STORED = Path(__file__).parent / "stored"
ANSWERS = json.loads((STORED / "answers.json").read_text("utf-8"))
ROWS = ANSWERS.pop("rows")


def manifest_of(path):
    with np.load(path) as archive:
        return json.loads(archive["manifest"].tobytes()), dict(archive)


def assert_holds(new, old, new_arrays, old_arrays):
    if isinstance(old, dict):
        for name in old:
            assert_holds(new[name], old[name], new_arrays, old_arrays)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair, new_arrays, old_arrays)
    elif old in old_arrays:
        assert np.array_equal(new_arrays[new], old_arrays[old])
    else:
        assert new == old


@pytest.mark.parametrize("name", ANSWERS)
def test_a_policy_of_format_1_opens_whole_and_decides_alike(name, tmp_path):
    policy = armor.load_policy(STORED / f"{name}.npz")
    answers = policy.act(ROWS, 0) if isinstance(policy, Controller) else policy.probabilities(ROWS)
    assert_allclose(answers, ANSWERS[name], atol=1e-11)
    assert policy.chosen_by is None
    policy.save(tmp_path / "again.npz")
    (old, old_arrays), (new, arrays) = map(
        manifest_of, (STORED / f"{name}.npz", tmp_path / "again.npz")
    )
    assert (old.pop("version"), new["version"]) == (1, 2)
    assert_holds(new, old, arrays, old_arrays)


def episodes(start, end):
    episode = np.arange(start, end)
    state, action = episode % 2, episode * 7 // 3 % 2
    reward = 1 * ((action == state) & (episode % 11 > 0))
    columns = {"episode": episode, "state": state, "action": action, "reward": reward}
    return columns | {"propensity": np.full(len(episode), 0.5)}


def test_a_rounds_folder_of_format_1_goes_on(tmp_path):
    folder = shutil.copytree(STORED / "rounds", tmp_path / "rounds")
    with pytest.raises(armor.InputError, match="every one of these episodes"):
        armor.next_round(episodes(100, 500), folder, return_range=(0, 1))
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=300)
    new = episodes(600, 900) | {"action": action, "reward": 1 * (action == np.arange(300) % 2)}
    log = {name: np.append(old, new[name]) for name, old in episodes(0, 600).items()}
    third = armor.next_round(log, folder, return_range=(0, 1))
    assert [(entry.adopted, entry.episodes) for entry in third.history] == [
        (True, 300),
        (False, 300),
        (False, 300),
    ]
    assert third.verdict.delta == pytest.approx(0.05 / 12)
    assert list(armor.load_policy(folder / "policy.npz").act({"state": [0, 1]})) == [0, 1]
