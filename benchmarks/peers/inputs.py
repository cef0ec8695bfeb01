"""The data that both sides are given."""

import json

import numpy as np

from armor.domains.domain import Domain, Outcomes, numbered_states
from armor.kernel.arrays import draw
from armor.models.counts import END
from armor.tables.write import write_table
from benchmarks.peers.theirs import GRIDWORLD_LOGS, STEPS

_STATES = 100


def _log(shape, actions, rng):
    logger = rng.dirichlet(np.full(actions, 20), _STATES)
    policy = 0.8 * logger + 0.2 * rng.dirichlet(np.ones(actions), _STATES)
    q, state = rng.random((_STATES, actions)), rng.integers(_STATES, size=shape)
    action = draw(logger[state.ravel()], rng.random(state.size)).reshape(shape)
    reward = 1.0 * (rng.random(shape) < q[state, action])
    columns = {"action": action, "reward": reward, "propensity": logger[state, action]}
    return state, columns, policy, q


def sequential(folder, rng):
    state, columns, policy, q = _log((100_000, STEPS), 5, rng)
    np.savez(folder / "sequential.npz", **columns, policy=policy[state], q=q[state])


def process(folder, rng):
    state, columns, policy, q = _log((100_000 * STEPS,), 5, rng)
    episode, step = np.divmod(np.arange(len(state)), STEPS)
    write_table(
        folder / "log.parquet", {"episode": episode, "step": step, "state": state, **columns}
    )
    pairs = dict(zip(("state", "action"), np.divmod(np.arange(policy.size), 5), strict=True))
    write_table(folder / "policy.csv", pairs | {"probability": policy.ravel()})
    write_table(folder / "q.csv", pairs | {"q": q.ravel()})


def one_step(folder, rng):
    state, columns, policy, q = _log((1_000_000,), 10, rng)
    np.savez(folder / "one-step.npz", **columns, policy=policy[state], q=q[state])


def bca(folder, rng):
    np.save(folder / "scores.npy", rng.lognormal(size=100_000))


def anytime(folder, rng):
    state, columns, policy, _ = _log((1_000_000,), 10, rng)
    rows = [columns["propensity"], columns["reward"], policy[state, columns["action"]]]
    (folder / "rows.json").write_text(json.dumps(np.column_stack(rows).tolist()))


def seldonian_gridworld():
    """The Seldonian engine's own: 3 × 3, with a pit beside the goal, and a uniform logger."""
    outcomes = []
    for state in range(9):
        for action, (across, down) in enumerate([(0, -1), (1, 0), (0, 1), (-1, 0)]):
            cell = np.clip(state % 3 + across, 0, 2) + 3 * np.clip(state // 3 + down, 0, 2)
            reward = {7: -1, 8: 1}.get(cell, 0)
            outcomes.append((4 * state + action, 1.0, END if cell == 8 else cell, reward))
    return Domain(
        name="gridworld",
        outcomes=Outcomes.listed(outcomes),
        start=np.eye(1, 9)[0],
        observed=numbered_states(9),
        actions=tuple("0123"),
        logging=np.full((9, 4), 0.25),
        gamma=0.9,
        horizon=100,
        return_range=(-8.1, 0.729),
    )


def gridworld(folder, rng):
    for seed in range(GRIDWORLD_LOGS):
        log = seldonian_gridworld().simulate(1000, int(rng.integers(10**6)))
        state = log.state.columns["state"].numbers.astype(int)
        columns = {name: getattr(log, name) for name in ("episode", "step", "action", "reward")}
        np.savez(
            folder / f"gridworld-{seed}.npz", state=state, propensity=log.propensity, **columns
        )
