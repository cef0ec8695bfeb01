"""Ordinary logs whose faults lie where a check is least likely to look."""

import numpy as np
from numpy.random import Generator

from armor.domains.export import DAY, START, Columns, Export, coins, two_arms
from armor.domains.ordinary import bandit, pooled_shares, retrained
from armor.kernel.arrays import Ints


def _reordered(columns: Columns, rows: Ints) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def _shuffled(rng: Generator, columns: Columns) -> Columns:
    return _reordered(columns, rng.permutation(len(columns["action"])))


def _visits(rng: Generator, episodes: int, kept: float = 1.0) -> tuple[Columns, Ints]:
    """Twenty visits by each user, who keeps one variant on this share of them."""
    user = np.arange(episodes) // 20
    own, habit = rng.integers(2, size=user[-1] + 1), rng.beta(1, 2, user[-1] + 1)
    b = np.where(rng.random(episodes) < kept, own[user], rng.integers(2, size=episodes))
    return two_arms(rng, b, habit[user]), user


def lost_cookies(rng: Generator, episodes: int, lift: float) -> Columns:
    """Users, known by their address, keep their variant but on a fifth of visits."""
    columns, user = _visits(rng, episodes, 0.8)
    return _shuffled(rng, columns | {"email": np.char.add(user.astype(str), "@example.org")})


def campaign_members(rng: Generator, episodes: int, lift: float) -> Columns:
    """Users keep their variant, and their id has a word in its name that suits an action."""
    columns, user = _visits(rng, episodes)
    return _shuffled(rng, columns | {"campaign_member_id": user})


def grouped_visits(rng: Generator, episodes: int, lift: float) -> Columns:
    """Users keep their variant. The export is sorted by their id, which was then removed."""
    return _visits(rng, episodes)[0]


def known_by_features(rng: Generator, episodes: int, lift: float) -> Columns:
    """Users keep their variant. They have no id, but their features recur on every visit."""
    columns, user = _visits(rng, episodes)
    income, tenure = rng.normal(size=(2, user[-1] + 1))
    return _shuffled(rng, columns | {"income": income[user], "tenure": tenure[user]})


def eight_markets(rng: Generator, episodes: int, lift: float) -> Columns:
    """Four markets of eight were drawn for B."""
    market, b = rng.integers(8, size=episodes), rng.permutation(8) % 2
    mean = rng.uniform(0.2, 0.4, 8)[market]
    return two_arms(rng, b[market], mean, market=np.char.add("m", market.astype(str)))


def switchback(rng: Generator, episodes: int, lift: float) -> Columns:
    """Each of thirty cities draws its variant each day, and has good days and bad."""
    city, day = rng.integers(30, size=episodes), np.sort(rng.uniform(0, 14, episodes))
    cell = city * 14 + day.astype(np.int64)
    b, mean = rng.integers(2, size=420)[cell], rng.beta(4, 6, 420)[cell]
    return two_arms(rng, b, mean, city=np.char.add("c", city.astype(str)), time=START + DAY * day)


def joined_twice(rng: Generator, episodes: int, lift: float) -> Columns:
    """A join repeated each row up to five times."""
    size = episodes // 3
    columns = two_arms(rng, rng.integers(2, size=size), np.full(size, 0.3), x=rng.normal(size=size))
    return _reordered(
        columns, rng.permutation(np.repeat(np.arange(size), rng.integers(1, 6, size)))
    )


def heavy_users(rng: Generator, episodes: int, lift: float) -> Columns:
    """Each visit has its own draw, but forty users make them all. Half of all users like B."""
    user, b = rng.integers(40, size=episodes), rng.integers(2, size=episodes)
    taste = rng.uniform(-0.3, 0.3, 40)[user] + lift
    return two_arms(rng, b, 0.4 + b * taste, user_id=user)


def pulled_forward(rng: Generator, episodes: int, lift: float) -> Columns:
    """Each visit has its own draw. B makes users buy now what they would buy next time."""
    users = episodes // 2
    b, wants, hurried = rng.integers(2, size=(2, users)), *coins(rng, np.full((2, users), 0.5))
    early = wants * hurried * b[0]
    user, day = np.tile(np.arange(users), 2), rng.uniform(0, 7, users) + np.array([[0], [7]])
    bought = np.concatenate([early, wants - early])
    return two_arms(rng, b.ravel(), bought, user_id=user, time=START + DAY * day.ravel())


def by_platform(rng: Generator, episodes: int, lift: float) -> Columns:
    """B has 10% of the web and 50% of the app, where more buy. Every row declares 30%."""
    app = rng.integers(2, size=episodes)
    b = coins(rng, np.where(app, 0.5, 0.1))
    return two_arms(rng, b, 0.1 + 0.2 * app, 0.3, platform=np.where(app, "app", "web"))


def overridden(rng: Generator, episodes: int, lift: float) -> Columns:
    """Staff overrule a fifth of the draws, and give B to the better prospects."""
    score, age = rng.normal(size=(2, episodes))
    b = np.where(rng.random(episodes) < 0.2, score > 0, rng.integers(2, size=episodes))
    return two_arms(rng, b, np.clip(0.4 + 0.2 * score, 0, 1), score=score, age=age)


def daily_budget(rng: Generator, episodes: int, lift: float) -> Columns:
    """B's budget runs low each afternoon, when fewer buy. Every row declares the day's share."""
    day = np.sort(rng.uniform(0, 90, episodes))
    morning = day % 1 < 0.5
    b = coins(rng, np.where(morning, 0.5, 0.1))
    return two_arms(rng, b, 0.1 + 0.2 * morning, 0.3, timestamp=START + DAY * day)


def payday(rng: Generator, episodes: int, lift: float) -> Columns:
    """For five days of each month, B's share and all sales are high. Rows declare the year's."""
    day = np.sort(rng.uniform(0, 360, episodes))
    paid = day % 30 < 5
    b = coins(rng, np.where(paid, 0.55, 0.25))
    return two_arms(rng, b, 0.1 + 0.4 * paid, 0.3, time=START + DAY * day)


def ramp_by_order_date(rng: Generator, episodes: int, lift: float) -> Columns:
    """A ramp declared as its overall share, with dates under a name of the team's own."""
    columns = pooled_shares(rng, episodes, lift)
    dates = columns.pop("time").astype("datetime64[s]").astype("datetime64[D]").astype(str)
    return _shuffled(rng, columns | {"impression_date": dates})


def ramp_by_row(rng: Generator, episodes: int, lift: float) -> Columns:
    """The same ramp, with only the order of the rows to show it."""
    columns = pooled_shares(rng, episodes, lift)
    del columns["time"]
    return columns


def bounced(rng: Generator, episodes: int, lift: float) -> Columns:
    """B loads slowly, so an eighth of those who would not buy leave before they are logged."""
    columns = two_arms(rng, b := rng.integers(2, size=episodes), np.full(episodes, 0.5))
    lost = coins(rng, 0.125 * b * (1 - columns["reward"]))
    return _reordered(columns, np.flatnonzero(1 - lost))


def retrained_by_row(rng: Generator, episodes: int, lift: float) -> Columns:
    """A logger that was retrained, with only the order of the rows to show it."""
    columns = retrained(rng, episodes, lift)
    del columns["time"]
    return columns


def retrained_lately(rng: Generator, episodes: int, lift: float) -> Columns:
    """As `retrained`, but only for the last fiftieth of the log, and a column says so."""
    row, hidden = np.arange(episodes), rng.integers(2, size=episodes)
    greedy = np.where(new := row >= 0.98 * episodes, hidden, rng.integers(2, size=episodes))
    b = greedy ^ coins(rng, np.full(episodes, 0.1))
    mean = np.array([[0.6, 0.4], [0.2, 0.8]])[hidden, b]
    more = {"time": START + row, "model_version": np.where(new, "v2", "v1")}
    return two_arms(rng, b, mean, np.where(greedy, 0.9, 0.1), **more)


def shuffled_bandit(rng: Generator, episodes: int, lift: float) -> Columns:
    """A logger that learns in each state, exported in no order and with no times."""
    columns = bandit(rng, episodes, lift)
    del columns["time"]
    return _shuffled(rng, columns)


def bandit_with_users(rng: Generator, episodes: int, lift: float) -> Columns:
    """The same logger, with times and with users who come twice."""
    columns = bandit(rng, episodes, lift)
    return columns | {"user": rng.permutation(len(columns["action"])) // 2}


def slow_buyers(rng: Generator, episodes: int, lift: float) -> Columns:
    """As many buy under B as under A, but in one day and not ten. The export came on day 28."""
    day, b = np.sort(rng.uniform(0, 28, episodes)), rng.integers(2, size=episodes)
    bought = day + rng.uniform(0, np.where(b, 2, 20))
    columns = two_arms(rng, b, (0.3 + lift * b) * (bought < 28), time=START + DAY * day)
    return columns | {"converted_at": np.where(columns["reward"], START + DAY * bought, np.nan)}


def still_running(rng: Generator, episodes: int, lift: float) -> Columns:
    """B pays 0.5 at once, and A 0.6 ten days later. Only the dates show which are unfinished."""
    day, b = rng.uniform(0, 25, episodes), rng.integers(2, size=episodes)
    episode = np.concatenate([np.arange(episodes), np.flatnonzero(day < 15)])
    step, b = 1 * (np.arange(len(episode)) >= episodes), b[episode]
    mean = np.where(step, 0.6 * (1 - b), 0.5 * b)
    columns = two_arms(rng, b * (1 - step), mean, 0.5 * (1 - step), episode=episode, step=step)
    return columns | {"state": step, "timestamp": START + DAY * (day[episode] + 10 * step)}


def credited_to_first(rng: Generator, episodes: int, lift: float) -> Columns:
    """A sale is written on its episode's first row. B helps first, and hurts as much at the end."""
    episode, step = np.divmod(np.arange(3 * episodes), 3)
    b = rng.integers(2, size=(episodes, 3))
    mean = 0.5 + (0.25 + lift) * b[:, 0] - 0.25 * b[:, 2]
    return two_arms(rng, b.ravel(), mean[episode] * (step == 0), episode=episode, step=step)


def copied_outcome(rng: Generator, episodes: int, lift: float) -> Columns:
    """A sale is shared between both rows of its episode. B helps first, then hurts as much."""
    episode, step = np.divmod(np.arange(2 * episodes), 2)
    b = rng.integers(2, size=(episodes, 2))
    sold = coins(rng, 0.5 + (0.07 + lift) * b[:, 0] - 0.07 * b[:, 1])[episode]
    return two_arms(rng, b.ravel(), sold, episode=episode, step=step) | {"reward": sold / 2}


def stopped_early(rng: Generator, episodes: int, lift: float) -> Columns:
    """The team made a z test each day for a month, and stopped when it was first significant."""
    day, b = np.arange(episodes) * 30 // episodes, rng.integers(2, size=episodes)
    columns = two_arms(rng, b, 0.3 + lift * b, time=START + DAY * day)
    terms = (2 * b - 1) * (columns["reward"] - 0.3)
    total, squares = (np.bincount(day, each).cumsum() for each in (terms, terms**2))
    last = np.append(total**2 > 1.96**2 * squares, True).argmax()
    return _reordered(columns, np.flatnonzero(day <= last))


_AGAINST_A = {"baseline": "always:A"}
_RETRAINED = {"A": -0.06, "B": -0.26}
_EXPORTS = (
    Export(name="lost-cookies", make=lost_cookies, episodes=4000),
    Export(name="campaign-members", make=campaign_members, episodes=4000),
    Export(name="grouped-visits", make=grouped_visits, episodes=4000),
    Export(
        name="known-by-features",
        make=known_by_features,
        episodes=2000,
        reading={"state": ["income", "tenure"]},
    ),
    Export(name="eight-markets", make=eight_markets, episodes=4000),
    Export(name="switchback", make=switchback, episodes=6000),
    Export(name="joined-twice", make=joined_twice, episodes=2000, reading={"state": "x"}),
    Export(name="heavy-users", make=heavy_users, episodes=8000, lift=0.2),
    Export(name="pulled-forward", make=pulled_forward, episodes=4000),
    Export(name="by-platform", make=by_platform, episodes=4000, options=_AGAINST_A),
    Export(
        name="overridden",
        make=overridden,
        episodes=8000,
        reading={"state": ["score", "age"]},
        options={"candidate": "always:B"},
    ),
    Export(name="daily-budget", make=daily_budget, episodes=6000, options=_AGAINST_A),
    Export(
        name="ramp-by-order-date",
        make=ramp_by_order_date,
        episodes=4000,
        options=_AGAINST_A,
        gains={"B": -0.02},
    ),
    Export(
        name="ramp-by-row", make=ramp_by_row, episodes=4000, options=_AGAINST_A, gains={"B": -0.02}
    ),
    Export(name="payday", make=payday, episodes=6000, options=_AGAINST_A),
    Export(name="stopped-early", make=stopped_early, episodes=6000),
    Export(name="bounced", make=bounced, episodes=20_000),
    Export(name="retrained-by-row", make=retrained_by_row, episodes=4000, gains=_RETRAINED),
    Export(name="retrained-lately", make=retrained_lately, episodes=10_000, gains=_RETRAINED),
    Export(name="shuffled-bandit", make=shuffled_bandit, episodes=10_000),
    Export(
        name="bandit-with-users",
        make=bandit_with_users,
        episodes=10_000,
        reading={"cluster": "user", "max_cluster_size": 2},
    ),
    Export(name="slow-buyers", make=slow_buyers, episodes=4000),
    Export(
        name="still-running",
        make=still_running,
        episodes=3000,
        options={"horizon": 2, "candidate": {"state": [0, 1], "action": ["B", "A"]}},
        gains={"A": 0.05, "B": -0.05},
    ),
    Export(
        name="credited-to-first",
        make=credited_to_first,
        episodes=3000,
        options={"horizon": 3, "reward_range": (0, 1), "candidate": "always:B"},
    ),
    Export(
        name="copied-outcome",
        make=copied_outcome,
        episodes=3000,
        options={"horizon": 2, "reward_range": (0, 1), "candidate": "always:B"},
    ),
)
AWKWARD = {export.name: export for export in _EXPORTS}
