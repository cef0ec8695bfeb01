"""From a log and a policy to the arrays that the kernel scores."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from armor.estimators.densities import density_noise
from armor.estimators.weights import logged_propensity, ratios_of, step_ratios
from armor.inference.claim import Claim
from armor.inference.per_decision import secured, still_to_come
from armor.inference.weighted import weighed
from armor.kernel.arrays import Floats, pair_up
from armor.kernel.scores import Paired, Weighted, covered_noise, guessed_noise
from armor.logs.gaps import unfinished
from armor.logs.log import Log
from armor.logs.logger_guess import guess_logger, is_explained
from armor.logs.population import representative
from armor.logs.question import Question
from armor.models.forecast import Forecast
from armor.models.logger_density import guess_density
from armor.policies.base import DEFER, Choices, Policy, availability
from armor.tables.labels import Key


@dataclass(frozen=True, eq=False)
class LoggerModel:
    """What is known of the logger beyond each propensity, which a control variate needs."""

    guess: Policy
    open_actions: tuple[Key, ...] = ()  # if set, each has the log's `min_propensity` where open

    @classmethod
    def of(cls, train: Log) -> LoggerModel:
        if train.continuous_action is not None:
            return cls(guess_density(train))
        if train.min_propensity and not (is_explained(train) and train.design.logger == "fixed"):
            return cls(train.logger, tuple(train.actions[k] for k in np.unique(train.action)))
        # A guess that is out of date is valid, but costs a whole return at each step.
        return cls(guess_logger(train) if train.design.logger == "fixed" else train.logger)

    @property
    def is_complete(self) -> bool:
        """Whether it gives a control variate for every action."""
        tables = (rule for rule in self.guess.rules if rule.own_keys != (DEFER,))
        return bool(self.open_actions) or next(tables, None) is not None

    def weighted(self, log: Log, policy: Policy | Choices, forecast: Floats) -> Weighted:
        if isinstance(policy, Policy) and log.continuous_action is not None:
            ratio, noise = step_ratios(log, policy), density_noise(log, policy, self.guess)
            return Weighted.of(log.offsets, ratio, *noise, forecast)
        choices = log.choices(policy) if isinstance(policy, Policy) else policy
        return Weighted.of(
            log.offsets, ratios_of(log, choices), *self._noise(log, choices), forecast
        )

    def _noise(self, log: Log, policy: Choices) -> tuple[Floats, Floats]:
        table, propensity = policy.over(log.actions), logged_propensity(log)
        if self.open_actions and log.min_propensity:
            cell, table = policy.cell, table * [key in self.open_actions for key in log.actions]
            if log.available:
                listing, allowed = availability(log.state, log.available, log.actions)
                cell, own, other = pair_up(cell, listing, len(allowed))
                table = table[own] * allowed[other]
            return covered_noise(table, log.min_propensity, cell, log.action, propensity)
        guess = log.cached(self, lambda: log.choices(self.guess))
        cell, own, other = pair_up(policy.cell, guess.cell, len(guess.table))
        checked = None if log.logging_policy else propensity
        return guessed_noise(table[own], guess.over(log.actions)[other], cell, log.action, checked)


@dataclass(frozen=True, kw_only=True, eq=False)
class Scorer:
    """All that scoring takes from the training episodes. It is small, and it pickles."""

    question: Question
    low: float
    width: float
    logger: LoggerModel
    forecast: Forecast | None  # None for plain importance sampling
    rival: Policy | float | None  # a baseline, a fixed value, or None for the logger

    @classmethod
    def of(cls, train: Log, claim: Claim, *, plain: bool = False) -> Scorer:
        logged_propensity(train)
        low, high = claim.question.required_limits(train)
        baseline = None if claim.baseline is train.logger else claim.baseline
        logger = LoggerModel(train.logger) if plain else LoggerModel.of(train)
        return cls(
            question=claim.question,
            low=low,
            width=high - low,
            logger=logger,
            forecast=None if plain else forecast_of(claim.foreseen(train), claim.question),
            rival=baseline if claim.benchmark is None else claim.benchmark,
        )

    def pair(self, policy: Policy, log: Log, *, whole: bool = False) -> Paired:
        """With `whole`, what the two policies share in one step is weighed too."""
        return weighed(self._pair(policy, log, whole), log)

    def _pair(self, policy: Policy, log: Log, whole: bool) -> Paired:
        returns, forecast, rest, parts = log.cached(self, lambda: self._shared(log))
        one_step, cut = self.question.steps(log) == 1, unfinished(log, self.question)
        paired = partial(Paired, returns, unfinished=cut, secured=parts)
        if self.rival is None:
            declared = bool(log.logging_policy and log.actions)
            single = one_step and declared and not self.logger.open_actions
            return paired(self.logger.weighted(log, policy, forecast), None, returns, single=single)
        if not isinstance(self.rival, Policy):
            value = (self.rival - self.low) / self.width
            candidate = self.logger.weighted(log, policy, forecast)
            return paired(candidate, None, np.full_like(returns, value), value)
        new: Policy | Choices = policy
        old: Policy | Choices = self.rival
        offset = np.ones(log.episodes)
        if one_step and log.actions and not whole:
            new, old, offset = _differences(log.choices(policy), log.choices(self.rival))
        baseline = self.logger.weighted(log, old, rest)
        return paired(self.logger.weighted(log, new, forecast), baseline, offset)

    def _shared(self, log: Log) -> tuple[Floats, Floats, Floats, tuple[Floats, Floats] | None]:
        """Scaled to [0, 1]: each return G, forecasts of G and 1 − G, and their secured parts."""
        returns = np.clip((self.question.returns(log) - self.low) / self.width, 0, 1)
        if self.forecast is None:
            return returns, np.zeros(log.steps), np.zeros(log.steps), None
        forecast = (self.forecast.returns(log) - self.low) / self.width
        rest = 1 - forecast
        if parts := secured(log, self.question, returns):
            forecast, rest = (
                still_to_come(forecast, parts[0], log),
                still_to_come(rest, parts[1], log),
            )
        return returns, forecast, rest, parts


def forecast_of(train: Log, question: Question) -> Forecast:
    """The search and the test share one fit."""
    return train.cached((Forecast, question.gamma), lambda: Forecast.fit(_typical(train), question))


def _typical(train: Log) -> Log:
    """A forecast should suit the heavy episodes, whose noise counts most."""
    if train.weight is None or not train.weight.any():
        return train
    return representative(train, float(train.weight @ train.weight / train.weight.sum()))


def _differences(first: Choices, second: Choices) -> tuple[Choices, Choices, Floats]:
    """Each policy less what they share, and the mass that remains in each row.

    In one step the shared part adds nothing to the gain, even where the log never tried it.
    """
    keys = tuple(dict.fromkeys(first.keys + second.keys))
    cell, own, other = pair_up(first.cell, second.cell, len(second.table))
    excess = first.over(keys)[own] - second.over(keys)[other]
    more, less = np.maximum(excess, 0), np.maximum(-excess, 0)
    return Choices(cell, more, keys), Choices(cell, less, keys), less.sum(axis=1)[cell]
