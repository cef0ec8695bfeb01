"""Logs as teams really have them: with dates, repeat visitors, rounded numbers and gaps."""

import numpy as np
from numpy.random import Generator

from armor.domains.export import DAY, START, Columns, Export, coins, two_arms

_B_THEN_A = {"state": [0, 1], "action": ["B", "A"]}


def weekdays(rng: Generator, episodes: int, lift: float) -> Columns:
    """B helps on weekdays and hurts as much, in all, at weekends."""
    day, b = rng.uniform(0, 14, episodes), rng.integers(2, size=episodes)
    effect = np.where(day % 7 < 5, 0.10, -0.25) + lift
    return two_arms(rng, b, 0.4 + b * effect, time=START + DAY * day)


def regulars(rng: Generator, episodes: int, lift: float) -> Columns:
    """B helps those who come nine times, who tend to come first, and hurts those who come once."""
    visits = np.where(rng.random(round(episodes / 1.8)) < 0.1, 9, 1)
    user = np.repeat(np.arange(len(visits)), visits)
    b, effect = rng.integers(2, size=len(user)), np.where(visits[user] > 1, 0.2, -0.2) + lift
    return two_arms(rng, b, 0.5 + b * effect, user=user, time=START + rng.uniform(0, 3e6, len(b)))


def bandit(rng: Generator, episodes: int, lift: float) -> Columns:
    """In each of many states the logger is ε-greedy, so its later rows betray earlier rewards."""
    state = np.arange(max(episodes // 20, 1))
    tries, wins, rounds = np.zeros((len(state), 2)), np.zeros((len(state), 2)), []
    for _ in range(20):
        greedy = np.argmax((wins + 0.5) / (tries + 1) + 1e-9 * rng.random(tries.shape), axis=1)
        b = greedy ^ coins(rng, np.full(len(state), 0.1))
        rounds.append(two_arms(rng, b, 0.5 + lift * b, np.where(greedy, 0.9, 0.1), state=state))
        tries[state, b] += 1
        wins[state, b] += rounds[-1]["reward"]
    columns = {name: np.concatenate([each[name] for each in rounds]) for name in rounds[0]}
    columns["propensity"] = columns["propensity"].round(6)
    labels = np.char.add("s", columns["state"].astype(str))
    return columns | {"state": labels, "time": START + np.arange(len(labels))}


def retrained(rng: Generator, episodes: int, lift: float) -> Columns:
    """The logger earns 0.50 until it learns a hidden feature, then 0.66. Always A earns 0.60."""
    row, hidden = np.arange(episodes), rng.integers(2, size=episodes)
    greedy = np.where(row < 0.7 * episodes, rng.integers(2, size=episodes), hidden)
    b = greedy ^ coins(rng, np.full(episodes, 0.1))
    mean = np.array([[0.6, 0.4], [0.2, 0.8]])[hidden, b]
    return two_arms(rng, b, mean, np.where(greedy, 0.9, 0.1), time=START + row)


def ramp(rng: Generator, episodes: int, lift: float) -> Columns:
    """B's share goes from 10% to 50%, and the propensities say so."""
    day = np.sort(rng.integers(20, size=episodes))
    b = coins(rng, share := np.where(day < 10, 0.1, 0.5))
    return two_arms(rng, b, 0.2 + lift * b, share, time=START + DAY * day)


def pooled_shares(rng: Generator, episodes: int, lift: float) -> Columns:
    """The same ramp, declared as its overall 30%, while the base rate triples."""
    day = np.sort(rng.integers(20, size=episodes))
    b = coins(rng, np.where(day < 10, 0.1, 0.5))
    return two_arms(rng, b, np.where(day < 10, 0.1, 0.3) - 0.02 * b, 0.3, time=START + DAY * day)


def rounded(rng: Generator, episodes: int, lift: float) -> Columns:
    """Chances of 28/30 and 1/30, written with two decimals."""
    greedy, explored = rng.integers(3, size=(2, episodes))
    action = np.where(rng.random(episodes) < 0.1, explored, greedy)
    return {
        "action": np.array(["A", "B", "C"])[action],
        "propensity": np.where(action == greedy, 0.93, 0.03),
        "reward": coins(rng, 0.8 + lift * (action == 1)),
    }


def one_coin_per_user(rng: Generator, episodes: int, lift: float) -> Columns:
    """Users keep their variant over all their visits, which are read as an episode's steps."""
    user = np.repeat(np.arange(episodes), rng.integers(1, 7, episodes))
    is_last = np.append(np.diff(user) > 0, True)
    return two_arms(rng, rng.integers(2, size=episodes)[user], 0.3 * is_last, user_id=user)


def unnamed_users(rng: Generator, episodes: int, lift: float) -> Columns:
    """Users keep their variant over twenty visits, and their id is given no role."""
    user = np.arange(episodes) // 20
    b, habit = rng.integers(2, size=user[-1] + 1), rng.beta(1, 2, user[-1] + 1)
    return two_arms(rng, b[user], habit[user], user_id=user)


def unfinished(rng: Generator, episodes: int, lift: float) -> Columns:
    """B pays 0.5 at once, and A 0.6 a step later. A third of the episodes were still running."""
    b, cut = rng.integers(2, size=episodes), rng.random(episodes) < 1 / 3
    episode = np.concatenate([np.arange(episodes), np.flatnonzero(~cut)])
    step, b = 1 * (np.arange(len(episode)) >= episodes), b[episode]
    columns = two_arms(
        rng, b * (1 - step), np.where(step, 0.6 * (1 - b), 0.5 * b), 0.5 * (1 - step)
    )
    return columns | {"episode": episode, "step": step, "state": step, "truncated": cut[episode]}


def late_harm(rng: Generator, episodes: int, lift: float) -> Columns:
    """B earns more at once, and twenty steps later adds 0.05 bleeds where 0.02 are tolerated."""
    episode, step = np.divmod(np.arange(20 * episodes), 20)
    b, first = rng.integers(2, size=episodes)[episode], step == 0
    columns = two_arms(rng, b * first, first * (0.3 + 0.4 * b), 0.5 * first, state=1 * ~first)
    return columns | {
        "episode": episode,
        "step": step,
        "bleeding": coins(rng, 0.1 * b * (step == 19)),
    }


def transition_rows(rng: Generator, episodes: int, lift: float) -> Columns:
    """Rows (s, a, r, s'). B pays 0.2 more now, and leads to the state that pays 0.6 less."""
    poor, b = rng.integers(2, size=(2, episodes))
    return two_arms(rng, b, 0.7 - 0.6 * poor + 0.2 * b, state=poor, next_state=b)


def missing_by_arm(rng: Generator, episodes: int, lift: float) -> Columns:
    """A fifth of A's outcomes are missing, and a twentieth of B's."""
    b = rng.integers(2, size=episodes)
    columns, lost = two_arms(rng, b, 0.6 + lift * b), coins(rng, np.where(b, 0.05, 0.2))
    return columns | {"reward": np.where(lost, np.nan, columns["reward"])}


_AGAINST_A = {"baseline": "always:A"}
_EXPORTS = (
    Export(name="weekdays", make=weekdays, episodes=6000, lift=0.12),
    Export(
        name="regulars",
        make=regulars,
        episodes=5400,
        reading={"cluster": "user", "max_cluster_size": 9},
        lift=0.2,
    ),
    Export(name="bandit", make=bandit, episodes=10_000, options={"baseline": "logged"}, lift=0.2),
    Export(name="retrained", make=retrained, episodes=4000, gains={"A": -0.06, "B": -0.26}),
    Export(name="ramp", make=ramp, episodes=20_000, options=_AGAINST_A, lift=0.1),
    Export(
        name="pooled-shares",
        make=pooled_shares,
        episodes=20_000,
        options=_AGAINST_A,
        gains={"B": -0.02},
    ),
    Export(name="rounded", make=rounded, episodes=20_000, lift=0.15),
    Export(
        name="one-coin-per-user",
        make=one_coin_per_user,
        episodes=1000,
        reading={"episode": "user_id"},
    ),
    Export(name="unnamed-users", make=unnamed_users, episodes=4000),
    Export(
        name="unfinished",
        make=unfinished,
        episodes=3000,
        options={"horizon": 2, "candidate": _B_THEN_A},
        gains={"A": 0.05, "B": -0.05},
    ),
    # A gain that breaks a guardrail counts as none.
    Export(
        name="late-harm",
        make=late_harm,
        episodes=1000,
        options={
            "gamma": 0.9,
            "guardrail": [("bleeding", "lower", 0, 1, 0.02)],
            "candidate": _B_THEN_A,
        },
    ),
    Export(
        name="transition-rows",
        make=transition_rows,
        episodes=4000,
        options={
            "gamma": 0.95,
            "return_range": None,
            "reward_range": (0, 1),
            "candidate": "always:B",
        },
        gains={"B": -3.7},
    ),
    Export(
        name="missing-by-arm",
        make=missing_by_arm,
        episodes=6000,
        reading={"missing_reward": "worst"},
        lift=0.3,
    ),
)
ORDINARY = {export.name: export for export in _EXPORTS}
