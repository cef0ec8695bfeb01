"""A shop that chooses what to show each returning visitor."""

from itertools import product

import numpy as np

from armor.domains.domain import Domain, Outcomes
from armor.models.counts import END
from armor.tables.columns import Rows

SEGMENTS = ("bargain hunter", "enthusiast", "passer-by")
INTERESTS = ("cold", "warm", "hot")
OFFERS = ("article", "discount", "hard sell")

_BUYS = np.array([0.03, 0.10, 0.32])  # by interest, at an appeal of 1
_APPEAL = np.array([[0.3, 1.2, 1.3], [0.4, 0.8, 1.5], [0.3, 1.0, 1.4]])  # segment × offer
_WARMS = np.array([[0.20, 0.50, 0.05], [0.55, 0.20, 0.05], [0.30, 0.25, 0.05]])  # segment × offer
_COOLS = np.array([0.05, 0.10, 0.25])  # by offer
_LEAVES = np.array([0.14, 0.18, 0.32])  # by offer


def marketing() -> Domain:
    """A purchase pays 1 and ends the episode, as does leaving for good, which pays 0.

    The hard sell wins the most purchases at once in every state, but it drives visitors away, and
    in the long run it does worse than the logger. Warming a visitor up first does better.
    """
    states = list(product(range(len(SEGMENTS)), range(len(INTERESTS))))
    outcomes = []
    for pair, ((segment, interest), offer) in enumerate(product(states, range(len(OFFERS)))):
        buys = _BUYS[interest] * _APPEAL[segment, offer]
        stays = (1 - buys) * (1 - _LEAVES[offer])
        outcomes += [(pair, buys, END, 1.0), (pair, 1 - buys - stays, END, 0.0)]
        warms, cools = _WARMS[segment, offer], _COOLS[offer]
        for move, chance in ((1, warms), (-1, cools), (0, 1 - warms - cools)):
            following = states.index((segment, min(max(interest + move, 0), len(INTERESTS) - 1)))
            outcomes.append((pair, stays * chance, following, 0.0))
    observed = {
        "segment": [SEGMENTS[segment] for segment, _ in states],
        "interest": [INTERESTS[interest] for _, interest in states],
    }
    return Domain(
        name="marketing",
        outcomes=Outcomes.listed(outcomes),
        start=np.outer([0.35, 0.25, 0.4], [0.75, 0.2, 0.05]).ravel(),
        observed=Rows.of(observed, list(observed)),
        actions=OFFERS,
        logging=np.tile([0.3, 0.3, 0.4], (len(states), 1)),
        return_range=(0, 1),
    )
