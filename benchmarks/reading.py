"""How fast logs are read: `python -m benchmarks.reading [ROWS]`. Prints CPU seconds."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd
import polars as pl

from armor import read_log


def logs(rows: int) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)
    one_step = pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "region": rng.choice(["north", "south", "east", "west"], rows),
            "action": rng.choice(["none", "email", "call", "letter"], rows),
            "reward": rng.random(rows),
            "propensity": 0.25,
        }
    )
    episode, step = np.divmod(rng.permutation(rows), 10)
    ids = np.array([f"user-{number:016x}" for number in rng.integers(2**62, size=rows)])
    return {
        "one step": one_step,
        "10 steps, numeric ids, shuffled": one_step.assign(episode=episode, step=step),
        "10 steps, text ids, shuffled": one_step.assign(episode=ids[episode], step=step),
        "a text id for every row": one_step.assign(episode=ids),
    }


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = process_time()
        work()
        times.append(process_time() - start)
    return min(times)


def main(rows: int = 1_000_000) -> None:
    print("| Log | Parquet | CSV | pandas | Polars | `pandas.read_csv` alone |")
    print("|---" * 6 + "|")
    with TemporaryDirectory() as folder:
        parquet, csv = Path(folder, "log.parquet"), Path(folder, "log.csv")
        for name, frame in logs(rows).items():
            frame.to_parquet(parquet)
            pl.from_pandas(frame).write_csv(csv)
            sources = (parquet, csv, frame, pl.from_pandas(frame))
            works = [partial(read_log, source, state="age,region") for source in sources]
            times = map(seconds, [*works, partial(pd.read_csv, csv)])
            print(f"| {name} | {' | '.join(f'{time:.2f}' for time in times)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
