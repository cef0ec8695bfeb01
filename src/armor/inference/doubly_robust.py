"""An approximate test that needs no range and can estimate propensities: the doubly robust gain.

Values, and propensities if need be, are cross-fitted within the episodes weighed.
"""

from dataclasses import replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from armor.estimators.importance import per_decision
from armor.estimators.trace import Trace, UndefinedError
from armor.estimators.weights import logged_propensity, step_ratios
from armor.inference import wording
from armor.inference.claim import Claim
from armor.inference.evidence import Evidence
from armor.inference.finding import Guarantee
from armor.inference.large_sample import large_sample_evidence, likely_limits
from armor.inference.support import Support
from armor.kernel.arrays import Floats, run_previous, run_sums
from armor.logs.gaps import unfinished
from armor.logs.log import Log
from armor.logs.split import unit_offsets
from armor.models.cross_fit import CrossFit
from armor.models.propensities import estimate_logger
from armor.policies.base import Policy

_FEWEST_EFFECTIVE = 30  # episodes
_IMBALANCE_ERRORS = 4
_FAR_HEAVIER = 2
_UNSEEN_EVENTS = 3  # about ln(1/δ)


class _Scored(NamedTuple):
    scores: Floats
    weight: Floats
    presence: Floats  # for each step, the policy's discounted chance of getting there


class DoublyRobustTest:
    guarantee: ClassVar[Guarantee] = "approximate"

    def __init__(self, train: Log, claim: Claim) -> None:
        self.train, self.claim = train, claim
        self._prepared: dict[Log, tuple[Log, Support, _Scored]] = {}

    def assumptions(self) -> tuple[str, ...]:
        estimated = self.train.propensity is None
        first = wording.NO_CONFOUNDER if estimated else wording.TRUE_PROPENSITIES
        return first, wording.SUPPORT, wording.LARGE_SAMPLE

    def weigh(self, policy: Policy, log: Log) -> Evidence:
        low, high = likely_limits(log, self.claim.question)
        declined = partial(large_sample_evidence, 0.0, worst_pull=0.0, width=high - low)
        if len(unit_offsets(log)) <= _FEWEST_EFFECTIVE:
            return declined(np.zeros(1), caveat="")
        try:
            log, support, (old, old_weight, old_presence) = self._prepare(log)
            new, weight, presence = self._scores(policy, log)
        except UndefinedError:
            return declined(np.zeros(log.episodes), caveat="its weights are too large to average")
        if (cut := unfinished(log, self.claim.question)) is not None:
            returns = self.claim.question.returns(log)
            new = new - cut * weight * (returns - low)
            old = old + cut * old_weight * (high - returns) * (self.claim.benchmark is None)
        gain, value = float(np.mean(new - old)), float(np.clip(old.mean(), low, high))
        effective = min(_effective(weight), _effective(old_weight))
        # An unseen loss would come with a weight like those of the policy's own episodes.
        excess = weight - old_weight
        harm = max(_typical(excess) * (value - low), _typical(-excess) * (high - value))
        imbalance = abs(excess.mean()) - _IMBALANCE_ERRORS * excess.std() / np.sqrt(log.episodes)
        rival = self.claim.baseline if self.claim.benchmark is None else None
        blind_loss = presence @ support.blind_shift(policy, rival) * (value - low)
        blind_loss += (
            old_presence @ support.blind_shift(self.claim.baseline, policy) * (high - value)
        )
        blind_loss += _unmet(log, policy, presence) * (value - low)
        if rival:
            blind_loss += _unmet(log, rival, old_presence) * (high - value)
        caveat = ""
        if effective < _FEWEST_EFFECTIVE:
            caveat = f"its weights rest on about {effective:.0f} episodes"
        elif imbalance > 1e-9:
            caveat = "the log lacks actions that it or the baseline would take"
        return large_sample_evidence(
            gain,
            run_sums(new - old - gain, unit_offsets(log)) / log.episodes,
            worst_pull=harm / log.episodes,
            blind_loss=float(blind_loss),
            width=high - low,
            caveat=caveat,
            effective_episodes=_effective(weight),
            largest_weight=float(weight.max()),
        )

    def _prepare(self, log: Log) -> tuple[Log, Support, _Scored]:
        """The log with propensities, its support, and the baseline's scores."""
        if log not in self._prepared:
            filled, ones = log, np.ones(log.episodes)
            if log.propensity is None:
                logger = estimate_logger(log, seed=self.claim.question.seed)
                filled = replace(log, propensity=logger.propensity)
            if self.claim.benchmark is None:
                old = self._scores(self.claim.baseline, filled)
            else:
                old = _Scored(self.claim.benchmark * ones, ones, np.zeros(log.steps))
            self._prepared[log] = filled, Support(self.train, log), old
        return self._prepared[log]

    def _scores(self, policy: Policy, log: Log) -> _Scored:
        question = self.claim.question
        q, v = CrossFit(log, question).values(policy)
        ratio = step_ratios(log, policy)
        trace = Trace.of(ratio, log.reward, gamma=question.gamma, lengths=log.lengths)
        presence = run_previous(trace.weights.running, log.offsets, 1) * question.discounts(log)
        scores = per_decision(trace.with_model(q, v))
        return _Scored(scores, trace.weights.final, presence / log.episodes)


def _effective(weight: Floats) -> float:
    return float(weight.sum() ** 2 / max(weight @ weight, 1e-300))


def _typical(excess: Floats) -> float:
    gained = np.maximum(excess, 0)
    return float(gained @ gained / max(gained.sum(), 1e-300))


def _unmet(log: Log, policy: Policy, presence: Floats) -> float:
    """The share of the policy that rests on weights far larger than any that the log holds.

    Where the logged action had propensity p, the policy's other actions would have weighed at least
    their probability over 1 − p. Such steps can lose no more than their share of the policy.
    """
    choices = log.choices(policy)
    taken = choices.over(log.actions)[choices.cell, log.action]
    elsewhere, room = 1 - taken - choices.defer[choices.cell], 1 - logged_propensity(log)
    weight = np.divide(elsewhere, room, np.zeros(log.steps), where=room > 0)
    heavy = weight > _FAR_HEAVIER * max(step_ratios(log, policy).max(), 1)
    share = float((presence * elsewhere) @ heavy)
    return min(share, _UNSEEN_EVENTS * float(weight.max()) / log.episodes)
