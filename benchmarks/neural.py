"""Neural ARMOR against d3rlpy, against its own ablation, and for speed.

python -m benchmarks.neural CACHE peer scores robust speed report

Each run leaves a small file in CACHE, so that a benchmark can be stopped and taken up again.
"""

import json
import subprocess
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import cyclopts
import jax
import numpy as np

import armor
from armor.logs.question import Question
from armor.models.neural.networks import keys_from
from armor.models.neural.space import Space
from armor.models.neural.transitions import Transitions
from armor.search.neural import Neural, game, training
from armor.search.neural.settings import PRESETS
from armor.search.task import Task
from benchmarks.neural_tasks import SEEDS, TASKS, load, logged_returns, returns
from benchmarks.peers.environments import python_for
from benchmarks.processes import print_table

PESSIMISMS = (0.1, 1.0, 10.0, 100.0)


def as_log(arrays):
    last = arrays["terminals"] | arrays["timeouts"]
    actions = arrays["actions"].reshape(len(last), -1)
    columns = {
        "episode": np.cumsum(last) - last,
        "obs": arrays["observations"],
        "action": actions,
        "reward": arrays["rewards"].ravel(),
        "truncated": arrays["timeouts"],
    }
    continuous = actions.dtype.kind == "f"
    return armor.read_log(columns, state="obs_*", action="action_*", continuous=continuous)


def score(task, policy, **options):
    rng = np.random.default_rng(0)
    return returns(task, lambda seen: policy.act(seen, rng), **options)


def cached(path, work, *arguments):
    if not path.exists():
        path.write_text(json.dumps(work(*arguments)))


def peer(cache):
    subprocess.run([python_for("d3rlpy"), "-m", "benchmarks.neural_peer", cache], check=True)


def scores(cache, seeds):
    def run(task, seed):
        arrays = load(task, cache)
        log = as_log(arrays)
        jax.clear_caches()  # so that every run pays for compiling
        started = time.process_time()
        learned = Neural().train(Task(log, log.logger, Question(seed=seed)))
        seconds = time.process_time() - started
        clone = learned.reference
        if log.continuous_action is not None:
            clone = replace(clone, spread=0 * clone.spread)
        return {
            "seconds": seconds,
            "return": score(task, learned.policy).mean(),
            "clone": score(task, clone).mean(),
            "log": float(logged_returns(arrays).mean()),
        }

    for seed in seeds:
        for task in TASKS:
            cached(cache / f"ARMOR-{task}-{seed}.json", run, task, seed)


def robust(cache, seeds, task="HalfCheetah"):
    """The log is of a policy drowned in noise. The baseline is a clone of ten good episodes."""
    log = as_log(load(task, cache, noise=1.0, steps=50_000))
    shown = as_log(load(task, cache, noise=0.05, steps=10_000))

    def run(baseline, seed, pessimism, absolute):
        settings = Neural(pessimism=pessimism, absolute=absolute)
        learned = settings.train(Task(log, baseline, Question(seed=seed)), shown)
        return {"return": score(task, learned.policy).mean()}

    for seed in seeds:
        baseline = Neural().clone(shown, seed=seed, beside=log)
        steady = replace(baseline, spread=0 * baseline.spread)
        cached(cache / f"baseline-{seed}.json", lambda p: {"return": score(task, p).mean()}, steady)
        for pessimism in PESSIMISMS:
            for name in ("relative", "absolute"):
                arguments = (baseline, seed, pessimism, name == "absolute")
                cached(cache / f"{name}-{pessimism:g}-{seed}.json", run, *arguments)


def speed(cache, steps=300):
    """Steps per CPU second at the sizes of d3rlpy's CQL, which the model is given too."""
    log, rng = as_log(load("HalfCheetah", cache)), np.random.default_rng(0)
    sizes = replace(PRESETS["small"], hidden=(256, 256), model_hidden=(256, 256), batch=256)
    space = Space.of([log])
    network = training.new_network(rng, space.inputs, sizes.hidden, space.outputs)
    data = Transitions.of(log, space, 0.99)
    rules = training.set_up(Neural(), space.policy(network), data, [data.steps.state], 0.99)
    state, keys = training.opening(rules, sizes, rng), keys_from(rng, steps, 4)
    play = game.play.lower(rules, state, keys).compile()
    started = time.process_time()
    jax.block_until_ready(play(rules, state, keys))
    seconds = time.process_time() - started
    (cache / "speed-0.json").write_text(json.dumps({"steps": steps, "seconds": seconds}))


def report(cache):
    def runs(name, key="return"):
        paths = sorted(cache.glob(f"{name}-[0-9].json"))
        return np.array([json.loads(path.read_text())[key] for path in paths])

    def cell(values):
        if len(values) < 2:
            return f"{values[0]:,.0f}" if len(values) else ""
        return f"{values.mean():,.0f} ± {values.std(ddof=1) / np.sqrt(len(values)):,.0f}"

    peers, rows = ("TD3+BC", "IQL", "DiscreteCQL"), []
    peers = [peer for peer in peers if any(len(runs(f"{peer}-{task}")) for task in TASKS)]
    for task in TASKS:
        ours = [runs(f"ARMOR-{task}", key) for key in ("log", "clone", "return", "seconds")]
        rows.append([task, *map(cell, ours + [runs(f"{peer}-{task}") for peer in peers])])
    print_table(["Task", "The log", "A clone, without noise", "ARMOR", "Its seconds", *peers], rows)
    if len(runs("baseline")):
        print(f"A baseline that the log does not cover scores {cell(runs('baseline'))}.\n")
        rows = [
            [name, *(cell(runs(f"{name}-{each:g}")) for each in PESSIMISMS)]
            for name in ("relative", "absolute")
        ]
        print_table(["`--pessimism`", *(f"{each:g}" for each in PESSIMISMS)], rows)
    for name, learner in ("speed", "ARMOR"), ("CQL-HalfCheetah", "d3rlpy's CQL"):
        for rate in runs(name, "steps") / runs(name, "seconds"):
            print(f"With layers of 2 × 256, {learner} takes {rate:.0f} gradient steps a second.")


def main(cache: Path, *parts: str, seeds: int = len(SEEDS)):
    """Run these parts, ARMOR's with this many seeds."""
    cache.mkdir(parents=True, exist_ok=True)
    seeded = {part.__name__: partial(part, seeds=SEEDS[:seeds]) for part in (scores, robust)}
    for part in parts:
        {"peer": peer, "speed": speed, "report": report, **seeded}[part](cache)


if __name__ == "__main__":
    cyclopts.run(main)
