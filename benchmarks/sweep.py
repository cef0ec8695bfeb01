"""Every job and mode along every axis, at one size and at ten times that.

python -m benchmarks.sweep [PATTERN]

PATTERN picks cells by names such as "API improve --markov, actions" or "bound cut, rows". A cell
has the CPU seconds at the larger size, and their growth from the smaller.
"""

import re
import sys
from contextlib import suppress
from functools import cache, partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import NamedTuple

import numpy as np
import polars as pl

import armor
from armor.bounds import BOUNDS
from armor.estimators.registry import ESTIMATORS
from armor.search import SEARCHES
from benchmarks.processes import ARMOR, measured, print_table


class Shape(NamedTuple):
    rows: int = 20_000
    columns: int = 0  # continuous ones
    labels: int = 50
    actions: int = 4
    steps: int = 1
    clusters: int = 0


AXES = {
    "rows": (Shape(rows=20_000, steps=4), Shape(rows=200_000, steps=4)),
    "feature rows": (Shape(rows=20_000, columns=10), Shape(rows=200_000, columns=10)),
    "columns": (Shape(columns=50), Shape(columns=500)),
    "labels": (Shape(labels=500), Shape(labels=5000)),
    "actions": (Shape(actions=1000), Shape(actions=10_000)),
    "steps": (Shape(rows=2000, steps=20), Shape(rows=20_000, steps=200)),
    "clusters": (Shape(clusters=2000), Shape(rows=200_000, clusters=20_000)),
}
HEADINGS = (
    *("200,000 rows", "200,000 rows of 10 features", "500 features", "5,000 labels"),
    *("10,000 actions", "100 episodes of 200 steps", "20,000 clusters of 10"),
)
MODES = {
    "": {},
    "--approximate": {"approximate": True},
    "--markov": {"markov": True, "baseline": "uniform"},
    "--markov --approximate": {"markov": True, "approximate": True, "baseline": "uniform"},
    "--confounding": {"approximate": True, "confounding": 1.2},
    "--candidate": {"candidate": "always:1"},
    "--time": {"time": "moment"},
    "--wait": {"time": "moment", "wait": 100},
    "--adjust": {"approximate": True, "adjust": "age"},
    "--weight": {"weight": "size", "max_weight": 2},
    "--count": {"count": "size"},
    "--price --budget": {"price": "1=0.01", "budget": [("1", 100)]},
    "--cap": {"cap": 0.5},
    "--by --protect": {"by": "region", "protect": [("region", 0.2)]},
    "--guardrail": {"guardrail": [("complaint", "lower", 0, 1, 0.1)]},
    "--missing-reward": {"reward": "patchy", "missing_reward": "worst"},
    "--min-propensity": {"min_propensity": 1e-4},
    "--shard-rows": {"shard_rows": 4000},
}
JOBS = {
    "improve": MODES,
    "evaluate": [mode for mode in MODES if not re.search("cand|guard|markov --app", mode)],
    "monitor": [mode for mode in MODES if not re.search("cand|markov|app|conf|adj", mode)],
    **{job: [""] for job in ("plan", "round", "apply", "inspect")},
}
FORMATS = {"csv": "csv", "parquet": "parquet", "jsonl": "ndjson", "arrow": "ipc", "xlsx": "excel"}
_scratch, _outputs = TemporaryDirectory(), count()


@cache
def frame(shape):
    """A uniform logger. Odd actions do better, and returns lie in [0, 1]."""
    rng, rows = np.random.default_rng(0), shape.rows
    episode, step = np.divmod(np.arange(rows), shape.steps)
    action = rng.integers(shape.actions, size=rows)
    state = rng.integers(shape.labels, size=rows)
    reward = (rng.random(rows) < 0.3 + 0.3 * (action % 2 == state % 2)) / shape.steps
    columns = {
        **({"episode": episode, "step": step} if shape.steps > 1 else {}),
        "state": np.char.add("s", state.astype(str)),
        **{f"x{place}": rng.normal(size=rows) for place in range(shape.columns)},
        "action": action,
        "reward": np.floor(reward * 2**20) / 2**20,
        "propensity": np.full(rows, 1 / shape.actions),
        "moment": np.arange(rows) + 1 / 3,
        "age": rng.normal(size=rows),
        "size": 1 + episode % 2,
        "region": np.array(["north", "south", "west"])[episode % 3],
        "complaint": (step == 0) * (rng.random(rows) < 0.05) * 1,
    }
    columns["patchy"] = np.where(rng.random(rows) < 0.001, np.nan, columns["reward"])
    return pl.DataFrame(columns | ({"home": episode % shape.clusters} if shape.clusters else {}))


@cache
def file(shape, kind="parquet"):
    path = Path(_scratch.name, f"{'-'.join(map(str, shape))}.{kind}")
    getattr(frame(shape), f"write_{FORMATS[kind]}")(path)
    return path


@cache
def policy_file(labels):
    path, state = Path(_scratch.name, f"policy-{labels}.csv"), np.arange(labels)
    table = {"state": np.char.add("s", state.astype(str)), "action": state % 2, "probability": 1}
    pl.DataFrame(table).write_csv(path)
    return path


def reading(shape):
    state = ",".join(["state", *(f"x{place}" for place in range(shape.columns))])
    clusters = {"cluster": "home", "max_cluster_size": 20} if shape.clusters else {}
    return {"state": state, **clusters}


def arguments(job, shape, options):
    """The same for the function and for the command."""
    log, policy = file(shape), policy_file(shape.labels)
    out = Path(_scratch.name, f"out-{next(_outputs)}")
    if job == "apply":
        return [policy, log], {"out": out.with_suffix(".parquet")}
    if job == "inspect":
        return [log], {}
    options = {**reading(shape), "return_range": (0, 1), "horizon": shape.steps, **options}
    own = {"evaluate": {"policy": policy}, "monitor": {"policy": policy}, "round": {"out": out}}
    return [log], options | own.get(job, {}) | ({"effect": 0.01} if job == "plan" else {})


def seconds(work):
    started = process_time()
    work()
    return process_time() - started


def api(job, options, shape):
    given, keywords = arguments(job, shape, options)
    if job == "round":
        return seconds(partial(armor.next_round, *given, keywords.pop("out"), **keywords))
    return seconds(partial(getattr(armor, job), *given, **keywords))


def command(job, options, shape):
    words, keywords = arguments(job, shape, options)
    for name, value in keywords.items():
        for each in value if isinstance(value, list) else [value]:
            values = each if isinstance(each, tuple) else [each] * (each is not True)
            words += [f"--{name.replace('_', '-')}", *values]
    return measured(ARMOR, job, *words).cpu_seconds


def simulating(job, shape):
    words = {
        "simulate": ["--episodes", shape.rows, "--out", Path(_scratch.name, f"{shape.rows}.csv")],
        "audit": ["--episodes", shape.rows // 40, "--trials", 10, "--method", "default"],
    }
    return measured(ARMOR, job, "marketing", *words[job]).cpu_seconds


def bound(name, shape):
    scores = np.random.default_rng(0).beta(2, 5, shape.rows)
    return seconds(partial(BOUNDS[name].lower, scores, floor=0, ceiling=1))


def reader(kind, shape):
    frames = {"polars": lambda: frame(shape), "pandas": frame(shape).to_pandas}
    source = frames[kind]() if kind in frames else file(shape, kind)
    return seconds(partial(armor.read_log, source, **reading(shape)))


def works():
    """Each name, what times it on a shape, and its axes."""
    for way, time in (("API", api), ("command", command)):
        for job, modes in JOBS.items():
            for mode in modes:
                yield f"{way} {job} {mode}".strip(), partial(time, job, MODES[mode]), AXES
    for job in ("simulate", "audit"):
        yield f"command {job}", partial(simulating, job), ["rows"]
    for name in [name for name in ESTIMATORS if name not in ("options", "neural-fqe")]:
        yield f"estimator {name}", partial(api, "evaluate", {"estimator": name}), AXES
    for name in SEARCHES:
        yield f"search {name}", partial(api, "improve", {"search": name}), AXES
    for name in BOUNDS:
        yield f"bound {name}", partial(bound, name), ["rows"]
    for kind in (*FORMATS, "pandas", "polars"):
        yield f"reader {kind}", partial(reader, kind), ["rows", "feature rows"]


def timed(work, axis):
    try:
        small, large = map(work, AXES[axis])
    except (armor.InputError, RuntimeError) as error:
        if "Traceback" in str(error):
            raise
        print(f"{axis}: {str(error)[-300:]}", file=sys.stderr)
        return "refused"
    return f"{large:.2f} ({large / max(small, 1e-3):.1f}×)"


def results(pattern):
    for name, work, axes in works():
        if chosen := [axis for axis in axes if re.search(pattern, f"{name}, {axis}")]:
            if not name.startswith("command"):
                with suppress(armor.InputError):
                    work(Shape(rows=2000, columns=1))  # loads what it imports
            yield f"`{name}`", *(timed(work, axis) if axis in chosen else "" for axis in AXES)


if __name__ == "__main__":
    print_table(["Work", *HEADINGS], results("".join(sys.argv[1:])))
