"""What a log holds, how to read it, and which tests it allows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from armor import progress
from armor.api.next_command import next_command
from armor.errors import DesignError, InputError
from armor.inference.allowed import allowances
from armor.kernel.arrays import pair_up
from armor.logs.design import is_transitions, moving_target, settle
from armor.logs.formats.converted import Converted
from armor.logs.formats.detect import open_log
from armor.logs.gaps import gaps_by_action, listed, unfinished
from armor.logs.keywords import LogLike, ReadingKeywords
from armor.logs.leaks import why_it_leaks
from armor.logs.log import Log
from armor.logs.options import Reading
from armor.logs.question import Question
from armor.logs.read import log_from, read_log
from armor.logs.shares import check_shares
from armor.logs.suggestions import Guesser, profile
from armor.options import passed, recorded, split_options
from armor.report.inspection import WELL_COVERED, ActionCount, Coverage, Inspection
from armor.tables.ids import joint_ranks, ranks_of

MOST_SUGGESTED_STATES = 8
_COUNT_NAMES = ("n", "count", "users", "people", "visitors", "patients", "frequency")
_FIXED_ONCE = {"cluster", "wait"}
_NO_PROPENSITIES = (
    "There are no propensities, so the command says --approximate, which assumes that nothing "
    "outside the state moved both action and outcome. If actions were randomised, put "
    "--logging-policy uniform, or a file of their shares, in its place for a guarantee."
)


def inspect(
    log: LogLike,
    *,
    return_range: tuple[float, float] | None = None,
    reward_range: tuple[float, float] | None = None,
    horizon: int | None = None,
    gamma: float = 1.0,
    delta: float = 0.05,
    seed: int = 0,
    price: str | Mapping[Any, float] | None = None,
    max_price: float | None = None,
    cap: float | None = None,
    learner: Any = None,
    **reading: Unpack[ReadingKeywords],
) -> Inspection:
    """Describe a log, guessing whichever roles the keywords and the columns' names leave open.

    A fault in the log raises `InputError`, unless a guess or the log's design may be to blame: then
    it is the result's `problem`.

    >>> import armor
    >>> armor.inspect({"offer": ["email", "call"] * 9, "bought": [0, 1, 1] * 6}).suggested
    {'action': 'offer', 'reward': 'bought'}
    """
    given, question = split_options(passed(locals(), "log"), Reading, Question)
    converted = Converted(log.source) if isinstance(log, Log) else open_log(log, sheet=given.sheet)
    table = converted.table
    names = [name for name in table.names if name and table.names.count(name) == 1]
    table.preload(names)
    profiles = [profile(table, name) for name in progress.track(names, "Reading columns")]
    found = Inspection(
        log=table.name, format=converted.kind, rows=table.size, columns=profiles, suggested={}
    )
    if isinstance(log, Log):
        log = read_log(log, **reading)
        return _described(found, settle(log, question, markov=is_transitions(log)), question)
    return _with_guesses(found, log, converted, given, question)


def _with_guesses(
    found: Inspection, source: Any, converted: Converted, reading: Reading, question: Question
) -> Inspection:
    table = converted.table
    guesser = Guesser(table, found.columns, converted.completing(reading))
    guesser.guess_roles()
    found = replace(found, suggested=guesser.guesses, outcome_like=guesser.consequences)
    try:
        found, read = _read_as_made(found, converted, reading, question, guesser)
    except InputError as error:
        blamed = isinstance(error, DesignError) or guesser.may_be_to_blame(error)
        if table.size == 0 or not blamed:
            raise
        return replace(found, problem=error.message)
    options, roles = recorded(replace(reading, **guesser.guesses), question), found.roles
    notes = [*found.notes, *_notes(read, guesser)]
    if guesser.has_clusters() and reading.max_cluster_size is None:
        notes.append("Replace N with the most episodes that any cluster could have.")
        options, roles = options | {"max_cluster_size": "N"}, roles | {"max_cluster_size": None}
    return replace(
        found, roles=roles, notes=notes, command=next_command(source, read, options, question)
    )


def _notes(log: Log, guesser: Guesser) -> Iterator[str]:
    for name in guesser.shared_ids():
        yield f"If episodes that share a {name} depend on each other, add it as --cluster."
    counts = [name for name in log.source.names if name.casefold() in _COUNT_NAMES]
    for name in [] if log.settings.get("count") else counts[:1]:
        yield f"If each row stands for as many episodes as {name} says, add --count {name}."
    for name in guesser.unused_times()[:1] if log.design.logger != "fixed" else ():
        yield f"If the logger learned as it ran, add --time {name}."
    if error := moving_target(log, log.logger):
        yield f"{error.problem} {error.cure}"
    if is_transitions(log):
        yield "Rows with a next state need --markov, --gamma and --reward-range."
    elif log.propensity is None and log.actions:
        yield _NO_PROPENSITIES


def _read_as_made(
    found: Inspection, converted: Converted, given: Reading, question: Question, guesser: Guesser
) -> tuple[Inspection, Log]:
    """Where the log contradicts a guess, or an option that was left out, its cure is guessed."""
    try:
        return _read(found, converted, given, question, guesser)
    except DesignError as error:
        fix, guesses = error.fix, guesser.guesses
        if "wait" in fix and guesses.get("episode") and not guesses.get("step"):  # they are visits
            fix = {"episode": "", "cluster": guesses["episode"]}
        if (
            any(getattr(given, name) for name in fix)
            or fix.keys() & guesses.keys() & _FIXED_ONCE
            or not fix
        ):
            raise
        guesses |= fix
        found, log = _read_as_made(found, converted, given, question, guesser)
        notes = [f"{error.problem} The command allows for it."] if fix is error.fix else []
        return replace(found, notes=[*found.notes, *notes]), log


def _read(
    found: Inspection, converted: Converted, given: Reading, question: Question, guesser: Guesser
) -> tuple[Inspection, Log]:
    """With the guesses so far, to which it adds the state's."""
    guesses, table = guesser.guesses, converted.table

    def read() -> Log:
        reading = replace(given, **guesses)
        if guesser.has_clusters() and reading.max_cluster_size is None:
            sizes = np.bincount(ranks_of(table.column(reading.cluster or "cluster")))
            reading = replace(reading, max_cluster_size=int(sizes.max()))
        gappy = {"missing_reward": "worst"} if reading.missing_reward is None else {}
        log = log_from(converted, replace(reading, **gappy))  # type: ignore[arg-type]
        if gappy and log.gaps is not None and log.gaps.any():
            guesses.update(gappy)
        return log if not gappy or "missing_reward" in guesses else log_from(converted, reading)

    log = read()
    if converted.completing(given).state is None and not table.has("state"):
        candidates = guesser.state_candidates()
        found = replace(
            found, outcome_like=found.outcome_like | _leaks(log, candidates, guessed=True)
        )
        if state := [
            name for name in candidates if name not in found.outcome_like and "," not in name
        ]:
            guesses["state"] = state[:MOST_SUGGESTED_STATES]
            log = read()
    log = settle(log, question, markov=is_transitions(log))
    found = _described(found, log, question)
    if found.outcome_like.keys().isdisjoint(log.state.names):  # a leak upsets the shares
        check_shares(log)
    return found, log


def _how_it_was_made(log: Log, question: Question) -> dict[str, str]:
    design, cut = log.design, unfinished(log, question)
    unit = "cluster" if log.max_cluster_size else "row" if log.one_step else "step"
    logger = {"fixed": "the same throughout", "changed": "it changed along the log"}
    findings = {
        "Randomised": f"no sign that a draw served more than one {unit}",
        "Logger": logger.get(design.logger, "the states do not explain it; it may have changed"),
        "Order": "by time: the past trains" if design.in_time_order else "by a hash of the ids",
        "Unfinished": "none"
        if cut is None
        else f"{cut.sum():,} episodes, which count as the worst",
        "Missing outcomes": listed(gaps_by_action(log)) or "none",
    }
    if log.propensity is None:
        findings["Logger"] = "not known"
    elif log.when is not None:
        findings["Shares over time"] = "as the propensities say"
    return findings


def _leaks(log: Log, names: Iterable[str], *, guessed: bool = False) -> dict[str, str]:
    return {
        name: why
        for name in names
        if name != log.available and (why := why_it_leaks(log, name, guessed=guessed))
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
        design=_how_it_was_made(log, question),
        outcome_like=found.outcome_like | _leaks(log, log.state.names),
        notes=list(log.settings.get("notes", [])),
        tests=allowances(log, question),
    )


def _coverage(log: Log) -> Coverage:
    state, count = joint_ranks(log.state), max(len(log.actions), 1)
    pair, own_state, _ = pair_up(state, log.action, count)
    well = np.bincount(own_state, np.bincount(pair) >= WELL_COVERED) == count
    steps = np.bincount(log.action, minlength=count)
    totals = np.bincount(log.action, -log.reward if log.is_cost else log.reward, count)
    known = steps if log.gaps is None else np.bincount(log.action, ~log.gaps, count)
    actions = [
        ActionCount(
            action="+".join(key), steps=int(own), mean_reward=float(total / seen) if seen else None
        )
        for key, own, seen, total in zip(log.actions, steps, known, totals, strict=False)
    ]
    chances = log.propensity
    return Coverage(
        states=len(well),
        actions=sorted(actions, key=lambda action: -action.steps),
        pairs_seen=len(own_state),
        steps_well_covered=float(well[state].mean()),
        propensity_range=None if chances is None else (float(chances.min()), float(chances.max())),
    )
