"""How often prices, caps, budgets, groups and weights break the promise; and what a budget earns.

python -m benchmarks.questions [LOGS]
"""

import sys
from time import process_time

import numpy as np

import armor
from armor.domains.questions import WORLDS, faults
from benchmarks.processes import print_table

EPISODES = 2000
FIRST_SEED = 10_000


def promise(logs):
    """Each world with its hostile candidate, and with a search."""
    for name, make in WORLDS.items():
        world, row = make(), []
        for candidate in (world.options.get("candidate", "always:B"), None):
            options = {**world.options, "baseline": "always:A", "candidate": candidate}
            counts = np.zeros(3, dtype=int)
            for seed in range(FIRST_SEED, FIRST_SEED + logs):
                verdict = armor.improve(world.simulate(EPISODES, seed), **options)
                counts += (verdict.adopted, *faults(world, verdict))
            row += [f"{count / logs:.1%}" for count in counts[candidate is not None :]]
        yield name, *row


def smooth(rng, rows):
    """Twenty features, and an effect that is small beside what they explain."""
    x = rng.normal(size=(20, rows))
    odds = 1.2 * x[0] - 0.8 * x[1] * x[2] + 0.7 * np.abs(x[3]) - 1.2
    means = 1 / (1 + np.exp(-np.array([odds, odds + (x[4] + x[5] - x[6] + 0.5 * x[0]) / 3.6])))
    return {f"x{place}": column for place, column in enumerate(x)}, means


def budget(logs, rows=50_000, limit=0.3):
    people, means = smooth(np.random.default_rng(FIRST_SEED - 1), 200_000)
    effect = means[1] - means[0]
    best = np.sort(effect)[::-1][: int(limit * len(effect))].sum() / len(effect)
    shares, spends, start = [], [], process_time()
    for seed in range(FIRST_SEED, FIRST_SEED + logs):
        rng = np.random.default_rng(seed)
        states, means = smooth(rng, rows)
        action = rng.integers(2, size=rows)
        reward = rng.random(rows) < means[action, np.arange(rows)]
        columns = {**states, "action": action, "reward": reward}
        log = armor.read_log(columns, state="x*", logging_policy="uniform")
        options = {"return_range": (0, 1), "baseline": "always:0", "budget": [("1", limit)]}
        policy = armor.improve(log, **options).policy
        treated = policy.probabilities(people) @ [each == 1 for each in policy.actions]
        shares.append(treated @ effect / len(effect) / best)
        spends.append(treated.mean())
    gains = f"{np.mean(shares):.0%}", f"{min(shares):.0%}"
    seconds = f"{(process_time() - start) / logs:.1f}"
    print_table(
        ["Logs", "Share of the best gain", "least", "Treated", "most", "CPU seconds a log"],
        [[logs, *gains, f"{np.mean(spends):.1%}", f"{max(spends):.1%}", seconds]],
    )


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 400
    given = ["Given: wrong adoptions", "a false bound"]
    print_table(
        ["World", *given, "Searched: adoptions", "wrong ones", "a false bound"], promise(count)
    )
    budget(max(count // 20, 1))
