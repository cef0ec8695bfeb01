"""`improve` and `evaluate` on logs larger than memory, and the cost of each round of tasks.

python -m benchmarks.scale FOLDER [MILLIONS OF ROWS]

The logs stay in FOLDER, so that another run need not simulate them again.
"""

import json
import sys
import time
from collections import Counter
from concurrent.futures import Future
from itertools import count
from pathlib import Path

import armor
from armor.tables.stretches import Stretches
from benchmarks.processes import ARMOR, measured, print_table

DOMAINS = {"marketing": 500_000, "random-mdp": 150_000}  # episodes in each file


def logs(name, folder, rows):
    """The folder of Parquet files, and the options that read them."""
    world, files = armor.domains.named_domain(name), folder / f"{name}-{rows}"
    files.mkdir(parents=True, exist_ok=True)
    for seed in count(len(list(files.glob("*.parquet")))):
        if seed and Stretches.of(files).size >= rows:
            break
        armor.simulate(world, files / f"{seed}.parquet", episodes=DOMAINS[name], seed=seed)
        (files / f"{seed}-logging-policy.csv").unlink()
    options = ["--state", ",".join(world.observed.names), "--return-range", 0, 1]
    return world, files, [*options, "--gamma", world.gamma, "--json"]


def commands(name, folder, rows):
    world, files, options = logs(name, folder, rows)
    size, out = Stretches.of(files).size, folder / "verdict"
    improved = measured(ARMOR, "improve", files, *options, "--out", out)
    evaluated = measured(ARMOR, "evaluate", files, *options, "--policy", out / "policy.npz")
    value = world.value(armor.load_policy(out / "policy.npz"))
    verdict, found = json.loads(improved.output), json.loads(evaluated.output)["policies"][0]
    gain, possible = value - world.value(), world.best_value - world.value()
    answers = (
        f"gain {gain:.4f} of {possible:.4f} possible; bound {verdict['lower_bound']:.4f}",
        f"{found['lower_bound']:.4f} to {found['upper_bound']:.4f}; truth {value:.4f}",
    )
    for job, cost, answer in zip(
        ("improve", "evaluate"), (improved, evaluated), answers, strict=True
    ):
        speed = [
            f"{cost.seconds:.0f}",
            f"{size / cost.seconds / 1e6:.2f}",
            f"{cost.megabytes:,.0f}",
        ]
        yield [f"`{job}`", name, f"{size:,}", *speed, answer]


class Timed:
    """An executor that runs each task at once, and adds up CPU seconds by round."""

    def __init__(self):
        self.seconds = Counter()

    def submit(self, function, item):
        future, started = Future(), time.process_time()
        future.set_result(function(item))
        inner = function.args[0].func if hasattr(function, "args") else function
        self.seconds[inner.__name__] += time.process_time() - started
        return future


def rounds(name, folder, rows):
    world, files, _ = logs(name, folder, rows)
    scan = armor.scan_log(files, state=world.observed.names)
    executor, started = Timed(), time.process_time()
    armor.improve(scan, executor=executor, return_range=(0, 1), gamma=world.gamma)
    rest = time.process_time() - started - executor.seconds.total()
    millions = Stretches.of(files).size / 1e6
    costs = [[task, f"{seconds / millions:.3f}"] for task, seconds in executor.seconds.items()]
    print_table(["Round", "CPU seconds for each million rows"], costs)
    print(f"Outside the tasks: {rest:.1f} CPU seconds")


def parcels(name, folder, rows):
    """Each stretch hands each shard a parcel. With tiny shards, their cost hides the rows'."""
    world, files, _ = logs(name, folder, rows)
    first, count, executor = files / "0.parquet", 400, Timed()
    shard_rows = Stretches.of(first).size // count + 1
    scan = armor.scan_log(first, state=world.observed.names, shard_rows=shard_rows)
    armor.improve(scan, executor=executor, return_range=(0, 1), gamma=world.gamma)
    seconds = executor.seconds["deal"] + executor.seconds["check"]
    print(f"Each parcel: at most {1e6 * seconds / count**2:.0f} CPU µs")


if __name__ == "__main__":
    folder, rows = Path(sys.argv[1]), int(sys.argv[2] if sys.argv[2:] else 100) * 10**6
    header = ["Command", "Log", "Rows", "Seconds", "Million rows a second", "Peak MB", "Answer"]
    print_table(header, (row for name in DOMAINS for row in commands(name, folder, rows)))
    rounds("marketing", folder, rows)
    parcels("marketing", folder, rows)
