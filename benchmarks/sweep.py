"""Every command, estimator, bound, search and reader, at three sizes and in four shapes.

python -m benchmarks.sweep [PATTERN]

It prints seconds, and how much they grow from the usual size to ten times that.
"""

import re
import sys
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import polars as pl

import armor
from armor.bounds import BOUNDS
from armor.domains.random_mdp import random_mdp
from armor.estimators.prepared import PreparedLog
from armor.estimators.registry import ESTIMATORS, estimates
from armor.estimators.settings import Methods
from armor.estimators.target import Target
from armor.policies.read import write_policy_table
from armor.search import SEARCHES, Task
from benchmarks.processes import ARMOR, measured, print_table

ROWS = (10_000, 100_000, 1_000_000)
SHAPES = {
    "usual": {"states": 50, "actions": 4},
    "long episodes": {"states": 50, "actions": 4, "steps": 1000},
    "many actions": {"states": 50, "actions": 100},
    "many states": {"states": 5000, "actions": 4},
}
DECLARED = ["--gamma", 0.95, "--return-range", 0, 20]
_scratch = TemporaryDirectory()


def seconds(work):
    started = perf_counter()
    work()
    return perf_counter() - started


@cache
def world(shape):
    return random_mdp(11, states=SHAPES[shape]["states"], actions=SHAPES[shape]["actions"])


@cache
def frame(shape, rows):
    """Short episodes are cut off at 10 steps. Long ones are many short ones in a row."""
    log = world(shape).simulate(rows // 5, seed=5, cut_at=10)
    steps = SHAPES[shape].get("steps", 10)
    episode, step = np.divmod(np.arange(rows), steps)
    kept = np.arange(rows) % log.steps
    state = log.state.columns["state"].numbers.astype(int)
    columns = {"state": state, "action": log.action, "reward": log.reward}
    columns = {name: values[kept] for name, values in columns.items()}
    return pl.DataFrame(
        {"episode": episode, "step": step, **columns, "propensity": log.propensity[kept]}
    )


@cache
def file(shape, rows, kind="csv"):
    path = Path(_scratch.name, f"{shape}-{rows}.{kind}")
    writer = {"jsonl": "ndjson", "arrow": "ipc", "xlsx": "excel"}.get(kind, kind)
    getattr(frame(shape, rows), f"write_{writer}")(path)
    return path


@cache
def policy_file(shape):
    path = Path(_scratch.name, f"{shape}-policy.csv")
    domain = world(shape)
    write_policy_table(path, domain.policy(0.9 * domain.logging + 0.1 / len(domain.actions)))
    return path


def log_of(shape, rows):
    return armor.read_log(frame(shape, rows))


def question():
    return replace(world("usual").question, return_range=(0, 20), reward_range=None)


def api(job, shape, rows):
    log, policy = log_of(shape, rows), policy_file(shape)
    declared = {"gamma": 0.95, "return_range": (0, 20)}
    markov = {"markov": True, "baseline": policy, "gamma": 0.95, "reward_range": (0, 1)}
    works = {
        "improve": partial(armor.improve, log, **declared),
        "improve --approximate": partial(armor.improve, log, approximate=True, **declared),
        "improve --markov": partial(armor.improve, log, horizon=int(log.lengths.max()), **markov),
        "evaluate": partial(armor.evaluate, log, policy, **declared),
        "monitor": partial(armor.monitor, log, policy, **declared),
        "apply": partial(armor.apply, policy, frame(shape, rows)),
        "inspect": partial(armor.inspect, frame(shape, rows)),
    }
    return seconds(works[job])


def command(job, rows):
    log, policy, out = (
        file("usual", rows),
        policy_file("usual"),
        Path(_scratch.name, job + str(rows)),
    )
    words = {
        "improve": [log, *DECLARED, "--out", out],
        "round": [log, *DECLARED, "--out", out],
        "evaluate": [log, *DECLARED, "--policy", policy, "--out", out],
        "monitor": [log, *DECLARED, "--policy", policy],
        "apply": [policy, log, "--out", out.with_suffix(".csv")],
        "inspect": [log],
        "simulate": ["marketing", "--episodes", rows // 4, "--out", out.with_suffix(".csv")],
        "audit": ["marketing", "--episodes", rows // 40, "--trials", 10, "--method", "default"],
    }
    return measured(ARMOR, job, *words[job]).seconds


def estimator(name, rows):
    log, policy = log_of("usual", rows), armor.read_policy(policy_file("usual"))
    target = Target(PreparedLog.of(log, question(), Methods(), [policy]), name, policy)
    return seconds(partial(estimates, target, [name]))


def bound(name, rows):
    scores = np.random.default_rng(0).beta(2, 5, rows)
    return seconds(partial(BOUNDS[name].lower, scores, floor=0, ceiling=1))


def search(name, rows):
    log = log_of("usual", rows)
    return seconds(partial(SEARCHES[name], Task(log, log.logger, question(), log.episodes)))


def reader(kind, rows):
    frames = {"polars": lambda: frame("usual", rows), "pandas": frame("usual", rows).to_pandas}
    source = frames[kind]() if kind in frames else file("usual", rows, kind)
    return seconds(partial(armor.read_log, source))


def works():
    jobs = ("improve", "improve --approximate", "improve --markov", "evaluate", "monitor")
    for job in (*jobs, "apply", "inspect"):
        for shape in SHAPES:
            yield f"API {job}, {shape}", partial(api, job, shape)
    commands = ("improve", "round", "evaluate", "monitor", "apply", "inspect", "simulate", "audit")
    kinds = ("csv", "parquet", "jsonl", "arrow", "xlsx", "pandas", "polars")
    for time, names in (
        (command, commands),
        (estimator, [name for name in ESTIMATORS if name not in ("options", "neural-fqe")]),
        (bound, BOUNDS),
        (search, SEARCHES),
        (reader, kinds),
    ):
        for name in names:
            yield f"{time.__name__} {name}", partial(time, name)


def timed(name, work):
    sizes = [rows // 10 for rows in ROWS] if "xlsx" in name else ROWS  # a sheet holds no more
    if not name.startswith("command"):
        work(sizes[0])  # loads what it imports
    times = list(map(work, sizes))
    return [name, *(f"{each:.3f}" for each in times), f"{times[2] / max(times[1], 1e-3):.0f}×"]


if __name__ == "__main__":
    pattern = sys.argv[1] if sys.argv[1:] else ""
    chosen = (timed(name, work) for name, work in works() if re.search(pattern, name))
    print_table(["Work", *(f"{rows:,} rows" for rows in ROWS), "Growth"], chosen)
    for words in (["--help"], ["improve", "--help"], ["demo"]):
        fastest = min(measured(ARMOR, *words).seconds for _ in range(5))
        print(f"armor {' '.join(words)}: {fastest:.2f} s")
