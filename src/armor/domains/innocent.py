"""Clean logs that look like faulty ones. Each must get a verdict, and its lift must be found."""

import numpy as np
from numpy.random import Generator

from armor.domains.export import DAY, START, Columns, Export, coins, two_arms
from armor.kernel.arrays import Floats


def hash_buckets(rng: Generator, episodes: int, lift: float) -> Columns:
    """Each user comes once and is hashed to one of a hundred buckets, half of which get B."""
    bucket = rng.integers(100, size=episodes)
    b = bucket >= 50
    return two_arms(rng, b, 0.3 + lift * b, user_id=np.arange(episodes), bucket=bucket)


def consequences(rng: Generator, episodes: int, lift: float) -> Columns:
    """Columns that the action sets, some of which are named as ids."""
    b, variety = rng.integers(2, size=episodes), rng.integers(6, size=episodes)
    return two_arms(
        rng,
        b,
        0.3 + lift * b,
        subject=np.char.add("s", (6 * b + variety).astype(str)),
        banner_id=2 * b + variety % 2,
        agent_id=np.where(b, variety, np.nan),
        latency_ms=rng.poisson(40 + 60 * b),
    )


def opened(rng: Generator, episodes: int, lift: float) -> Columns:
    """B is opened more often, and those who open are those who buy."""
    b, interest = rng.integers(2, size=episodes), rng.random(episodes)
    buys = interest < 0.3 + lift * b
    return two_arms(rng, b, buys, opened=1 * (interest < 0.55 + 0.2 * b))


def sent_in_batches(rng: Generator, episodes: int, lift: float) -> Columns:
    """After the draw, all of A's messages go out and then all of B's."""
    b = rng.integers(2, size=episodes)
    sent_at = START + 600 * b + rng.integers(600, size=episodes)
    return two_arms(rng, b, 0.3 + lift * b, sent_at=sent_at)


def stacked_arms(rng: Generator, episodes: int, lift: float) -> Columns:
    """The export is sorted by action, and then by outcome."""
    b = rng.integers(2, size=episodes)
    columns = two_arms(rng, b, 0.3 + lift * b)
    rows = np.lexsort((columns["reward"], b))
    return {name: values[rows] for name, values in columns.items()}


def _personalised(rng: Generator, x: Floats, mean: Floats, lift: float) -> Columns:
    """From a logger that never changes, over a fortnight."""
    b = coins(rng, chance := 0.2 + 0.6 / (1 + np.exp(-x)))
    time = START + DAY * np.linspace(0, 14, len(x))
    return two_arms(rng, b, mean + lift * b, chance, x=x, time=time)


def closing_sale(rng: Generator, episodes: int, lift: float) -> Columns:
    """Under a fixed personalised logger, more buy in the last two days."""
    sale = np.arange(episodes) > episodes * 6 / 7
    return _personalised(rng, rng.normal(size=episodes), 0.3 + 0.1 * sale, lift)


def new_audience(rng: Generator, episodes: int, lift: float) -> Columns:
    """Under a fixed personalised logger, other people come in the second week."""
    x = rng.normal(size=episodes) + 0.5 * (np.arange(episodes) > episodes / 2)
    return _personalised(rng, x, np.full(episodes, 0.3), lift)


def ramp_with_users(rng: Generator, episodes: int, lift: float) -> Columns:
    """B's share goes from 10% to 50% as planned, and each user comes twice."""
    day, user = np.sort(rng.integers(20, size=episodes)), rng.permutation(episodes) // 2
    b = coins(rng, share := np.where(day < 10, 0.1, 0.5))
    return two_arms(rng, b, 0.2 + lift * b, share, time=START + DAY * day, user=user)


def repeat_visitors(rng: Generator, episodes: int, lift: float) -> Columns:
    """Users have habits, and each visit has its own draw."""
    user, b = rng.integers(episodes // 8, size=episodes), rng.integers(2, size=episodes)
    habit = rng.uniform(0.1, 0.5, episodes // 8)
    return two_arms(rng, b, habit[user] + lift * b, user_id=user)


_EXPORTS = (
    Export(name="hash-buckets", make=hash_buckets, episodes=4000, lift=0.08),
    Export(name="consequences", make=consequences, episodes=4000, lift=0.08),
    Export(name="opened", make=opened, episodes=4000, lift=0.08),
    Export(name="sent-in-batches", make=sent_in_batches, episodes=4000, lift=0.08),
    Export(name="stacked-arms", make=stacked_arms, episodes=4000, lift=0.08),
    Export(name="repeat-visitors", make=repeat_visitors, episodes=4000, lift=0.08),
    Export(
        name="closing-sale", make=closing_sale, episodes=4000, reading={"state": "x"}, lift=0.12
    ),
    Export(
        name="new-audience", make=new_audience, episodes=4000, reading={"state": "x"}, lift=0.12
    ),
    Export(
        name="ramp-with-users",
        make=ramp_with_users,
        episodes=6000,
        reading={"cluster": "user", "max_cluster_size": 2},
        options={"baseline": "always:A"},
        lift=0.12,
    ),
)
INNOCENT = {export.name: export for export in _EXPORTS}
