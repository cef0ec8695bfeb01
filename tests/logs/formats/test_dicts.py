import numpy as np
import pytest

from armor import read_log


def test_obp_takes_the_logging_policy_at_each_position():
    feedback = {
        "n_rounds": 2,
        "n_actions": 3,
        "context": np.array([[0.5], [1.5]]),
        "action_context": np.eye(3),
        "action": np.array([0, 1]),
        "position": np.array([1, 0]),
        "reward": np.array([1, 0]),
        "pscore": np.array([0.2, 0.3]),
    }
    assert read_log(feedback).state.names == ("obs_0", "position")
    assert read_log(feedback | {"position": None}).propensity.tolist() == [0.2, 0.3]
    log = read_log(feedback | {"pi_b": np.tile([[0.6, 0.2], [0.3, 0.4], [0.1, 0.4]], (2, 1, 1))})
    assert len(log.actions) == 3
    assert log.propensity == pytest.approx([0.2, 0.3])


def test_scope_rl_ends_an_episode_at_done_and_cuts_it_at_terminal():
    dataset = {
        "step_per_trajectory": 3,
        "action_type": "continuous",
        "state": np.zeros((6, 1)),
        "action": np.ones((6, 2)),
        "reward": np.arange(6.0),
        "done": np.array([0, 1, 1, 0, 0, 1]),
        "terminal": np.array([0, 0, 1, 0, 0, 1]),
        "pscore": np.full((6, 2), 3.0),
    }
    log = read_log(dataset)
    assert (log.reward.tolist(), log.truncated.tolist()) == ([0, 1, 3, 4, 5], [False, True])
    assert (set(log.propensity), log.continuous_action.shape) == ({9}, (5, 2))
    assert log.settings["notes"] == ["Padding rows after `done` are left out: 1."]


@pytest.mark.parametrize("key", ["action", "action_by_behavior_policy"])
def test_obps_continuous_feedback(key):
    arrays = {key: [0.25, -1.5], "reward": [1, 0], "pscore": [1.7, 0.1], "context": [[1], [2]]}
    log = read_log({"n_rounds": 2, "position": None, **arrays})
    assert (log.continuous_action.tolist(), log.propensity.tolist()) == (
        [[0.25], [-1.5]],
        [1.7, 0.1],
    )
