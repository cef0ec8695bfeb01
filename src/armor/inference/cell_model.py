"""A log's steps as a finite model, on which the bias from a hidden confounder is worked out.

Its cells are the states or, where those seldom repeat, bands of the forecast at each step.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from math import log as ln

import numpy as np

from armor.inference.scoring import forecast_of
from armor.kernel.arrays import Bools, Floats, Ints, pair_up
from armor.logs.adjust import adjusted
from armor.logs.log import Log
from armor.logs.orders import folds
from armor.logs.question import Question
from armor.models.counts import END, UNKNOWN, logged_next, successors
from armor.models.encoding import has_table_states
from armor.models.forecast import Forecast
from armor.models.propensities import with_propensities
from armor.models.values import model_horizon
from armor.policies.base import PROPOSED, Policy
from armor.tables.columns import Rows, TextColumn

_MOST_STEPS, _MOST_FEATURE_STEPS = 200_000, 24_000  # further ones would hardly narrow the bias
_MOST_CHOICES = 4_000_000  # steps × actions
_STEPS_PER_PAIR, _MOST_BANDS = 30, 40
_LEVELS = 8  # rewards are told apart to this fraction of their mean deviation
_NEGLIGIBLE = 1e-3
_MOST_BACKUPS = 5000


def has_cells(log: Log) -> bool:
    """Whether the states serve as the model's cells. One step needs no sparse table."""
    log = adjusted(log)
    if _are_rows(log) or not has_table_states(log):
        return _are_rows(log)
    return log.steps > log.episodes or log.steps >= len(log.state.groups()[1]) * _STEPS_PER_PAIR


def sample_of(log: Log, seed: int) -> Log:
    most = _MOST_STEPS if _are_rows(log) or has_table_states(adjusted(log)) else _MOST_FEATURE_STEPS
    parts = ceil(log.steps / min(most, _MOST_CHOICES / len(log.actions)))
    if parts == 1 or log.episodes < 2 * parts:
        return log
    if _are_rows(log):
        return log.take(np.arange(log.steps // parts))
    return log.take(np.flatnonzero(folds(log, parts, seed) == 0))


@dataclass(frozen=True, kw_only=True, eq=False)
class CellModel:
    """A log's steps in the model."""

    log: Log  # with propensities, unless they are the same throughout each pair
    gamma: float
    horizon: int
    cell: Ints
    following: Ints  # a cell, or below 0
    reward: Floats
    usable: Bools  # what followed is known
    first: Bools

    @classmethod
    def alone(cls, log: Log, question: Question) -> CellModel:
        """Without a training part, a quarter of the log gives the forecast, if one is needed."""
        if has_cells(log) or (first := folds(log, 4, question.seed) == 0).all():
            return cls.of(log, question, None)
        train, rest = (log.take(np.flatnonzero(part)) for part in (first, ~first))
        return cls.of(rest, question, forecast_of(train, question))

    @classmethod
    def of(cls, log: Log, question: Question, forecast: Forecast | None) -> CellModel:
        """The `forecast` is from other episodes."""
        tabular = forecast is None or has_cells(log)
        log = replace(sample_of(log, question.seed))
        if not tabular and np.ptp(log.unit_id) > 0:
            log = with_propensities(log, question.seed)
        reward, first, entered = log.reward, log.step == 0, None
        if forecast is None or tabular:
            cell, entered = adjusted(log).state.groups()[0], logged_next(adjusted(log))
        else:
            # Residuals keep what the bands would hide of each state's value, and change no bias.
            cell, reward = _bands(log, forecast.to_go(log)), forecast.residuals(log)
        following, limit = successors(log, cell, entered), question.steps(log)
        if _are_rows(log) and entered is not None:
            following, limit, usable = entered, question.horizon, first
            first = np.append(True, entered[:-1] == END) if np.any(entered == END) else first
        else:
            whole = log.truncated is None or not log.truncated.any()
            limit = model_horizon(log, limit) if whole else limit
            usable = (following != UNKNOWN) & (log.step + 1 != limit)
        going = question.gamma * (1 if limit else 1 - np.mean(following == END))
        reach = ceil(ln(_NEGLIGIBLE) / ln(np.clip(going, _NEGLIGIBLE, 1 - 1e-9)))
        return cls(
            log=log,
            gamma=question.gamma,
            horizon=min(limit or _MOST_BACKUPS, reach),
            cell=cell,
            following=following,
            reward=reward,
            usable=usable,
            first=first,
        )

    @cached_property
    def pairs(self) -> tuple[Ints, Ints, Ints]:
        """Each step's pair, and each pair's cell and action."""
        return pair_up(self.cell, self.log.action, len(self.log.actions))

    @cached_property
    def visits(self) -> Ints:
        return np.bincount(self.cell)

    @cached_property
    def outcomes(self) -> tuple[Ints, Ints]:
        """Each step's outcome, which it shares with steps like it; and one step of each."""
        pair, counts = self.pairs[0], np.bincount(self.pairs[0])
        off = self.reward - (np.bincount(pair, self.reward) / counts)[pair]
        spread = (np.bincount(pair, np.abs(off)) / counts)[pair] + 1e-300
        outcome = pair
        for codes in (self.following, np.rint(_LEVELS * off / spread).astype(np.int64)):
            outcome = pair_up(outcome, codes - codes.min(), int(np.ptp(codes)) + 1)[0]
        example = np.empty(outcome.max() + 1, dtype=np.int64)
        example[outcome] = np.arange(len(outcome))
        return outcome, example

    def chances(self, policy: Policy) -> Floats:
        """Steps × actions, given that the running system chose the logged action."""
        log = self.log
        proposed = {
            f"{PROPOSED}{place}": TextColumn.of(log.action, labels)
            for place, labels in enumerate(zip(*log.actions, strict=True))
        }
        choices = policy.choices(Rows({**log.rows(policy.columns).columns, **proposed}, log.steps))
        table = choices.over(log.actions)[choices.cell]
        table[np.arange(log.steps), log.action] += choices.defer[choices.cell]
        return table


def _bands(log: Log, forecast: Floats) -> Ints:
    """At each step, bands of the forecast that hold equally many."""
    counts, rank = np.bincount(log.step), np.empty(log.steps, dtype=np.int64)
    rank[np.lexsort((forecast, log.step))] = np.arange(log.steps)
    bands = np.clip(counts // (_STEPS_PER_PAIR * len(log.actions)), 1, _MOST_BANDS)
    rank -= (np.cumsum(counts) - counts)[log.step]
    return (np.cumsum(bands) - bands)[log.step] + rank * bands[log.step] // counts[log.step]


def _are_rows(log: Log) -> bool:
    """Whether its rows are steps of a longer process."""
    return log.one_step and log.next_state is not None
