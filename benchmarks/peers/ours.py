"""ARMOR's side of each comparison. Every timing starts from the arrays that the peer is given."""

import json
from functools import partial

import numpy as np

import armor
from armor.bounds import BOUNDS
from armor.estimators import Trace, ordinary, per_decision, weighted, weighted_per_decision
from benchmarks.peers.theirs import GAMMA, GRIDWORLD_LOGS
from benchmarks.peers.timing import serve

ESTIMATORS = {
    "is": lambda trace: ordinary(trace).mean(),
    "pdis": lambda trace: per_decision(trace).mean(),
    "wis": weighted,
    "cwpdis": weighted_per_decision,
    "dr": lambda trace: per_decision(trace).mean(),
    "wdr": weighted_per_decision,
}
MODELLED = ("dr", "wdr")


def estimates(names, action, reward, propensity, policy, q):
    plain = Trace.logged(action, reward, propensity, policy, gamma=GAMMA)
    modelled = plain.with_action_values(action, policy, q) if {*names} & {*MODELLED} else None
    return [ESTIMATORS[name](modelled if name in MODELLED else plain) for name in names]


def _each(names, arrays):
    return {name: lambda name=name: estimates([name], **arrays)[0] for name in names}


def sequential(folder):
    arrays = dict(np.load(folder / "sequential.npz"))
    return _each(ESTIMATORS, arrays) | {"all six": partial(estimates, ESTIMATORS, **arrays)}


def one_step(folder):
    return _each(("is", "wis", "dr"), dict(np.load(folder / "one-step.npz")))


def bca(folder):
    return {"bca": partial(BOUNDS["bca"].lower, np.load(folder / "scores.npy"))}


def anytime(folder):
    propensity, reward, chance = np.array(json.loads((folder / "rows.json").read_text())).T.copy()
    lower = partial(BOUNDS["anytime"].lower, floor=0, delta=0.025)

    def interval():
        weight = chance / propensity
        return [lower(weight * reward), 1 - lower(weight * (1 - reward))]

    return {"interval": interval}


def gridworld(folder):
    def table(seed):
        log = armor.read_log(
            dict(np.load(folder / f"gridworld-{seed}.npz")), logging_policy="uniform"
        )
        # The pit cannot be reached before the third step, nor the goal before the fourth.
        policy = armor.improve(log, gamma=0.9, return_range=(-8.1, 0.729)).policy
        return policy.probabilities({"state": range(9)}).tolist()

    return {f"log {seed}": partial(table, seed) for seed in range(GRIDWORLD_LOGS)}


def magic(folder):
    from armor.estimators.magic import magic
    from armor.estimators.resampling import Grouped, groups_of

    rng, shape = np.random.default_rng(0), (10_000, 24)
    ratio, reward, q, v = rng.uniform(0.6, 1.4, shape), *rng.random((3, *shape))

    def grouped():
        trace = Trace.of(ratio, reward, gamma=GAMMA).with_model(q, v)
        return trace, Grouped.of(trace, groups_of(np.arange(shape[0]), shape[1]))

    def wdr():
        trace, sums = grouped()
        sums.resampled(200, seed=0)  # as many resamples as MAGIC draws
        return weighted_per_decision(trace)

    return {"magic": lambda: magic(grouped()[1]), "wdr": wdr}


if __name__ == "__main__":
    serve({case.__name__: case for case in (sequential, one_step, bca, anytime, gridworld, magic)})
