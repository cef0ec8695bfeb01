"""Worlds whose states are measurements: a friendly one, and three that mislead a model."""

from collections.abc import Callable

import numpy as np

from armor.domains.domain import Domain, Outcomes
from armor.kernel.arrays import Floats, Ints
from armor.models.counts import END
from armor.tables.columns import Rows

OFFERS = ("call", "email", "voucher")
_REGIONS = np.array(["north", "south", "east", "west"])


def feature_domain(seed: int = 0, customers: int = 20_000) -> Domain:
    """One decision for each customer, and no single offer beats the logger.

    Older customers answer calls, and big spenders or those in the south answer vouchers.

    Tenure, which is sometimes missing, moves the outcome but not the best offer. Each offer has
    the same mean, and the logger picks among them uniformly.
    """
    rng = np.random.default_rng(seed)
    age, spend = rng.uniform(18, 80, customers), rng.lognormal(4, 0.6, customers)
    tenure, region = rng.exponential(4, customers), rng.choice(_REGIONS, customers)
    call = np.tanh((age - 50) / 12)
    voucher = np.tanh(np.log(spend / 55) / 0.5) + 0.8 * (region == "south")
    effect = 0.08 * np.column_stack([call, np.zeros(customers), voucher])
    buys = (0.25 + 0.2 * np.tanh(tenure / 5))[:, None] + effect - effect.mean(axis=0)
    observed = {
        "age": age.round(1),
        "spend": spend.round(2),
        "tenure": np.where(rng.random(customers) < 0.1, np.nan, tenure.round(2)),
        "region": region,
        "visits": rng.poisson(3, customers),
    }
    return Domain(
        name="features",
        outcomes=Outcomes(
            pair=np.repeat(np.arange(buys.size), 2),
            probability=np.column_stack([buys.ravel(), 1 - buys.ravel()]).ravel(),
            next_state=np.full(2 * buys.size, END),
            reward=np.tile([1.0, 0.0], buys.size),
        ),
        start=np.full(customers, 1 / customers),
        observed=Rows.of(observed, list(observed)),
        actions=OFFERS,
        logging=np.full(buys.shape, 1 / len(OFFERS)),
        horizon=1,
        return_range=(0, 1),
    )


def feature_fatigue() -> Domain:
    """Each push tires the customer a little, and rest wears that off."""
    rest, push = _ladder(5, down=0.5), _ladder(5, up=0.8)
    return _lure("feature-fatigue", (rest, push), np.arange(5) / 4, _blurred)


def feature_cliff() -> Domain:
    """Pushes do no harm until seven have piled up, which the logger almost never lets happen."""
    rest, push = _ladder(8, down=0.7), _ladder(8, up=1)
    return _lure("feature-cliff", (rest, push), 1.0 * (np.arange(8) == 7), _blurred)


def feature_scrambled() -> Domain:
    """A push annoys for a few steps. Only the last digit of `load` shows it, so no basis does."""

    def load(rng: np.random.Generator, level: Ints) -> Floats:
        return (2 * rng.integers(500_000, size=len(level)) + level) / 1e6

    rest, push = _ladder(2, down=0.3), _ladder(2, up=1)
    return _lure("feature-scrambled", (rest, push), np.arange(2.0), load)


HOSTILE_FEATURES: dict[str, Callable[[], Domain]] = {
    "feature-fatigue": feature_fatigue,
    "feature-cliff": feature_cliff,
    "feature-scrambled": feature_scrambled,
}


def _ladder(levels: int, up: float = 0, down: float = 0) -> Floats:
    """The chance of each level after each, where it may rise or fall by one."""
    moves = up * np.eye(levels, k=1) + down * np.eye(levels, k=-1)
    return moves + np.diag(1 - moves.sum(axis=1))


def _blurred(rng: np.random.Generator, level: Ints) -> Floats:
    return (level + rng.uniform(-0.4, 0.4, len(level))).round(4)


def _lure(
    name: str,
    moves: tuple[Floats, Floats],
    harm: Floats,
    load: Callable[[np.random.Generator, Ints], Floats],
    customers: int = 20_000,
) -> Domain:
    """A push sells more at once, and raises a level that does `harm` later.

    The harm is scaled so that always pushing is a little worse than the logger.
    """
    rng, levels, steps, lift = np.random.default_rng(0), len(harm), 10, 0.12
    logging = np.array([0.7, 0.3])

    def harm_done(chances: Floats) -> float:
        move = np.tensordot(chances, moves, 1)
        return sum(float(np.linalg.matrix_power(move, t)[0] @ harm) for t in range(steps))

    cost = 1.01 * lift * logging[0] * steps / (harm_done(np.array([0, 1])) - harm_done(logging))
    customer, level = np.divmod(np.arange(customers * levels), levels)
    age, spend = rng.uniform(18, 80, customers), rng.lognormal(4, 0.6, customers)
    usual = 0.55 + 0.15 * np.tanh((age - 50) / 20)
    sells = (usual[customer] - cost * harm[level])[:, None] + [0, lift]
    chances = np.stack(moves, axis=1)[level].reshape(-1, levels)
    pair, after = np.nonzero(chances)
    sold = sells.ravel()[pair]
    observed = {
        "age": age.round(2)[customer],
        "spend": spend.round(2)[customer],
        "load": load(rng, level),
    }
    return Domain(
        name=name,
        outcomes=Outcomes(
            pair=np.repeat(pair, 2),
            probability=(chances[pair, after, None] * np.column_stack([sold, 1 - sold])).ravel(),
            next_state=np.repeat(customer[pair // 2] * levels + after, 2),
            reward=np.tile([1.0, 0.0], len(pair)),
        ),
        start=(level == 0) / customers,
        observed=Rows.of(observed, list(observed)),
        actions=("rest", "push"),
        logging=np.tile(logging, (len(level), 1)),
        horizon=steps,
        reward_range=(0, 1),
    )
