"""The share of the possible gain that `improve` delivers on feature states. A keep counts as 0."""

import time
from functools import cache

import numpy as np
from cyclopts import App
from learning_worlds import ONE_STEP, Lifecycle

import armor

app = App()
LIFECYCLE = Lifecycle()
FRESH = 20_000  # rows on which a policy's true value is taken


def chances(policy, states, actions):
    table = np.zeros((len(states), actions))
    table[:, list(policy.actions)] = policy.probabilities(states)
    return table


def timed(frame, state, reading, options):
    start = time.process_time()
    verdict = armor.improve(armor.read_log(frame, state=list(state), **reading), **options)
    return verdict, time.process_time() - start


@cache
def fresh(name):
    return ONE_STEP[name](np.random.default_rng(999), FRESH)


def one_step(name, seed, **options):
    """Against always taking action 0."""
    frame, _ = ONE_STEP[name](np.random.default_rng(seed))
    options |= {"baseline": "always:0", "return_range": (0, 1)}
    verdict, seconds = timed(frame, frame.columns[:-3], {"propensity": "propensity"}, options)
    states, means = fresh(name)
    gains = means - means[:, :1]
    gain = np.sum(chances(verdict.policy, states, means.shape[1]) * gains)
    return gain / gains.max(axis=1).sum(), verdict, seconds


@cache
def lifecycle_values():
    return LIFECYCLE.value(), LIFECYCLE.value(LIFECYCLE.good_rule)


def lifecycle(users, seed, **options):
    """Against the logger."""
    frame = LIFECYCLE.log(np.random.default_rng(seed), users)
    reading = {"episode": "episode", "step": "step", "logging_policy": "columns:p_"}
    options |= {"return_range": (0, LIFECYCLE.days)}
    verdict, seconds = timed(frame, LIFECYCLE.state, reading, options)
    old, best = lifecycle_values()
    new = LIFECYCLE.value(lambda s: chances(verdict.policy, s, 3)) if verdict.adopted else old
    return (new - old) / (best - old), verdict, seconds


WORLDS = {
    **{name: lambda seed, name=name, **more: one_step(name, seed, **more) for name in ONE_STEP},
    "lifecycle": lambda seed, **more: lifecycle(10_000, seed, **more),
    "lifecycle-markov": lambda seed, **more: lifecycle(
        2000, seed, markov=True, approximate=True, **more
    ),
}


@app.default
def table(*worlds: str, logs: int = 40, first_seed: int = 1000, train_share: float | None = None):
    """A row for each of these worlds, or for all."""
    print("| World | Logs | Share of the possible gain | Adopted | A tree | CPU seconds |")
    print("|---|---|---|---|---|---|")
    for name in worlds or WORLDS:
        runs = []
        for seed in range(first_seed, first_seed + logs):
            share, verdict, seconds = WORLDS[name](seed, train_share=train_share)
            is_tree = verdict.adopted and hasattr(verdict.policy, "splits")
            runs.append((share, verdict.adopted, is_tree, seconds))
        shares, adopted, trees, seconds = np.array(runs).T
        print(
            f"| `{name}` | {logs} | {shares.mean():.0%} ± {100 * shares.std() / logs**0.5:.1f} "
            f"| {adopted.mean():.0%} | {trees.mean():.0%} | {np.median(seconds):.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    app()
