"""Second opinions on the very policy about to be adopted.

A veto can only lower a bound, or turn adopt into keep or a refusal, so it costs no δ and may be
approximate. It never leads to another test.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf, sqrt
from statistics import NormalDist

import numpy as np
from scipy.special import stdtrit

from armor.errors import DesignError
from armor.estimators.weights import logged_propensity, step_ratios
from armor.inference.claim import Claim
from armor.inference.doubts import Doubt, doubts_of
from armor.inference.finding import Finding, Guarded, best_of
from armor.inference.groups import Protection, is_unchanged
from armor.inference.plan import Plan
from armor.inference.scoring import forecast_of
from armor.inference.staleness import Stretches
from armor.kernel.arrays import Floats, run_sums
from armor.kernel.scores import episode_weights
from armor.logs.groups import members
from armor.logs.log import Log
from armor.logs.logger_guess import guess_logger
from armor.logs.periods import PERIODS, Periods, timeline
from armor.logs.population import shares_of
from armor.logs.shards import Shards, over_chunks
from armor.logs.split import unit_offsets
from armor.models.forecast import Forecast
from armor.policies.base import DEFER, Policy
from armor.tables.spellings import rounding_of

_PLAINLY = 4.2  # standard errors, before a log is refused
_NEGLIGIBLE = 0.1  # standard errors of flattery
_EPISODES_PER_GROUP = 300
_FINEST_ROUNDING = 1e-5
_FLATTERED = "the gain does not stand once it is freed of {}"
_LOG_EXACTLY = ". Log each propensity exactly, as it was at that moment"


def vetted(plan: Plan, findings: Sequence[Finding], log: Log, required: float) -> list[Finding]:
    """The findings, with the best one checked on each claim. A veto of it stands for them all."""
    if not findings or log.propensity is None:
        return list(findings)
    first = best = best_of(findings, required)
    sequence = next(each for each in plan.sequences if each.share is best.share)
    veto, bounds, passes = "", [], best.passes(required)
    claims: list[Guarded | Finding] = [*best.guardrails, best]
    for test, found in zip(sequence.tests, claims, strict=True):
        bound, claim = found.lower_bound, test.claim
        if claim.needs_weights and bound > -inf and (passes or not _is_exact(log, found.centred)):
            opinion = SecondOpinion.of(best.candidate.policy, claim, test.train, log)
            sums = opinion.sums(sequence.episodes)
            if passes:
                sums.check_weights(log)
                sums = replace(sums, doubts=opinion.doubts(log))
            bound, why = sums.lowered(bound, found.gain, best.delta, centred=found.centred)
            if passes and isinstance(claim, Protection):
                # No test centres on a group's own mean, so the score that does must bear it out.
                each = opinion.by_group(sequence.episodes, claim.grouping)
                lowered = (e.lowered(bound, inf, best.delta, centred=False) for e in each)
                bound, why = min([(bound, why), *lowered])
            if found.lower_bound > claim.required >= bound:
                veto = veto or _FLATTERED.format(why)
            if passes and (stretches := sums.stretches(claim.required, best.delta)):
                if _follows_a_changing_logger(log, claim):
                    veto = veto or stretches.stale(timed=log.when is not None)
                if log.when is not None and log.waiting is None and not claim.column:
                    veto = veto or stretches.unripe()
        bounds.append(bound)
    guardrails = (replace(g, lower_bound=b) for g, b in zip(best.guardrails, bounds, strict=False))
    best = replace(best, lower_bound=bounds[-1], guardrails=tuple(guardrails), chosen=True)
    return [replace(best if each is first else each, veto=veto * passes) for each in findings]


def _is_exact(log: Log, centred: bool) -> bool:
    return centred and log.when is None and not _rounding(log)


def _rounding(log: Log) -> float:
    rounding = rounding_of(logged_propensity(log))
    return 0.0 if log.logging_policy or rounding < _FINEST_ROUNDING or not log.actions else rounding


def _follows_a_changing_logger(log: Log, claim: Claim) -> bool:
    follows = claim.baseline is log.logger or DEFER in claim.baseline.keys
    may_change = log.design.logger != "fixed"
    return follows and may_change and not log.design.averaged and claim.benchmark is None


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
        question, rounding = claim.question, _rounding(log)
        mean = float(question.returns(claim.view(log)).mean()) if train is None else 0.0
        forecast = mean if train is None else forecast_of(train, question)
        table = guess_logger(log) if rounding and log.design.logger == "fixed" else None
        along = log.when if log.design.logger == "fixed" else timeline(log)
        stretches = None if along is None else Periods.along(along)
        return cls(policy, claim, forecast, Periods.of(log), stretches, rounding, table)

    def doubts(self, log: Log) -> list[Doubt]:
        return doubts_of(log, self._excess_and_residual)

    def _excess_and_residual(self, log: Log) -> tuple[Floats, Floats]:
        log = self.claim.view(log, self.policy)
        _, weights, residual = self._terms(log)
        return shares_of(log) * (weights[0] - (weights[1] if weights[1:] else 1)), residual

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
        excess = weights[0] - (1 if valued else weights[1])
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


def _own_share(log: Log, policy: Policy, ratio: Floats) -> Floats:
    """The part of each ratio that divides by the propensity, and is not deferred."""
    choices = log.choices(policy)
    return 1 - np.divide(choices.defer[choices.cell], ratio, np.ones(log.steps), where=ratio > 0)


@dataclass(frozen=True, eq=False)
class Sums:
    """A second opinion's sums over the test episodes."""

    sums: dict[str, Floats]
    doubts: Sequence[Doubt] = ()

    @classmethod
    def of(cls, parts: Sequence[dict[str, Floats]]) -> Sums:
        return cls({name: np.sum([part[name] for part in parts], axis=0) for name in parts[0]})

    def _mean(self, place: int) -> tuple[float, float]:
        """Per episode, with its error: 1 is the score, 2 the return, 3 and 4 the weights."""
        totals, products = self.sums["totals"], self.sums["products"]
        mean = totals[place] / totals[0]
        scatter = products[place, place] - 2 * mean * products[0, place] + mean**2 * products[0, 0]
        return float(mean), sqrt(max(scatter, 0)) / totals[0]

    def check_weights(self, log: Log) -> None:
        episodes = self.sums["totals"][0]
        for name, (mean, error) in (("new policy", self._mean(3)), ("baseline", self._mean(4))):
            # Too few episodes may by chance all have the same weight.
            if mean - 1 > _PLAINLY * error + 15 * mean / episodes:
                raise DesignError(
                    f"The {name}'s weights average {mean:.3g}, and should average at most 1.",
                    "Give the probability with which each logged action was really chosen, and "
                    "leave out no episode because of its actions.",
                    file=log.source.name,
                    column=log.settings.get("propensity"),
                )

    def lowered(
        self, bound: float, gain: float, delta: float, *, centred: bool
    ) -> tuple[float, str]:
        """The bound less what flattered it, unless the centred score bears it out; and why."""
        (score, error), episodes = self._mean(1), self.sums["totals"][0]
        timed = "shares and base rates that change together over time" + _LOG_EXACTLY
        shifts = {doubt.why: doubt.shift for doubt in self.doubts}
        shifts[timed] = self._by_time() / episodes
        worst = max(shifts, key=shifts.__getitem__)
        rounded = "the rounding of the propensities" + _LOG_EXACTLY
        biases = {worst: shifts[worst], rounded: self._by_rounding() / episodes}
        margin = -NormalDist().inv_cdf(delta) * error
        if shared := [doubt for doubt in self.doubts if doubt.variance]:
            # The same clusters chose the policy, so they may flatter it in either direction.
            wider = {
                each.why: -stdtrit(each.freedom, delta / 2) * sqrt(error**2 + each.variance)
                for each in shared
            }
            widest = max(wider, key=wider.__getitem__)
            biases[widest] = biases.get(widest, 0) + wider[widest] - margin
        own = score - sum(biases.values()) - margin
        biases["weights that average more than 1" + _LOG_EXACTLY] = 0.0 if centred else gain - score
        if (flattery := sum(biases.values())) <= _NEGLIGIBLE * error:
            return bound, ""
        return float(min(bound, max(bound - flattery, own))), max(biases, key=biases.__getitem__)

    def _by_time(self) -> float:
        """What the score owes to periods in which both the weights and the returns were high."""
        shifts = [0.0]
        for kind in self.sums.keys() & {"period", "weekday", "hour"}:
            count, excess, residual = groups = self.sums[kind][:3]
            most = count.sum() / _EPISODES_PER_GROUP
            if kind == "period":
                merged = min(2 ** int(np.log2(max(most, 2))), PERIODS)
                count, excess, residual = groups.reshape(3, merged, -1).sum(axis=2)
            # Where the returns do not vary by period, no error in the shares can matter.
            mean, variance = residual.sum() / count.sum(), self.sums[kind][-1].sum() / count.sum()
            between = np.sum((residual - mean * count) ** 2 / np.maximum(count, 1))
            varies = between > variance * (len(count) + 3 * sqrt(2 * len(count)))
            if varies and (kind == "period" or len(count) <= most):
                shifts.append(float(np.sum(excess * residual / np.maximum(count, 1))))
        return max(shifts)

    def _by_rounding(self) -> float:
        """Each value of the propensity is off by its whole rounding, or as the counts show."""
        if "levels" not in self.sums:
            return 0.0
        pull, count, expected = self.sums["levels"]
        most = 0.5 / np.maximum(np.arange(len(pull)), 1)
        shown = np.clip(count / np.maximum(expected, 1e-9) - 1, -most, most)
        error = np.where(expected > 0, shown, most * np.sign(pull))
        return max(float(pull @ (error / (1 + error))), 0.0)

    def stretches(self, required: float, delta: float) -> Stretches | None:
        if "stretch" not in self.sums:
            return None
        count, total, squares = self.sums["stretch"][:3].sum(axis=1)
        inflation = self._mean(1)[1] * count / sqrt(max(squares - total**2 / count, 1e-300))
        return Stretches(self.sums["stretch"], max(inflation, 1), required, delta)
