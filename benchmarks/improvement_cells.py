"""What the improvement benchmark runs: each cell is one method on logs of one kind and size."""

import os
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

import armor
from armor.api.trials import METHODS, Trial, Trials
from armor.domains import named_domain
from armor.domains.hostile import HOSTILE, always_bold
from armor.domains.spibb_mdp import spibb_mdp
from armor.policies.table import everywhere
from armor.search import Hcpi, Spibb

FIRST_SEED = 1_000_000  # the defaults were developed on small seeds

SPIBBS = {
    f"spibb{'-leq' * may_lower} {count}": {
        "search": Spibb(min_count=count, may_lower=may_lower),
        "test": "none",
    }
    for may_lower, count in product((False, True), (5, 10, 20, 50, 100))
}
ALL_METHODS = {
    **METHODS,
    **SPIBBS,
    # The paper's 20 folds cost four times as much.
    **{name: {**METHODS[name], "search": Hcpi(folds=5)} for name in METHODS if "k-fold" in name},
    "our-search-cut": {"test": "cut"},
    "our-search-bca": {"test": "bca", "approximate": True},
}
OUR_TESTS = ("default", "approximate", "markov-approximate", "markov")
ALONE_SIZES = {
    "icu-sepsis": {1000: 10, 10_000: 10, 100_000: 3},
    "spibb-mdp": dict.fromkeys((10, 50, 200, 2000), 100),
}


@dataclass(frozen=True)
class Cell:
    domain: str
    method: str
    episodes: int
    logs: int
    propensities_only: bool = False
    tempted: bool = False  # the method is handed "always bold", in place of its search
    first: int = FIRST_SEED

    @property
    def name(self):
        flags = " propensities" * self.propensities_only + " tempted" * self.tempted
        return f"{self.domain} {self.method} {self.episodes}{flags}"

    @property
    def seeds(self):
        return range(self.first, self.first + self.logs)

    def trial(self, seed):
        if self.domain == "voters":
            rows = np.random.default_rng(seed).choice(voters().episodes, self.episodes, False)
            return Trial(armor.improve(voters().take(np.sort(rows)), return_range=(0, 1)).adopted)
        method = ALL_METHODS[self.method]
        if self.tempted:
            method = {**method, "search": None, "candidate": always_bold()}
        if self.domain != "spibb-mdp":
            return Trials(domain(self.domain), self.episodes, method, self.propensities_only)(seed)
        world = _random_mdp(seed)
        trial = Trials(world, self.episodes, method, cut_at=50)(seed)
        return Trial(trial.adopted, trial.gain / (world.best_value - world.value()))


def _data(name):
    return Path(os.environ["ARMOR_DATA"], "data", name)


@cache
def domain(name):
    return named_domain(name, _data("icu-sepsis/dynamics.npz") if name == "icu-sepsis" else None)


@cache
def _random_mdp(seed):
    """Loggers take each of the benchmark's nine qualities in turn."""
    return spibb_mdp(seed, quality=(1 + seed % 9) / 10)


@cache
def voters():
    shares = {"Control": 5 / 8, "Civic Duty": 1 / 8, "Hawthorne": 1 / 8, "Neighbors": 1 / 8}
    return armor.read_log(
        _data("voters/voters.csv.gz"),
        state="sex,yearofbirth,primary2004",
        action="messages",
        reward="primary2006",
        where=["hhsize=1"],
        logging_policy=everywhere(["messages"], {(key,): share for key, share in shares.items()}),
    )


def hostile():
    """Four kinds of log for each domain and method, each kind on seeds of its own."""
    cells = []
    for method, name in product((*OUR_TESTS, "naive-t"), HOSTILE):
        small, large = (100, 500) if name == "long-horizon" else (300, 3000)
        kinds = [(small, False, False), (small, True, True), (large, True, False)]
        for place, (size, hidden, tempted) in enumerate([*kinds, (large, False, True)]):
            hidden &= method != "markov"  # the certificate needs the whole baseline
            cells.append(Cell(name, method, size, 250, hidden, tempted, FIRST_SEED + 250 * place))
    return cells


def _grid(name, plan):
    return [
        Cell(name, method, size, logs)
        for method, sizes in plan.items()
        for size, logs in sizes.items()
    ]


def _each(logs, *sizes):
    return dict.fromkeys(sizes, logs)


def power():
    """Sizes lie about where each method starts to adopt. Dearer cells have fewer logs."""
    marketing = {
        "default": _each(40, 500, 1000, 2000, 10_000, 30_000),
        "our-search-cut": _each(20, 2000, 10_000),
        "our-search-bca": _each(20, 500, 1000, 2000),
        "hcpi-cut": _each(20, 10_000, 30_000, 60_000),
        "hcpi-k-fold-cut": _each(20, 2000, 10_000, 30_000),
        "hcpi-k-fold-bca": _each(20, 1000, 2000, 10_000),
    }
    gridworld = {
        "default": _each(20, 250, 500, 1000, 2000),
        "our-search-cut": _each(10, 4000),
        "our-search-bca": _each(20, 1000, 4000),
        "hcpi-cut": _each(10, 4000),
        "hcpi-k-fold-cut": _each(10, 4000),
        "hcpi-k-fold-bca": _each(10, 4000),
    }
    sepsis = {
        "default": _each(12, 5000, 10_000, 20_000, 50_000),
        "our-search-cut": _each(6, 50_000),
        "our-search-bca": _each(6, 20_000, 50_000),
        "hcpi-cut": _each(4, 50_000),
        "hcpi-k-fold-cut": _each(4, 50_000),
        "hcpi-k-fold-bca": _each(4, 50_000),
    }
    plans = {"icu-sepsis": sepsis, "marketing": marketing, "gridworld": gridworld}
    return [cell for name, plan in plans.items() for cell in _grid(name, plan)]


def alone():
    methods = ("armor-alone", *SPIBBS)
    plans = {name: dict.fromkeys(methods, sizes) for name, sizes in ALONE_SIZES.items()}
    return [cell for name, plan in plans.items() for cell in _grid(name, plan)]


def one_step():
    return [Cell("voters", "default", 4000, 200), Cell("features", "default", 20_000, 20)]


PARTS = {"hostile": hostile, "power": power, "alone": alone, "one-step": one_step}
