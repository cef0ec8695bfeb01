"""Plain importance sampling with any bound on a mean: the tests of Thomas et al. (2015), or yours.

The paper bounds w·G and compares it with a known value. A baseline's value is seldom known, and
its sample mean would break the promise. So these bound the paired score with no control variate.
"""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from armor.bounds import Method
from armor.errors import InputError
from armor.inference import wording
from armor.inference.claim import Claim
from armor.inference.evidence import Evidence
from armor.inference.finding import Guarantee
from armor.inference.paired import UnitScores
from armor.inference.scoring import Scorer
from armor.kernel.order import Order
from armor.logs.log import Log
from armor.policies.base import Policy

_ROUNDING = 1e-12


class ImportanceTest:
    guarantee: ClassVar[Guarantee] = "finite-sample"  # or as its bound says

    def __init__(self, bound: Method, train: Log, claim: Claim) -> None:
        if train.design.logger == "changed":
            problem = (
                f"The logger changes along the log, which the {bound.name} bound does not allow."
            )
            raise InputError(problem, "Use the default test.", file=train.source.name)
        self.bound, self.claim, self.score = bound, claim, Scorer.of(train, claim, plain=True)
        self._assumed = (
            wording.true_propensities(train),
            wording.return_range(train, claim.question),
        )

    def assumptions(self) -> tuple[str, ...]:
        return *self._assumed, *([] if self.bound.guaranteed else [wording.LARGE_SAMPLE])

    def weigh(self, policy: Policy, log: Log) -> Evidence:
        seed = self.claim.question.seed
        order = Order.by_hash(
            log.unit_id, seed
        )  # whatever their times: these bounds allow no drift
        log = log.take(order.episodes)
        units = UnitScores.of(self.score.pair(policy, log), 0, log, 0, len(order.position))
        scores = units.scores.lead
        alike = not self.bound.guaranteed and np.ptp(scores) < _ROUNDING

        def per_slot(delta: float) -> float:
            limits = {"floor": units.floor, "mean_range": (-1, 1), "seed": seed}
            return -1 if alike else self.bound.lower(scores, delta=delta, **limits)

        evidence = units.evidence(self.score.width, log.max_cluster_size or 1, per_slot)
        return replace(
            evidence,
            centred=False,
            worst_pull=evidence.worst_pull * self.bound.guaranteed,
            caveat="every test episode has the same score" if alike else "",
        )
