"""Ways to group a log's episodes that could show a test's assumptions to be false."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints, pair_up
from armor.logs.identities import (
    has_placeholder,
    id_like,
    is_measured,
    is_named_as_context,
    is_named_as_id,
    is_named_as_unit,
)
from armor.logs.leaks import binned
from armor.logs.log import Log
from armor.logs.periods import DAY, is_dated, seconds_of, timeline
from armor.logs.roles import used_columns
from armor.tables.columns import Column
from armor.tables.ids import joint_ranks, ranks_of
from armor.tables.labels import find_name
from armor.tables.times import times_in

_MOST_STATES = 40  # columns
_FEWEST_IDS = 20
_BLOCKS = 16  # of rows


class Witness(NamedTuple):
    name: str
    group: Ints  # for each episode, from 0
    precedes: bool = False  # no action can have moved an episode from one group to another
    unit: bool = False  # it is named as a person or a place is
    may_share_a_draw: bool = True


def witnesses(log: Log, episodes: Ints) -> Iterator[Witness]:
    """For these episodes of the log."""
    steps = log.offsets[episodes]
    state = log.state.take(steps)
    known = {**state.columns, **(log.adjust.take(steps).columns if log.adjust else {})}
    for name, column in list(known.items())[:_MOST_STATES]:
        yield Witness(name, binned(column), precedes=True, may_share_a_draw=False)
    yield Witness("state", joint_ranks(state))
    used = used_columns(log.source, log.settings)
    seconds = None if log.when is None else seconds_of(log.when[episodes])
    day = None if seconds is None else _numbered(seconds // DAY)
    timed, before = log.settings.get("time") != "", _before_the_action(log)
    if timed and seconds is not None:
        yield Witness("day", _numbered(seconds // DAY), precedes=True)
        yield Witness("hour of the day", _numbered(seconds // 3600 % 24), precedes=True)
    for name, column in _columns(log, id_like(log.source, used - set(known)), steps):
        if is_dated(column):
            yield from _days(log, name, steps) if timed else ()
            continue
        group = ranks_of(column)
        unit = is_named_as_unit(name) or (is_named_as_id(name) and group.max() >= _FEWEST_IDS)
        precedes = name in known or name in before or is_named_as_context(name)
        if unit or precedes or not has_placeholder(group):
            yield Witness(name, group, precedes, unit)
        if day is not None and (unit or precedes):
            yield Witness(f"{name} and day", pair_up(group, day, int(day.max()) + 1)[0])
    if log.when is None and (rows := timeline(log)) is not None:
        yield from _rows(log, episodes, rows)


def _before_the_action(log: Log) -> list[str]:
    """The columns to its left, where their order may be that in which things were known."""
    names = list(log.source.names)
    action, reward = (find_name(n, names) for n in (log.action_columns[0], log.reward_column))
    if not (action and reward) or names == sorted(names, key=str.casefold):
        return []
    return names[: names.index(action)] if names.index(action) < names.index(reward) else []


def _days(log: Log, name: str, steps: Ints) -> Iterator[Witness]:
    """Nothing, if some rows have no date, as with that of a sale."""
    with suppress(InputError):
        if (seconds := seconds_of(times_in(log.source, name)[log.origin[steps]])) is not None:
            yield Witness(name, _numbered(seconds // DAY), precedes=True)


def _rows(log: Log, episodes: Ints, rows: Floats) -> Iterator[Witness]:
    block = (rows[episodes] * _BLOCKS / (rows.max() + 1)).astype(np.int64)
    yield Witness("part of the file", block, precedes=True, may_share_a_draw=False)
    order = np.argsort(rows, kind="stable")
    run = np.empty_like(order)
    run[order] = np.cumsum(np.diff(log.action[log.offsets[order]], prepend=-1) != 0)
    if _BLOCKS < run.max() < _expected_runs(log) / 2:
        yield Witness("run of rows", _numbered(run[episodes]))


def _columns(log: Log, names: list[str], steps: Ints) -> Iterator[tuple[str, Column]]:
    for name in names:
        with suppress(InputError):
            column = log.source.column(name)
            if not is_measured(column.take(log.origin[steps[:200]])):
                yield name, column.take(log.origin[steps])


def _expected_runs(log: Log) -> float:
    shares = np.bincount(log.action[log.offsets[:-1]]) / log.episodes
    return float(log.episodes * (1 - shares @ shares))


def _numbered(values: Floats | Ints) -> Ints:
    return np.unique(values, return_inverse=True)[1]
