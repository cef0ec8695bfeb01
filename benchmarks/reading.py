"""The time to open a log's file and convert every column. Run: python -m benchmarks.reading"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.processes import measured, print_table

READ = """
import sys, time
from armor.tables.ids import hashes_of, ranks_of
from armor.tables.read import open_table
started = time.process_time()
table = open_table(sys.argv[1])
for name in table.names:
    if name in ("step", "propensity", "reward"):
        table.numbers(name)
    elif (column := table.column(name)) and name == "episode":
        ranks_of(column), hashes_of(column)
print(time.process_time() - started)
"""


def logs(rows, rng):
    steps = {
        "action": rng.choice(["email", "call", "none"], rows),
        "propensity": np.full(rows, 1 / 3),
        "reward": rng.integers(0, 2, rows),
    }
    region, place = rng.choice(list("abcdefgh"), rows), np.arange(rows)
    yield "A table", {"episode": place // 4, "step": place % 4, "region": region, **steps}
    yield "Text ids", {"episode": [rng.bytes(16).hex() for _ in place], "region": region, **steps}
    yield "20 features", {**{f"x{k}": rng.normal(size=rows) for k in range(20)}, **steps}


def cost(path):
    runs = [measured(sys.executable, "-c", READ, path) for _ in range(3)]
    return f"{min(float(run.output) for run in runs):.2f} s, {runs[0].megabytes:.0f} MB"


def results(folder):
    for rows in (2000, 1_000_000):
        for name, columns in logs(rows, np.random.default_rng(1)):
            pl.DataFrame(columns).write_csv(folder / "log.csv")
            pl.DataFrame(columns).write_parquet(folder / "log.parquet")
            yield name, f"{rows:,}", cost(folder / "log.csv"), cost(folder / "log.parquet")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print_table(["Log", "Rows", "CSV", "Parquet"], results(Path(scratch)))
