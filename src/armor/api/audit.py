"""How often the promise fails, and how much is gained, where the truth is known."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from math import ceil
from numbers import Integral
from os import PathLike
from typing import Any, Unpack

import numpy as np
from scipy.special import betaincinv

from armor import progress
from armor.api.trials import METHODS, Trial, Trials, rounding_of
from armor.domains.domain import Domain, numbered_states
from armor.domains.export import Export
from armor.domains.exports import EXPORTS
from armor.domains.fitted import fitted_domain
from armor.domains.registry import DOMAINS, named_domain
from armor.errors import InputError, suggest
from armor.logs.keywords import LogLike, PolicyLike, ReadingKeywords
from armor.logs.log import Log
from armor.logs.options import Reading
from armor.logs.question import Question
from armor.logs.read import read_log
from armor.options import passed, split_options
from armor.report.audit import Audit, Tally
from armor.search.task import Task
from armor.search.tree import state_cells
from armor.workers import mapped

_DOMAINS = ("marketing", "rare-catastrophe", "minus-one")
_SIZES: Sequence[int] = (400, 3000)
_BATCH = 5  # trials for each task of an executor
_MOST_TRIALS = 1_000_000
_JUDGED = {"baseline", "margin", "tolerated_loss", "min_value", "max_cost", "delta", "gamma"}
_FITTED = (
    "The model takes the log's states as Markov, its episodes as independent, and its chance "
    "differences as real. So it overstates the gains, and lacks any loss that the log never showed."
)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """What to try, and how often.

    Parameters
    ----------
    method
        default, approximate, markov, markov-approximate, naive-t, hcpi-cut, spibb-alone, or
        another; a wrong name lists them all. Repeatable.
    episodes
        The size of each log. Repeatable. By default 400 and 3,000, or that of --log.
    trials
        How many logs to simulate for each domain and size.
    candidate
        A policy to test in place of each method's search.
    margin
        Require a gain of more than this.
    tolerated_loss
        Require a loss of less than this.
    propensities_only
        Give the methods each logged action's propensity, but not the logging policy.
    tables
        The path of ICU-Sepsis's dynamics.npz, if the 'sepsis' extra is not installed.
    """

    method: tuple[str, ...] = ("default", "approximate", "naive-t")
    episodes: tuple[int, ...] = ()
    trials: int = 60
    candidate: str | None = None
    margin: float | None = None
    tolerated_loss: float | None = None
    propensities_only: bool = False
    tables: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.trials, Integral) and 1 <= self.trials <= _MOST_TRIALS):
            raise InputError(f"--trials is {self.trials}.", f"Give 1 to {_MOST_TRIALS:,}.")
        if not all(isinstance(size, Integral) and size > 1 for size in np.ravel(self.episodes)):
            raise InputError(f"--episodes is {self.episodes}.", "Give whole numbers above 1.")


def audit(
    *domains: str | Domain,
    log: LogLike = None,
    method: str | Sequence[str] | Mapping[str, Mapping[str, Any]] = Schedule.method,
    episodes: int | Sequence[int] = (),
    trials: int = 60,
    candidate: PolicyLike = None,
    margin: float | None = None,
    tolerated_loss: float | None = None,
    propensities_only: bool = False,
    tables: str | PathLike[str] | None = None,
    delta: float = 0.05,
    seed: int = 0,
    return_range: tuple[float, float] | None = None,
    reward_range: tuple[float, float] | None = None,
    horizon: int | None = None,
    gamma: float = 1.0,
    executor: Any = None,
    **reading: Unpack[ReadingKeywords],
) -> Audit:
    """Run methods on many logs from these domains, or from a model fitted to `log`.

    `method` may also map your own names to keywords for `improve`, with `test="none"` to adopt
    whatever the search proposes. Every method sees the same logs, and the result does not depend on
    `executor`, which may be a Dask client.

    >>> import armor
    >>> armor.audit("no-better", method="default", episodes=200, trials=3).tallies[0].trials
    3
    """
    options = passed(locals(), "domains", "log", "executor")
    schedule, question, _ = split_options(options, Schedule, Question, Reading)
    if reading and log is None:
        raise InputError("A domain has no columns to name.", "Add --log FILE.")
    if log is None:
        worlds, sizes = _named(domains or _DOMAINS, schedule, question), _SIZES
    elif domains:
        raise InputError("A domain and --log each name what to audit.", "Give only one.")
    else:
        log = read_log(log, **reading)
        worlds, sizes = [_fitted(log, question)], (log.episodes,)
        schedule = replace(
            schedule, propensities_only=schedule.propensities_only or not log.logging_policy
        )
    methods = _methods(schedule, question)
    given = sorted(set(np.atleast_1d(schedule.episodes).tolist()))
    required, seeds = schedule.margin or 0 - (schedule.tolerated_loss or 0), range(schedule.trials)

    tallies = []
    for world in worlds:
        for name, tried in methods.items():
            for size in given or ([world.episodes] if isinstance(world, Export) else sizes):
                run = Trials(world, size, tried, schedule.propensities_only)
                names = {"domain": world.name, "method": name, "episodes": size}
                done = _mapped(run, [question.seed + seed for seed in seeds], executor, name)
                tallies.append(tally_of(done, required + rounding_of(world), **names))
    if all(tally.refusals == tally.trials for tally in tallies):
        raise InputError(tallies[0].refusal, "No log got a verdict; change the options.")
    return Audit(
        delta=question.delta,
        required=required,
        seed=question.seed,
        tallies=tuple(tallies),
        notes=() if log is None else (_FITTED,),
    )


def _mapped(run: Trials, seeds: list[int], executor: Any, name: str) -> list[Trial]:
    batches = [seeds[first : first + _BATCH] for first in range(0, len(seeds), _BATCH)]
    stage, work = f"{run.domain.name}, {name}, {run.episodes:,} episodes", partial(_batch, run)
    if executor:
        return list(chain(*mapped(work, batches, executor, stage)))
    return list(chain(*map(work, progress.track(batches, stage))))


def _batch(run: Trials, seeds: list[int]) -> list[Trial]:
    quiet = progress.listener.set(None)
    try:
        return list(map(run, seeds))
    finally:
        progress.listener.reset(quiet)


def _named(
    domains: Sequence[str | Domain], schedule: Schedule, question: Question
) -> list[Domain | Export]:
    if question != Question(delta=question.delta, seed=question.seed):
        raise InputError(
            "A domain has its own discount, horizon and ranges.", "Declare them only with --log."
        )
    for name in (item for item in domains if isinstance(item, str)):
        if name not in (*DOMAINS, *EXPORTS):
            raise InputError(
                f"There is no domain named {name!r}.", suggest(name, [*DOMAINS, *EXPORTS])
            )
    return [
        EXPORTS.get(item) or named_domain(item, schedule.tables) if isinstance(item, str) else item
        for item in domains
    ]


def _fitted(log: Log, question: Question) -> Domain:
    if log.continuous_action is not None:
        raise InputError("An audit needs discrete actions.", "Leave out --continuous.")
    if log.gaps is not None or log.settings.get("weight"):
        raise InputError("A model cannot be fitted with weights or gaps.", "Leave them out.")
    question.check(log)
    task = Task(log, log.logger, question)
    cells = state_cells(task)
    examples = log.state.take(np.unique(cells.index, return_index=True)[1])
    observed = examples if task.is_tabular else numbered_states(cells.count)
    return fitted_domain(log, question, cells.index, observed, cells.logger)


def _methods(schedule: Schedule, question: Question) -> dict[str, dict[str, Any]]:
    """Each method's keywords, with the question that all must answer."""
    given: Any = schedule.method
    if not isinstance(given, Mapping):
        names = [given] if isinstance(given, str) else given
        for name in set(names) - set(METHODS):
            raise InputError(f"There is no method named {name!r}.", suggest(name, METHODS))
        given = {name: METHODS[name] for name in names}
    if not given:
        raise InputError("No method is named.", suggest("", METHODS))
    shared: dict[str, Any] = {"margin": schedule.margin, "tolerated_loss": schedule.tolerated_loss}
    shared["delta"] = question.delta
    if schedule.candidate is not None:
        shared |= {"candidate": schedule.candidate, "search": None}
    for name, method in given.items():
        for option in _JUDGED & set(method):
            problem = f"The method {name!r} sets {option!r}, which changes what counts as false."
            raise InputError(
                problem, "Give delta and the bar to the audit; the logger is the baseline."
            )
    return {name: {**method, **shared} for name, method in given.items()}


def tally_of(trials: Sequence[Trial], bar: float, **names: Any) -> Tally:
    """An adoption is false unless its gain is above `bar`."""
    count, gains = len(trials), np.sort([trial.gain for trial in trials])
    false = sum(trial.adopted and not trial.gain > bar for trial in trials)
    refusals = [trial.refusal for trial in trials if trial.refusal]
    return Tally(
        **names,
        trials=count,
        false_adoptions=false,
        false_share=false / count,
        false_interval=(
            float(betaincinv(false, count - false + 1, 0.025)) if false else 0.0,
            float(betaincinv(false + 1, count - false, 0.975)) if false < count else 1.0,
        ),
        adopted_share=sum(trial.adopted for trial in trials) / count,
        mean_gain=float(gains.mean()),
        worst_gain=float(gains[: ceil(count / 20)].mean()),
        refusals=len(refusals),
        refusal=next(iter(refusals), ""),
    )
