"""How much our defaults gain, and how often they adopt falsely, beside the published methods.

    ARMOR_DATA=... python -m benchmarks.improvement [PART ...] [--logs N] [--cache DIR]

With a cache, an interrupted run resumes. Delete a method's files from it when that method changes.
"""

import json
import re
import sys
from argparse import ArgumentParser
from dataclasses import astuple, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from armor.api.trials import Trial
from benchmarks.improvement_cells import PARTS


def trials_of(cell, cache):
    """The cell's trials, of which only those missing from the cache are run."""
    path, began = cache / f"{cell.name}.jsonl", process_time()
    lines = path.read_text().splitlines() if path.exists() else []
    done = {seed: Trial(*trial) for seed, *trial in map(json.loads, lines)}
    missing = [seed for seed in cell.seeds if seed not in done]
    for seed in missing:
        done[seed] = cell.trial(seed)
        with path.open("a") as file:
            print(json.dumps([seed, *astuple(done[seed])]), file=file)
    trials = [done[seed] for seed in cell.seeds]
    if missing:
        adopted, seconds = sum(trial.adopted for trial in trials), process_time() - began
        print(f"{cell.name}: {adopted} of {cell.logs} adopted, {seconds:.0f} s", file=sys.stderr)
    return trials


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--logs", type=int, default=1000, help="the most logs in a cell")
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--charts", type=Path, help="the folder for the charts")
    parser.add_argument("--only", help="just fill the cache, for cells whose name has this pattern")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        cache = given.cache or Path(scratch)
        cache.mkdir(parents=True, exist_ok=True)
        for part in given.parts or PARTS:
            cells = [cell for cell in PARTS[part]() if re.search(given.only or "", cell.name)]
            cells = [replace(cell, logs=min(cell.logs, given.logs)) for cell in cells]
            results = {cell: trials_of(cell, cache) for cell in cells}
            if not given.only:
                from benchmarks.improvement_report import REPORTS

                REPORTS[part](results, given.charts)


if __name__ == "__main__":
    main()
