"""What deploying costs, and how often the monitor and the rounds err."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cyclopts import App

import armor
from armor.domains.held_out import held_out_table
from armor.domains.marketing import marketing
from armor.policies.holdout import Holdout
from armor.policies.linear import Feature, LinearPolicy
from armor.policies.table import TablePolicy, everywhere
from armor.policies.tree import Split, TreePolicy
from armor.tables.columns import Rows
from armor.tables.source import RowsSource
from armor.tables.write import table_writer
from benchmarks.processes import measured, print_table

app = App()
UNIT = {"return_range": (0, 1)}


def seconds(work, repeats=1):
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) / repeats


def policies(actions, rng, states=10_000):
    keys = tuple((f"a{place}",) for place in range(actions))
    baseline = everywhere(["action"], dict.fromkeys(keys, 1 / actions))
    shared = {"action_columns": ("action",), "own_keys": keys, "fallback": baseline}
    names = tuple(f"x{place}" for place in range(20))
    splits = tuple(
        Split(names[k % 20], *(c if c < 63 else ~(c - 63) for c in (2 * k + 1, 2 * k + 2)), 0.5)
        for k in range(63)
    )
    kinds = {
        "table of 10,000 states": TablePolicy(
            own_columns=("state",),
            states=tuple((str(state),) for state in range(states)),
            table=rng.dirichlet(np.ones(actions), states),
            **shared,
        ),
        "tree of 64 leaves": TreePolicy(
            own_columns=names, splits=splits, table=rng.dirichlet(np.ones(actions), 64), **shared
        ),
        "linear in 20 columns": LinearPolicy(
            own_columns=names,
            features=tuple(map(Feature, names)),
            weights=rng.normal(size=(21, actions)),
            **shared,
        ),
    }
    return {name: policy.tested_against(baseline) for name, policy in kinds.items()}


@app.command
def speed():
    """CPU time for one decision."""
    rng = np.random.default_rng(0)
    row = {"state": 77} | {f"x{place}": rng.random() for place in range(20)}
    times = {}
    for actions in (3, 80):
        for name, policy in policies(actions, rng).items():
            holdout = Holdout(policy, 0.1)
            plain = seconds(lambda policy=policy: policy.decide(row), 5000)
            held = seconds(lambda holdout=holdout: holdout.decide(row, episode="u1"), 5000)
            times.setdefault(name, []).extend(f"{each * 1e6:.0f} µs" for each in (plain, held))
    header = ["One decision by a", "3 actions", "With a holdout", "80 actions", "With a holdout"]
    print_table(header, ([name, *own] for name, own in times.items()))


@app.command
def files():
    """`armor apply` from CSV to CSV, start-up included."""
    rng, table, found = np.random.default_rng(0), "table of 10,000 states", []
    cases = [
        (table, 3, 10**6, ()),
        (table, 3, 10**6, ("--holdout", "0.1")),
        (table, 3, 5 * 10**6, ()),
        ("linear in 20 columns", 1000, 300_000, ()),
    ]
    with TemporaryDirectory() as folder:
        saved, rows, out = (Path(folder, name) for name in ("policy.npz", "rows.csv", "out.csv"))
        for name, actions, size, options in cases:
            (policy := policies(actions, rng, 10_000 if name == table else 1)[name]).save(saved)
            with table_writer(rows) as write:
                for start in range(0, size, 50_000):
                    columns = {"episode": start + np.arange(50_000)}
                    for column in policy.columns:
                        columns[column] = rng.integers(10_000, size=50_000) / (
                            column == "state" or 1e4
                        )
                    write(columns)
            cost = measured(
                sys.executable, "-m", "armor", "apply", saved, rows, "--out", out, *options
            )
            case = f"{name}, {actions:,} actions{', with a holdout' * bool(options)}"
            found.append([case, f"{size:,}", f"{cost.cpu_seconds:.1f}", f"{cost.megabytes:.0f}"])
    print_table(["`apply`, from CSV to CSV, by a", "Rows", "CPU seconds", "Peak MB"], found)


def logged(world, policy, episodes, seed):
    table = held_out_table(world, Holdout(policy, 0.1), episodes, seed)
    source = RowsSource(world.name, Rows(table, len(table["step"].values)))
    return armor.read_log(source, state=world.observed.names)


@app.command
def monitor(runs: int = 200):
    """Look 30 times on the way to 10,000 episodes, beside a z interval read as often."""
    world = marketing()
    chances = {("article",): 0.45, ("discount",): 0.45, ("hard sell",): 0.1}
    policy = everywhere(["action"], chances).tested_against(world.logging_policy)
    gain, results = world.value(policy) - world.value(), []
    for seed in range(runs):
        log = logged(world, policy, 10_000, seed)
        returns, held = world.question.returns(log), log.numbers("held_out")[log.offsets[:-1]] == 1
        missed = z_missed = False
        for size in np.geomspace(300, 10_000, 30).round().astype(int):
            watch = armor.monitor(log.take(np.arange(size)), policy, **UNIT)
            new, old = returns[:size][~held[:size]], returns[:size][held[:size]]
            z_margin = 1.96 * np.sqrt(new.var() / len(new) + old.var() / len(old))
            missed |= not watch.lower_bound <= gain <= watch.upper_bound
            z_missed |= abs(new.mean() - old.mean() - gain) > z_margin
        margin = (watch.upper_bound - watch.lower_bound) / 2
        results.append((missed, z_missed, margin, z_margin, watch.status == "better"))
    missed, z_missed, margin, z_margin, better = np.mean(results, axis=0)
    print(f"The true gain is {gain:.3f}, and {better:.0%} of {runs} runs end on better.\n")
    rows = [
        ["`armor monitor`", f"{missed:.1%}", f"{margin:.3f}"],
        ["A z interval, read as often", f"{z_missed:.1%}", f"{z_margin:.3f}"],
    ]
    print_table(["", "Ever wrong", "Half-width at the end"], rows)


@app.command
def rounds(runs: int = 200, count: int = 8):
    """Test a slightly worse candidate in every round, beside a fresh `improve` each time."""
    options, results = {"candidate": {"action": [1]}, **UNIT}, []
    for run in range(runs):
        rng, logs = np.random.default_rng(run), []
        for turn in range(count):
            action = rng.integers(2, size=2000)
            reward = 1 * (rng.random(2000) < 0.5 - 1e-4 * action)
            columns = {"episode": 2000 * turn + np.arange(2000), "action": action, "reward": reward}
            logs.append(armor.read_log(columns, logging_policy="uniform"))
        with TemporaryDirectory() as folder:
            erred = any(armor.next_round(log, folder, **options).adopted for log in logs)
        results.append((erred, any(armor.improve(log, **options).adopted for log in logs)))
    erred, repeated = np.mean(results, axis=0)
    print(
        f"Over {runs} runs of {count} logs, `armor round` ever adopts it in {erred:.1%}, ", end=""
    )
    print(f"and a separate `improve` on each in {repeated:.1%}.")


if __name__ == "__main__":
    app()
