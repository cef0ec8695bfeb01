"""Planned sizes against simulated ones: python -m benchmarks.planning [PART] [RUNS] [SEED].

The simulated size is where `improve` adopts 80% of the time. It is read off a probit line in
√episodes, fitted to runs at 0.6, 1 and 1.5 times the planned size.
"""

import sys
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.stats import norm

import armor
from armor.api.planning import plan
from armor.domains.marketing import marketing
from benchmarks.processes import print_table

MULTIPLES = np.array([0.6, 1, 1.5])
RATES = [  # base rate, effect, actions
    (0.005, 0.005, 2),
    (0.02, 0.01, 2),
    (0.1, 0.03, 2),
    (0.5, 0.15, 2),
    (0.9, 0.04, 2),
    (0.02, 0.02, 3),
    (0.1, 0.04, 5),
    (0.3, 0.1, 8),
    (0.3, 0.15, 12),
]
OFFERS = ("none", "email", "call")


def simulated_size(adopts, planned, runs, first_seed):
    """And the share of logs of the planned size that adopt."""
    seeds = iter(range(first_seed, first_seed + 3 * runs))
    sizes, roots = np.rint(planned * MULTIPLES).astype(int), np.sqrt(MULTIPLES)
    wins = np.array(
        [sum(adopts(np.random.default_rng(next(seeds)), n) for _ in range(runs)) for n in sizes]
    )

    def misfit(line):
        score = line[0] + line[1] * roots
        return -(wins @ norm.logcdf(score) + (runs - wins) @ norm.logcdf(-score))

    start, slope = minimize(misfit, [-1.6, 2.5]).x
    return planned * ((norm.ppf(0.8) - start) / slope) ** 2, wins[1] / runs


def row(name, planned, adopts, runs, first_seed):
    size, power = simulated_size(adopts, planned, runs, first_seed)
    return name, f"{planned:,.0f}", f"{size:,.0f}", f"{planned / size:.2f}", f"{power:.0%}"


def judged(experiment, log, state=""):
    log = armor.read_log(log, state=state, logging_policy=experiment.logging_policy)
    policies = {"baseline": experiment.baseline, "candidate": experiment.candidate}
    return armor.improve(log, **policies, return_range=(0, 1)).adopted


def rates(runs, seed):
    for rate, effect, count in RATES:
        experiment = plan(base_rate=rate, effect=effect, actions=list("ABCDEFGHIJKL"[:count]))

        def adopts(rng, size, experiment=experiment, rate=rate, effect=effect):
            names, shares = zip(*experiment.shares.items(), strict=True)
            action = rng.choice(len(names), size, p=shares)
            reward = rng.random(size) < rate + effect * (action == 1)
            return judged(experiment, {"action": np.array(names)[action], "reward": 1 * reward})

        name = f"{rate:.1%} to {rate + effect:.1%}, {count} actions"
        yield row(name, experiment.episodes, adopts, runs, seed)


def customers(rng, size, features):
    """Their states, and their chance of buying after each offer."""
    x = rng.random(size)
    states = {"x": x} if features else {"segment": np.floor(4 * x).astype(int)}
    base = 0.05 + 0.2 * (x > 0.5)
    lifts = [0 * x, np.where(x < 0.25, 0.12, -0.03), np.where(x > 0.75, 0.15, -0.04)]
    return states, base[:, None] + np.column_stack(lifts)


def logged(rng, size, features, policy=None):
    states, chances = customers(rng, size, features)
    table = np.full((size, 3), 1 / 3) if policy is None else offered(policy, states)
    action = (table.cumsum(axis=1) < rng.random((size, 1))).sum(axis=1).clip(max=2)
    reward = rng.random(size) < chances[np.arange(size), action]
    return {**states, "action": np.array(OFFERS)[action], "reward": 1 * reward}


def offered(policy, states):
    rows = {**states, "row": np.arange(len(next(iter(states.values()))))}
    chances = dict(zip(policy.actions, policy.probabilities(rows).T, strict=True))
    return np.column_stack([chances.get(offer, 0.0 * rows["row"]) for offer in OFFERS])


def pilots(runs, seed):
    """The effect is the candidate's true gain, so that the pilot's luck is not measured."""
    for features, baseline in (False, None), (False, "always:none"), (True, "always:none"):
        rng, state = np.random.default_rng(seed), "x" if features else "segment"
        pilot = armor.read_log(logged(rng, 4000, features), state=state, logging_policy="uniform")
        planner = partial(plan, pilot, baseline=baseline, return_range=(0, 1))
        found, (states, chances) = planner(effect=0.01), customers(rng, 200_000, features)
        shift = offered(found.candidate, states) - offered(found.baseline, states)
        experiment = planner(effect=float((shift * chances).sum(axis=1).mean()))

        def adopts(rng, size, experiment=experiment, features=features, state=state):
            return judged(experiment, logged(rng, size, features, experiment.logging_policy), state)

        name = f"A pilot by {state}, against {baseline or 'its logger'}"
        yield row(name, experiment.episodes, adopts, runs, seed + 1)


def sequences(runs, seed):
    """Several steps, where the pilot's logger runs on."""
    shop = marketing()
    planner = partial(plan, shop.simulate(3000, seed), **shop.declared)
    experiment = planner(effect=shop.value(planner().candidate) - shop.value())

    def adopts(rng, size):
        log = shop.simulate(int(size), int(rng.integers(2**31)))
        return armor.improve(log, candidate=experiment.candidate, **shop.declared).adopted

    yield row("A pilot of `marketing`", experiment.episodes, adopts, runs, seed + 1)


def searches(runs, seed):
    """`more_episodes` where a rule by state is searched for anew, as in `more`."""

    def trial(rng, size):
        log = armor.read_log(logged(rng, size, False), state="segment", logging_policy="uniform")
        return armor.improve(log, return_range=(0, 1))

    rng, sizes = np.random.default_rng(seed), []
    states, chances = customers(rng, 20_000, False)
    while len(sizes) < 15:
        verdict = trial(rng, 600)
        shift = offered(verdict.finding.candidate.policy, states) - 1 / 3
        truth = (shift * chances).sum(axis=1).mean()
        if verdict.more_episodes and abs(verdict.gain - truth) < 0.1 * truth:
            sizes.append(verdict.more_episodes)
    name = "`more_episodes`: a search by segment"
    yield row(name, np.median(sizes), lambda *run: trial(*run).adopted, runs, seed + 1)


def more(runs, seed):
    """The median `more_episodes` of small logs whose estimate is within 10% of the truth."""

    def trial(rng, size, rate, effect, count):
        action = rng.integers(count, size=size)
        reward = 1 * (rng.random(size) < rate + effect * (action == 1))
        log = armor.read_log({"action": action, "reward": reward}, logging_policy="uniform")
        return armor.improve(log, baseline="always:0", return_range=(0, 1))

    for *world, size in (0.02, 0.01, 2, 1000), (0.3, 0.05, 2, 400), (0.1, 0.04, 4, 800):
        rng, sizes = np.random.default_rng(seed), []
        while len(sizes) < 15:
            verdict = trial(rng, size, *world)
            if verdict.more_episodes and abs(verdict.gain / world[1] - 1) < 0.1:
                sizes.append(verdict.more_episodes)

        def adopts(rng, size, world=world):
            return trial(rng, size, *world).adopted

        name = f"`more_episodes`: {world[0]:.0%} to {sum(world[:2]):.0%}, {world[2]} actions"
        yield row(name, np.median(sizes), adopts, runs, seed + 1)


def main(which="all", runs=200, seed=0):
    parts = [
        part
        for part in (rates, pilots, sequences, more, searches)
        if which in ("all", part.__name__)
    ]
    rows = (each for part in parts for each in part(int(runs), int(seed)))
    print_table(["Experiment", "Planned", "Simulated", "Ratio", "Power at the planned size"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
