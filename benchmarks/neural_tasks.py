"""The logs and the scoring that both sides of the neural benchmark share. Nothing from ARMOR."""

import os
from pathlib import Path

import gymnasium
import h5py
import numpy as np

# Environment, its step limit, scoring episodes, and the returns that count as 0 and 100.
# The MuJoCo ends are D4RL's; the others are a random policy's return and about the best possible.
TASKS = {
    "CartPole": ("CartPole-v1", 200, 100, (22, 200)),
    "Pendulum": ("Pendulum-v1", 200, 200, (-1230, -140)),
    "Hopper": ("Hopper-v5", 1000, 20, (-20, 3234)),
    "HalfCheetah": ("HalfCheetah-v5", 1000, 10, (-280, 12135)),
}
SEEDS = (0, 1, 2)
_FIRST_SCORING_SEED = 10**6


def load(task, cache, noise=0.2, steps=100_000, seed=0):
    """Flat arrays: observations, actions, rewards, terminals and timeouts."""
    if task in ("CartPole", "Pendulum"):
        return _public(task)
    path = Path(cache) / f"{task}-{noise}-{steps}-{seed}.npz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, **_collect(task, noise, steps, seed))
    return dict(np.load(path))


def _public(task):
    path = Path(os.environ["ARMOR_DATA"], "formats", "d3rlpy", f"{task.lower()}_v1.1.0.h5")
    with h5py.File(path) as file:
        log = {name: file[name][:] for name in ("observations", "actions", "rewards")}
        last, ended = file["episode_terminals"][:] > 0, file["terminals"][:] > 0
    return {**log, "terminals": last & ended, "timeouts": last & ~ended}


def linear_policy(task):
    saved = np.load(Path(os.environ["ARMOR_DATA"], "data", "mujoco-policies", f"{task}.npz"))
    matrix, mean, std = saved["matrix"], saved["mean"], saved["std"]
    return lambda observations: np.clip((observations - mean) / std @ matrix.T, -1, 1)


def _collect(task, noise, steps, seed):
    policy, rng, rows = linear_policy(task), np.random.default_rng(seed), []
    environment = gymnasium.make(TASKS[task][0])
    while len(rows) < steps:
        observation, _ = environment.reset(seed=int(rng.integers(_FIRST_SCORING_SEED)))
        ended = cut = False
        while not (ended or cut):
            action = np.clip(rng.normal(policy(observation), noise), -1, 1)
            following, reward, ended, cut, _ = environment.step(action)
            rows.append((observation, action, reward, ended, cut and not ended))
            observation = following
    names = ("observations", "actions", "rewards", "terminals", "timeouts")
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


def logged_returns(log):
    ends = np.flatnonzero(log["terminals"] | log["timeouts"]) + 1
    return np.add.reduceat(log["rewards"].ravel(), np.append(0, ends[:-1]))


def returns(task, act, first_seed=_FIRST_SCORING_SEED):
    """The returns of `act`, a function of stacked observations, from the same starts each time."""
    name, limit, episodes, _ = TASKS[task]
    running = {place: gymnasium.make(name, max_episode_steps=limit) for place in range(episodes)}
    seen = np.array([each.reset(seed=first_seed + place)[0] for place, each in running.items()])
    totals = np.zeros(episodes)
    while running:
        places = list(running)
        for place, action in zip(places, act(seen[places]), strict=True):
            seen[place], reward, ended, cut, _ = running[place].step(action)
            totals[place] += reward
            if ended or cut:
                del running[place]
    return totals
