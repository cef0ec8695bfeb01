"""The default test, for continuous actions.

With returns G scaled to [0, 1], and w and w₀ an episode's density ratios for the candidate and the
baseline, w·G + w₀·(1 − G) − 1 is at least −1. Its mean is at most the gain, even where the log
lacks support, since whatever a policy does there is counted at its worst.
"""

from math import sqrt
from typing import ClassVar

import numpy as np

from armor.arrays import Floats, run_sums
from armor.bounds.hedged import hedged_lower_bound
from armor.estimators.densities import density_ratios
from armor.logs.log import Log
from armor.logs.split import unit_offsets
from armor.policies.base import Policy
from armor.policies.controller import Controller
from armor.safety import wording
from armor.safety.evidence import Aim, Evidence
from armor.safety.finding import Guarantee

_LARGEST_WEIGHT = 1e6  # lowering a weight only lowers the score


class DensityTest:
    guarantee: ClassVar[Guarantee] = "finite-sample"

    def __init__(self, train: Log, aim: Aim) -> None:
        self.train, self.aim = train, aim
        self.low, high = aim.question.required_limits(train)
        self.width = high - self.low

    def assumptions(self) -> tuple[str, ...]:
        densities = "The propensities are the true densities from which the actions were drawn."
        return densities, wording.return_range(self.train, self.aim.question)

    def weigh(self, policy: Policy, log: Log) -> Evidence:
        size, known = log.max_cluster_size or 1, self._scores(policy, self.train)[0]
        by_episode, weight = self._scores(policy, log)
        scores = run_sums(by_episode, unit_offsets(log)) / size

        def lower_bound(delta: float) -> float:
            per_slot = hedged_lower_bound(
                scores,
                floor=-1.0,
                delta=delta,
                mean_range=(-1, 1),
                spread=sqrt((known @ known + 1) / (len(known) + 1)),
                aim=self.aim.required / self.width,
            )
            # A gain per episode is least if clusters are full, and a loss worst if they are not.
            return self.width * max(min(per_slot, per_slot * size), -1)

        return Evidence(
            gain=self.width * float(by_episode.mean()),
            standard_error=self.width
            * float(scores.std())
            * size
            * sqrt(len(scores))
            / len(weight),
            lower_bound=lower_bound,
            worst_pull=self.width / len(scores),
            effective_episodes=float(weight.sum() ** 2 / max(weight @ weight, 1e-300)),
            largest_weight=float(weight.max()),
        )

    def _scores(self, policy: Policy, log: Log) -> tuple[Floats, Floats]:
        returns = np.clip((self.aim.question.returns(log) - self.low) / self.width, 0, 1)
        weight = _weights(policy, log)
        if self.aim.benchmark is not None:
            return weight * returns - (self.aim.benchmark - self.low) / self.width, weight
        return weight * returns + _weights(self.aim.baseline, log) * (1 - returns) - 1, weight


def _weights(policy: Policy, log: Log) -> Floats:
    if policy is log.logger:
        return np.ones(log.episodes)
    assert isinstance(policy, Controller)
    ratios, smoothed = density_ratios(log, policy)
    if smoothed is not None:  # a policy without noise never takes just the logged action
        return np.zeros(log.episodes)
    with np.errstate(divide="ignore"):
        totals = run_sums(np.log(ratios), log.offsets)
    return np.exp(np.minimum(totals, np.log(_LARGEST_WEIGHT)))
