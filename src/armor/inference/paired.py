"""The default test: paired importance sampling, with a betting bound on the gain.

Forecasts, caps and the guess at the logger come from the training episodes alone.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from math import sqrt
from typing import ClassVar

import numpy as np

from armor.bounds.hedged import hedged_lower_bound
from armor.bounds.tape import Tape
from armor.inference import wording
from armor.inference.caps import Caps
from armor.inference.evidence import Aim, Evidence
from armor.inference.finding import Guarantee
from armor.inference.scoring import Paired, Scorer, Scoring
from armor.kernel.arrays import Floats, run_sums
from armor.logs.log import Log
from armor.logs.split import unit_offsets
from armor.policies.base import Policy

_SIZE_SHARE = 0.05  # of δ, to bound the mean size of a cluster


@dataclass(frozen=True, kw_only=True, eq=False)
class Scored:
    """A stretch of the test's units. Consecutive stretches add up to the whole."""

    scores: Tape
    fullness: Tape | None  # each cluster's size over the declared size
    floor: float
    sums: Floats  # of scores s, fullness f and weights w: s, f, s², sf, f², w, w²
    largest_weight: float

    @classmethod
    def of(cls, paired: Paired, cap: float, log: Log, start: int, units: int) -> Scored:
        offsets, size = unit_offsets(log), log.max_cluster_size or 1
        # A cluster's sum, over the declared size: its mean would favour small clusters.
        scores, fullness = run_sums(paired.scores(cap), offsets) / size, np.diff(offsets) / size
        weight = paired.candidate.weight
        products = [scores @ scores, scores @ fullness, fullness @ fullness]
        return cls(
            scores=Tape(units, start, scores),
            fullness=Tape(units, start, fullness) if size > 1 else None,
            floor=paired.floor(cap),
            sums=np.array([scores.sum(), fullness.sum(), *products, weight.sum(), weight @ weight]),
            largest_weight=float(weight.max()),
        )

    def condensed(self) -> Scored:
        fullness = self.fullness and self.fullness.condensed()
        return replace(self, scores=self.scores.condensed(), fullness=fullness)

    def __add__(self, following: Scored) -> Scored:
        return Scored(
            scores=self.scores + following.scores,
            fullness=self.fullness and following.fullness and self.fullness + following.fullness,
            floor=self.floor,
            sums=self.sums + following.sums,
            largest_weight=max(self.largest_weight, following.largest_weight),
        )


class PairedTest:
    guarantee: ClassVar[Guarantee] = "finite-sample"

    def __init__(self, train: Log, aim: Aim, scorer: Scorer | None = None) -> None:
        self.train, self.aim, self.scorer = train, aim, scorer or Scorer.of(train, aim)
        self._scorings: dict[Log, Scoring] = {}
        self._tuned: dict[Policy, Caps] = {}

    def assumptions(self) -> tuple[str, ...]:
        return (wording.TRUE_PROPENSITIES, wording.return_range(self.train, self.aim.question))

    def weigh(self, policy: Policy, log: Log) -> Evidence:
        paired, units = self.pair(policy, log), len(unit_offsets(log)) - 1
        if log is self.train:
            self._tune(policy, paired)
        return self.evidence(policy, Scored.of(paired, self.cap(policy, units), log, 0, units))

    def pair(self, policy: Policy, log: Log) -> Paired:
        if log not in self._scorings:
            self._scorings[log] = Scoring(self.scorer, log)
        return self._scorings[log].pair(policy)

    def spread(self, policy: Policy) -> float:
        return self._tune(policy).spread

    def cap(self, policy: Policy, units: int) -> float:
        return self._tune(policy).best(units)

    def evidence(self, policy: Policy, scored: Scored) -> Evidence:
        """From the scores of all the test's units."""
        total, slots, squares, products, slot_squares, weights, weight_squares = (
            scored.sums.tolist()
        )
        width, gain = self.scorer.width, total / slots
        error = sqrt(max(squares - 2 * gain * products + gain**2 * slot_squares, 0)) / slots
        limits = {"floor": scored.floor, "spread": self.spread(policy)}
        bet = partial(hedged_lower_bound, scored.scores, mean_range=(-1, 1), **limits)

        def lower_bound(delta: float) -> float:
            if scored.fullness is None:
                return width * bet(delta=delta, aim=self.aim.required / width)
            per_slot = bet(delta=delta * (1 - _SIZE_SHARE), aim=0.0)
            size = self.train.max_cluster_size or 1
            return width * _per_episode(per_slot, scored.fullness, size, delta * _SIZE_SHARE)

        return Evidence(
            gain=width * gain,
            standard_error=width * error,
            lower_bound=lower_bound,
            worst_pull=width * -scored.floor / slots,
            effective_episodes=weights**2 / max(weight_squares, 1e-300),
            largest_weight=scored.largest_weight,
        )

    def _tune(self, policy: Policy, paired: Paired | None = None) -> Caps:
        if policy not in self._tuned:
            self._tuned[policy] = Caps.of(paired or self.pair(policy, self.train))
        return self._tuned[policy]


def _per_episode(per_slot: float, fullness: Tape, size: int, delta: float) -> float:
    """From a bound on the mean of (sum / size) to one on the gain per episode."""
    # A gain is least in full clusters, and a loss worst in empty ones.
    tape, low, high = (-fullness, -1, -1 / size) if per_slot >= 0 else (fullness, 1 / size, 1)
    limit = hedged_lower_bound(tape, floor=low, delta=delta, mean_range=(low, high))
    return max(-1.0, per_slot / abs(limit))
