"""Bounds on a gain that hold however often they are read, as a log grows.

With returns G in [0, 1] and weights w and w₀, the scores are (w − w₀)(G − b), or a form of that
which needs no support. No b is fitted: the bet is spread over all of them. Nothing is learned from
earlier rows, so their order cannot matter, and the past cannot be reordered.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from armor.estimators.weights import step_ratios
from armor.inference.claim import Claim
from armor.inference.scoring import LoggerModel
from armor.kernel.anytime import Bet, total_lower_bound
from armor.kernel.arrays import Bools, Floats, Hashes, Ints, offsets_of
from armor.kernel.scores import Weighted
from armor.logs.deployment import Deployment
from armor.logs.gaps import resolved
from armor.logs.log import Log
from armor.policies.base import DEFER, Policy

_CAPS = 4.0 ** np.arange(1, 8)
_ROUNDING = 1e-9


class Scores(NamedTuple):
    """Two for each episode, either of which has a mean of at most the true one."""

    scores: Floats
    floors: tuple[float, float]


def logger_of(log: Log, policy: Policy, baseline: Policy) -> tuple[LoggerModel, float]:
    """The guess at the logger, and its share of the prior. A wrong one costs only power."""
    if log.min_propensity and not log.logging_policy:
        return LoggerModel.of(log), 1.0

    def fit(guess: Policy) -> int:
        return int(np.sum(np.isclose(step_ratios(log, guess), 1)))

    # An undeclared logger is often one of the two.
    guesses = [log.logging_policy] if log.logging_policy else [policy, baseline]
    known = (guess for guess in guesses if guess.keys != (DEFER,))
    return LoggerModel(max(known, key=fit, default=log.logger)), 1 / len(guesses)


@dataclass(frozen=True, eq=False)
class Comparison:
    """A policy and its baseline, episode by episode."""

    weights: tuple[Floats, Floats]
    for_gain: list[Scores]  # under each cap on weights; the last stands for all larger ones
    for_loss: list[Scores]

    @classmethod
    def of(
        cls, log: Log, claim: Claim, policy: Policy, logger: Deployment | LoggerModel
    ) -> Comparison:
        """Each missing outcome counts against a gain in the bets on one, and likewise a loss."""
        question, (low, high) = claim.question, claim.question.required_limits(log)
        if isinstance(logger, Deployment):
            weigh = partial(cls.by_holdout, logger)
        else:
            new, old = (
                logger.weighted(log, p, np.ones(log.steps)) for p in (policy, claim.baseline)
            )
            weigh = partial(cls.by_propensities, new, old)

        def compared(at_worst: Bools | bool) -> Comparison:
            returns = question.returns(resolved(log, question, at_worst))
            return weigh(np.clip((returns - low) / (high - low), 0, 1))

        plain = compared(True)
        if log.gaps is None:
            return plain
        favoured = plain.weights[0] >= plain.weights[1]
        return cls(plain.weights, compared(favoured).for_gain, compared(~favoured).for_loss)

    @classmethod
    def by_holdout(cls, deployment: Deployment, returns: Floats) -> Comparison:
        """The holdout covers both policies, and bounds both weights."""
        weights = weight, baseline_weight = deployment.weights()
        floors = -1 / deployment.share.min(), -1 / (1 - deployment.share.max())
        scores = (weight - baseline_weight) * np.array([returns, returns - 1])
        return cls(weights, [Scores(scores, floors)], [Scores(-scores, floors[::-1])])

    @classmethod
    def by_propensities(cls, new: Weighted, old: Weighted, returns: Floats) -> Comparison:
        """Whatever the log does not cover counts against the claim being tested."""
        return cls((new.weight, old.weight), _scores(new, old, returns), _scores(old, new, returns))

    def totals(
        self, returns: Floats, shares: Floats, episodes: Ints, stream: Ints, stretch: Ints
    ) -> Totals:
        """Of these episodes, each of which has its `stream` and its `stretch` of time.

        `shares` are the episodes' weights in the population. None is above 1, so floors stay true.
        """
        share = shares[episodes]
        shape = int(stretch.max(initial=0)) + 1, int(stream.max(initial=0)) + 1
        cell = stretch * shape[1] + stream

        def summed(*terms: Floats | None) -> Floats:
            sums = [np.bincount(cell, term, shape[0] * shape[1]) for term in terms]
            return np.array(sums, dtype=np.float64).T.reshape(*shape, len(terms))

        def moments(each: Scores) -> Floats:
            a, b = each.scores[:, episodes] * share
            return summed(a, b, a * a, a * b, b * b)

        sides = self.for_gain, self.for_loss
        caps = [min(cap, len(self.for_gain) - 1) for cap in range(len(_CAPS))]
        (new, old), own = (each[episodes] * share for each in self.weights), returns[episodes]
        return Totals(
            np.array([np.array([moments(each) for each in side])[caps] for side in sides]),
            np.array([np.array([each.floors for each in side])[caps] for side in sides]),
            summed(None, new, old, new * own, old * own, share),
            len(self.for_gain),
        )


@dataclass(frozen=True, eq=False)
class Totals:
    """All that the bounds read. Those of separate shards add up.

    A cluster may gain episodes later, which would change a bet already made. But the first
    episodes of all clusters are independent, as are the second, and so on. So each of these
    streams has its own share of δ, and their bounds add up.
    """

    moments: Floats  # sides × caps × stretches × streams × (a, b, a², ab, b²) of the scores a, b
    floors: Floats  # sides × caps × 2
    sums: Floats  # stretches × streams × (1, uw, uw₀, uwG, uw₀G, u), with G in the log's units
    caps: int  # those from the last of these on are never met, and so make the same bet

    def __add__(self, other: Totals) -> Totals:
        return Totals(
            _padded_sum(self.moments, other.moments),
            np.minimum(self.floors, other.floors),
            _padded_sum(self.sums, other.sums),
            max(self.caps, other.caps),
        )

    def until(self, stretches: int) -> Totals:
        return Totals(self.moments[:, :, :stretches], self.floors, self.sums[:stretches], self.caps)

    @property
    def episodes(self) -> int:
        return round(self.sums[..., 0].sum())

    @property
    def population(self) -> float:
        return float(self.sums[..., 5].sum())

    @property
    def mean_weights(self) -> list[float]:
        return (self.sums[..., 1:3].sum(axis=(0, 1)) / (self.population or 1)).tolist()

    @property
    def values(self) -> tuple[float, float] | None:
        """Estimates for the policy and the baseline, if the log shows something of both."""
        _, new, old, new_total, old_total, _ = self.sums.sum(axis=(0, 1)).tolist()
        return (new_total / new, old_total / old) if min(new, old) > 0 else None

    def bound(self, side: int, delta: float, streams: int, prior: float) -> float:
        """From below, on the mean gain (side 0) or the mean loss (side 1) so far."""
        total, priors = 0.0, [1] * (self.caps - 1) + [len(_CAPS) + 1 - self.caps]
        moments, sizes = self.moments[side].sum(axis=1), self.sums[..., 5].sum(axis=0)
        for stream in np.flatnonzero(sizes):
            bets = [
                Bet(own[:2], own[[2, 3, 3, 4]].reshape(2, 2), (a, b), prior * alike / len(_CAPS))
                for own, (a, b), alike in zip(
                    moments[:, stream], self.floors[side], priors, strict=False
                )
            ]
            total += max(total_lower_bound(bets, delta / streams), -sizes[stream])
        return float(total / self.population) if self.population else -1.0


def _padded_sum(first: Floats, second: Floats) -> Floats:
    total = np.zeros(np.maximum(first.shape, second.shape))
    for each in first, second:
        total[tuple(map(slice, each.shape))] += each
    return total


def _scores(winner: Weighted, loser: Weighted, returns: Floats) -> list[Scores]:
    """w·G + w₀·(1 − G) − 1, less either policy's control variate, under each cap on weights."""
    reaches = [float(side.reach.max(initial=0)) for side in (loser, winner)]
    peak = max(*reaches, winner.weight.max(), loser.weight.max())
    found = []
    for cap in _CAPS:
        plain = (
            np.minimum(winner.weight, cap + 1) * returns
            + np.minimum(loser.weight, cap + 1) * (1 - returns)
            - 1
        )
        scores = np.array([plain + side.scores(0 * returns, cap) for side in (loser, winner)])
        first, second = (-1 - min(reach, cap) - _ROUNDING for reach in reaches)
        found.append(Scores(scores, (first, second)))
        if cap >= peak:
            break
    return found


def streams_of(cluster: Hashes) -> Ints:
    """For episodes in order of arrival: 0 for the first of its cluster, 1 for the second, ..."""
    by_cluster, sizes = (
        np.argsort(cluster, kind="stable"),
        np.unique(cluster, return_counts=True)[1],
    )
    stream = np.empty(len(cluster), dtype=np.int64)
    stream[by_cluster] = np.arange(len(cluster)) - np.repeat(offsets_of(sizes)[:-1], sizes)
    return stream
