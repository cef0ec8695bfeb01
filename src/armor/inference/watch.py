"""Bounds on a gain that hold however often they are read, as a log grows.

With returns G in [0, 1] and weights w and w₀, the scores are (w − w₀)(G − b), or a form of that
which needs no support. No b is fitted: the bet is spread over all of them. Nothing is learned from
earlier rows, so their order cannot matter, and the past cannot be reordered.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from armor.estimators.weights import step_ratios
from armor.inference.scoring import LoggerModel
from armor.kernel.anytime import Bet, total_lower_bound
from armor.kernel.arrays import Bools, Floats, Ints, offsets_of
from armor.kernel.scores import Weighted
from armor.logs.deployment import Deployment
from armor.logs.gaps import resolved
from armor.logs.log import Log
from armor.logs.question import Question
from armor.policies.base import DEFER, Policy

_CAPS = 4.0 ** np.arange(1, 8)
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Comparison:
    """A policy and its baseline, episode by episode."""

    weights: tuple[Floats, Floats]
    for_gain: list[Bet]
    for_loss: list[Bet]

    @classmethod
    def of(
        cls, log: Log, question: Question, policy: Policy, baseline: Policy, held: Deployment | None
    ) -> "Comparison":
        """Each missing outcome counts against a gain in the bets on one, and likewise a loss."""
        low, high = question.required_limits(log)
        weigh = partial(cls.by_propensities, log, policy, baseline)
        weigh = partial(cls.by_holdout, held) if held else weigh

        def compared(at_worst: Bools | bool) -> Comparison:
            returns = question.returns(resolved(log, question, at_worst))
            return weigh(np.clip((returns - low) / (high - low), 0, 1))

        plain = compared(True)
        if log.gaps is None:
            return plain
        favoured = plain.weights[0] >= plain.weights[1]
        return cls(plain.weights, compared(favoured).for_gain, compared(~favoured).for_loss)

    @classmethod
    def by_holdout(cls, deployment: Deployment, returns: Floats) -> "Comparison":
        """The holdout covers both policies, and bounds both weights."""
        weight, baseline_weight = deployment.weights()
        floors = -1 / deployment.share.min(), -1 / (1 - deployment.share.max())
        scores = (weight - baseline_weight) * np.array([returns, returns - 1])
        return cls((weight, baseline_weight), [Bet(scores, floors)], [Bet(-scores, floors[::-1])])

    @classmethod
    def by_propensities(
        cls, log: Log, policy: Policy, baseline: Policy, returns: Floats
    ) -> "Comparison":
        """Whatever the log does not cover counts against the claim being tested."""

        def fit(guess: Policy) -> int:
            return int(np.sum(np.isclose(step_ratios(log, guess), 1)))

        # An undeclared logger is often one of the two. A wrong guess costs only power.
        guesses = [log.logging_policy] if log.logging_policy else [policy, baseline]
        known = (guess for guess in guesses if guess.keys != (DEFER,))
        logger, prior = LoggerModel(max(known, key=fit, default=log.logger)), 1 / len(guesses)
        if log.min_propensity and not log.logging_policy:
            logger, prior = LoggerModel.of(log), 1
        new, old = (logger.weighted(log, each, np.ones(log.steps)) for each in (policy, baseline))
        weights = new.weight, old.weight
        return cls(weights, _bets(new, old, returns, prior), _bets(old, new, returns, prior))

    def bounds(self, log: Log, episodes: Ints, delta: float) -> tuple[float, float]:
        """On the mean gain over these episodes, which are in order of arrival.

        A cluster may gain episodes later, which would change a bet already made. But the first
        episodes of all clusters are independent, as are the second, and so on. So each of these
        `size` streams has its own share of `delta`, and their bounds add up.
        """
        cluster, size, totals = log.unit_id.astype(np.int64), log.max_cluster_size or 1, np.zeros(2)
        for stream in _streams(episodes, cluster) if size > 1 else [episodes]:
            for side, bets in enumerate((self.for_gain, self.for_loss)):
                own = [replace(bet, scores=bet.scores[:, stream]) for bet in bets]
                totals[side] += max(total_lower_bound(own, delta / 2 / size), -len(stream))
        lower, minus_upper = totals / len(episodes) if len(episodes) else (-1.0, -1.0)
        return float(lower), float(-minus_upper)


def _bets(winner: Weighted, loser: Weighted, returns: Floats, prior: float) -> list[Bet]:
    """w·G + w₀·(1 − G) − 1, less either policy's control variate, under each cap on weights."""
    reaches = [float(side.reach.max(initial=0)) for side in (loser, winner)]
    peak = max(*reaches, winner.weight.max(), loser.weight.max())
    bets = []
    for place, cap in enumerate(_CAPS):
        plain = (
            np.minimum(winner.weight, cap + 1) * returns
            + np.minimum(loser.weight, cap + 1) * (1 - returns)
            - 1
        )
        scores = np.array([plain + side.scores(0 * returns, cap) for side in (loser, winner)])
        first, second = (-1 - min(reach, cap) - _ROUNDING for reach in reaches)
        # Once a cap is never met, all larger ones make the same bet.
        alike = len(_CAPS) - place if cap >= peak else 1
        bets.append(Bet(scores, (first, second), prior * alike / len(_CAPS)))
        if cap >= peak:
            break
    return bets


def _streams(episodes: Ints, cluster: Ints) -> list[Ints]:
    """The first episode of each cluster, then the second of each, and so on."""
    by_cluster = episodes[np.argsort(cluster[episodes], kind="stable")]
    sizes = np.unique(cluster[episodes], return_counts=True)[1]
    turn = np.arange(len(episodes)) - np.repeat(offsets_of(sizes)[:-1], sizes)
    return np.split(by_cluster[np.argsort(turn, kind="stable")], np.cumsum(np.bincount(turn))[:-1])
