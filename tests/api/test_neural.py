"""The neural search on toy tasks whose best policies are known."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import armor
from armor import progress
from armor.models.neural import fitted_values
from armor.tables.columns import Rows
from tests.checks import refused

SHORT = {"search": "neural", "training_steps": 1500}
GRID = {"x": np.linspace(-1, 1, 21)}


def aiming(size=4000, seed=0):
    """The best action is x / 2. The logger aims at 0, and so earns about 0.74."""
    rng = np.random.default_rng(seed)
    x, push = rng.uniform(-1, 1, size), rng.normal(0, 0.3, size)
    reward = np.exp(-2 * (push - x / 2) ** 2)
    return pd.DataFrame({"x": x, "push": push, "reward": reward, "p": norm.pdf(push, 0, 0.3)})


def read(frame, **options):
    return armor.read_log(frame, state="x", action="push", continuous=True, **options)


def worth(policy):
    """Exact, up to the grid."""
    own = policy.distribution(Rows.of(GRID, ["x"]))
    means, spread = own.centre, own.spread
    widening = 1 + 4 * spread[0] ** 2
    return np.mean(np.exp(-2 * (means[:, 0] - GRID["x"] / 2) ** 2 / widening)) / widening**0.5


def investing(episodes=1500):
    """Investing costs 0.2 at once. It pays 1 a step later, but only where x is above 0."""
    rng = np.random.default_rng(0)
    x, invest = rng.uniform(-1, 1, episodes), rng.integers(2, size=(episodes, 2))
    columns = {
        "episode": np.arange(episodes).repeat(2),
        "x": x.repeat(2),
        "stage": np.column_stack([np.zeros(episodes), 1 + invest[:, 0]]).ravel(),
        "action": np.where(invest.ravel(), "invest", "wait"),
        "reward": np.column_stack([-0.2 * invest[:, 0], invest[:, 0] * (x > 0)]).ravel(),
    }
    return armor.read_log(columns, state="x,stage", logging_policy="uniform")


def test_continuous_actions_are_learned_and_certified():
    verdict = armor.improve(read(aiming(), propensity="p"), return_range=(0, 1), **SHORT)
    logger = np.mean(np.exp(-2 * (GRID["x"] / 2) ** 2 / 1.36)) / 1.36**0.5
    assert verdict.adopted
    assert verdict.uncertified is None
    assert 0 < verdict.lower_bound < worth(verdict.policy) - logger


def test_a_delayed_reward_is_learned_and_estimated():
    log = investing()
    verdict = armor.improve(log, return_range=(-0.2, 0.8), **SHORT)
    policy = verdict.policy
    chances = policy.probabilities({"x": [-0.5, 0.5], "stage": [0, 0]})
    assert verdict.adopted
    assert chances[:, policy.actions.index("invest")] == pytest.approx([0, 1], abs=0.3)
    always = armor.read_policy({"action": ["invest"]})
    assert fitted_values(log, always, log.logger, gamma=1) == pytest.approx([0.3, 0.15], abs=0.04)
    found = armor.evaluate(log, always, estimator="neural-fqe").policies[0]
    assert found.estimates["neural-fqe"] == pytest.approx(0.3, abs=0.04)


def test_a_function_that_is_already_best_stays_so():
    verdict = armor.improve(read(aiming()), baseline=lambda state: state / 2, **SHORT)
    assert not verdict.adopted
    assert verdict.uncertified.act(GRID)[:, 0] == pytest.approx(GRID["x"] / 2, abs=0.05)


def test_without_a_test_the_candidate_is_saved_as_uncertified(tmp_path, command):
    aiming().to_csv(tmp_path / "log.csv", index=False)
    reading = ["--state", "x", "--action", "push", "--continuous"]
    options = ["--search", "neural", "--training-steps", 1500, "--out", tmp_path / "out"]
    run = command("improve", tmp_path / "log.csv", *reading, *options)
    assert (run.code, run.out.splitlines()[0]) == (0, "KEEP your policy")
    saved = json.loads((tmp_path / "out/verdict.json").read_text())
    assert (saved["adopted"], saved["lower_bound"], saved["tested"]) == (False, None, False)
    assert saved["estimates"]["candidate"] > saved["estimates"]["baseline"]
    assert "Learning curves" in (tmp_path / "out/report.html").read_text()
    candidate = tmp_path / "out/candidate.npz"
    assert worth(armor.load_policy(candidate)) > 0.93

    applied = command("apply", candidate, tmp_path / "log.csv")
    assert "UNCERTIFIED" in applied.err
    assert applied.out.startswith("x,input_push,reward,p,push\n")
    script = (
        f"import sys, armor; armor.load_policy({str(candidate)!r}).decide({{'x': 0.5}});"
        "assert not {'jax', 'scipy', 'duckdb'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_killed_run_resumes_to_the_same_policy(tmp_path):
    log, stages = read(aiming()), []

    def listen(stage):
        stages.append(stage)
        if "step 750" in stage and stages.count(stage) == 1:
            raise KeyboardInterrupt

    token = progress.listener.set(listen)
    try:
        with pytest.raises(KeyboardInterrupt):
            armor.improve(log, checkpoints=tmp_path, **SHORT)
        resumed = armor.improve(log, checkpoints=tmp_path, **SHORT)
    finally:
        progress.listener.reset(token)
    assert sum("step 675" in stage for stage in stages) == 1
    unbroken = armor.improve(log, **SHORT)
    assert resumed.curves == unbroken.curves
    assert np.array_equal(resumed.uncertified.act(GRID), unbroken.uncertified.act(GRID))


def test_a_clone_is_fitted_to_the_training_part_and_beaten():
    log = read(aiming(), propensity="p")
    verdict = armor.improve(log, baseline="clone", return_range=(0, 1), **SHORT)
    assert (verdict.adopted, verdict.baseline_name) == (True, "a clone of the log")
    assert 0 < verdict.lower_bound < worth(verdict.policy) - worth(verdict.baseline)


def test_demonstrations_may_not_hold_test_episodes():
    log = read(aiming(), propensity="p")
    with pytest.raises(armor.InputError, match="training would see test episodes"):
        armor.improve(log, baseline=read(aiming()[:50]), return_range=(0, 1), **SHORT)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"baseline": "clone"}, "Add --search neural"),
        ({"pessimism": 2}, "Add --search neural"),
        ({"search": "neural", "preset": "papr"}, "Did you mean 'paper'"),
        ({"search": "neural", "markov": True}, "only the default test"),
        ({"search": "neural", "baseline": lambda state: [1, 2]}, "one finite number"),
    ],
)
def test_refusals_name_the_cure(options, words):
    with refused(words):
        armor.improve(read(aiming(200)), **options)
