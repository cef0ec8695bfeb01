"""What was randomised? Actions that repeat beyond their propensities mean one draw for many rows.

If two steps were drawn apart, 1{they agree} / (the later one's propensity) has a mean of at most 1.
Each check bets against that, and all together wrongly refuse under one log in ten thousand.
"""

import numpy as np

from armor.errors import DesignError, InputError
from armor.kernel.arrays import Floats, Ints, mix
from armor.kernel.betting import drifting_lower_bound
from armor.logs.identities import id_like, is_measured, is_named_as_unit
from armor.logs.log import Log
from armor.logs.periods import DAY, seconds_of
from armor.tables.ids import joint_ranks, ranks_of
from armor.tables.spellings import rounding_of

_RISK = 2e-6  # for each check
_TOLERANCE = 1.02
_MOST_PAIRS = 100_000
_FEWEST_UNITS = 10  # in a column that is not named as a unit
_ONE_DRAW = 0.9  # the share of pairs that agree, for such a column to count as an id
_STRETCH = 0.2  # of the disagreements between neighbours in time, that must be absent
_ALIKE = 3.8  # standard errors, by which returns must agree too, for such a column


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
    if not log.actions or is_declared_independent(log):
        return
    step = one_step_per_unit(log)
    action = log.action[step]
    chance = (np.bincount(action) / len(step))[action]
    if log.propensity is not None:
        chance = log.propensity[step] + rounding_of(log.propensity[step])
    returns = np.add.reduceat(log.reward, log.offsets[:-1])[log.episode[step]]
    residual = returns - (np.bincount(action, returns) / np.maximum(np.bincount(action), 1))[action]
    known = {*log.state.names, *(log.adjust.names if log.adjust else ())}
    for name in id_like(log.source, used - known - {log.settings.get("time", "")}):
        try:
            column = log.source.column(name).take(log.origin[step])
        except InputError:
            continue
        certain = log.propensity is not None and is_named_as_unit(name)
        explains = log.propensity is None and name in known
        if explains or (not certain and is_measured(column.take(np.arange(len(step))[:200]))):
            continue
        if share := _agreement(ranks_of(column), action, chance, residual, certain=certain):
            raise DesignError(
                f"Episodes that share a {name} take the same action in {share:.0%} of pairs, far "
                "more than chance allows. One draw seems to have served them all.",
                f"Add --cluster {name} --max-cluster-size N. If {name} instead follows from the "
                "action, and episodes are independent, add --cluster ''.",
                file=log.source.name,
                column=name,
                fix={"cluster": name},
            )
    if log.propensity is None:
        return
    if _agreement(joint_ranks(log.state.take(step)), action, chance, residual, certain=False):
        raise DesignError(
            "Episodes with the very same state take the same action, far more often than the "
            "propensities allow, and have like returns. They seem to be one unit, logged again.",
            "Remove rows that a join repeated; or name each row's person with --cluster, and add "
            "--max-cluster-size N.",
            file=log.source.name,
        )
    if log.when is not None:
        _check_stretches(log, log.when[log.episode[step]], action, chance)


def _check_stretches(log: Log, when: Floats, action: Ints, chance: Floats) -> None:
    if log.time is None and (seconds := seconds_of(when)) is not None:
        when = seconds // DAY  # an action may set its own hour, as when batches are sent
    order = np.argsort(when, kind="stable")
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


def is_declared_independent(log: Log) -> bool:
    """--count says so too, of copies that share every column."""
    return log.settings.get("cluster") == "" or bool(log.settings.get("count"))


def one_step_per_unit(log: Log) -> Ints:
    """A first step from each of a sample of the units, in an order blind to what they hold."""
    hashes = mix(log.unit_id)
    sample = np.flatnonzero(hashes <= 2.0**64 * _MOST_PAIRS / log.episodes)
    if log.episode_id is not None:
        sample = sample[np.argsort(mix(log.episode_id[sample]))]
    return log.offsets[sample[np.unique(hashes[sample], return_index=True)[1]]]


def _agreement(
    ids: Ints, action: Ints, chance: Floats, residual: Floats, *, certain: bool
) -> float:
    """The share of pairs with one id that agree, if it is beyond chance; else 0."""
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
    products = residual[first] * residual[second]
    if not certain and products.sum() <= _ALIKE * np.sqrt(products @ products):
        return 0.0  # as with buckets of hashed ids, or a column that the action sets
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
