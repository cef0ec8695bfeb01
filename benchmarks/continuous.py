"""The share of the possible gain that `improve` delivers on doses and prices, by default.

python -m benchmarks.continuous [LOGS] [FIRST_SEED]

A keep counts as 0. The noise of the adopted policy counts against it.
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy.stats import norm

import armor
from benchmarks.processes import print_table


def people(rng, size):
    return pd.DataFrame(
        {"weight": rng.normal(size=size), "age": rng.normal(size=size)}
        | {"gene": 1 * (rng.random(size) < 0.3), "town": rng.choice(list("abcde"), size)}
    )


class Doses:
    """The logger is normal, and knows a little of the best dose."""

    size, actions = 5000, np.linspace(-3, 12, 151)

    def states(self, rng, size):
        return people(rng, size).drop(columns="town")

    def act(self, rng, rows):
        logger = norm(5 + 0.5 * rows.weight, 1.5)
        return (dose := logger.rvs(random_state=rng)), logger.pdf(dose)

    def miss(self, rows, dose):
        return 0.6 * (dose - (5 + 1.2 * rows.weight - 0.6 * rows.age - 1.5 * rows.gene))

    def mean(self, rows, dose):
        return np.exp(-(self.miss(rows, dose) ** 2) / 1.18) / 1.18**0.5

    def reward(self, rng, rows, dose):
        return np.exp(-((self.miss(rows, dose) + 0.3 * rng.normal(size=len(rows))) ** 2))


class Prices:
    """Revenue from buyers who each have a limit. The logger is uniform."""

    size, actions = 5000, np.linspace(4, 18, 141)

    def states(self, rng, size):
        return people(rng, size)

    def act(self, rng, rows):
        return rng.uniform(4, 18, len(rows)), 1 / 14

    def mean(self, rows, price):
        return price / 20 / (1 + np.exp((price - 11 - 3 * rows.weight + 3 * rows.gene) / 2))

    def reward(self, rng, rows, price):
        return price / 20 * (rng.random(len(rows)) < self.mean(rows, price) * 20 / price)


class Groups(Prices):
    """Three groups, each with its own best action. Rewards are 0 or 1."""

    def mean(self, rows, action):
        best = np.where(rows.age > 0.3, 14, np.where(rows.town == "c", 12, 7))
        return 0.4 + 0.3 * np.exp(-(((action - best) / 3) ** 2))

    def reward(self, rng, rows, action):
        return 1 * (rng.random(len(rows)) < self.mean(rows, action))


class Limits(Groups):
    """The best action is at one limit or the other, and gains little."""

    size = 20_000

    def mean(self, rows, action):
        return 0.6 + 0.012 * (action - 11) * np.sign(rows.weight)


def measure(world, seeds):
    rng = np.random.default_rng(999)
    everyone = world.states(rng, 20_000)
    logged = world.mean(everyone, world.act(rng, everyone)[0]).mean()
    best = np.max([world.mean(everyone, action) for action in world.actions], axis=0).mean()
    shares, seconds = [], []
    for seed in seeds:
        rows = world.states(rng := np.random.default_rng(seed), world.size)
        action, density = world.act(rng, rows)
        log = rows.assign(action=action, propensity=density, reward=world.reward(rng, rows, action))
        started = time.process_time()
        log = armor.read_log(log, state=list(rows), continuous=True)
        verdict = armor.improve(log, return_range=(0, 1))
        seconds.append(time.process_time() - started)
        chosen = verdict.policy.act(everyone, seed)[:, 0] if verdict.adopted else None
        value = logged if chosen is None else world.mean(everyone, chosen).mean()
        shares.append((value - logged) / (best - logged))
    error = np.std(shares, ddof=1) / len(shares) ** 0.5
    share = f"{np.mean(shares):.0%} ± {100 * error:.0f}"
    adopted = f"{np.count_nonzero(shares)} of {len(shares)}"
    return type(world).__name__, f"{world.size:,}", share, adopted, f"{np.median(seconds):.2f}"


if __name__ == "__main__":
    count, first = map(int, [*sys.argv[1:], *["40", "1000"][len(sys.argv) - 1 :]])
    worlds = (Doses(), Prices(), Groups(), Limits())
    print_table(
        ["World", "Rows", "Share of the possible gain", "Adopted", "CPU seconds"],
        (measure(world, range(first, first + count)) for world in worlds),
    )
