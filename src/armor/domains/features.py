"""One decision for each customer, from measurements. No single offer beats the logger."""

import numpy as np

from armor.domains.domain import Domain, Outcomes
from armor.models.counts import END
from armor.tables.columns import Rows

OFFERS = ("call", "email", "voucher")
_REGIONS = np.array(["north", "south", "east", "west"])


def feature_domain(seed: int = 0, customers: int = 20_000) -> Domain:
    """Older customers answer calls, and big spenders or those in the south answer vouchers.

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
