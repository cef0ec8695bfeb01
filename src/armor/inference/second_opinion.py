"""A score that errors in the propensities hardly move, summed in the ways that vetoes need."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np

from armor.estimators.weights import logged_propensity, step_ratios
from armor.inference.claim import Claim
from armor.inference.doubts import Doubt, doubts_of, leaked
from armor.inference.flattery import Sums
from armor.inference.groups import is_unchanged
from armor.inference.scoring import forecast_of
from armor.kernel.arrays import Floats, run_sums
from armor.kernel.scores import episode_weights
from armor.logs.groups import members
from armor.logs.log import Log
from armor.logs.logger_guess import guess_logger
from armor.logs.periods import PERIODS, Periods, timeline
from armor.logs.population import shares_of
from armor.logs.shards import Shards, over_chunks
from armor.logs.split import unit_offsets
from armor.models.encoding import has_table_states
from armor.models.forecast import Forecast
from armor.policies.base import Policy
from armor.tables.spellings import rounding_of

_FINEST_ROUNDING = 1e-5


@dataclass(frozen=True, eq=False)
class SecondOpinion:
    """The centred score (w − w₀)(G − b), which errors in the propensities hardly move."""

    policy: Policy
    claim: Claim
    forecast: Forecast | float  # b
    periods: Periods | None
    stretches: Periods | None  # of the log's times, however fine, or else of its rows
    rounding: float  # half the last decimal place of the propensities, or 0
    logger: Policy | None  # its table, where the propensities reveal that

    @classmethod
    def of(cls, policy: Policy, claim: Claim, train: Log | None, log: Log) -> SecondOpinion:
        """Without a training part, b is the log's mean."""
        question, rounding = claim.question, rounding_in(log)
        mean = float(question.returns(claim.view(log)).mean()) if train is None else 0.0
        forecast = mean if train is None else forecast_of(train, question)
        table = guess_logger(log) if rounding and log.design.logger == "fixed" else None
        along = log.when if log.design.logger == "fixed" else timeline(log)
        stretches = None if along is None else Periods.along(along)
        return cls(policy, claim, forecast, Periods.of(log), stretches, rounding, table)

    def doubts(self, log: Log | Shards) -> list[Doubt]:
        """From test episodes alone, since a policy leans towards the actions that it trained on."""
        if isinstance(log, Shards):
            log = max(log.parts, key=lambda part: len(part.episodes)).load(log.actions)
        return doubts_of(log, self._excess_and_residual)

    def leaks(self, whole: Log) -> list[Doubt]:
        design = whole.design
        if design.logger == "fixed" or design.in_time_order or not has_table_states(whole):
            return []
        return leaked(whole, *self._excess_and_residual(whole))

    def _excess_and_residual(self, log: Log) -> tuple[Floats, Floats]:
        log = self.claim.view(log, self.policy)
        _, weights, residual = self._terms(log)
        return shares_of(log) * _excess(weights), residual

    def _terms(self, log: Log) -> tuple[list[Floats], list[Floats], Floats]:
        """The ratios and the weights of the policy and of any baseline, and G − b."""
        claim, forecast = self.claim, self.forecast
        guess = forecast if isinstance(forecast, float) else forecast.returns(log)[log.offsets[:-1]]
        policies = (self.policy, claim.baseline) if claim.benchmark is None else (self.policy,)
        ratios = [step_ratios(log, each) for each in policies]
        weights = [episode_weights(each, log.offsets) for each in ratios]
        return ratios, weights, claim.question.returns(log) - guess

    def sums(self, log: Log | Shards) -> Sums:
        return Sums.of(list(over_chunks(log, self._sums, "Checking the result")))

    def by_group(self, log: Log | Shards, column: str) -> list[Sums]:
        """For each group in which the policy is not the baseline."""
        parts = defaultdict(list)
        for chunk in over_chunks(log, partial(self._group_sums, column), "Checking the groups"):
            for label, sums in chunk:
                parts[label].append(sums)
        return [Sums.of(own) for own in parts.values()]

    def _group_sums(self, column: str, log: Log, _: int) -> list[tuple[str, dict[str, Floats]]]:
        left = partial(is_unchanged, self.policy, self.claim.baseline, column)
        parts = ((label, part) for label, part in members(log, column) if not left(label))
        return [(label, self._sums(part, 0, recentred=True)) for label, part in parts]

    def _sums(self, log: Log, _: int, *, recentred: bool = False) -> dict[str, Floats]:
        claim = self.claim
        log = claim.view(log, self.policy)
        returns, valued = claim.question.returns(log), claim.benchmark is not None
        ratios, weights, residual = self._terms(log)
        excess = _excess(weights)
        if recentred:
            residual = residual - np.average(residual, weights=shares_of(log) + 1e-300)
        score = excess * residual + (returns - (claim.benchmark or 0)) * valued
        # True propensities may be larger by their rounding.
        shrink = episode_weights(1 / (1 + self.rounding / logged_propensity(log)), log.offsets)
        units, share = unit_offsets(log), shares_of(log)
        columns = [
            np.ones(log.episodes),
            score,
            returns,
            *(shrink * weights[side] for side in (0, -1)),
        ]
        by_unit = np.array([run_sums(share * column, units) for column in columns])
        found = {"totals": by_unit.sum(axis=1), "products": by_unit @ by_unit.T}
        if self.periods and log.when is not None:
            terms = [share * each for each in (1, excess, residual, residual**2)]
            for kind, (group, count) in self.periods.groups(log.when).items():
                found[kind] = np.array([np.bincount(group, term, count) for term in terms], float)
        if self.stretches:
            along = log.origin[log.offsets[:-1]].astype(float) if log.when is None else log.when
            period, moments = (
                self.stretches.period(along),
                (1, score, score**2, returns, returns**2),
            )
            found["stretch"] = np.array(
                [np.bincount(period, share * m, PERIODS) for m in moments], float
            )
        if self.rounding:
            signed = zip((self.policy, claim.baseline), ratios, weights, (1, -1), strict=False)
            pull = sum(
                sign * (share * weight * residual)[log.episode] * _own_share(log, policy, ratio)
                for policy, ratio, weight, sign in signed
            )
            found["levels"] = self._levels(log, np.asarray(pull))
        return found

    def _levels(self, log: Log, pull: Floats) -> Floats:
        """For each value of the propensity: its pull on the gain, count and expected count."""
        unit = 2 * self.rounding
        level, count = np.rint(logged_propensity(log) / unit).astype(np.int64), round(1 / unit) + 1
        expected, share = np.zeros(count), shares_of(log)[log.episode]
        if self.logger:
            choices = log.choices(self.logger)
            table = choices.over(log.actions)
            mass = table * np.bincount(choices.cell, share, len(table))[:, None]
            expected += np.bincount(
                np.rint(table / unit).astype(np.int64).ravel(), mass.ravel(), count
            )
        return np.array(
            [np.bincount(level, pull, count), np.bincount(level, share, count), expected]
        )


def _excess(weights: list[Floats]) -> Floats:
    """The policy's weight less the baseline's, or less 1 where a fixed value stands for that."""
    return weights[0] - (weights[1] if weights[1:] else 1)


def _own_share(log: Log, policy: Policy, ratio: Floats) -> Floats:
    """The part of each ratio that divides by the propensity, and is not deferred."""
    choices = log.choices(policy)
    return 1 - np.divide(choices.defer[choices.cell], ratio, np.ones(log.steps), where=ratio > 0)


def rounding_in(log: Log) -> float:
    rounding = rounding_of(logged_propensity(log))
    return 0.0 if log.logging_policy or rounding < _FINEST_ROUNDING or not log.actions else rounding
