"""Logs without propensities: the breaking point against a known Γ, wrong adoptions, and speed.

python -m benchmarks.observational [breaking] [adjusting] [speed]
"""

import sys
from dataclasses import replace
from time import process_time

import numpy as np
from scipy.special import expit, ndtri

import armor
from armor.domains import named_domain
from armor.domains.confounded import confounded
from benchmarks.processes import print_table

SEEDS = range(10_000, 10_400)
STRENGTH = 2
APPROXIMATE = {"approximate": True}
PATTERNS = {
    "a line": lambda x, _: x[0],
    "a product of two columns": lambda x, _: np.clip(x[0] * x[1], -2, 2),
    "the sign of that product": lambda x, _: np.sign(x[0] * x[1]),
    "a column of 200 labels": lambda _, by_label: by_label,
}


def with_features(seed, size=2000):
    """The logger sees whether the noise is high, which moves its odds Γ-fold. No action matters."""
    rng = np.random.default_rng(seed)
    x, risk, noise = rng.normal(size=(3, size))
    low, usual, high = (expit(0.6 * x + 0.5 * risk + k * np.log(STRENGTH)) for k in (-1, 0, 1))
    lucky = noise > -ndtri((usual - low) / (high - low))
    action = 1 * (rng.random(size) < np.where(lucky, high, low))
    columns = {"x": x, "risk": risk, "action": action, "reward": x + 0.5 * risk + noise}
    return armor.read_log(columns, state="x", adjust="risk")


def breaking():
    def row(world, test, make, **options):
        verdicts = [armor.improve(make(seed), **options) for seed in SEEDS]
        points = np.array([each.breaking_point for each in verdicts])
        adopted = np.mean([each.adopted for each in verdicts])
        return world, test, f"{adopted:.1%}", f"{np.mean(points >= STRENGTH):.1%}", median(points)

    def median(points):
        return f"{np.median(points):.2f}"

    def rows():
        allowing = {**APPROXIMATE, "confounding": STRENGTH}
        for steps, test, options in (
            (1, "`--approximate`", APPROXIMATE),
            (1, "and `--confounding 2`", allowing),
            (4, "`--approximate`", APPROXIMATE),
            (4, "`--markov`", {"markov": True}),
            (4, "both, and `--confounding 2`", {**allowing, "markov": True}),
        ):
            world = confounded(STRENGTH, steps)
            make = lambda seed, world=world: world.simulate(2000, seed)  # noqa: E731
            yield row(f"`{world.name}`", test, make, **world.declared, **options)
        yield row("features", "`--approximate`", with_features, candidate="always:1", **APPROXIMATE)

    header = ["World", "Test", "Adopted", "Breaking point of 2 or more", "Its median"]
    print_table(header, rows())


def adjusted_log(pattern, seed, size=4000):
    rng = np.random.default_rng(seed)
    x, label = rng.normal(size=(4, size)), rng.integers(200, size=size)
    risk = pattern(x, rng.normal(size=200)[label])
    columns = {
        f"x{place}": each for place, each in enumerate([*x, label.astype(str).astype(object) + "s"])
    }
    action, reward = 1 * (rng.random((2, size)) < [expit(risk), 0.5 + 0.25 * np.tanh(risk)])
    return armor.read_log({**columns, "action": action, "reward": reward}, adjust="x*")


def adjusting():
    def row(name, logs, candidate):
        wrong = [armor.improve(log, candidate=candidate, **APPROXIMATE).adopted for log in logs]
        return name, len(wrong), f"{np.mean(wrong):.1%}"

    def rows():
        for name, pattern in PATTERNS.items():
            yield row(name, (adjusted_log(pattern, seed) for seed in SEEDS[:100]), "always:1")
        world = named_domain("hidden-context")
        for size in (300, 3000):
            logs = (replace(world.simulate(size, seed), logging_policy=None) for seed in SEEDS)
            yield row(f"`hidden-context`, {size:,} episodes", logs, "always:bold")

    print_table(["What moved the action and the outcome", "Logs", "Wrongly adopted"], rows())


def speed(size=1_000_000):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, size))
    chance = expit(0.8 * x[0] - 0.4 * x[2])
    action = rng.random(size) < chance
    reward = rng.random(size) < 0.45 + 0.2 * np.tanh(x[0]) + 0.1 * action * np.tanh(x[1])
    columns = {f"x{place}": each for place, each in enumerate(x)}
    columns |= {"action": 1 * action, "reward": 1 * reward}

    def row(name, **more):
        log, start = armor.read_log(columns | more, state="x*"), process_time()
        verdict = armor.improve(log, **APPROXIMATE)
        return name, f"{process_time() - start:.1f}", f"{verdict.gain:.4f}"

    known = np.where(action, chance, 1 - chance)
    print_table(
        ["Propensities", "CPU s", "Gain"], [row("estimated"), row("logged", propensity=known)]
    )


if __name__ == "__main__":
    for part in (breaking, adjusting, speed):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
