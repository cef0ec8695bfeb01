"""The door: everything about a log is checked here, once."""

import shlex
from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np

from armor import progress
from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints
from armor.logs.clock import check_unnamed_time
from armor.logs.edits import filtered, recoded
from armor.logs.episodes import Episodes
from armor.logs.formats.converted import Converted
from armor.logs.formats.detect import open_log
from armor.logs.log import Log
from armor.logs.options import Reading, Scan, Sharding
from armor.logs.propensities import logged_propensities, with_logging_policy
from armor.logs.roles import Roles
from armor.logs.shares import check_shares, unrounded
from armor.options import recorded, split_options
from armor.policies.base import DEFER, availability
from armor.tables.columns import Rows, TextColumn
from armor.tables.labels import Key, KeyIndex, in_order, lookalikes, shortest
from armor.version import __version__

_LARGEST = 1e100
_MOST_ROWS = 50_000_000


def read_log(source: Any, **options: Any) -> Log:
    """Read and check a log from a file, folder, glob, data frame or dict of columns.

    The keywords are the fields of `Reading`. Those that name several columns take a list too.
    `settings["notes"]` of the result says in plain words what the options changed or assumed.
    """
    (reading,) = split_options(options, Reading)
    if isinstance(source, Scan):
        source, reading = source.source, source.reading
    if isinstance(source, Log):
        return source
    progress.stage("Reading the log")
    log = log_from(open_log(source), reading)
    log.source.release()
    check_shares(log)
    return log


def scan_log(source: Any, **options: Any) -> Scan:
    """Name a log without reading it, so that `improve` or `evaluate` can take it in shards.

    The keywords are the fields of `Reading` and `Sharding`.
    """
    return Scan(source, *split_options(options, Reading, Sharding))


def record_of(log: Log) -> dict[str, Any]:
    """What was read and how, for a result to keep."""
    return {
        "version": __version__,
        "log": log.source.name,
        "checksum": log.source.checksum,
        "reading": {name: value for name, value in log.settings.items() if name != "notes"},
    }


def log_from(converted: Converted, reading: Reading) -> Log:
    """Makes every check but that of the actions' shares."""
    table, reading, notes = converted.table, converted.completing(reading), list(converted.notes)
    if table.size == 0:
        raise InputError("The log has no rows.", "Give one row for each step.", file=table.name)
    if table.size > _MOST_ROWS:
        raise InputError(
            f"It has {table.size:,} rows, and a log in memory may have {_MOST_ROWS:,}.",
            "Give Parquet files to `improve` or `evaluate` (in Python, through `scan_log`), with "
            "the default test and estimators and without --time. They then work in shards.",
            file=table.name,
        )
    roles = Roles.of(table, reading)
    table = recoded(table, roles, reading.recode, notes)
    episodes = filtered(Episodes.of(table, roles), roles, reading.where, notes)

    state, next_state = _states(episodes, roles, notes)
    actions, action = (
        _actions(episodes, roles, state)
        if not reading.continuous
        else ((), np.zeros_like(episodes.origin))
    )
    log = Log(
        source=table,
        origin=episodes.origin,
        offsets=episodes.offsets,
        one_step=roles.episode is None,
        state=state,
        next_state=next_state,
        available=roles.available,
        action_columns=roles.action,
        actions=actions,
        action=action,
        continuous_action=_amounts(episodes, roles) if reading.continuous else None,
        reward_column=roles.reward,
        reward=_rewards(episodes, roles.reward, reading, notes),
        is_cost=bool(reading.cost),
        propensity=logged_propensities(episodes, roles.propensity, reading),
        unit_id=episodes.unit_ids(roles, reading.max_cluster_size),
        max_cluster_size=reading.max_cluster_size,
        truncated=episodes.truncated(roles.truncated) if roles.truncated else None,
        time=episodes.times(roles.time)[episodes.offsets[:-1]] if roles.time else None,
    )
    if roles.time and reading.time is None:
        check_unnamed_time(log, roles.time)
    if reading.logging_policy is not None:
        log = with_logging_policy(log, reading.logging_policy, roles.propensity, notes)
    elif roles.propensity and not reading.continuous:
        log = unrounded(log, notes)
    return replace(log, settings=_settings(reading, roles, notes))


def _states(episodes: Episodes, roles: Roles, notes: list[str]) -> tuple[Rows, Rows | None]:
    listed = [roles.available] if roles.available else []
    state = episodes.table.select([*roles.state, *listed]).take(episodes.origin)
    for name, column in state.columns.items():
        if isinstance(column, TextColumn) and (pair := lookalikes(column.texts)):
            notes.append(f"In {name}, {pair[0]!r} and {pair[1]!r} are different states.")
    if not roles.next_state:
        return state, None
    following = episodes.table.select(roles.next_state).take(episodes.origin).columns.values()
    columns = dict(zip(roles.state, following, strict=True))
    return state, Rows(columns, state.size)


def _actions(episodes: Episodes, roles: Roles, state: Rows) -> tuple[tuple[Key, ...], Ints]:
    for name in roles.action:
        episodes.require(name, "action")
        _check_spelling(episodes, name)
    action, logged = episodes.table.select(roles.action).take(episodes.origin).groups()
    if DEFER in logged:
        problem, cure = "This is a deferral.", "Log the action that the running system then took."
        episodes.refuse(action == logged.index(DEFER), roles.action[0], problem, cure)
    if not roles.available:
        return logged, action
    listing, allowed = availability(state, roles.available, logged)
    problem, cure = "The action taken is not listed as available.", "List the actions as a|b|c."
    episodes.refuse(~allowed[listing, action], roles.available, problem, cure)
    items = {item for (text,) in state.groups([roles.available])[1] for item in text.split("|")}
    listed = (
        item.split("+") if len(roles.action) > 1 else [item] for item in items if item.strip()
    )
    index = KeyIndex(logged)
    keys = (tuple(shortest(part.strip()) for part in parts) for parts in listed)
    actions = in_order([*logged, *(key for key in keys if index.find(key) < 0)])
    return actions, np.array(list(map(KeyIndex(actions).find, logged)))[action]


def _check_spelling(episodes: Episodes, name: str) -> None:
    codes, labels = episodes.table.column(name).labels
    if pair := lookalikes(labels):
        rare, usual = sorted(pair, key=lambda label: (codes == labels.index(label)).sum())
        cure = f"Spell it one way, or add --recode {shlex.quote(f'{name}:{rare}={usual}')}."
        wrong = codes[episodes.origin] == labels.index(rare)
        episodes.refuse(wrong, name, f"{rare!r} looks like a slip for {usual!r}.", cure)


def _amounts(episodes: Episodes, roles: Roles) -> Floats:
    amounts = np.column_stack([episodes.table.numbers(name) for name in roles.action])
    amounts = amounts[episodes.origin]
    for name, finite in zip(roles.action, np.isfinite(amounts).T, strict=True):
        episodes.refuse(~finite, name, "The action is missing or infinite.", "Give a number.")
    return amounts


def _rewards(episodes: Episodes, column: str, reading: Reading, notes: list[str]) -> Floats:
    kind, filler = "cost" if reading.cost else "reward", reading.missing_reward
    values = episodes.table.numbers(column)[episodes.origin]
    problem = f"The {kind} is infinite, or too large to add up."
    episodes.refuse(np.abs(values) > _LARGEST, column, problem, "Give its real value.")
    missing = np.isnan(values)
    if filler is None:
        cure = "Fill it in, or choose what such steps count as, such as --missing-reward 0."
        episodes.refuse(missing, column, f"The {kind} is missing.", cure)
    elif not isfinite(filler):
        raise InputError(f"--missing-reward is {filler}.", "Give a finite number.")
    elif missing.any():
        values[missing], is_whole = filler, episodes.table.unmatched is None
        counts = f" ({missing.sum():,} of {len(values):,} rows)"
        notes.append(f"A missing {kind} counts as {filler:g}{counts * is_whole}.")
    return 0.0 - values if reading.cost else values


def _settings(reading: Reading, roles: Roles, notes: list[str]) -> dict[str, Any]:
    """The options as they were understood, for the record."""
    unused = {name: "" for name in ("state", "next_state") if getattr(reading, name) in ([], ())}
    understood = {name: value for name, value in recorded(roles).items() if value}
    settings = recorded(reading) | understood | unused | ({"reward": None} if reading.cost else {})
    given = {name: value for name, value in settings.items() if value not in (None, [])}
    return given | {"notes": notes}
