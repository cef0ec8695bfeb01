"""The default test: paired importance sampling, with a betting bound on the gain.

Forecasts, caps and the guess at the logger come from the training episodes alone.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import sqrt
from typing import ClassVar

import numpy as np

from armor.inference import wording
from armor.inference.caps import Caps
from armor.inference.claim import Claim
from armor.inference.evidence import Evidence
from armor.inference.finding import Guarantee
from armor.inference.scoring import Scorer
from armor.inference.weighted import per_weight_bound
from armor.kernel.arrays import Floats, run_sums
from armor.kernel.betting import betting_lower_bound, drifting_lower_bound, per_episode_bound
from armor.kernel.blocks import CompressedScores
from armor.kernel.scores import Paired
from armor.logs.log import Log
from armor.logs.population import shares_of
from armor.logs.split import unit_offsets
from armor.policies.base import Policy


@dataclass(frozen=True, kw_only=True, eq=False)
class UnitScores:
    """A stretch of the test's units. Consecutive stretches add up to the whole."""

    scores: CompressedScores
    fullness: CompressedScores | None  # each unit's size and weight, over the declared largest
    floor: float
    sums: Floats  # of scores s, fullness f and weights w: s, f, s², sf, f², w, w²
    largest_weight: float
    weighted: bool

    @classmethod
    def of(cls, paired: Paired, cap: float, log: Log, start: int, units: int) -> UnitScores:
        offsets, size = unit_offsets(log), log.max_cluster_size or 1
        # A cluster's sum, over the declared size: its mean would favour small clusters.
        share, weighted = shares_of(log), log.weight is not None
        scores, fullness = (run_sums(each, offsets) / size for each in (paired.scores(cap), share))
        weight = paired.candidate.weight * share
        products = [scores @ scores, scores @ fullness, fullness @ fullness]
        return cls(
            scores=CompressedScores(units, start, scores),
            fullness=CompressedScores(units, start, fullness) if size > 1 or weighted else None,
            floor=paired.floor(cap),
            sums=np.array([scores.sum(), fullness.sum(), *products, weight.sum(), weight @ weight]),
            largest_weight=float(paired.candidate.weight.max()),
            weighted=weighted,
        )

    def __add__(self, following: UnitScores) -> UnitScores:
        return UnitScores(
            scores=self.scores + following.scores,
            fullness=self.fullness and following.fullness and self.fullness + following.fullness,
            floor=self.floor,
            sums=self.sums + following.sums,
            largest_weight=max(self.largest_weight, following.largest_weight),
            weighted=self.weighted,
        )

    def evidence(
        self, width: float, size: int, per_slot: Callable[[float], float], drifting: bool = False
    ) -> Evidence:
        """`per_slot` bounds the mean of these scores, which are returns over `width`."""
        total, slots, squares, products, slot_squares, weights, weight_squares = self.sums.tolist()
        gain = total / (slots := slots or 1e-100)
        error = sqrt(max(squares - 2 * gain * products + gain**2 * slot_squares, 0)) / slots
        bound = partial(per_episode_bound, per_slot, self.fullness, size)
        if self.weighted and self.fullness:
            bound = partial(per_weight_bound, per_slot, self.fullness, drifting)
        return Evidence(
            gain=width * gain,
            standard_error=width * error,
            lower_bound=lambda delta: width * max(bound(delta), -1),
            worst_pull=width * -self.floor / slots,
            drifting=drifting,
            effective_episodes=weights**2 / max(weight_squares, 1e-300),
            largest_weight=self.largest_weight,
        )


class PairedTest:
    guarantee: ClassVar[Guarantee] = "finite-sample"

    def __init__(self, train: Log, claim: Claim, score: Scorer | None = None) -> None:
        self.train, self.claim, self.score = train, claim, score or Scorer.of(train, claim)
        self._caps: dict[Policy, Caps] = {}

    def assumptions(self) -> tuple[str, ...]:
        return wording.true_propensities(self.train), wording.return_range(
            self.train, self.claim.question
        )

    def weigh(self, policy: Policy, log: Log) -> Evidence:
        paired, units = self.score.pair(policy, log), len(unit_offsets(log)) - 1
        cap = self._tuned(policy, paired if log is self.train else None).best(units)
        return self.evidence(policy, UnitScores.of(paired, cap, log, 0, units))

    def scorer(self, policy: Policy, units: int) -> Callable[[Log, int], UnitScores]:
        return partial(_compressed, self.score, policy, self._tuned(policy).best(units), units)

    def evidence(self, policy: Policy, summary: UnitScores) -> Evidence:
        caps, width, size = self._tuned(policy), self.score.width, self.train.max_cluster_size or 1
        plain, drifting = caps.best(summary.scores.size) == 0, self.train.design.in_time_order
        spread, aim = (
            caps.plain_spread if plain else caps.spread,
            (summary.fullness is None) * self.claim.required / width,
        )
        bet = drifting_lower_bound if drifting else partial(betting_lower_bound, mean_range=(-1, 1))

        def per_slot(delta: float) -> float:
            return bet(summary.scores, floor=summary.floor, delta=delta, spread=spread, aim=aim)

        centred = not plain and self.score.logger.is_complete
        return replace(summary.evidence(width, size, per_slot, drifting), centred=centred)

    def _tuned(self, policy: Policy, training: Paired | None = None) -> Caps:
        if policy not in self._caps:
            self._caps[policy] = Caps.of(training or self.score.pair(policy, self.train))
        return self._caps[policy]


def _compressed(
    score: Scorer, policy: Policy, cap: float, units: int, shard: Log, start: int
) -> UnitScores:
    own = UnitScores.of(score.pair(policy, shard), cap, shard, start, units)
    fullness = own.fullness and own.fullness.compressed()
    return replace(own, scores=own.scores.compressed(), fullness=fullness)
