"""An approximate test that needs no range and can estimate propensities: the doubly robust gain.

Values, and propensities if need be, are cross-fitted within the episodes weighed.
"""

from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np

from armor.arrays import Floats, run_sums
from armor.estimators.importance import per_decision
from armor.estimators.trace import Trace, UndefinedError
from armor.estimators.weights import step_ratios
from armor.logs.log import Log
from armor.logs.split import unit_offsets
from armor.models.cross_fit import CrossFit
from armor.models.propensities import estimate_logger
from armor.policies.base import Policy
from armor.safety import wording
from armor.safety.evidence import Aim, Evidence
from armor.safety.finding import Guarantee
from armor.safety.large_sample import large_sample_evidence, likely_limits

_FEWEST_EFFECTIVE = 30  # episodes
_IMBALANCE_ERRORS = 4


class DoublyRobustTest:
    guarantee: ClassVar[Guarantee] = "approximate"

    def __init__(self, train: Log, aim: Aim) -> None:
        self.aim, self.estimates_propensities = aim, train.propensity is None
        self._prepared: dict[Log, tuple[Log, Floats, Floats]] = {}

    def assumptions(self) -> tuple[str, ...]:
        first = wording.NO_CONFOUNDER if self.estimates_propensities else wording.TRUE_PROPENSITIES
        return first, wording.SUPPORT, wording.LARGE_SAMPLE

    def weigh(self, policy: Policy, log: Log) -> Evidence:
        low, high = likely_limits(log, self.aim.question)
        declined = partial(large_sample_evidence, 0.0, worst_pull=0.0, width=high - low)
        if len(unit_offsets(log)) <= _FEWEST_EFFECTIVE:
            return declined(np.zeros(1), caveat="")
        try:
            log, old, old_weight = self._prepare(log)
            new, weight = self._scores(policy, log)
        except UndefinedError:
            return declined(np.zeros(log.episodes), caveat="its weights are too large to average")
        gain, value = float(np.mean(new - old)), float(np.clip(old.mean(), low, high))
        effective = min(_effective(weight), _effective(old_weight))
        # An unseen loss would come with a weight like those of the policy's own episodes.
        excess = weight - old_weight
        harm = max(_typical(excess) * (value - low), _typical(-excess) * (high - value))
        imbalance = abs(excess.mean()) - _IMBALANCE_ERRORS * excess.std() / np.sqrt(log.episodes)
        caveat = ""
        if effective < _FEWEST_EFFECTIVE:
            caveat = f"its weights rest on about {effective:.0f} episodes"
        elif imbalance > 1e-9:
            caveat = "the log lacks actions that it or the baseline would take"
        return large_sample_evidence(
            gain,
            run_sums(new - old - gain, unit_offsets(log)) / log.episodes,
            worst_pull=harm / log.episodes,
            width=high - low,
            caveat=caveat,
            effective_episodes=_effective(weight),
            largest_weight=float(weight.max()),
        )

    def _prepare(self, log: Log) -> tuple[Log, Floats, Floats]:
        """The log with propensities, and the baseline's scores and weights."""
        if log not in self._prepared:
            filled, ones = log, np.ones(log.episodes)
            if log.propensity is None:
                logger = estimate_logger(log, seed=self.aim.question.seed)
                filled = replace(log, propensity=logger.propensity)
            if self.aim.benchmark is None:
                self._prepared[log] = filled, *self._scores(self.aim.baseline, filled)
            else:
                self._prepared[log] = filled, self.aim.benchmark * ones, ones
        return self._prepared[log]

    def _scores(self, policy: Policy, log: Log) -> tuple[Floats, Floats]:
        question = self.aim.question
        q, v = CrossFit(log, question).values(policy)
        ratio = step_ratios(log, policy)
        trace = Trace.of(ratio, log.reward, gamma=question.gamma, lengths=log.lengths)
        return per_decision(trace.with_model(q, v)), trace.weights.final


def _effective(weight: Floats) -> float:
    return float(weight.sum() ** 2 / max(weight @ weight, 1e-300))


def _typical(excess: Floats) -> float:
    gained = np.maximum(excess, 0)
    return float(gained @ gained / max(gained.sum(), 1e-300))
