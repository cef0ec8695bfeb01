"""Worlds that played no part in the design of the searches. Tune nothing to them."""

import numpy as np

from benchmarks.learning_worlds import logged, named, sigmoid


def clinic(rng, n=12_000):
    """Skewed and correlated measurements with gaps. A drug helps the ill, unless kidneys fail."""
    frailty = rng.normal(size=n)
    marker = np.exp(0.6 * frailty + 0.8 * rng.normal(size=n))
    kidney = 85 - 15 * frailty + 15 * rng.normal(size=n)
    odds = 0.6 - 0.7 * frailty
    effect = 0.9 * np.tanh(np.log(marker)) - 1.2 * (kidney < 60)
    states = {
        "age": (62 + 9 * frailty + 6 * rng.normal(size=n)).round(),
        "marker": np.where(rng.random(n) < 0.15, np.nan, marker.round(2)),
        "kidney": kidney.round(),
        "ward": rng.choice(list("ABCDEFGH"), n),
    }
    others = named(0.5 * frailty[:, None] + rng.normal(size=(n, 10)))
    return logged(rng, states | others, sigmoid(np.c_[odds, odds + effect]))


def coupons(rng, n=60_000):
    """Four offers, logged unevenly. Counts and recency matter, and few buy."""
    orders, recency = rng.negative_binomial(1, 0.25, n), rng.exponential(40, n).round()
    channel, basket = rng.integers(5, size=n), rng.lognormal(3, 0.7, n).round(2)
    odds = -2.8 + 0.35 * np.log1p(orders) - recency / 120
    effects = np.c_[
        np.zeros(n),
        0.6 * (recency > 45) - 0.3,
        0.3 * np.log(basket / 25) - 0.05,
        np.where((orders == 0) & (channel < 2), 0.8, -0.25),
    ]
    states = {"orders": orders, "recency": recency, "basket": basket}
    states |= {"source": np.array(list("abcde"))[channel], **named(rng.random((n, 8)))}
    return logged(rng, states, sigmoid(odds[:, None] + effects), (0.4, 0.3, 0.2, 0.1))


def tutoring(rng, n=8000):
    """Three levels of exercise. The best suits an ability that forty noisy answers reflect."""
    ability = rng.normal(size=n)
    answers = rng.random((n, 40)) < sigmoid(1.3 * ability[:, None] - np.linspace(-2, 2, 40))
    means = 0.3 + 0.3 * np.exp(-((ability[:, None] - np.array([0, -1.2, 1.2])) ** 2))
    return logged(rng, named(1 * answers), means)


UNSEEN = {world.__name__: world for world in (clinic, coupons, tutoring)}
