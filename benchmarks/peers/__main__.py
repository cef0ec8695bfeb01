"""ARMOR beside its peers, on the same data: `python -m benchmarks.peers [CASE ...]`.

Each peer is installed under build/peers on first use. The run fails if answers disagree.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.peers import inputs
from benchmarks.peers.environments import python_for
from benchmarks.processes import ARMOR, measured, print_table

LABELS = {"sequential": "100,000 × 20 steps", "one_step": "1,000,000 rows"}


def side(python, module, case, folder):
    cost = measured(python, "-m", f"benchmarks.peers.{module}", case, folder)
    return json.loads(cost.output.splitlines()[-1]), cost.megabytes


def both(case, peer, folder):
    """For each piece of work: its name, both answers, both times, and both peaks of memory."""
    theirs, their_memory = side(
        python_for(peer) if peer else sys.executable, "theirs", case, folder
    )
    ours, our_memory = side(sys.executable, "ours", case, folder)
    for name, own in ours.items():
        answers, times = ((own[key], theirs[name][key]) for key in ("answer", "seconds"))
        yield name, answers, times, (our_memory, their_memory)


def row(work, peer, times, memory, remark=""):
    ratio, peaks = f"{times[1] / times[0]:.1f}×", " / ".join(f"{peak:,.0f}" for peak in memory)
    return [work, peer, *(f"{seconds:.3g}" for seconds in times), ratio, peaks, remark]


def estimators(case, peer, folder):
    for name, answers, times, memory in both(case, peer, folder):
        np.testing.assert_allclose(*answers, rtol=1e-6)
        label = name if " " in name else name.upper()
        yield row(f"{label}, {LABELS[case]}", peer, times, memory, "equal")


def process(case, peer, folder):
    given = ["--policy", folder / "policy.csv", "--q", folder / "q.csv", "--gamma", 0.95, "--json"]
    commands = [
        [ARMOR, "evaluate", folder / "log.parquet", *given],
        [python_for(peer), "-m", "benchmarks.peers.theirs", case, folder],
    ]
    ours, theirs = (min(measured(*words) for _ in range(5)) for words in commands)
    own, other = json.loads(ours.output)["policies"][0]["estimates"], json.loads(theirs.output)
    np.testing.assert_allclose([own[name] for name in other], [*other.values()], rtol=1e-6)
    costs = (ours.seconds, theirs.seconds), (ours.megabytes, theirs.megabytes)
    yield row("All six as a process, from Parquet", peer, *costs, "equal")


def bca(case, peer, folder):
    scores = np.load(folder / "scores.npy")
    for _, (own, other), times, memory in both(case, None, folder):
        assert abs(own - other) < 0.25 * scores.std() / len(scores) ** 0.5
        yield row("BCa, n = 100,000", peer, times, memory, f"{own:.4f} / {other:.4f}")


def anytime(case, peer, folder):
    for _, (own, other), times, memory in both(case, peer, folder):
        assert max(own[0], other[0]) < min(own[1], other[1])
        widths = f"width {own[1] - own[0]:.5f} / {other[1] - other[0]:.5f}"
        yield row("Anytime-valid interval, 1,000,000 rows", peer, times, memory, widths)


def gridworld(case, peer, folder):
    world = inputs.seldonian_gridworld()
    _, tables, times, memory = zip(*both(case, peer, folder), strict=True)
    values = [[world.value(world.policy(np.array(each))) for each in pair] for pair in tables]
    own, other = np.mean(values, axis=0) - world.value()
    work = "Search and test, 1,000 gridworld episodes"
    yield row(work, peer, np.mean(times, axis=0), memory[0], f"true gain {own:.3f} / {other:.3f}")


def magic(case, peer, folder):
    found, memory = side(sys.executable, "ours", case, folder)
    times = found["magic"]["seconds"], found["wdr"]["seconds"]
    yield row("MAGIC, 10,000 × 24 steps", peer, times, [memory])


CASES = {
    "sequential": (estimators, "scope-rl"),
    "one_step": (estimators, "obp"),
    "process": (process, "scope-rl"),
    "bca": (bca, "SciPy"),
    "anytime": (anytime, "vw-estimators"),
    "gridworld": (gridworld, "seldonian"),
    "magic": (magic, "our WDR and its bootstrap"),
}


def rows(cases):
    for case in cases:
        compare, peer = CASES[case]
        with TemporaryDirectory() as folder:
            if make := getattr(inputs, case, None):
                make(Path(folder), np.random.default_rng(7))
            yield from compare(case, peer, Path(folder))


if __name__ == "__main__":
    header = ["Work", "Peer", "Our seconds", "Theirs", "Ratio", "Peak MB, ours / theirs", "Answers"]
    print_table(header, rows(sys.argv[1:] or CASES))
