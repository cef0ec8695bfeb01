"""A shop that restocks one product every day, for ever."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import gammaln

from armor.domains.domain import Domain, Outcomes, numbered_actions
from armor.kernel.arrays import mix
from armor.logs.log import Log
from armor.tables.columns import NumberColumn, Rows
from armor.tables.source import RowsSource

_SHELF, _MOST_ORDERED = 5, 3
_MEAN_DEMAND = 2.0
_PRICE, _COST, _DELIVERY, _HOLDING = 2.0, 1.0, 0.5, 0.05


def inventory() -> Domain:
    """An order arrives at once, and what the shelf cannot hold is wasted. Demand is Poisson.

    The logger orders one item a day, and a random amount on half of the days. It never stops, so
    `one_run` makes its logs.
    """
    demands = np.arange(_SHELF + 1)
    chances = np.exp(demands * np.log(_MEAN_DEMAND) - _MEAN_DEMAND - gammaln(demands + 1))
    chances[-1] += 1 - chances.sum()
    outcomes, orders = [], _MOST_ORDERED + 1
    for pair, (stock, order) in enumerate(product(range(_SHELF + 1), range(orders))):
        shelved = min(stock + order, _SHELF)
        for demand, chance in enumerate(chances.tolist()):
            left = max(shelved - demand, 0)
            costs = _COST * order + _DELIVERY * (order > 0) + _HOLDING * left
            outcomes.append((pair, chance, left, _PRICE * (shelved - left) - costs))
    logging = np.full((_SHELF + 1, orders), 0.5 / orders)
    logging[:, 1] += 0.5
    domain = Domain(
        name="inventory",
        outcomes=Outcomes.listed(outcomes),
        start=np.eye(1, _SHELF + 1)[0],
        observed=Rows({"stock": NumberColumn(np.arange(_SHELF + 1))}, _SHELF + 1),
        actions=numbered_actions(orders),
        logging=logging,
        gamma=0.9,
        reward_range=(-4, 10),
    )
    # Gains from a run are means over the states that it visits.
    chain = replace(domain.mdp, gamma=1.0).chain(logging).toarray()
    return replace(domain, start=np.linalg.matrix_power(chain, 1024)[0])


def one_run(domain: Domain, steps: int, seed: int = 0) -> Log:
    """Rows (s, a, r, s') of one long run in a world that never ends, with no episodes named."""
    outcomes, rng = domain.outcomes, np.random.default_rng(seed)
    origin, action = np.divmod(outcomes.pair, len(domain.actions))
    chances = domain.logging.ravel()[outcomes.pair] * outcomes.probability
    # Each state's outcomes are drawn ahead, and the run takes them in turn.
    ahead = [
        iter(rng.choice(own, steps, p=chances[own] / chances[own].sum()).data)
        for own in (np.flatnonzero(origin == state) for state in range(len(domain.start)))
    ]
    state, following, taken = (
        int(rng.choice(len(ahead), p=domain.start)),
        outcomes.next_state.tolist(),
        [],
    )
    for _ in range(steps):
        taken.append(next(ahead[state]))
        state = following[taken[-1]]
    rows = np.arange(steps)
    observed, entered = (
        domain.observed.take(each[taken]) for each in (origin, outcomes.next_state)
    )
    return Log(
        source=RowsSource(domain.name, observed),
        origin=rows,
        offsets=np.arange(steps + 1),
        one_step=True,
        state=observed,
        next_state=entered,
        action_columns=("action",),
        actions=domain.keys,
        action=action[taken],
        reward_column="reward",
        reward=outcomes.reward[taken],
        unit_id=mix(rows.astype(np.uint64)),
    )
