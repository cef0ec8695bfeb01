"""The default test: paired importance sampling, with a betting bound on the gain.

With returns G scaled to [0, 1], one score has a mean of at most the candidate's value. The same
construction on 1 − G has a mean of at most 1 − the baseline's value. Their sum, less 1, has a mean
of at most the gain and a known floor, which is all that the bet needs. Forecasts, caps and the
guess at the logger come from the training episodes alone.
"""

from dataclasses import dataclass
from functools import partial
from math import sqrt
from typing import ClassVar

import numpy as np

from armor.arrays import Floats, pair_up, run_sums
from armor.bounds.hedged import hedged_lower_bound
from armor.estimators.stopped import Weighted
from armor.estimators.weights import logged_propensity
from armor.logs.log import Log
from armor.logs.split import unit_offsets
from armor.models.forecast import Forecast
from armor.models.logger_guess import guess_logger
from armor.policies.base import Choices, Policy
from armor.safety import wording
from armor.safety.evidence import Aim, Evidence
from armor.safety.finding import Guarantee

_CAP_IN_ERRORS = 0.15  # a cap of this × spread × √units hardly restrains the bet
_SIZE_SHARE = 0.05  # of δ, to bound the mean size of a cluster
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class _Paired:
    """Both policies on one log, in scaled returns."""

    returns: Floats
    candidate: Weighted
    baseline: Weighted | None  # None if it needs no weights
    offset: Floats  # at most 1
    single: bool  # one step against a declared logger, so the score is −C, or w − 1 − C with C ≤ w

    def floor(self, cap: float) -> float:
        if self.single:
            return -max(1, cap) - _ROUNDING
        return -1 - cap * (1 if self.baseline is None else 2) - _ROUNDING

    def scores(self, cap: float) -> Floats:
        scores = self.candidate.scores(self.returns, cap) - self.offset
        if self.baseline is not None:
            scores += self.baseline.scores(1 - self.returns, cap)
        return scores

    @property
    def peak(self) -> float:
        sides = (side for side in (self.candidate, self.baseline) if side is not None)
        return max(float(side.reach.max(initial=0)) for side in sides) + _ROUNDING


class PairedTest:
    guarantee: ClassVar[Guarantee] = "finite-sample"

    def __init__(self, train: Log, aim: Aim) -> None:
        logged_propensity(train)
        self.train, self.aim = train, aim
        self.low, high = aim.question.required_limits(train)
        self.width = high - self.low
        self.logger = guess_logger(train)
        self.forecast = Forecast.fit(train, aim.question)
        self._prepared: dict[Log, tuple[Floats, Floats, Choices]] = {}
        self._tuned: dict[Policy, tuple[float, float]] = {}

    def assumptions(self) -> tuple[str, ...]:
        return (wording.TRUE_PROPENSITIES, wording.return_range(self.train, self.aim.question))

    def weigh(self, policy: Policy, log: Log) -> Evidence:
        paired = self._pair(policy, log)
        peak, spread = self._tune(policy, paired if log is self.train else None)
        offsets, size = unit_offsets(log), log.max_cluster_size or 1
        units = len(offsets) - 1
        cap = min(peak, max(1.0, _CAP_IN_ERRORS * spread * sqrt(units)))
        by_episode = paired.scores(cap)
        # A cluster's sum, over the declared size: its mean would favour small clusters.
        scores, floor = run_sums(by_episode, offsets) / size, paired.floor(cap)
        fullness = np.diff(offsets) / size
        gain = float(by_episode.mean())
        error = float(np.linalg.norm(scores - gain * fullness) / fullness.sum())
        aim = self.aim.required / self.width
        bet = partial(hedged_lower_bound, scores, floor=floor, mean_range=(-1, 1), spread=spread)

        def lower_bound(delta: float) -> float:
            if size == 1:
                return self.width * bet(delta=delta, aim=aim)
            per_slot = bet(delta=delta * (1 - _SIZE_SHARE), aim=0.0)
            return self.width * _per_episode(per_slot, fullness, size, delta * _SIZE_SHARE)

        weight = paired.candidate.weight
        return Evidence(
            gain=self.width * gain,
            standard_error=self.width * error,
            lower_bound=lower_bound,
            worst_pull=self.width * -floor / float(fullness.sum()),
            effective_episodes=float(weight.sum() ** 2 / max(weight @ weight, 1e-300)),
            largest_weight=float(weight.max()),
        )

    def anytime_scores(self, policy: Policy, log: Log) -> tuple[Floats, float]:
        """Each episode's score and their floor, in scaled returns, whatever the size of `log`."""
        paired, (peak, _) = self._pair(policy, log), self._tune(policy)
        return paired.scores(peak), paired.floor(peak)

    def _tune(self, policy: Policy, paired: _Paired | None = None) -> tuple[float, float]:
        """The largest useful cap and the scores' spread, on the training episodes."""
        if policy not in self._tuned:
            paired = paired or self._pair(policy, self.train)
            scores = paired.scores(np.inf)
            # One imagined score of 1 keeps the guess sane on a small or quiet training part.
            self._tuned[policy] = paired.peak, sqrt((scores @ scores + 1) / (len(scores) + 1))
        return self._tuned[policy]

    def _pair(self, policy: Policy, log: Log) -> _Paired:
        if log not in self._prepared:
            returns = self._scaled(self.aim.question.returns(log))
            forecast = self._scaled(self.forecast.returns(log))
            self._prepared[log] = returns, forecast, log.choices(self.logger)
        returns, forecast, logger = self._prepared[log]
        candidate, baseline, offset = log.choices(policy), None, returns
        one_step = self.aim.question.steps(log) == 1
        if self.aim.benchmark is not None:
            offset = np.full(log.episodes, (self.aim.benchmark - self.low) / self.width)
        elif self.aim.baseline is not log.logger:
            choices, offset = log.choices(self.aim.baseline), np.ones(log.episodes)
            if one_step:
                candidate, choices, offset = _differences(candidate, choices)
            baseline = Weighted.of(log, choices, logger, 1 - forecast)
        single = one_step and offset is returns and log.logging_policy is not None
        weighted = Weighted.of(log, candidate, logger, forecast)
        return _Paired(returns, weighted, baseline, offset, single)

    def _scaled(self, returns: Floats) -> Floats:
        return np.clip((returns - self.low) / self.width, 0, 1)


def _differences(first: Choices, second: Choices) -> tuple[Choices, Choices, Floats]:
    """Each policy less what they share, and the mass that remains in each row.

    In one step the shared part adds nothing to the gain, even where the log never tried it.
    """
    keys = tuple(dict.fromkeys(first.keys + second.keys))
    cell, own, other = pair_up(first.cell, second.cell, len(second.table))
    excess = first.over(keys)[own] - second.over(keys)[other]
    more, less = np.maximum(excess, 0), np.maximum(-excess, 0)
    return Choices(cell, more, keys), Choices(cell, less, keys), less.sum(axis=1)[cell]


def _per_episode(per_slot: float, fullness: Floats, size: int, delta: float) -> float:
    """From a bound on the mean of (sum / size) to one on the gain per episode."""
    sign = (
        -1 if per_slot >= 0 else 1
    )  # a gain is least in full clusters, a loss worst in empty ones
    low, high = sorted((sign / size, sign * 1.0))
    limit = hedged_lower_bound(sign * fullness, floor=low, delta=delta, mean_range=(low, high))
    return max(-1.0, per_slot / abs(limit))
