"""What the certificate delivers by itself."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from cyclopts import App

from armor.domains.gridworld import gridworld
from armor.domains.marketing import marketing
from armor.domains.random_mdp import random_mdp
from armor.domains.sepsis import icu_sepsis
from armor.inference.certificate import certify
from benchmarks.processes import print_table

app = App()


def trial(domain, episodes, seed):
    """Adopted, harmed, bound above the truth, and shares of the possible gain: got, certified."""
    log = replace(domain.simulate(episodes, seed), propensity=None, logging_policy=None)
    found = certify(log, domain.logging_policy, domain.question, delta=0.05)
    before, adopted = domain.value(), found.passes(0)
    possible, gain = domain.best_value - before, domain.value(found.candidate.policy) - before
    shares = adopted * gain / possible, adopted * found.lower_bound / possible
    return adopted, adopted and gain < -1e-12, found.lower_bound > gain + 1e-12, *shares


def random_logger(seed):
    """Unlike the usual logger, this one's favourite action says nothing about the best."""
    return replace(random_mdp(seed), logging=np.random.default_rng(seed).dirichlet(np.ones(4), 50))


@app.command
def gains(*, logs: int = 100, first_seed: int = 1000):
    """The share of the possible gain that the certificate delivers, with all of δ."""
    cases = {
        "random MDP, half-optimal baseline": (random_mdp, (3000, 10_000, 30_000), logs),
        "random MDP, random baseline": (random_logger, (3000, 10_000), logs // 4),
        "marketing": (lambda _: marketing(), (20_000, 200_000), logs // 4),
        "gridworld, uniform baseline": (lambda _: gridworld(0), (1000, 10_000), logs // 4),
    }
    if folder := os.environ.get("ARMOR_DATA"):
        sepsis = icu_sepsis(Path(folder, "data/icu-sepsis/dynamics.npz"))
        cases["ICU-Sepsis"] = (lambda _: sepsis, (100_000,), 2)
    rows = []
    for name, (make, sizes, runs) in cases.items():
        for size in sizes:
            seeds = range(first_seed, first_seed + runs)
            found = np.array([trial(make(seed), size, seed) for seed in seeds], dtype=float)
            adopted, _, _, got, certified = found.mean(axis=0)
            error = found[:, 3].std(ddof=1) / np.sqrt(runs)
            shares = f"{adopted:.0%}", f"{got:.0%} ± {100 * error:.0f}", f"{certified:.0%}"
            rows.append([name, f"{size:,}", runs, *shares, *found[:, 1:3].sum(axis=0).astype(int)])
    header = ["World", "Episodes", "Logs", "Adopted", "Delivered", "Certified", "Harmed", "Missed"]
    print_table(header, rows)


if __name__ == "__main__":
    app()
