"""The default test, for continuous actions. Weights are ratios of densities, with no forecast."""

import numpy as np

from armor.estimators.stopped import Weighted
from armor.estimators.weights import step_ratios
from armor.inference import wording
from armor.inference.paired import PairedTest
from armor.inference.scoring import Paired
from armor.kernel.arrays import run_sums
from armor.logs.log import Log
from armor.policies.base import Policy

_LARGEST_WEIGHT = 1e6  # lowering a weight only lowers the score


class DensityTest(PairedTest):
    def assumptions(self) -> tuple[str, ...]:
        densities = "The propensities are the true densities from which the actions were drawn."
        return densities, wording.return_range(self.train, self.aim.question)

    def pair(self, policy: Policy, log: Log) -> Paired:
        scorer = self.scorer
        returns = scorer.scaled(scorer.question.returns(log))
        baseline, offset = None, returns
        if scorer.benchmark is not None:
            offset = scorer.scaled(np.full(log.episodes, scorer.benchmark))
        elif scorer.baseline is not None:
            baseline, offset = _weighted(scorer.baseline, log), np.ones(log.episodes)
        return Paired(returns, _weighted(policy, log), baseline, offset, single=False)


def _weighted(policy: Policy, log: Log) -> Weighted:
    ratios = step_ratios(log, policy)
    with np.errstate(divide="ignore"):
        totals = run_sums(np.log(ratios), log.offsets)
    weight = np.exp(np.minimum(totals, np.log(_LARGEST_WEIGHT)))
    return Weighted(log.offsets, weight, np.zeros(log.steps), np.zeros(log.steps))
