"""The default test's score for each episode.

With returns G scaled to [0, 1], one score has a mean of at most the candidate's value. The same
construction on 1 − G has a mean of at most 1 − the baseline's value. Their sum, less 1, has a mean
of at most the gain and a known floor, which is all that the bet needs.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from armor.estimators.stopped import Weighted
from armor.estimators.weights import logged_propensity
from armor.inference.evidence import Aim
from armor.kernel.arrays import Floats, pair_up
from armor.logs.log import Log
from armor.logs.question import Question
from armor.models.forecast import Forecast
from armor.models.logger_guess import guess_logger
from armor.policies.base import Choices, Policy

_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Paired:
    """Both policies on one log, in scaled returns."""

    returns: Floats
    candidate: Weighted
    baseline: Weighted | None  # None if it needs no weights
    offset: Floats  # at most 1
    single: bool  # one step against a declared logger, so the score is −C, or w − 1 − C with C ≤ w

    def floor(self, cap: float) -> float:
        if self.single:
            return -max(1, cap) - _ROUNDING
        return -1 - cap * (1 if self.baseline is None else 2) - _ROUNDING

    def scores(self, cap: float) -> Floats:
        scores = self.candidate.scores(self.returns, cap) - self.offset
        if self.baseline is not None:
            scores += self.baseline.scores(1 - self.returns, cap)
        return scores

    @property
    def peak(self) -> float:
        sides = (side for side in (self.candidate, self.baseline) if side is not None)
        return max(float(side.reach.max(initial=0)) for side in sides) + _ROUNDING


@dataclass(frozen=True, kw_only=True, eq=False)
class Scorer:
    """All that scoring takes from the training episodes. It is small, and it pickles."""

    question: Question
    low: float
    width: float
    logger: Policy
    forecast: Forecast | None  # None for plain importance sampling
    baseline: Policy | None  # None if it made the log
    benchmark: float | None

    @classmethod
    def of(cls, train: Log, aim: Aim) -> Scorer:
        logged_propensity(train)
        low, high = aim.question.required_limits(train)
        discrete = train.continuous_action is None
        return cls(
            question=aim.question,
            low=low,
            width=high - low,
            logger=guess_logger(train) if discrete else train.logger,
            forecast=Forecast.fit(train, aim.question) if discrete else None,
            baseline=None if aim.baseline is train.logger else aim.baseline,
            benchmark=aim.benchmark,
        )

    def scaled(self, returns: Floats) -> Floats:
        return np.clip((returns - self.low) / self.width, 0, 1)


class Scoring:
    """A scorer on one log, with what all candidates share worked out once."""

    def __init__(self, scorer: Scorer, log: Log) -> None:
        self.scorer, self.log = scorer, log
        self.returns = scorer.scaled(scorer.question.returns(log))
        self.logger = log.choices(scorer.logger)
        self.forecast = np.zeros(log.steps)
        if scorer.forecast:
            self.forecast = scorer.scaled(scorer.forecast.returns(log))

    def pair(self, policy: Policy) -> Paired:
        scorer, log = self.scorer, self.log
        candidate, baseline, offset = log.choices(policy), None, self.returns
        one_step = scorer.question.steps(log) == 1
        if scorer.benchmark is not None:
            offset = np.full(log.episodes, (scorer.benchmark - scorer.low) / scorer.width)
        elif scorer.baseline is not None:
            choices, offset = log.choices(scorer.baseline), np.ones(log.episodes)
            if one_step:
                candidate, choices, offset = _differences(candidate, choices)
            rest = 1 - self.forecast if scorer.forecast else self.forecast
            baseline = Weighted.of(log, choices, self.logger, rest)
        single = one_step and offset is self.returns and log.logging_policy is not None
        weighted = Weighted.of(log, candidate, self.logger, self.forecast)
        return Paired(self.returns, weighted, baseline, offset, single)


def _differences(first: Choices, second: Choices) -> tuple[Choices, Choices, Floats]:
    """Each policy less what they share, and the mass that remains in each row.

    In one step the shared part adds nothing to the gain, even where the log never tried it.
    """
    keys = tuple(dict.fromkeys(first.keys + second.keys))
    cell, own, other = pair_up(first.cell, second.cell, len(second.table))
    excess = first.over(keys)[own] - second.over(keys)[other]
    more, less = np.maximum(excess, 0), np.maximum(-excess, 0)
    return Choices(cell, more, keys), Choices(cell, less, keys), less.sum(axis=1)[cell]
