"""Every public sample loads with its published counts, or is refused for a stated reason."""

import numpy as np
import pytest

from armor import InputError, read_log


@pytest.mark.parametrize(
    ("sample", "episodes", "steps", "cut_off", "actions"),
    [
        ("vw/cb_load.dat", 113, 113, None, 7),
        ("vw/cb_multi_cost.dat", 5, 5, None, 4),
        ("vw/cb_test.ldf", 2, 2, None, 3),
        ("vw/cb_test_nonewline.ldf", 2, 2, None, 3),
        ("vw/cb_simple.json", 1, 1, None, 2),
        ("vw/cb_simple_pdrop.json", 1, 1, None, 2),
        ("vw/dsjson_cb.json", 23, 23, None, 4),
        ("minari/D4RL/door/human-v2", 25, 6729, 25, 0),
        ("minari/cartpole/hdf5-v0", 4, 48, 2, 2),
        ("minari/cartpole/hdf5-v0/data/main_data.hdf5", 4, 48, 2, 2),
        ("d3rlpy/cartpole_v1.1.0.h5", 1582, 99_866, 134, 2),
        ("d3rlpy/pendulum_v1.1.0.h5", 500, 99_500, 500, 0),
        ("rllib/cartpole_small.json", 3, 102, 0, 2),
        ("rllib/cartpole-v1_large_1_000000_000000.parquet", 1, 21, 1, 2),
    ],
)
def test_samples_load(public_data, sample, episodes, steps, cut_off, actions):
    log = read_log(public_data / "formats" / sample)
    assert (log.episodes, log.steps, len(log.actions)) == (episodes, steps, actions)
    assert (None if log.truncated is None else log.truncated.sum()) == cut_off
    assert log.state.names


@pytest.mark.parametrize(
    ("sample", "reason"),
    [
        ("vw/cats_train.json", "continuous .cats. labels are not supported"),
        ("vw/ccb_simple.json", "conditional .ccb."),
        ("vw/cb_simple_pdrop1.json", "`pdrop` of 1"),
        ("rllib/pendulum_small.json", "column 'obs': This column is pickled"),
        ("minari/cartpole", "3 Minari data sets"),
    ],
)
def test_samples_are_refused(public_data, sample, reason):
    with pytest.raises(InputError, match=reason):
        read_log(public_data / "formats" / sample)


def test_the_door_returns(public_data):
    log = read_log(public_data / "formats/minari/D4RL")
    assert log.reward.sum() / log.episodes == pytest.approx(802.81, abs=0.005)
    assert log.continuous_action.shape == (6729, 28)


@pytest.mark.parametrize("storage", ["arrow", "parquet"])
def test_minaris_storages_agree(public_data, storage):
    logs = [
        read_log(public_data / f"formats/minari/cartpole/{kind}-v0") for kind in ("hdf5", storage)
    ]
    for part in ("offsets", "action", "reward", "truncated"):
        np.testing.assert_array_equal(*(getattr(log, part) for log in logs))
    for part in ("state", "next_state"):
        first, second = (getattr(log, part).groups() for log in logs)
        assert (first[0].tolist(), first[1]) == (second[0].tolist(), second[1])
