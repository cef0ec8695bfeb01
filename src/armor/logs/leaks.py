"""Signs that a column was recorded after the action, so that no policy could have seen it."""

import re

import numpy as np

from armor.kernel.arrays import Floats, Ints, pair_up
from armor.logs.log import Log
from armor.logs.suggestions import is_named_as_outcome, words_of
from armor.tables.columns import Column
from armor.tables.ids import ranks_of

_AFTERWARDS = re.compile(r"outcomes?|rewards?|result|next|after|post|final|future|followup")
_EVENTS = re.compile(r"dead|death|died|surviv\w+|clicked|converted|bought|purchased|discharged?")
_BEFOREHAND = re.compile(r"prev\w*|prior|past|last|before|pre|lag|history|ever|since|baseline")
_MOST_STEPS = 200_000
_BINS = 20
_TELLING = 0.15  # of the variance of the reward


def why_it_leaks(log: Log, name: str, *, guessed: bool = False) -> str | None:
    words = words_of(name)
    if not any(map(_BEFOREHAND.fullmatch, words)) and any(
        pattern.fullmatch(word) for pattern in (_AFTERWARDS, _EVENTS) for word in words
    ):
        return "its name suggests something that happened after the action"
    steps = min(log.steps, _MOST_STEPS)
    group = binned(log.source.column(name).take(log.origin[:steps]))
    if _explained(group, log.reward[:steps]) > 0.9:
        return f"it all but determines {log.reward_column}"
    if log.one_step and _settles(group, log.reward[:steps]):
        return f"one of its values always comes with the same {log.reward_column}"
    if log.propensity is not None and log.actions and _follows_the_action(log, group):
        return "it is tied to the action more closely than the propensities allow"
    if guessed and not any(map(_BEFOREHAND.fullmatch, words)):
        return _why_a_second_outcome(log, name, group)
    return None


def _why_a_second_outcome(log: Log, name: str, group: Ints) -> str | None:
    """Exports list what was known, then the action, then what followed."""
    order = [log.source.resolve(each) for each in (log.action_columns[0], name)]
    late = log.source.names.index(order[0]) < log.source.names.index(order[1])
    if (late or is_named_as_outcome(name)) and _explained(
        group, log.reward[: len(group)]
    ) > _TELLING:
        sign = "comes after the action" if late else "is named as an outcome"
        return f"it {sign}, and goes with {log.reward_column}"
    return None


def binned(column: Column) -> Ints:
    """Labels as they are, many numbers by their quantiles, and missing ones apart."""
    numbers, ranks = column.numbers, ranks_of(column)
    if numbers is None or ranks.max() < _BINS:
        return ranks
    edges = np.nanquantile(numbers, np.linspace(0, 1, _BINS + 1)[1:-1], method="lower")
    return np.where(np.isnan(numbers), _BINS, np.searchsorted(edges, numbers))


def _explained(group: Ints, reward: Floats) -> float:
    """The share of the reward's variance between the groups, adjusted for their number."""
    counts = np.bincount(group)
    spare = len(reward) - np.count_nonzero(counts)
    if spare < 20 or reward.min() == reward.max():
        return 0.0
    scaled = reward / np.abs(reward).max()
    within = scaled - (np.bincount(group, scaled) / np.maximum(counts, 1))[group]
    return float(1 - (within**2).sum() / spare / scaled.var(ddof=1))


def _settles(group: Ints, reward: Floats) -> bool:
    """Whether some group's rewards are all alike, far beyond chance."""
    level = np.unique(reward, return_inverse=True)[1]
    pair, own_group, own_level = pair_up(group, level, int(level.max()) + 1)
    counts = np.bincount(pair)
    pure = counts == np.bincount(group)[own_group]
    surprise = -counts * np.log(np.bincount(level)[own_level] / len(level))
    return bool((surprise[pure & (counts >= 30)] > 60).any())


def _follows_the_action(log: Log, group: Ints) -> bool:
    """Given anything known before the action, the mean of (taken / propensity) is at most 1."""
    assert log.propensity is not None
    weight = 1 / np.maximum(log.propensity[: len(group)], 1e-30)
    action = log.action[: len(group)]
    usual = np.maximum(
        np.bincount(action, weight) / len(group), 1
    )  # more if propensities are wrong
    pair, own_group, own_action = pair_up(group, action, len(log.actions))
    excess = np.bincount(pair, weight) - 1.1 * usual[own_action] * np.bincount(group)[own_group]
    spread = np.sqrt(np.bincount(pair, weight**2) * (log.max_cluster_size or 1))
    return bool((excess > 5 * spread).any())
