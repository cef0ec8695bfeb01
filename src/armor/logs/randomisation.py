"""What was randomised? Actions that repeat beyond their propensities mean one draw for many rows.

If two steps were drawn apart, 1{they agree} / (the later one's propensity) has a mean of at most 1.
Each check bets against that, and all together wrongly refuse under one log in ten thousand.
"""

import re

import numpy as np

from armor.errors import DesignError, InputError
from armor.kernel.arrays import Floats, Ints, mix
from armor.kernel.betting import drifting_lower_bound
from armor.logs.log import Log
from armor.logs.suggestions import words_of
from armor.tables.columns import Column
from armor.tables.ids import ranks_of
from armor.tables.source import Source
from armor.tables.spellings import rounding_of

_RISK = 2e-6  # for each check
_TOLERANCE = 1.02
_MOST_PAIRS = 100_000
_MOST_COLUMNS = 20  # of those whose names do not say that they are ids
_FEWEST_UNITS = 10  # in such a column
_ONE_DRAW = 0.9  # the share of pairs that agree, for such a column to count as an id
_STRETCH = 0.2  # of the disagreements between neighbours in time, that must be absent
_ID_WORDS = re.compile(
    r"ids?|uid|uuid|guid|key|cookie|user|customer|client|patient|student|person|member|visitor|"
    r"account|device|household|family|school|class|clinic|hospital|site|store|shop|session"
)
# What an action fixes looks like a unit that fixed the action.
_ACTION_WORDS = re.compile(
    r"action|treatment|arm|variant|offer|message|creative|template|campaign|ad|item|article|sku|"
    r"product|coupon|discount|price|cost|spend|amount|dose|drug|content|line|proposed"
)


def check_steps(log: Log) -> None:
    """Refuse episodes that keep their action while each step claims a new draw."""
    if log.propensity is None or not log.actions or log.steps == log.episodes:
        return
    later = np.flatnonzero(log.step[: log.offsets[min(log.episodes, _MOST_PAIRS)]])[:_MOST_PAIRS]
    agree, chance = log.action[later] == log.action[later - 1], log.propensity[later]
    if _beyond_chance(agree / (chance + rounding_of(chance)), log.max_cluster_size or 1):
        column = log.settings.get("episode", "episode")
        raise DesignError(
            f"Within an episode, {agree.mean():.0%} of steps repeat the action before, far more "
            "than the propensities allow. One draw seems to have served several steps.",
            f"If each row is a visit by one {column}, add --episode '' --step '' --cluster "
            f"{column} --max-cluster-size N. If not, give each step that was not drawn a "
            "propensity of 1.",
            file=log.source.name,
            column=log.action_columns[0],
            fix={"episode": "", "step": "", "cluster": column},
        )


def check_units(log: Log, used: set[str]) -> None:
    """Refuse episodes that share their draw with others of the same id, or of the same time."""
    if not log.actions or log.settings.get("cluster") == "":
        return
    step = one_step_per_unit(log)
    action = log.action[step]
    chance = (np.bincount(action) / len(step))[action]
    if log.propensity is not None:
        chance = log.propensity[step] + rounding_of(log.propensity[step])
    known = {*log.state.names, *(log.adjust.names if log.adjust else ())}
    for name in id_like(log.source, used - known - {log.settings.get("time", "")}):
        try:
            column = log.source.column(name).take(log.origin[step])
        except InputError:
            continue
        certain = log.propensity is not None and is_named_as_id(name)
        explains = log.propensity is None and name in known
        if not explains and (share := _agreement(column, action, chance, certain=certain)):
            raise DesignError(
                f"Episodes that share a {name} take the same action in {share:.0%} of pairs, far "
                "more than chance allows. One draw seems to have served them all.",
                f"Add --cluster {name} --max-cluster-size N. If {name} instead follows from the "
                "action, and episodes are independent, add --cluster ''.",
                file=log.source.name,
                column=name,
                fix={"cluster": name},
            )
    if log.when is not None and log.propensity is not None:
        order = np.argsort(log.when[log.episode[step]], kind="stable")
        agreement = np.mean(action[order[:-1]] == action[order[1:]]) if len(order) > 1 else 0
        usual = np.mean(np.bincount(action)[action]) / len(action)
        sticks = agreement - usual > _STRETCH * (1 - usual)
        if sticks and _beyond_chance(_repeats(order[:-1], order[1:], action, chance)):
            raise DesignError(
                "Episodes that began one after another take the same action far more often than "
                "the propensities allow. One draw seems to have served a stretch of time.",
                "Name a column of those stretches with --cluster, and add --max-cluster-size N.",
                file=log.source.name,
                column=log.settings.get("time"),
            )


def one_step_per_unit(log: Log) -> Ints:
    """The first steps of a sample of the units, in an order blind to what they hold."""
    hashes = mix(log.unit_id)
    sample = np.flatnonzero(hashes <= 2.0**64 * _MOST_PAIRS / log.episodes)
    return log.offsets[sample[np.unique(hashes[sample], return_index=True)[1]]]


def is_named_as_id(name: str) -> bool:
    return any(map(_ID_WORDS.fullmatch, words_of(name)[-1:]))


def id_like(table: Source, used: set[str]) -> list[str]:
    """The columns that may name a unit. Exports put them first or last."""
    names = [
        name
        for name in table.names
        if name and name not in used and not any(map(_ACTION_WORDS.fullmatch, words_of(name)))
    ]
    others = [name for name in names if not is_named_as_id(name)]
    half = _MOST_COLUMNS // 2
    named = list(filter(is_named_as_id, names))[:_MOST_COLUMNS]
    return list(dict.fromkeys([*named, *others[:half], *others[-half:]]))


def is_measured(column: Column) -> bool:
    numbers = column.numbers
    return numbers is not None and bool(np.any(numbers > np.floor(numbers)))


def _agreement(column: Column, action: Ints, chance: Floats, *, certain: bool) -> float:
    """The share of pairs with one id that agree, if it is beyond chance; else 0."""
    if not certain and is_measured(column.take(np.arange(min(len(action), 200)))):
        return 0.0
    ids = ranks_of(column)
    order, sizes = np.argsort(ids, kind="stable"), np.bincount(ids)
    if not certain:  # a value that so many share is a placeholder, or no id
        order = order[sizes[ids[order]] <= len(ids) / 5]
    alike = np.flatnonzero(ids[order[:-1]] == ids[order[1:]])
    first, second = order[alike], order[alike + 1]
    if len(first) == 0:
        return 0.0
    share, units = float(np.mean(action[first] == action[second])), len(np.unique(ids[first]))
    actions = int(np.count_nonzero(np.bincount(action[first])))
    fewest = actions + 1 if certain else max(_FEWEST_UNITS, 3 * actions)
    if units < fewest or not (certain or (share >= _ONE_DRAW and actions > 1)):
        return 0.0
    return share * _beyond_chance(_repeats(first, second, action, chance))


def _repeats(first: Ints, second: Ints, action: Ints, chance: Floats) -> Floats:
    """Either may have come later, so the larger chance counts."""
    return (action[first] == action[second]) / np.maximum(chance[first], chance[second])


def _beyond_chance(scores: Floats, dependence: int = 1) -> bool:
    """The evidence is divided by `dependence`, which Hölder's inequality allows."""
    if len(scores) == 0 or scores.mean() <= _TOLERANCE:
        return False
    delta = max(_RISK**dependence, 1e-300)
    return drifting_lower_bound(scores, floor=0, delta=delta, spread=1, aim=1) > _TOLERANCE
