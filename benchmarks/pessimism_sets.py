"""Attacks the certificate from inside its own confidence set, written out again in plain loops."""

from collections import Counter
from dataclasses import dataclass
from itertools import product
from math import lgamma, log, pi

import numpy as np
from cyclopts import run

from armor.domains.domain import Domain, Outcomes, numbered_actions, numbered_states
from armor.pessimism import END, Adversary, ConfidenceSet
from armor.pessimism.proposals import proposals

KINDS = {
    "goal": {"gamma": 0.9, "return_range": (0, 1)},
    "undiscounted goal": {"gamma": 1.0, "return_range": (0, 1)},
    "noisy rewards": {"gamma": 0.7, "reward_range": (-1, 1)},
    "horizon": {"gamma": 1.0, "horizon": 3, "reward_range": (-1, 1)},
    "goal with horizon": {"gamma": 0.9, "horizon": 4, "return_range": (0, 1)},
}


def world(outcomes, law, logging, declared):
    """A domain in which pair (s, a) gives `outcomes[k]` with chance `law[s, a, k]`."""
    states, actions, _ = law.shape
    listed = [(s * actions + a, p, *outcomes[k]) for (s, a, k), p in np.ndenumerate(law)]
    return Domain(
        name="tiny",
        outcomes=Outcomes.listed(listed),
        start=np.eye(states)[0],
        observed=numbered_states(states),
        actions=numbered_actions(actions),
        logging=logging,
        **declared,
    )


def random_world(rng, kind):
    declared = KINDS[kind]
    if "reward_range" in declared:
        outcomes = list(product((0, 1, 2, END), (-1, 1)))
    else:
        outcomes = [(0, 0), (1, 0), (2, 0), (END, 0), (END, 1)]
    law = rng.dirichlet(np.full(len(outcomes), 0.4), (3, 2))
    law[..., -1] += 0.05  # every policy ends
    law[0, :, 1 : len(outcomes) - 2] += 0.05  # every state is reached
    law /= law.sum(axis=2, keepdims=True)
    return outcomes, law, world(outcomes, law, rng.dirichlet([2, 2], 3), declared)


def pattern_log_probability(counts):
    """Gnedin's law as the product of its predictions, one observation at a time."""
    total, n = 0.0, 0
    for kinds, count in enumerate(counts):
        for earlier in range(count):
            if n and earlier:
                total += log((earlier + 1) * (n - (kinds + 1) + 0.5) / (n * (n + 0.5)))
            elif n:
                total += log(kinds * (kinds - 0.5) / (n * (n + 0.5)))
            n += 1
    return total


def plausible_mean(counts, values, mean, low, high, level):
    """Whether no constant stake against this mean wins too much."""
    n = sum(counts)
    stakes = np.linspace(0, 1 - 1e-9, 60)
    stakes = np.append(stakes / max(mean - low, 1e-9), -stakes / max(high - mean, 1e-9))
    wealth = np.log(np.maximum(1 + np.outer(stakes, np.subtract(values, mean)), 1e-300)) @ counts
    return wealth.max() <= level + log(pi) / 2 + lgamma(n + 1) - lgamma(n + 0.5)


@dataclass
class PlainSet:
    models: ConfidenceSet
    outcomes: list
    domain: Domain
    log: object

    def __post_init__(self):
        log_, horizon = self.log, self.domain.horizon
        state = log_.state.columns["state"].values
        following = np.append(state[1:], END)
        following[log_.offsets[1:] - 1] = END
        self.seen = {pair: Counter() for pair in np.ndindex(self.domain.logging.shape)}
        self.paid = {pair: Counter() for pair in self.seen}
        for s, a, r, after, step in zip(
            state, log_.action, log_.reward, following, log_.step, strict=True
        ):
            self.paid[s, a][r] += 1
            if step + 1 != horizon:
                self.seen[s, a][after, r] += 1
        self.after, self.reward = np.array(self.outcomes).T
        self.tests = {pair: list(self._pattern_tests(seen)) for pair, seen in self.seen.items()}

    def _pattern_tests(self, seen):
        for kind, name in (("outcomes", lambda o: o), ("moves", lambda o: o[0])):
            counts = Counter(name(outcome) for outcome in seen.elements())
            which = np.array([[name(o) == key for o in self.outcomes] for key in counts])
            least = pattern_log_probability(counts.values()) - self.models.levels[kind]
            if counts:
                yield which, np.array(list(counts.values())) - 1, least

    def values(self, law, policy):
        """Each stage's state values, then zeros after the last; without a horizon, two alike."""
        gamma, states = self.domain.gamma, len(policy)
        chance = np.einsum("sa,sak->sk", policy, law)
        moves = gamma * chance @ (self.after[:, None] == np.arange(states))
        if self.domain.horizon is None:
            return [np.linalg.solve(np.eye(states) * (1 + 1e-13) - moves, chance @ self.reward)] * 2
        values = [np.zeros(states)]
        for _ in range(self.domain.horizon):
            values.insert(0, chance @ self.reward + moves @ values[0])
        return values

    def gains(self, law, policy):
        return self.values(law, policy)[0] - self.values(law, self.domain.logging)[0]

    def fits_patterns(self, pair, chances):
        return all(
            repeats @ np.log(np.maximum(which @ chances, 1e-300)) >= least
            for which, repeats, least in self.tests[pair]
        )

    def holds(self, law):
        if not all(self.fits_patterns(pair, law[pair]) for pair in self.seen):
            return False
        values, levels = self.values(law, self.domain.logging), self.models.levels
        ranges, one_reward = self.models.ranges, self.domain.reward_range or (0, 1)
        for pair, seen in self.seen.items():
            paid, mean = self.paid[pair], law[pair] @ self.reward
            if paid and not plausible_mean(
                list(paid.values()), list(paid), mean, *one_reward, levels["payments"]
            ):
                return False
            counts = [seen[outcome] for outcome in self.outcomes]
            for stage in range((self.domain.horizon or 2) - 1):
                worth = (
                    self.reward + self.domain.gamma * np.append(values[stage + 1], 0)[self.after]
                )
                low, high = ranges.low[stage, pair[0]], ranges.high[stage, pair[0]]
                ends = (0, 1) if np.isnan(low) else (low, high)
                if not plausible_mean(counts, worth, law[pair] @ worth, *ends, levels["baseline"]):
                    return False
        return True


def walks(rng, kind, steps):
    """Walk downhill through the set. Yields each policy's bound and least gain, by state."""
    outcomes, truth, domain = random_world(rng, kind)
    log_ = domain.simulate(int(10 ** rng.uniform(2.3, 3.7)), rng.integers(1 << 30))
    models = ConfidenceSet.of(log_, domain.logging_policy, domain.question)
    plain = PlainSet(models, outcomes, domain, log_)
    if models.experience.shape != (3, 2) or not plain.holds(truth):
        return
    found = proposals(models, Adversary(models).fitted)
    for policy in [*found[:1], *found[1:][-1:], rng.dirichlet([1, 1], 3)]:
        law, least = truth, plain.gains(truth, policy)
        for _ in range(steps):
            trial, pair = law.copy(), (rng.integers(3), rng.integers(2))
            giver, taker = rng.choice(len(outcomes), 2, replace=False)
            moved = min(trial[pair][giver], 10 ** rng.uniform(-2.5, -0.5))
            trial[pair][[giver, taker]] += -moved, moved
            gains = plain.gains(trial, policy)
            if gains[0] < least[0] and plain.holds(trial):
                law, least = trial, np.minimum(least, gains)
        yield models.bound(policy), least


def brute_force(rng, points):
    """Two states in a loop, and a grid over all four chances. Returns the bound and the minimum."""
    outcomes = [(0, 0), (1, 0), (END, 0), (END, 1)]
    roads = {0: (1, 2), 1: (3, 0)}  # each state's two outcomes

    def laws(chances):
        law = np.zeros((*chances.shape, 4))
        for state, (first, second) in roads.items():
            law[..., state, :, first] = chances[..., state, :]
            law[..., state, :, second] = 1 - chances[..., state, :]
        return law

    baseline, policy = rng.dirichlet([2, 2], 2), np.eye(2)[rng.integers(2, size=2)]
    domain = world(outcomes, laws(rng.uniform(0.2, 0.9, (2, 2))), baseline, KINDS["goal"])
    log_ = domain.simulate(int(10 ** rng.uniform(2, 4)), rng.integers(1 << 30))
    models = ConfidenceSet.of(log_, domain.logging_policy, domain.question)
    plain, grids = PlainSet(models, outcomes, domain, log_), []
    for pair, seen in plain.seen.items():
        counts = [seen[outcomes[k]] for k in roads[pair[0]]]
        allowed = [
            p
            for p in np.linspace(0, 1, 401)
            if plain.fits_patterns(pair, laws(np.full((2, 2), p))[pair])
            and plausible_mean(counts, [1, 0], p, 0, 1, models.levels["baseline"])
        ]
        grids.append(np.linspace(allowed[0], allowed[-1], points))
    chances = np.reshape(list(product(*grids)), (-1, 2, 2))

    def value(table):
        onward, win = (chances * table).sum(axis=2).T
        return 0.9 * onward * win / (1 - 0.81 * onward * (1 - win))

    return models.bound(policy).gain, (value(policy) - value(baseline)).min()


def main(*, worlds: int = 20, steps: int = 2000, seed: int = 1):
    """Print how near the certificate comes to the least gain in its set. It must never pass it."""
    rng = np.random.default_rng(seed)
    for kind in KINDS:
        met = [pair for _ in range(worlds) for pair in walks(rng, kind, steps)]
        room = np.array([[least[0] - b.gain, np.nanmin(least - b.by_state)] for b, least in met])
        print(
            f"- {kind}: {len(room)} walks, {(room < -1e-9).any(axis=1).sum()} below the bound; "
            f"median room {np.median(room[:, 0]):.3f}, least {room[:, 0].min():.5f}",
            flush=True,
        )
    room = np.diff([brute_force(rng, 11) for _ in range(10 * worlds)])
    print(
        f"- grid: {len(room)} problems, {(room < 0).sum()} below the bound; "
        f"median room {np.median(room):.3f}, least {room.min():.5f}"
    )


if __name__ == "__main__":
    run(main)
