"""Checks the ARMOR paper's theorems on random finite classes."""

from dataclasses import dataclass

import numpy as np
from cyclopts import run

from armor import pessimism as ps
from armor.models.mdp import MDP
from benchmarks.processes import print_table

STATES, ACTIONS, GAMMA, DELTA = 3, 2, 0.8, 0.05
POLICIES = ps.deterministic_policies(STATES, ACTIONS)
FACTORS = (0, 1, 10, 100, 1000)


def random_arrays(rng):
    return rng.dirichlet(np.full(STATES, 0.5), (STATES, ACTIONS)), rng.random((STATES, ACTIONS))


def random_space(rng, size=4):
    return ps.VersionSpace([ps.model(*random_arrays(rng), gamma=GAMMA) for _ in range(size)])


@dataclass
class Instance:
    """A truth, and rivals at every distance from it, so that no amount of data settles all."""

    truth: MDP
    models: list[MDP]
    coverage: np.ndarray
    baseline: np.ndarray
    best: np.ndarray

    @classmethod
    def draw(cls, rng, *, size=40, covered=True):
        moves, reward = random_arrays(rng)
        reward = 0.5 + (reward - 0.5) * 10 ** rng.uniform(-2, 0)  # some choices are close calls
        models = []
        for distance in [0, *10 ** rng.uniform(-2.5, 0, size - 1)]:
            other_moves, other_reward = random_arrays(rng)
            mixed = moves + distance * (other_moves - moves)
            models.append(ps.model(mixed, reward + distance * (other_reward - reward), gamma=GAMMA))
        best = ps.optimum(models[0], policies=POLICIES).policy
        baseline = POLICIES[rng.integers(len(POLICIES))]
        coverage = rng.uniform(0.5, 1, (STATES, ACTIONS))
        if not covered:  # the hardest baseline to keep up with, and the data never see it start
            baseline = best if rng.random() < 0.5 else baseline
            coverage[0] *= 1 - baseline[0]
        return cls(models[0], models, coverage / coverage.sum(), baseline, best)

    def value(self, solution):
        return ps.VersionSpace([self.truth]).values(solution.policy)[0]


def robust_improvement(logs, seed):
    """Theorem 2. For each multiple of the threshold: logs made worse, made better, mean gain."""
    rng, gains = np.random.default_rng(seed), []
    for _ in range(logs):
        case = Instance.draw(rng, covered=False)
        data = ps.sample(case.truth, case.coverage, int(10 ** rng.uniform(1.5, 4.5)), rng)
        least = ps.threshold(len(case.models), DELTA, independent=True)
        spaces = [ps.version_space(case.models, data, alpha=factor * least) for factor in FACTORS]
        found = [ps.relative_pessimism(s, case.baseline, policies=POLICIES) for s in spaces]
        gains.append([case.value(one) - case.truth.value(case.baseline) for one in found])
    gains = np.array(gains)
    return (gains < -1e-9).sum(axis=0), (gains > 1e-9).sum(axis=0), gains.mean(axis=0)


def learning(logs, sizes, seed):
    """Theorem 1 and Lemmas 6 and 7, as arrays of logs × sizes."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(logs):
        case = Instance.draw(rng)
        for size in sizes:
            data = ps.sample(case.truth, case.coverage, size, rng)
            space = ps.version_space(case.models, data, delta=DELTA, independent=True)
            found = ps.relative_pessimism(space, case.baseline, policies=POLICIES)
            settings = {"rows": size, "alpha": space.alpha, "delta": DELTA}
            policies = {"comparator": case.best, "baseline": case.baseline}
            errors = [(case.coverage * ps.model_error(m, case.truth)).sum() for m in space.models]
            rows.append(
                {
                    "regret": round(case.truth.value(case.best) - case.value(found), 9) + 0.0,
                    "regret bound": ps.regret_bound(
                        case.models, case.truth, coverage=case.coverage, **policies, **settings
                    ),
                    "truth lost": case.truth not in space,
                    "error": max(errors),
                    "error bound": ps.accuracy_bound(models=len(case.models), **settings),
                }
            )
    return {name: np.reshape([row[name] for row in rows], (logs, -1)) for name in rows[0]}


def concentrability_shares(instances, seed):
    """The coefficient over the largest density ratio, for random policies."""
    rng, shares = np.random.default_rng(seed), []
    for _ in range(instances):
        case, policy = Instance.draw(rng, size=10), rng.dirichlet(np.ones(ACTIONS), STATES)
        ratio = ((1 - GAMMA) * case.truth.occupancy(policy) / case.coverage).max()
        shares.append(ps.concentrability(case.models, case.truth, policy, case.coverage) / ratio)
    return np.array(shares)


def fixed_points(rng, **policy_class):
    """Whether each policy that Lemma 3 and Corollary 4 name is a fixed point, and the converse."""
    space = random_space(rng)
    subset = space.subset(rng.choice(len(space), rng.integers(1, len(space)), replace=False))
    baseline = POLICIES[rng.integers(len(POLICIES))]
    pure = {"policies": policy_class.get("policies")}
    solutions = {
        "any ψ on any subset": ps.maximin(subset, rng.normal(size=len(subset)), **policy_class),
        "absolute pessimism": ps.absolute_pessimism(space, **policy_class),
        "ARMOR's own output": ps.relative_pessimism(space, baseline, **policy_class),
        "minimax regret": ps.minimax_regret(space, **policy_class),
        "one model's optimum": ps.optimum(space.models[0], **pure),
        "optimism": ps.optimism(space, **pure),
    }
    found = {
        name: ps.is_fixed_point(space, solution.policy, tolerance=1e-4, **policy_class)
        for name, solution in solutions.items()
    }
    # The converse: a policy is a fixed point exactly when it solves the game with ψ = −its value.
    solves = ps.maximin(space, -space.values(baseline), **policy_class).value <= 1e-4
    fixed = ps.is_fixed_point(space, baseline, tolerance=1e-4, **policy_class)
    return found | {"the converse": None if fixed is None else fixed == solves}


def one_step(rewards, start=0):
    rewards = np.atleast_2d(rewards)
    return ps.model(np.zeros((*rewards.shape, len(rewards))), rewards, gamma=0.9, start=start)


def six_arms():
    """Three models of a bandit in which each solution concept takes another arm. Arm 0 runs now."""
    pay = [
        [0.2, 0.3, 0.4, 0.65, 0.0, 1.0],
        [0.6, 0.7, 0.4, 0.50, 0.8, 0.0],
        [0.1, 0.2, 0.4, 0.35, 0.0, 0.0],
    ]
    space = ps.VersionSpace([one_step(row) for row in pay])
    arms = {"policies": ps.deterministic_policies(1, 6)}
    solutions = {
        "relative pessimism": ps.relative_pessimism(space, [0], **arms),
        "absolute pessimism": ps.absolute_pessimism(space, **arms),
        "minimax regret": ps.minimax_regret(space, **arms),
        "optimum of model 1": ps.optimum(space.models[1], **arms),
        "optimism": ps.optimism(space, **arms),
    }
    return np.array(pay), {name: int(found.policy.argmax()) for name, found in solutions.items()}


def corridor(first, second):
    """Two choices in a row. Both actions of state 0 lead to state 1, where the episode ends."""
    return ps.model([[[0, 1], [0, 1]], [[0, 0], [0, 0]]], [first, second], gamma=1)


def off_the_data(seed):
    """The baseline's second action is good and never logged. Returns policies and true values."""
    levels = (0.0, 0.3, 0.6, 0.9)
    models = [corridor([0.3, a], [0.3, b]) for a in levels for b in levels]
    truth, baseline = corridor([0.3, 0.6], [0.3, 0.9]), [0, 1]
    data = ps.sample(truth, [[1, 1], [1, 0]], 3000, seed)
    space, policies = ps.version_space(models, data), ps.deterministic_policies(2, 2)
    fitted = max(models, key=lambda m: ps.score(m, data))  # of equals, the one that expects nothing
    found = {
        "baseline": np.eye(2)[baseline],
        "fitted model": ps.optimum(fitted, policies=policies).policy,
        "absolute pessimism": ps.absolute_pessimism(space, policies=policies).policy,
        "ARMOR": ps.relative_pessimism(space, baseline, policies=policies).policy,
    }
    return {name: (p.argmax(axis=1).tolist(), truth.value(p)) for name, p in found.items()}


def main(*, logs: int = 1000, seed: int = 1):
    """Run every check on this many logs."""
    worse, better, gain = robust_improvement(logs, seed)
    print_table(
        ["α ÷ threshold", *FACTORS],
        [
            ["worse", *(worse / logs).round(3)],
            ["better", *(better / logs).round(3)],
            ["mean gain", *gain.round(3)],
        ],
    )

    sizes = (30, 300, 3000, 30_000)
    found = learning(logs // 4, sizes, seed)
    rows = {
        "mean regret": found["regret"].mean(axis=0),
        "mean regret × √n": found["regret"].mean(axis=0) * np.sqrt(sizes),
        "largest regret ÷ its bound": (found["regret"] / found["regret bound"]).max(axis=0),
        "truth lost": found["truth lost"].mean(axis=0),
        "largest error ÷ its bound": (found["error"] / found["error bound"]).max(axis=0),
    }
    print_table(
        ["rows n", *sizes], [[name, *(f"{x:.2g}" for x in row)] for name, row in rows.items()]
    )
    largest = concentrability_shares(logs, seed).max()
    print(f"Concentrability was at most {largest:.2f} of the largest density ratio.")

    rng, answers = np.random.default_rng(seed), []
    for instances, policy_class in (
        (logs // 4, {"policies": POLICIES}),
        (logs // 4, {"policies": POLICIES, "mix": True}),
        (logs // 50, {}),
    ):
        checks = [fixed_points(rng, **policy_class).values() for _ in range(instances)]
        answers += [answer for check in checks for answer in check]
    passed, failed, undecided = map(answers.count, (True, False, None))
    print(f"Checks of fixed points: {passed:,} passed, {failed} failed, {undecided} undecided.")


if __name__ == "__main__":
    run(main)
