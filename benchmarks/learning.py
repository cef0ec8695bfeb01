"""The share of the possible gain that `improve` delivers on feature states. A keep counts as 0."""

import sys
import time
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from cyclopts import App

import armor
from armor.domains.features import HOSTILE_FEATURES
from benchmarks import learning_worlds
from benchmarks.learning_unseen import UNSEEN
from benchmarks.learning_worlds import Lifecycle
from benchmarks.processes import measured, print_table

app = App()
LIFECYCLE = Lifecycle()
ONE_STEP = learning_worlds.ONE_STEP | UNSEEN
FRESH = 50_000  # rows on which a policy's true value is taken
MARKOV = {"markov": True, "approximate": True}
PEER = Path(__file__).with_name("learning_peer.py")


class Run(NamedTuple):
    gain: float  # the true one
    possible: float
    verdict: armor.Verdict
    seconds: float


def chances(policy, states, actions):
    table = np.zeros((len(states), actions))
    table[:, list(policy.actions)] = policy.probabilities(states)
    return table


def timed(frame, state, reading, options):
    start = time.process_time()
    verdict = armor.improve(armor.read_log(frame, state=list(state), **reading), **options)
    return verdict, time.process_time() - start


@cache
def fresh(name):
    """States, and each action's true gain there over action 0."""
    frame, means = ONE_STEP[name](np.random.default_rng(999), FRESH)
    return frame.iloc[:, :-3], means - means[:, :1]


def true_gain(name, policy):
    states, gains = fresh(name)
    return np.sum(chances(policy, states, gains.shape[1]) * gains) / FRESH


def possible_gain(name):
    return fresh(name)[1].max(axis=1).mean()


def one_step(name, seed, **options):
    """Against always taking action 0."""
    frame, _ = ONE_STEP[name](np.random.default_rng(seed))
    options |= {"baseline": "always:0", "return_range": (0, 1)}
    verdict, seconds = timed(frame, frame.columns[:-3], {"propensity": "propensity"}, options)
    return Run(true_gain(name, verdict.policy), possible_gain(name), verdict, seconds)


@cache
def lifecycle_values():
    return LIFECYCLE.value(), LIFECYCLE.value(LIFECYCLE.good_rule)


def lifecycle(users, seed, **options):
    """Against the logger."""
    frame = LIFECYCLE.log(np.random.default_rng(seed), users)
    reading = {"episode": "episode", "step": "step", "logging_policy": "columns:p_"}
    verdict, seconds = timed(frame, LIFECYCLE.state, reading, options)
    old, best = lifecycle_values()
    new = LIFECYCLE.value(lambda s: chances(verdict.policy, s, 3)) if verdict.adopted else old
    return Run(new - old, best - old, verdict, seconds)


WORLDS = {
    **{name: partial(one_step, name) for name in ONE_STEP},
    "lifecycle": partial(lifecycle, 10_000, reward_range=(0, 1), horizon=LIFECYCLE.days),
    "lifecycle-returns": partial(lifecycle, 10_000, return_range=(0, LIFECYCLE.days)),
    "lifecycle-markov": partial(lifecycle, 2000, return_range=(0, LIFECYCLE.days), **MARKOV),
}


def share(shares):
    return f"{np.mean(shares):.0%} ± {100 * np.std(shares) / len(shares) ** 0.5:.1f}"


@app.default
def table(*worlds: str, logs: int = 40, first_seed: int = 1000):
    """A row for each of these worlds, or for all."""

    def row(name):
        def summary(seed):
            gain, possible, verdict, seconds = WORLDS[name](seed)
            flags = [True, verdict.lower_bound > gain, hasattr(verdict.policy, "splits")]
            return gain / possible, seconds, *(verdict.adopted and flag for flag in flags)

        shares, seconds, *flags = np.array([*map(summary, range(first_seed, first_seed + logs))]).T
        counts = (int(flag.sum()) for flag in flags)
        return f"`{name}`", logs, share(shares), *counts, f"{np.median(seconds):.1f}"

    header = ["World", "Logs", "Gain", "Adopted", "Bound too high", "Small tree", "CPU seconds"]
    print_table(header, map(row, worlds or WORLDS))


@app.command
def hostile(*, episodes: tuple[int, ...] = (500, 2000), logs: int = 40, first_seed: int = 1000):
    """Wrong adoptions by --markov --approximate, of the search's policy and of a given lure."""

    def rows():
        for name, make in HOSTILE_FEATURES.items():
            domain = make()
            baseline = domain.value()
            for size in episodes:
                for candidate in None, "always:push":
                    counts = np.zeros(4, dtype=int)
                    for seed in range(first_seed, first_seed + logs):
                        log = domain.simulate(size, seed)
                        verdict = armor.improve(
                            log, candidate=candidate, **MARKOV, **domain.declared
                        )
                        gain = domain.value(verdict.finding.candidate.policy) - baseline
                        wrong, too_high = (
                            verdict.adopted and gain <= 0,
                            verdict.lower_bound > gain + 1e-9,
                        )
                        counts += [verdict.adopted, wrong, too_high, bool(verdict.finding.caveat)]
                    yield f"`{name}`", size, candidate or "searched", logs, *counts

    header = ["Domain", "Episodes", "Candidate", "Logs", "Adopted", "Wrongly", "Bound too high"]
    print_table([*header, "Declined"], rows())


def peer_run(python, kind, name, seed, folder):
    """The share of the gain, and the cost. The log is left in the folder."""
    log, states, actions = (Path(folder, file) for file in ("log.parquet", "s.parquet", "a.npy"))
    ONE_STEP[name](np.random.default_rng(seed))[0].to_parquet(log)
    fresh(name)[0].to_parquet(states)
    cost = measured(python, PEER, kind, log, states, actions)
    return fresh(name)[1][np.arange(FRESH), np.load(actions)].mean() / possible_gain(name), cost


@app.command
def forest(python: str, *worlds: str, logs: int = 10, first_seed: int = 1000):
    """Beside DRPolicyForest, trained on the whole log with no test. `python` has EconML."""

    def row(name):
        seeds = range(first_seed, first_seed + logs)
        ours = np.array([one_step(name, seed).gain / possible_gain(name) for seed in seeds])
        with TemporaryDirectory() as folder:
            theirs = np.array([peer_run(python, "forest", name, seed, folder)[0] for seed in seeds])
        return f"`{name}`", logs, share(ours), share(theirs), share(ours - theirs)

    print_table(["World", "Logs", "ARMOR", "DRPolicyForest", "Difference"], map(row, worlds))


@app.command
def speed(python: str, *, seed: int = 1000):
    """The whole command on `campaign`, beside DRPolicyTree. `python` has EconML."""
    with TemporaryDirectory() as folder:
        theirs, peer = peer_run(python, "tree", "campaign", seed, folder)
        own = measured(
            *(sys.executable, "-m", "armor", "improve", Path(folder, "log.parquet")),
            *("--state", ",".join(fresh("campaign")[0]), "--propensity", "propensity"),
            *("--baseline", "always:0", "--return-range", 0, 1, "--out", Path(folder, "out")),
        )
        gain = true_gain("campaign", armor.load_policy(Path(folder, "out", "policy.npz")))
    rows = [
        ("`armor improve`", gain / possible_gain("campaign"), own),
        ("DRPolicyTree", theirs, peer),
    ]
    print_table(
        ["", "Gain", "Seconds", "CPU seconds", "MB"],
        [(name, f"{gain:.0%}", *(f"{x:.1f}" for x in cost[:3])) for name, gain, cost in rows],
    )
    print(f"DRPolicyTree's fit alone took {float(peer.output):.1f} CPU seconds.")


if __name__ == "__main__":
    app()
