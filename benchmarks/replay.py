"""What --markov delivers, how often it errs, and what it costs."""

import os
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cyclopts import App

import armor
from armor.domains.gridworld import gridworld
from armor.domains.inventory import inventory, one_run
from armor.domains.marketing import marketing
from armor.domains.random_mdp import random_mdp
from armor.domains.replay_traps import REPLAY_TRAPS
from armor.domains.sepsis import icu_sepsis
from armor.inference.claim import Claim
from armor.inference.stationarity import Stationarity
from armor.models.tabular import Tabular
from benchmarks.certificate import random_logger
from benchmarks.processes import ARMOR, measured, print_table
from benchmarks.replay_unseen import course, maintenance
from benchmarks.replay_worlds import HOSTILE_LOGS, bare, blackjack, frozen_lake, stay_if_lucky, taxi

app = App()


def sepsis():
    return icu_sepsis(Path(os.environ["ARMOR_DATA"], "data/icu-sepsis/dynamics.npz"))


WORLDS = {
    "icu-sepsis": sepsis,
    "taxi": taxi,
    "blackjack": blackjack,
    "frozen-lake": frozen_lake,
    "marketing": marketing,
    "gridworld": partial(gridworld, 0),
    "inventory": inventory,
    "maintenance": maintenance,
    "course": course,
}
RANDOM_WORLDS = {"random-mdp": random_mdp, "random-logger": random_logger}


def trial(domain, episodes, seed, logger="declared", **options):
    """Adopted, the true gain delivered, the possible gain, bound above the truth, by replay."""
    if domain.name == "inventory":
        log = one_run(domain, episodes, seed)
    else:
        log = domain.simulate(episodes, seed)
    if logger == "baseline":
        options["baseline"] = domain.logging_policy
    log = log if logger == "declared" else bare(log)
    verdict = armor.improve(log, markov=True, **domain.declared, **options)
    gain = domain.value(verdict.finding.candidate.policy) - domain.value()
    possible, missed = domain.best_value - domain.value(), verdict.lower_bound > gain + 1e-9
    return (
        verdict.adopted,
        gain * verdict.adopted,
        possible,
        missed,
        verdict.finding.test == "replay",
    )


@app.command
def gains(
    world: str,
    episodes: list[int],
    *,
    logs: int = 20,
    logger: tuple[str, ...] = ("declared",),
    approximate: bool = False,
    first_seed: int = 5000,
):
    """The true gain delivered. The logger is declared, unknown, or given only as a baseline."""
    rows, fixed = [], WORLDS[world]() if world in WORLDS else None
    for size, known in ((size, known) for size in episodes for known in logger):
        found = np.array(
            [
                trial(
                    fixed or RANDOM_WORLDS[world](seed), size, seed, known, approximate=approximate
                )
                for seed in range(first_seed, first_seed + logs)
            ],
            dtype=float,
        )
        adopted, gain, possible, missed, replayed = found.T
        error = gain.std(ddof=1) / np.sqrt(logs)
        shares = f"{gain.mean():.4g} ± {error:.2g}", f"{np.mean(gain / possible):.0%}"
        counts = (int(each.sum()) for each in (adopted, replayed * adopted, missed))
        rows.append([world, f"{size:,}", known, logs, *shares, *counts])
    header = ["World", "Episodes", "Logger", "Logs", "Gain", "Of the possible"]
    print_table([*header, "Adopted", "By replay", "Missed"], rows)


def outcome(log, **options):
    try:
        return "adopted" if armor.improve(log, markov=True, **options).adopted else "kept"
    except armor.InputError:
        return "refused"


def hostile_cases():
    def simulated(domain, episodes, seed):
        return bare(domain.simulate(episodes, seed)), domain.declared

    return {name: partial(simulated, make()) for name, make in REPLAY_TRAPS.items()} | HOSTILE_LOGS


@app.command
def hostile(*, logs: int = 1000, searches: int = 200, episodes: int = 1000, first_seed: int = 5000):
    """Wrong adoptions of "always bold", and of what the search finds, at δ = 0.05."""
    rows = []
    for name, make in hostile_cases().items():
        given, searched = [], []
        for seed in range(first_seed, first_seed + logs):
            log, options = make(episodes, seed)
            given.append(outcome(log, candidate="always:bold", **options))
            if len(searched) < searches:
                searched.append(outcome(log, **options))
        counts = [each.count(kind) for each in (given, searched) for kind in ("adopted", "refused")]
        rows.append([name, logs, *counts[:2], len(searched), *counts[2:]])
    print_table(["Case", "Logs", "Bold adopted", "Refused", "Searches", "Adopted", "Refused"], rows)


def is_refused(log, question, *, follows_logger=True):
    checks = Stationarity(log, Tabular.numbering(log, question.horizon))
    try:
        checks.veto([Claim(question=question, baseline=log.logger)], follows_logger=follows_logger)
    except armor.InputError:
        return True
    return False


@app.command
def alarms(*, logs: int = 5000, first_seed: int = 5000):
    """How often the checks refuse a clean log."""
    shop, store, ward = marketing(), inventory(), sepsis()
    cases = {
        "marketing, 1,000 episodes": (
            logs,
            lambda s: is_refused(shop.simulate(1000, s), shop.question),
        ),
        "one run of 3,000 steps": (
            logs,
            lambda s: is_refused(one_run(store, 3000, s), store.question),
        ),
        "a logger that learns, 2,000 rows": (
            logs,
            lambda s: is_refused(stay_if_lucky(2000, s)[0], shop.question, follows_logger=False),
        ),
        "ICU-Sepsis, 3,000 episodes": (
            logs // 5,
            lambda s: is_refused(ward.simulate(3000, s), ward.question),
        ),
    }
    rows = [
        [name, runs, sum(map(refused, range(first_seed, first_seed + runs)))]
        for name, (runs, refused) in cases.items()
    ]
    print_table(["Log", "Logs", "Refused"], rows)


@app.command
def speed(*, seed: int = 5000):
    """CPU seconds through the API and through the command, with the logger unknown."""
    rows = []
    for domain, episodes in (
        (random_mdp(seed), 1000),
        (sepsis(), 110_000),
        (taxi(), 45_000),
        (blackjack(), 700_000),
        (replace(random_mdp(seed, states=5000), horizon=50), 22_000),
    ):
        log = bare(domain.simulate(episodes, seed))
        started = time.process_time()
        armor.improve(log, markov=True, **domain.declared)
        spent, options = time.process_time() - started, []
        for name, value in domain.declared.items():
            options += [f"--{name.replace('_', '-')}", *map(str, np.ravel(value))]
        with TemporaryDirectory() as folder:
            cells = [
                log.episode,
                log.step,
                log.state.columns["state"].values,
                log.action,
                log.reward,
            ]
            header = "episode,step,state,action,reward"
            np.savetxt(
                f"{folder}/log.csv", np.column_stack(cells), "%d", ",", header=header, comments=""
            )
            cost = measured(ARMOR, "improve", "log.csv", "--markov", *options, "--json", cwd=folder)
        shape = f"{domain.name}, {len(domain.start):,} states"
        rows.append([shape, f"{log.steps:,}", f"{spent:.2f} s", f"{cost.cpu_seconds:.1f} s"])
    print_table(["World", "Steps", "`armor.improve`", "Command"], rows)


if __name__ == "__main__":
    app()
