"""`improve` on logs that it takes in shards.

python -m benchmarks.scale FOLDER [MILLIONS OF FEATURE ROWS ...]

The logs stay in FOLDER, so that another run need not simulate them again. A million feature rows
take about 90 MB there, and twice that in scratch space.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np

import armor
from benchmarks.learning_worlds import campaign
from benchmarks.processes import ARMOR, measured, print_table

GROUPED_PASS = """
import sys, duckdb
duckdb.execute('''select segment, interest, action, count(*), sum(reward / propensity)
    from read_parquet(?) group by all''', [sys.argv[1]]).fetchall()
"""
MARKETING = armor.domains.named_domain("marketing")


def marketing_file(folder):
    path = folder / "marketing.parquet"
    if not path.exists():
        with TemporaryDirectory() as parts:
            for seed in range(8):
                armor.simulate(MARKETING, f"{parts}/{seed}.parquet", episodes=500_000, seed=seed)
            duckdb.read_parquet(f"{parts}/*.parquet").to_parquet(str(path))
    return path


def campaign_files(folder, millions):
    """A folder of links to the first so many files."""
    (own := folder / f"campaign-{millions}").mkdir(exist_ok=True)
    for seed in range(millions):
        path = folder / f"campaign-{seed}.parquet"
        if not path.exists():
            log = campaign(np.random.default_rng(seed))[0]
            log.to_parquet(path, compression=None, use_dictionary=["region", "propensity"])
        if not (link := own / f"{seed}.parquet").exists():
            link.hardlink_to(path)
    return own


def improved(log, *options):
    with TemporaryDirectory() as out:
        words = [log, *options, "--return-range", 0, 1, "--json", "--out", f"{out}/verdict"]
        cost = measured(ARMOR, "improve", *words)
        adopted = json.loads(cost.output)["adopted"]
        return cost, armor.load_policy(f"{out}/verdict/policy.npz") if adopted else None


def row(work, rows, cost, share=None):
    figures = f"{cost.seconds:.3g}", f"{cost.cpu_seconds:.3g}", f"{cost.megabytes:,.0f}"
    return work, f"{rows:,}", *figures, "" if share is None else f"{share:.0%}"


def marketing_rows(folder):
    path = marketing_file(folder)
    rows = len(duckdb.read_parquet(str(path)))
    grouped = min(measured(sys.executable, "-c", GROUPED_PASS, path) for _ in range(3))
    yield row("One grouped pass by DuckDB over `marketing`", rows, grouped)
    runs = [improved(path, "--state", "segment,interest") for _ in range(3)]
    cost, policy = min(runs, key=lambda run: run[0])
    gain, possible = (
        v - MARKETING.value() for v in (MARKETING.value(policy), MARKETING.best_value)
    )
    yield row("`improve` on `marketing`", rows, cost, gain / possible)


def campaign_row(folder, millions):
    options = ["--state", "x*,region", "--baseline", "always:0"]
    cost, policy = improved(campaign_files(folder, millions), *options)
    fresh, means = campaign(np.random.default_rng(10**6), 100_000)
    gains, gain = means - means[:, :1], 0.0
    if policy:
        gain = np.sum(policy.probabilities(fresh) * gains[:, list(policy.actions)])
    return row("`improve` on `campaign`", millions * 10**6, cost, gain / gains.max(axis=1).sum())


def results(folder, sizes):
    folder.mkdir(parents=True, exist_ok=True)
    yield from marketing_rows(folder)
    for millions in sizes:
        yield campaign_row(folder, millions)


if __name__ == "__main__":
    header = ["Work", "Rows", "Seconds", "CPU seconds", "Peak MB", "Share of the possible gain"]
    print_table(header, results(Path(sys.argv[1]), map(int, sys.argv[2:] or [3, 10, 100])))
