import json
import shlex

import numpy as np
import pandas as pd
import pytest

import armor
from armor.cli.main import app
from tests.checks import refused


def test_a_log_has_true_propensities_and_a_command_that_parses(tmp_path):
    left = {"action": [0]}
    trial = armor.simulate("CartPole-v1", tmp_path / "log.csv", episodes=40, policy=left, noise=0.4)
    log = armor.read_log(tmp_path / "log.csv", state="obs_*", next_state="next_obs_*")
    assert np.array_equal(log.propensity.round(9), np.where(log.action == 0, 0.8, 0.2))
    assert (log.episodes, log.steps, trial.value) == (40, trial.steps, log.steps / 40)
    assert app.parse_args(shlex.split(trial.command)[1:])[1].arguments["reading"].state == "obs_*"


def test_continuous_actions_log_densities_and_time_limits(tmp_path):
    armor.simulate("Pendulum-v1", tmp_path / "log.csv", episodes=2)
    log = pd.read_csv(tmp_path / "log.csv")
    assert set(log.propensity) == {0.25}
    assert log.step[log.truncated == 1].tolist() == [199, 199]
    assert np.array_equal(log.obs_0[1:200], log.next_obs_0[:199])


def test_a_policy_is_scored_without_a_log(tmp_path, command):
    (tmp_path / "up.csv").write_text("action\n3\n")
    run = command("simulate", "FrozenLake-v1", "--policy", tmp_path / "up.csv", "--json")
    scored = json.loads(run.out)  # going up never leaves the top row, so never ends
    assert (scored["value"], scored["steps"]) == (0, 100 * 100)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("Nowhere-v0", {}, "cannot make"),
        ("CartPole-v1", {"policy": {"action": [7]}}, "does not fit"),
        ("CartPole-v1", {"noise": 2}, "--noise"),
    ],
)
def test_refusals(name, options, words):
    with refused(words):
        armor.simulate(name, episodes=2, **options)
