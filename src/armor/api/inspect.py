"""What a log holds, how to read it, and which tests it allows."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from armor import progress
from armor.errors import InputError
from armor.inference.allowed import Allowance, allowances
from armor.kernel.arrays import pair_up, run_sums
from armor.logs.formats.converted import Converted
from armor.logs.formats.detect import open_log
from armor.logs.leaks import why_it_leaks
from armor.logs.log import Log
from armor.logs.options import Reading
from armor.logs.question import Question
from armor.logs.read import log_from
from armor.logs.shares import check_shares
from armor.logs.suggestions import Guesser, Profile, profile
from armor.options import recorded, split_options
from armor.result import Result
from armor.tables.ids import joint_ranks
from armor.tables.labels import label_of

MOST_SUGGESTED_STATES = 8
WELL_COVERED = 10  # visits to a state and action
_NO_PROPENSITIES = (
    "There are no propensities, so the command says --approximate, which assumes that nothing "
    "outside the state moved both action and outcome. If actions were randomised, put "
    "--logging-policy uniform, or a file of their shares, in its place for a guarantee."
)


@dataclass(frozen=True, kw_only=True)
class ActionCount:
    action: str
    steps: int
    mean_reward: float | None


@dataclass(frozen=True, kw_only=True)
class Coverage:
    states: int
    actions: list[ActionCount]  # the most frequent first; none if actions are continuous
    pairs_seen: int  # of states × actions
    steps_well_covered: float  # the share in states where every action was taken often
    propensity_range: tuple[float, float] | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Inspection(Result):
    view = "inspection"

    log: str
    format: str
    rows: int
    columns: list[Profile]
    suggested: dict[str, Any]  # the options that were guessed; pass them on to `read_log`
    problem: str | None = None  # why the guesses could not be used
    roles: dict[str, Any] = field(default_factory=dict)  # all reading options, as understood
    episodes: int | None = None
    steps: int | None = None
    longest_episode: int | None = None
    truncated_episodes: int | None = None
    returns: tuple[float, float, float] | None = None  # least, mean and greatest seen
    coverage: Coverage | None = None
    outcome_like: dict[str, str] = field(default_factory=dict)  # column: why
    notes: list[str] = field(default_factory=list)
    tests: list[Allowance] = field(default_factory=list)
    command: str | None = None

    def __repr__(self) -> str:
        return str(self)


def inspect(log: Any, **options: Any) -> Inspection:
    """Describe a log, guessing whichever roles the options and the columns' names leave open.

    The keywords are the fields of `Reading` and `Question`. A fault in the log raises
    `InputError`, unless a guess may be to blame: then it is the result's `problem`.
    """
    reading, question = split_options(options, Reading, Question)
    converted = Converted(log.source) if isinstance(log, Log) else open_log(log)
    table = converted.table
    names = [name for name in table.names if name and table.names.count(name) == 1]
    profiles = [profile(table, name) for name in progress.track(names, "Reading columns")]
    found = Inspection(
        log=table.name, format=converted.kind, rows=table.size, columns=profiles, suggested={}
    )
    if isinstance(log, Log):
        return _described(found, log, question)
    return _with_guesses(found, log, converted, reading, question)


def _with_guesses(
    found: Inspection, source: Any, converted: Converted, reading: Reading, question: Question
) -> Inspection:
    table = converted.table
    completed = converted.completing(reading)
    guesser = Guesser(table, found.columns, completed)
    guesser.guess_roles()
    reading, guesses, leaks, notes = replace(reading, **guesser.guesses), guesser.guesses, {}, []
    if unsized := guesser.has_clusters() and reading.max_cluster_size is None:
        reading = replace(reading, max_cluster_size=table.size)
        notes.append("Replace N with the most episodes that any cluster could have.")
    try:
        read = log_from(converted, reading)
        if completed.state is None and not table.has("state"):
            candidates = guesser.state_candidates()
            leaks = _leaks(read, candidates)
            if state := [name for name in candidates if name not in leaks and "," not in name]:
                guesses["state"] = state[:MOST_SUGGESTED_STATES]
                reading = replace(reading, **guesses)
                read = log_from(converted, reading)
        found = _described(replace(found, suggested=guesses, outcome_like=leaks), read, question)
        if found.outcome_like.keys().isdisjoint(read.state.names):  # a leak upsets the shares
            check_shares(read)
    except InputError as error:
        if table.size == 0 or not guesser.may_be_to_blame(error):
            raise
        return replace(found, suggested=guesses, problem=str(error), coverage=None, tests=[])

    for name in guesser.shared_ids():
        notes.append(f"If episodes that share a {name} depend on each other, add it as --cluster.")
    for name in guesser.unused_times()[:1]:
        notes.append(f"If the logger learned as it ran, add --time {name} and a fixed --baseline.")
    if read.propensity is None and read.actions:
        notes.append(_NO_PROPENSITIES)
    options = recorded(reading, question) | ({"max_cluster_size": "N"} if unsized else {})
    roles = found.roles | ({"max_cluster_size": None} if unsized else {})
    command = _command(source, read, options, question)
    return replace(found, roles=roles, notes=found.notes + notes, command=command)


def _leaks(log: Log, names: Iterable[str]) -> dict[str, str]:
    return {
        name: why for name in names if name != log.available and (why := why_it_leaks(log, name))
    }


def _described(found: Inspection, log: Log, question: Question) -> Inspection:
    question.check(log)
    returns = question.returns(log) * (-1 if log.is_cost else 1) + 0.0
    coverage = _coverage(log)
    return replace(
        found,
        roles={name: value for name, value in log.settings.items() if name != "notes"},
        episodes=log.episodes,
        steps=log.steps,
        longest_episode=int(log.lengths.max()),
        truncated_episodes=0 if log.truncated is None else int(log.truncated.sum()),
        returns=(float(returns.min()), float(returns.mean()), float(returns.max())),
        coverage=coverage,
        outcome_like=found.outcome_like | _leaks(log, log.state.names),
        notes=list(log.settings.get("notes", [])),
        tests=allowances(log, question, coverage.states),
    )


def _coverage(log: Log) -> Coverage:
    state, count = joint_ranks(log.state), max(len(log.actions), 1)
    pair, own_state, _ = pair_up(state, log.action, count)
    well = np.bincount(own_state, np.bincount(pair) >= WELL_COVERED) == count
    steps = np.bincount(log.action, minlength=count)
    totals = np.bincount(log.action, -log.reward if log.is_cost else log.reward, count)
    actions = [
        ActionCount(
            action="+".join(key), steps=int(own), mean_reward=float(total / own) if own else None
        )
        for key, own, total in zip(log.actions, steps, totals, strict=False)
    ]
    chances = log.propensity
    return Coverage(
        states=len(well),
        actions=sorted(actions, key=lambda action: -action.steps),
        pairs_seen=len(own_state),
        steps_well_covered=float(well[state].mean()),
        propensity_range=None if chances is None else (float(chances.min()), float(chances.max())),
    )


def _command(source: Any, log: Log, options: dict[str, Any], question: Question) -> str | None:
    """`improve`, unless only a range is missing: then `evaluate`, which needs none.

    The only range ever offered is 0 to 1, for yes-or-no returns; a log cannot reveal any other.
    """
    if not isinstance(source, str | os.PathLike):
        return None
    returns = run_sums(np.abs(log.reward), log.offsets)
    signed_alike = not (log.reward > 0).any() if log.is_cost else not (log.reward < 0).any()
    if not question.return_limits(log) and signed_alike and np.isin(returns, (0, 1)).all():
        options = options | {"return_range": [0, 1]}
    ranged = options["return_range"] or question.return_limits(log)
    job, last = "improve", ["--out", "verdict"]
    if log.continuous_action is not None:
        last = ["--search", "neural", *last]
    elif log.propensity is None:
        last = ["--approximate", *last]
    elif not ranged:
        job, last = "evaluate", ["--policy", "logged"]
    path = os.fspath(source)
    words = ["armor", job, f"./{path}" if path[:1] == "-" else path]
    defaults = recorded(Reading(), Question())
    for name, value in options.items():
        if value != defaults[name]:
            words += _option(name, value)
    return shlex.join(words + last)


def _option(name: str, value: Any) -> list[str]:
    option = f"--{name.replace('_', '-')}"
    if value is True:
        return [option]
    if name.endswith("_range"):
        return [option, *map(label_of, value)]
    if isinstance(value, list) and name not in ("where", "recode"):
        value = ",".join(value)
    texts = value if isinstance(value, list) else [str(value)]
    return [
        word
        for text in texts
        for word in ([f"{option}={text}"] if text[:1] == "-" else [option, text])
    ]
