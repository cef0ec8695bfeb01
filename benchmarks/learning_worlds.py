"""Worlds with feature states, in which every policy's true value is known."""

import numpy as np
import pandas as pd

from armor.kernel.arrays import draw


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


# One step. A world takes a generator and a size, and gives a log and the true means, rows ×
# actions. The log's columns before `action` are the state.


def logged(rng, states, means, shares=None):
    shares = np.array(shares or [1 / means.shape[1]] * means.shape[1])
    action = rng.choice(len(shares), len(means), p=shares)
    reward = 1 * (rng.random(len(means)) < means[np.arange(len(means)), action])
    log = pd.DataFrame(states).assign(action=action, reward=reward, propensity=shares[action])
    return log, means


def named(x):
    return {f"x{place}": column for place, column in enumerate(x.T)}


def uplift(rng, n, effect):
    """Twenty features. The effect, on the log odds, is small beside what the features explain."""
    x = rng.normal(size=(n, 20))
    odds = 1.2 * x[:, 0] - 0.8 * x[:, 1] * x[:, 2] + 0.7 * np.abs(x[:, 3]) - 1.2
    return logged(rng, named(x), sigmoid(np.c_[odds, odds + effect(x.T)]))


def smooth(rng, n=10_000):
    return uplift(rng, n, lambda x: (x[4] + x[5] - x[6] + 0.5 * x[0]) / 3.6)


def bumps(rng, n=10_000):
    def effect(x):
        return 0.55 * (np.abs(x[4]) + np.sin(2 * x[5]) + (x[6] > 0) * (x[7] > 0) - 1.05)

    return uplift(rng, n, effect)


def rare(rng, n=200_000):
    x = rng.random(n).round(2)
    means = 0.003 + np.c_[np.zeros(n), np.where(x > 0.5, 0.004, -0.002)]
    return logged(rng, {"x": x}, means, (0.15, 0.85))


def stores(rng, n=20_000):
    store, good = rng.integers(60, size=n), np.random.default_rng(1).random(60) < 0.5
    states = {"store": np.char.add("s", store.astype(str)), "noise": rng.normal(size=n)}
    return logged(rng, states, 0.4 + np.c_[np.zeros(n), np.where(good[store], 0.2, -0.2)])


def wide(rng, n=4000):
    x = rng.normal(size=(n, 1000)).astype("f4")
    return logged(rng, named(x), 0.4 + np.c_[np.zeros(n), np.where(x[:, 617] > 0, 0.25, -0.25)])


def campaign(rng, n=1_000_000):
    x = rng.normal(size=(n, 20)).astype("f4")
    region = pd.Categorical.from_codes(rng.integers(12, size=n), list("ABCDEFGHIJKL"))
    lifts = np.c_[np.zeros(n), np.tanh(x[:, 1] + x[:, 2]), x[:, 3] * x[:, 4] > 0]
    return logged(rng, named(x) | {"region": region}, 0.1 + 0.02 * lifts)


ONE_STEP = {world.__name__: world for world in (smooth, bumps, rare, stores, wide, campaign)}


class Lifecycle:
    """Thirty days of nothing, a nudge or an offer. Messages tire users, who may leave.

    A policy is a function from a frame of states to rows × actions chances.
    """

    days = 30
    noise = tuple(f"n{place}" for place in range(8))
    state = (
        "engagement",
        "age",
        "thrift",
        *noise,
        "fatigue",
        "segment",
        "platform",
        "day",
        "weather",
    )

    def lifts(self, s):
        nudge = 0.9 * (s.weather == "dry") + 0.5 * (s.segment == "B") - 0.3 * s.age - 0.1
        return np.c_[np.zeros(len(s)), nudge, 0.4 + 0.7 * s.thrift - 0.8 * (s.segment == "C")]

    def logger(self, s):
        favourite = np.where(s.engagement < -0.5, 2, np.where(s.engagement < 0.5, 1, 0))
        return 0.2 + 0.4 * np.eye(3)[favourite]

    def good_rule(self, s):
        """Its gain over the logger counts as the possible gain."""
        return np.eye(3)[(self.lifts(s) - np.outer(0.6 + 0.5 * s.fatigue, [0, 1, 1])).argmax(1)]

    def log(self, rng, users, policy=None):
        """The columns p_0 to p_2 hold the logger's chances, whichever policy acts."""
        s = pd.DataFrame(rng.normal(size=(users, 11)), columns=self.state[:11]).assign(
            fatigue=0.0,
            segment=pd.Categorical(rng.choice(list("ABCD"), users)),
            platform=pd.Categorical(rng.choice(["ios", "android", "web"], users)),
        )
        days = []
        for day in range(self.days):
            # Drawn for every user, here or gone, so that two policies meet the same luck.
            normal, uniform = (
                rng.normal(size=(5, users))[:, s.index],
                rng.random((4, users))[:, s.index],
            )
            weather = pd.Categorical.from_codes(1 * (uniform[0] < 0.5), ["dry", "wet"])
            chances = self.logger(s)
            s = s.assign(
                day=day, weather=weather, **dict(zip(self.noise[:4], normal, strict=False))
            )
            s = s.assign(**{f"p_{action}": chances[:, action] for action in range(3)})
            action = draw(policy(s) if policy else chances, uniform[1])
            lift = self.lifts(s)[np.arange(len(s)), action] / (1 + 0.5 * s.fatigue)
            reward = 1 * (uniform[2] < sigmoid(0.6 * s.engagement + lift - 0.25 * s.fatigue - 0.8))
            days.append(s.assign(action=action, reward=reward, episode=s.index, step=day))
            s = s.assign(
                engagement=0.9 * s.engagement + 0.3 * (reward - 0.3) + 0.2 * normal[4],
                fatigue=0.75 * s.fatigue + 0.5 * (action > 0),
            )
            s = s[uniform[3] >= 0.004 + 0.008 * s.fatigue**2]
        return pd.concat(days, ignore_index=True)

    def value(self, policy=None, users=20_000):
        return self.log(np.random.default_rng(999), users, policy).reward.sum() / users
