"""The tests of high-confidence policy improvement (Thomas, Theocharous and Ghavamzadeh, 2015).

The paper bounds w·G and compares it with a known value. A baseline's value is seldom known, and
its sample mean would break the promise. So these bound w·G + w₀·(1 − G) − 1, with G scaled to
[0, 1]: it is at least −1, and its mean is at most the gain, whatever the support.
"""

from math import sqrt
from typing import ClassVar

import numpy as np

from armor.bounds.registry import BOUNDS
from armor.estimators.weights import logged_propensity, step_ratios
from armor.inference import wording
from armor.inference.evidence import Aim, Evidence
from armor.inference.finding import Guarantee
from armor.kernel.arrays import Floats, run_sums
from armor.logs.log import Log
from armor.logs.split import unit_offsets
from armor.policies.base import Policy

_LARGEST_LOG_WEIGHT = 100  # lowering a weight is always safe
_ROUNDING = 1e-12


def scaled_returns(log: Log, aim: Aim) -> tuple[Floats, float]:
    """Returns on a scale of 0 to 1, and the width of their declared range."""
    low, high = aim.question.required_limits(log)
    return np.clip((aim.question.returns(log) - low) / (high - low), 0, 1), high - low


def shortfall_scores(log: Log, aim: Aim) -> Floats:
    """Scores of 0 or more, whose mean is at most 1 − the baseline's scaled value."""
    returns, width = scaled_returns(log, aim)
    if aim.benchmark is not None:
        return np.full(log.episodes, (aim.question.required_limits(log)[1] - aim.benchmark) / width)
    return (1 - returns) * (1 if aim.baseline is log.logger else episode_weights(log, aim.baseline))


def episode_weights(log: Log, policy: Policy) -> Floats:
    with np.errstate(divide="ignore"):
        return weights_from(run_sums(np.log(step_ratios(log, policy)), log.offsets))


def weights_from(log_weights: Floats) -> Floats:
    return np.exp(np.minimum(log_weights, _LARGEST_LOG_WEIGHT))


class ImportanceTest:
    """Ordinary importance sampling, with one of the bounds on a mean."""

    guarantee: ClassVar[Guarantee]
    bound: ClassVar[str]

    def __init__(self, train: Log, aim: Aim) -> None:
        logged_propensity(train)
        self.aim, self._range = aim, wording.return_range(train, aim.question)

    def assumptions(self) -> tuple[str, ...]:
        large = (wording.LARGE_SAMPLE,) if self.guarantee == "approximate" else ()
        return wording.TRUE_PROPENSITIES, self._range, *large

    def weigh(self, policy: Policy, log: Log) -> Evidence:
        (returns, width), weight = scaled_returns(log, self.aim), episode_weights(log, policy)
        by_episode = weight * returns + shortfall_scores(log, self.aim) - 1
        offsets, size = unit_offsets(log), log.max_cluster_size or 1
        scores, gain = run_sums(by_episode, offsets) / size, float(by_episode.mean())
        deviations = run_sums(by_episode - gain, offsets)
        approximate = self.guarantee == "approximate"
        alike = approximate and np.ptp(scores) < _ROUNDING

        def lower_bound(delta: float) -> float:
            if alike:
                return -width
            per_slot = BOUNDS[self.bound].lower(
                scores, delta=delta, floor=-1, mean_range=(-1, 1), seed=self.aim.question.seed
            )
            # A cluster fills between one slot and all of them.
            return width * max(-1, min(per_slot, per_slot * size))

        return Evidence(
            gain=width * gain,
            standard_error=width * sqrt(deviations @ deviations) / log.episodes,
            lower_bound=lower_bound,
            worst_pull=0.0 if approximate else width * size / log.episodes,
            effective_episodes=float(weight.sum() ** 2 / max(weight @ weight, 1e-300)),
            largest_weight=float(weight.max()),
            caveat="every test episode has the same score" if alike else "",
        )


class CutTest(ImportanceTest):
    guarantee: ClassVar[Guarantee] = "finite-sample"
    bound = "cut"


class StudentTest(ImportanceTest):
    guarantee: ClassVar[Guarantee] = "approximate"
    bound = "student-t"


class BcaTest(ImportanceTest):
    guarantee: ClassVar[Guarantee] = "approximate"
    bound = "bca"
