import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from armor import InputError, read_log

D4RL = {
    "observations": np.arange(10.0).reshape(5, 2),
    "actions": np.linspace(0.1, 0.5, 5)[:, None],
    "rewards": np.arange(5.0),
    "terminals": np.array([0, 1, 0, 0, 0]),
    "timeouts": np.array([0, 0, 0, 1, 0]),
    "infos/action_log_probs": np.full(5, np.log(2)),
}


def read(folder, contents):
    with h5py.File(folder / "log.h5", "w") as file:
        for name, values in contents.items():
            if values is not None:
                file[name] = values
    return read_log(folder / "log.h5")


def test_d4rl_episodes_end_on_either_flag_or_with_the_file(tmp_path):
    log = read(tmp_path, D4RL)
    assert (log.lengths.tolist(), log.truncated.tolist()) == ([2, 2, 1], [False, True, True])
    assert (log.state.names, log.continuous_action.shape) == (("obs_0", "obs_1"), (5, 1))
    np.testing.assert_allclose(log.propensity, 2)


def test_d3rlpy_episodes_with_tuple_observations(tmp_path):
    contents = {"num_episodes": 2}
    for index, steps in enumerate([3, 2]):
        contents |= {
            f"observations_{index}_0": np.zeros((steps, 2)),
            f"observations_{index}_1": np.ones((steps, 1)),
            f"actions_{index}": np.full((steps, 1), index),
            f"rewards_{index}": np.ones((steps, 1)),
            f"terminated_{index}": index == 0,
        }
    log = read(tmp_path, contents)
    assert (log.action.tolist(), log.truncated.tolist()) == ([0, 0, 0, 1, 1], [False, True])
    assert log.state.names == ("obs.0_0", "obs.0_1", "obs.1_0")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"timeouts": None}, "time limit"),
        ({"rewards": None}, "not well-formed.*rewards"),
        ({"rewards": np.zeros(4)}, "differ in length"),
        ({"observations": np.zeros((5, 84, 84), dtype=np.uint8)}, "images"),
    ],
)
def test_refusals(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, D4RL | change)


SHAPES = array_shapes(min_dims=0, min_side=0, max_side=5) | st.sampled_from([(5,), (5, 0), (5, 2)])


@given(st.sampled_from(list(D4RL)), arrays(st.sampled_from(["f4", "i8", "?", "S2"]), SHAPES))
def test_any_array_loads_or_is_refused(tmp_path_factory, name, values):
    try:
        assert read(tmp_path_factory.getbasetemp(), D4RL | {name: values}).steps == 5
    except InputError as error:
        assert "log.h5" in str(error)  # noqa: PT017
