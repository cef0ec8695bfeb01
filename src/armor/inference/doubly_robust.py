"""An approximate test that needs no range and can estimate propensities: the doubly robust gain.

Values, and propensities if need be, are cross-fitted within the episodes weighed, or within each
shard of them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import sqrt
from typing import ClassVar, NamedTuple

import numpy as np

from armor.estimators.importance import per_decision
from armor.estimators.trace import Trace, UndefinedError
from armor.estimators.weights import logged_propensity, ratios_of
from armor.inference import wording
from armor.inference.claim import Claim
from armor.inference.evidence import Evidence
from armor.inference.finding import Guarantee
from armor.inference.large_sample import Scatter, large_sample_evidence, likely_limits
from armor.inference.support import Support
from armor.kernel.arrays import Floats, run_previous, run_sums
from armor.logs.gaps import unfinished
from armor.logs.log import Log
from armor.logs.split import sealed, unit_offsets
from armor.models.cross_fit import CrossFit
from armor.models.propensities import with_propensities
from armor.models.summaries import summarised
from armor.policies.base import Choices, Policy

_FEWEST_EFFECTIVE = 30  # episodes
_IMBALANCE_ERRORS = 4
_FAR_HEAVIER = 2
_UNSEEN_EVENTS = 3  # about ln(1/δ)
_WITNESSES = 5000  # training episodes that go to each shard, to show which actions have support
_SHARD_UNITS = 5  # times the root of all units; with fewer, the shards' biases outgrow the error


class DoublyRobustTest:
    guarantee: ClassVar[Guarantee] = "approximate"

    def __init__(self, train: Log, claim: Claim) -> None:
        self.train, self.claim = train, claim

    def assumptions(self) -> tuple[str, ...]:
        estimated = self.train.propensity is None
        first = wording.NO_CONFOUNDER if estimated else wording.TRUE_PROPENSITIES
        return first, wording.SUPPORT, wording.LARGE_SAMPLE

    def weigh(self, policy: Policy, log: Log) -> Evidence:
        return self.evidence(policy, _summary(self.train, self.claim, policy, log, 0))

    def scorer(self, policy: Policy, units: int) -> Callable[[Log, int], Summary]:
        return partial(_summary, self._witnesses, self.claim, policy)

    @cached_property
    def _witnesses(self) -> Log:
        return sealed(self.train.take(np.arange(min(self.train.episodes, _WITNESSES))))

    def evidence(self, policy: Policy, summary: Summary) -> Evidence:
        sums, peaks = summary.sums, summary.peaks
        low, high = -peaks["depth"], peaks["height"]
        declined = partial(large_sample_evidence, 0.0, worst_pull=0.0, width=high - low)
        if "overflow" in peaks:
            return declined(
                np.zeros(_FEWEST_EFFECTIVE), caveat="its weights are too large to average"
            )
        if not sums:
            return declined(np.zeros(1), caveat="")
        (episodes, sizes), (total, squares) = sums["size"], sums["gain"]
        units, crossed, baseline = sums["others"]
        gain, value = total / episodes, float(np.clip(baseline / episodes, low, high))
        scatter = max(squares - 2 * gain * crossed + gain**2 * sizes, 0) / episodes**2
        # An unseen loss would come with a weight like those of the policy's own episodes.
        harm = blind_loss = 0.0
        for side, loss in (("new", value - low), ("old", high - value)):
            (blind, unmet), (excess, excess_squares) = sums[f"{side} risk"], sums[f"{side} excess"]
            harm = max(harm, loss * excess_squares / max(excess, 1e-300))
            blind_loss += loss * (blind + min(unmet, _UNSEEN_EVENTS * peaks[f"{side} unmet"]))
        return large_sample_evidence(
            float(gain),
            Scatter(scatter, int(units)),
            worst_pull=float(harm / episodes),
            blind_loss=float(blind_loss / episodes),
            width=high - low,
            caveat=self._caveat(summary),
            effective_episodes=_effective(*sums["new weight"]),
            largest_weight=peaks["weight"],
        )

    def _caveat(self, summary: Summary) -> str:
        sums, episodes = summary.sums, summary.sums["size"][0]
        effective = min(_effective(*sums["new weight"]), _effective(*sums["old weight"]))
        if effective < _FEWEST_EFFECTIVE:
            return f"its weights rest on about {effective:.0f} episodes"
        (more, more_squares), (less, less_squares) = sums["new excess"], sums["old excess"]
        noise = sqrt(max(more_squares + less_squares - (more - less) ** 2 / episodes, 0))
        if abs(more - less) - _IMBALANCE_ERRORS * noise > 1e-9 * episodes:
            return "the log lacks actions that it or the baseline would take"
        cramped = summary.peaks["units"] < _SHARD_UNITS * sqrt(sums["others"][0])
        if cramped and self.train.propensity is None:
            return "the shards are too small to estimate propensities in. Raise --shard-rows"
        return ""


@dataclass(frozen=True, eq=False)
class Summary:
    """All that the bound needs of some episodes. Too few to cross-fit have no sums."""

    peaks: dict[str, float]
    sums: dict[str, Floats] = field(default_factory=dict)

    def __add__(self, other: Summary) -> Summary:
        higher = {name: max(own, other.peaks.get(name, own)) for name, own in self.peaks.items()}
        totals = {name: own + other.sums.get(name, 0) for name, own in self.sums.items()}
        return Summary(other.peaks | higher, other.sums | totals)


class _Scored(NamedTuple):
    scores: Floats
    weight: Floats
    presence: Floats  # for each step, the policy's discounted weight on getting there
    unmet: tuple[float, float] = (0.0, 0.0)


class _Fitted:
    """What all policies share on some episodes."""

    def __init__(self, train: Log, claim: Claim, log: Log) -> None:
        self.question = claim.question
        self.support = Support(train, replace(log))
        if log.propensity is None and log is not train:  # a preview needs no such care
            log = summarised(log, self.question)
        self.log = replace(with_propensities(log, self.question.seed))
        self.fit = CrossFit(self.log, self.question)
        ones = np.ones(log.episodes)
        if claim.benchmark is None:
            self.baseline = self.scored(claim.baseline)
        else:
            self.baseline = _Scored(claim.benchmark * ones, ones, np.zeros(log.steps))

    def scored(self, policy: Policy) -> _Scored:
        log, question = self.log, self.question
        if policy is log.logger and log.logging_policy is None:
            return _Scored(question.returns(log), np.ones(log.episodes), question.discounts(log))
        choices = log.choices(policy)
        ratio = np.ones(log.steps) if policy is log.logger else ratios_of(log, choices)
        trace = Trace.of(ratio, log.reward, gamma=question.gamma, lengths=log.lengths)
        presence = run_previous(trace.weights.running, log.offsets, 1) * question.discounts(log)
        scores = per_decision(trace.with_model(*self.fit.values(policy)))
        return _Scored(scores, trace.weights.final, presence, _unmet(log, choices, ratio, presence))


def _summary(train: Log, claim: Claim, policy: Policy, log: Log, _: int) -> Summary:
    (low, high), units = likely_limits(log, claim.question), unit_offsets(log)
    peaks = {"depth": -low, "height": high, "units": len(units) - 1.0}
    if len(units) <= _FEWEST_EFFECTIVE:
        return Summary(peaks)
    try:
        fitted = log.cached((_Fitted, claim), lambda: _Fitted(train, claim, log))
        new, old = fitted.scored(policy), fitted.baseline
    except UndefinedError:
        return Summary(peaks | {"overflow": 1.0})
    rival = claim.baseline if claim.benchmark is None else None
    ours, theirs = new.scores, old.scores
    if (cut := unfinished(log, claim.question)) is not None:
        returns = claim.question.returns(log)
        ours = ours - cut * new.weight * (returns - low)
        theirs = theirs + cut * old.weight * (high - returns) * (rival is not None)
    gain, size = run_sums(ours - theirs, units), np.diff(units).astype(np.float64)
    sums = {"gain": _moments(gain), "size": _moments(size)}
    sums["others"] = np.array([len(size), gain @ size, theirs.sum()])
    sides = ("new", new, old, policy, rival), ("old", old, new, claim.baseline, policy)
    for side, own, other, acting, against in sides:
        blind = own.presence @ fitted.support.blind_shift(acting, against)
        sums[f"{side} risk"] = np.array([blind, own.unmet[0]])
        sums[f"{side} weight"] = _moments(own.weight)
        sums[f"{side} excess"] = _moments(np.maximum(own.weight - other.weight, 0))
        peaks[f"{side} unmet"] = own.unmet[1]
    return Summary(peaks | {"weight": float(new.weight.max())}, sums)


def _moments(values: Floats) -> Floats:
    return np.array([values.sum(), values @ values])


def _effective(total: float, squares: float) -> float:
    return float(total**2 / max(squares, 1e-300))


def _unmet(log: Log, choices: Choices, ratio: Floats, presence: Floats) -> tuple[float, float]:
    """How much of a policy rests on weights far above all but a few in the log; the largest.

    Where the logged action had propensity p, the policy's other actions would have weighed at least
    their probability over 1 − p. Such steps can lose no more than their share of the policy.
    """
    taken = choices.over(log.actions)[choices.cell, log.action]
    elsewhere, room = 1 - taken - choices.defer[choices.cell], 1 - logged_propensity(log)
    weight = np.divide(elsewhere, room, np.zeros(log.steps), where=room > 0)
    heavy = weight > _FAR_HEAVIER * max(np.partition(ratio, -_UNSEEN_EVENTS)[-_UNSEEN_EVENTS], 1)
    return float((presence * elsewhere) @ heavy), float(weight.max())
