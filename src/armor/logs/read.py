"""The door: everything about a log is checked here, once."""

import shlex
from dataclasses import replace
from math import isfinite
from numbers import Real
from typing import Any, Unpack

import numpy as np

from armor import progress
from armor.errors import InputError
from armor.kernel.arrays import Bools, Floats, Ints
from armor.logs.arrival import waited
from armor.logs.clock import check_unnamed_time
from armor.logs.edits import NoEpisodeError, recoded, restricted
from armor.logs.episodes import Episodes, unit_ids
from armor.logs.formats.converted import Converted
from armor.logs.formats.detect import open_log
from armor.logs.gaps import gaps_by_action, listed
from armor.logs.holdout_steps import check_holdout_steps
from armor.logs.keywords import ReadingKeywords, ScanKeywords, as_scan
from armor.logs.log import Log
from armor.logs.options import Reading, Scan
from armor.logs.periods import evident_times
from armor.logs.population import MOST_ROWS, counted, expanded, weights_of
from armor.logs.propensities import logged_propensities, with_logging_policy, with_min_propensity
from armor.logs.roles import Roles, used_columns
from armor.logs.shares import check_shares, unrounded
from armor.options import recorded, split_options
from armor.policies.base import DEFER, availability
from armor.tables.columns import Rows, TextColumn
from armor.tables.labels import Key, KeyIndex, in_order, lookalikes, name_list, shortest
from armor.version import __version__

_LARGEST = 1e100


class TooEarlyError(NoEpisodeError):
    """--wait left nothing."""


def read_log(source: Any, **options: Unpack[ReadingKeywords]) -> Log:
    """Read and check a log from a file, folder, glob, data frame or dict of columns.

    The keywords are the fields of `Reading`. Those that name several columns take a list too.
    `settings["notes"]` of the result says in plain words what the options changed or assumed.

    >>> columns = {"user": [7, 7, 8], "offer": ["A", "B", "A"], "bought": [0, 1, 0]}
    >>> log = read_log(columns, episode="user", action="offer", reward="bought")
    >>> log.episodes, log.steps
    (2, 3)
    """
    (reading,) = split_options(options, Reading)
    if isinstance(source, Scan):
        given = {
            name: value for name, value in options.items() if value is not getattr(Reading, name)
        }
        source, reading = source.source, replace(source.reading, **given)
    if isinstance(source, Log):
        return _amended(source, reading)
    progress.stage("Reading the log")
    log = log_from(open_log(source, sheet=reading.sheet), reading)
    log.source.release()
    check_shares(log)
    return log


def _amended(log: Log, reading: Reading) -> Log:
    """Only two options can apply to a log that has been read. Others must be as they were."""
    defaults, settings = recorded(Reading()), {}
    for name, value in recorded(reading).items():
        known = log.settings.get(name, defaults[name])
        same = name_list(value) == name_list(known) if isinstance(known, list) else value == known
        if value == defaults[name] or same:
            continue
        if name not in ("wait", "min_propensity") or name in log.settings:
            problem = f"--{name.replace('_', '-')} cannot change a log that has been read."
            raise InputError(problem, "Give it to `read_log`, with the file or the frame.")
        settings[name] = value
    if "wait" in settings:
        log = _waited(log, settings["wait"], None)
    if "min_propensity" in settings:
        check_shares(log := with_min_propensity(log, settings["min_propensity"]))
    return replace(log, settings={**log.settings, **settings}) if settings else log


def scan_log(source: Any, **options: Unpack[ScanKeywords]) -> Scan:
    """Name a log without reading it, so that `improve` or `evaluate` can take it in shards.

    The keywords are the fields of `Reading` and `Sharding`.

    >>> scan = scan_log("visits/*.parquet", state="segment", shard_rows=500_000)
    >>> scan.reading.state, scan.sharding.shard_rows
    ('segment', 500000)
    """
    return as_scan(source, options)


def record_of(log: Log) -> dict[str, Any]:
    """What was read and how, for a result to keep."""
    return {
        "version": __version__,
        "log": log.source.name,
        "checksum": log.source.checksum,
        "reading": {name: value for name, value in log.settings.items() if name != "notes"},
    }


def log_from(converted: Converted, reading: Reading, latest: float | None = None) -> Log:
    """Makes every check but that of the actions' shares. A part needs the whole's `latest` time."""
    table, reading, notes = converted.table, converted.completing(reading), list(converted.notes)
    if table.size == 0:
        raise InputError("The log has no rows.", "Give one row for each step.", file=table.name)
    if table.size > MOST_ROWS:
        raise InputError(
            f"It has {table.size:,} rows, and a log in memory may have {MOST_ROWS:,}.",
            "Give Parquet files to `improve` or `evaluate` (in Python, through `scan_log`), with "
            "the default test and estimators. They then work in shards.",
            file=table.name,
        )
    roles = Roles.of(table, reading)
    table = recoded(table, roles, reading.recode, notes)
    episodes, scope = restricted(Episodes.of(table, roles), roles, reading.where, notes)
    episodes = counted(episodes, roles.count)

    state, next_state = _states(episodes, roles, notes)
    actions, action = (
        _actions(episodes, roles, state)
        if not reading.continuous
        else ((), np.zeros_like(episodes.origin))
    )
    reward, gaps = _rewards(episodes, roles.reward, reading)
    used = used_columns(table, recorded(roles))
    log = Log(
        source=table,
        origin=episodes.origin,
        offsets=episodes.offsets,
        one_step=roles.episode is None,
        state=state,
        next_state=next_state,
        available=roles.available,
        adjust=table.select(roles.adjust).take(episodes.origin) if roles.adjust else None,
        action_columns=roles.action,
        actions=actions,
        action=action,
        continuous_action=_amounts(episodes, roles) if reading.continuous else None,
        reward_column=roles.reward,
        reward=reward,
        gaps=gaps,
        is_cost=bool(reading.cost),
        propensity=logged_propensities(episodes, roles.propensity, reading),
        unit_id=episodes.unit_ids(roles, reading.max_cluster_size),
        max_cluster_size=reading.max_cluster_size,
        episode_id=unit_ids(table, replace(roles, cluster=None), episodes.first_rows)
        if roles.cluster
        else None,
        weight=weights_of(episodes, roles.weight, reading.max_weight) if roles.weight else None,
        max_weight=reading.max_weight,
        truncated=_truncated(episodes, roles, reading, used, notes),
        scope=scope,
        **_times(episodes, roles, reading, used),
    )
    if roles.count:
        log = expanded(log, roles.count) if table.unmatched is None else log  # a shard already is
        notes.append(f"Each episode stands for as many independent ones as {roles.count} says.")
    if roles.weight:
        notes.append(
            f"Episodes count in proportion to {roles.weight}, which never exceeds "
            f"{reading.max_weight:g} and makes them stand for the population."
        )
    if roles.time and reading.time is None:
        check_unnamed_time(log, roles.time)
    if reading.logging_policy is not None:
        log = with_logging_policy(log, reading.logging_policy, roles.propensity, notes)
    elif roles.propensity and not reading.continuous:
        log = unrounded(log, notes)
    log = replace(log, settings=_settings(reading, roles, notes))
    if reading.wait is not None:
        log = _waited(log, reading.wait, latest)
    if reading.min_propensity is not None:
        log = with_min_propensity(log, reading.min_propensity)
    check_holdout_steps(log)
    return _with_gaps_settled(log, reading.missing_reward)


def _times(episodes: Episodes, roles: Roles, reading: Reading, used: set[str]) -> dict[str, Any]:
    if roles.time:
        times = episodes.times(roles.time, exact=reading.wait is not None)
        start = times[episodes.offsets[:-1]]
        end = np.maximum.reduceat(times, episodes.offsets[:-1]) if roles.episode else start
        return {"time": start, "end_time": end, "when": start}
    if reading.time is not None:
        return {}
    return {"when": evident_times(episodes.table, used, episodes.first_rows)}


def _truncated(
    episodes: Episodes, roles: Roles, reading: Reading, used: set[str], notes: list[str]
) -> Bools | None:
    if roles.truncated:
        return episodes.truncated(roles.truncated)
    if reading.truncated is not None or not roles.episode:
        return None
    cut, column = episodes.not_done(used)
    if cut is not None:
        notes.append(f"An episode whose last step is not marked in {column} counts as cut off.")
    return cut


def _waited(log: Log, wait: float | str, latest: float | None) -> Log:
    if (log := waited(log, wait, latest)).episodes == 0:
        problem = f"No episode began {wait} or more before the log's end."
        raise TooEarlyError(problem, "Log for longer, or shorten --wait.", file=log.source.name)
    count = f"{log.waiting:,} " * (latest is None)
    note = f"The {count}episodes that began less than {wait} before the log's end are left out."
    return log.noting(note) if log.waiting or latest is not None else log


def _states(episodes: Episodes, roles: Roles, notes: list[str]) -> tuple[Rows, Rows | None]:
    menu = [roles.available] if roles.available else []
    state = episodes.table.select([*roles.state, *menu]).take(episodes.origin)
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
    split = (item.split("+") if len(roles.action) > 1 else [item] for item in items if item.strip())
    index = KeyIndex(logged)
    keys = (tuple(shortest(part.strip()) for part in parts) for parts in split)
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


def _rewards(episodes: Episodes, column: str, reading: Reading) -> tuple[Floats, Bools]:
    """Each reward, with 0 for one that is missing; and which are."""
    values = episodes.table.numbers(column)[episodes.origin]
    problem = f"The {'cost' if reading.cost else 'reward'} is infinite, or too large to add up."
    episodes.refuse(np.abs(values) > _LARGEST, column, problem, "Give its real value.")
    values[gaps := np.isnan(values)] = 0
    return 0.0 - values if reading.cost else values, gaps


def _with_gaps_settled(log: Log, filler: float | str | None) -> Log:
    assert log.gaps is not None
    kind, gaps = "cost" if log.is_cost else "reward", log.gaps
    if not (filler in (None, "worst") or (isinstance(filler, Real) and isfinite(filler))):
        raise InputError(f"--missing-reward is {filler}.", "Give worst, or a finite number.")
    if not gaps.any():
        return log if filler == "worst" else replace(log, gaps=None)
    shares = listed(gaps_by_action(log))
    if filler is None:
        cure = (
            "Add --missing-reward worst, which resolves each gap against the new policy; or give "
            "it a number, if an empty cell means just that. Do not drop such rows."
        )
        problem = f"The {kind} is missing" + f" ({shares})" * bool(shares) + "."
        Episodes(log.source, log.origin, log.offsets).refuse(gaps, log.reward_column, problem, cure)
    counts = f" ({gaps.sum():,} of {log.steps:,} rows{f': {shares}' * bool(shares)})"
    counts *= log.source.unmatched is None
    if filler == "worst":
        return log.noting(f"A missing {kind} counts against the new policy{counts}.")
    assert isinstance(filler, Real)
    reward = np.where(gaps, float(filler) * (-1 if log.is_cost else 1) + 0.0, log.reward)
    note = f"A missing {kind} counts as {filler:g}{counts}."
    return replace(log, reward=reward, gaps=None).noting(note)


def _settings(reading: Reading, roles: Roles, notes: list[str]) -> dict[str, Any]:
    """The options as they were understood, for the record."""
    unused = {name: "" for name in ("state", "next_state") if getattr(reading, name) in ([], ())}
    understood = {name: value for name, value in recorded(roles).items() if value}
    settings = recorded(reading) | understood | unused | ({"reward": None} if reading.cost else {})
    given = {name: value for name, value in settings.items() if value not in (None, [])}
    return given | {"notes": notes}
