"""A plan whose bounds are anytime-valid, run over the shards of a growing log."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import inf
from operator import add
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.inference.claim import Claim
from armor.inference.finding import Share
from armor.inference.plan import Plan
from armor.inference.scoring import LoggerModel
from armor.inference.vetoes import SecondOpinion, Sums
from armor.inference.watch import Comparison, Totals, logger_of, streams_of
from armor.kernel.arrays import Floats
from armor.logs.deployment import Deployment, check_count
from armor.logs.gaps import resolved
from armor.logs.log import Log
from armor.logs.queue import Queue, arrivals
from armor.logs.shards import Shards, over_chunks
from armor.policies.base import Policy

_STRETCHES = 24  # of time, after each of which a page shows the bounds
_MOST_STREAMS_SHOWN = 50
_SIDES = ("lower bound", "upper bound")


@dataclass(frozen=True, eq=False)
class Watched:
    """One claim's bounds on the mean gain so far, in the units of its outcome."""

    claim: Claim
    totals: Totals
    bounds: tuple[float, float]  # from below, on the gain and on the loss
    # From earlier totals to their bounds. None after a veto, which those have not faced.
    bound: Callable[[Totals], tuple[float, float]] | None

    def figures(self) -> tuple[float | None, float, float]:
        """The estimate, and the lower and the upper bound."""
        lower, upper, values = self.bounds[0], -self.bounds[1], self.totals.values
        return values and min(max(values[0] - values[1], lower), upper), lower, upper

    def path(self) -> list[tuple[int, float | None, float, float]]:
        """The episodes and the figures after each stretch of time. They all hold together."""
        if self.bound is None:
            return []
        ends = np.flatnonzero(self.totals.sums[..., 0].sum(axis=1)) + 1
        return [
            (own.episodes, *replace(self, totals=own, bounds=self.bound(own)).figures())
            for own in map(self.totals.until, ends.tolist())
        ]


@dataclass(frozen=True, kw_only=True, eq=False)
class Watcher:
    """All that is settled on the first shard. It pickles."""

    policy: Policy
    claims: Sequence[Claim]  # the reward's first
    holdout: float | None
    logger: LoggerModel | None  # None with a holdout
    prior: float
    queue: Queue
    edges: Floats  # of the stretches

    @classmethod
    def of(
        cls,
        head: Log,
        policy: Policy,
        claims: Sequence[Claim],
        queue: Queue,
        holdout: float | None,
        *,
        held_out: bool,
    ) -> Watcher:
        logger, prior = (None, 1.0) if held_out else logger_of(head, policy, claims[0].baseline)
        times, edges = arrivals(head)[0], np.zeros(0)
        if (head.max_cluster_size or 1) <= _MOST_STREAMS_SHOWN:
            sample = times[:: 1 + len(times) // 10_000]
            edges = np.quantile(sample, np.arange(1, _STRETCHES) / _STRETCHES)
        return cls(
            policy=policy,
            claims=claims,
            holdout=holdout,
            logger=logger,
            prior=prior,
            queue=queue,
            edges=edges,
        )

    def run(self, head: Log, whole: Log | Shards) -> tuple[Plan, list[Watched], int]:
        """The plan, each claim's bounds, and the episodes that --wait left out.

        The reward has half of δ if guardrails share the rest. Each side has half of a share.
        """
        parts = zip(*over_chunks(whole, self._shard, "Weighing the episodes"), strict=True)
        (left_out, *held), *totals = (reduce(add, each) for each in parts)
        if self.logger is None:
            check_count(head, *held)
        delta, others = self.claims[0].question.delta, len(self.claims) - 1
        levels = [delta / 2, *[delta / 2 / others] * others] if others else [delta]
        shares, found = [], []
        for claim, own, level in zip(self.claims, totals, levels, strict=True):
            low, high = claim.question.required_limits(claim.outcome(head))
            names, bar = [claim.column or head.reward_column], [[claim.required]]
            shares += [Share(level / 2, [side], names, bar, own.episodes) for side in _SIDES]
            bound = partial(_bounds, high - low, level / 2, head.max_cluster_size or 1, self.prior)
            found.append(Watched(claim, own, bound(own), bound))
        return (
            Plan(delta, (), shares),
            [self._vetted(each, head, whole) for each in found],
            int(left_out),
        )

    def _shard(self, log: Log, _: int) -> tuple[Any, ...]:
        episodes, baseline = self.queue.finished(log), self.claims[0].baseline
        stretch = np.searchsorted(self.edges, arrivals(log)[0][episodes], side="right")
        stream = streams_of(log.unit_id[episodes]) if log.max_cluster_size else 0 * stretch
        logger, held = self.logger or Deployment.of(log, self.policy, baseline, self.holdout), []
        assert logger is not None
        if isinstance(logger, Deployment):
            share = logger.share
            held = [logger.held_out.sum(), log.episodes, share.sum(), share @ (1 - share)]
        counted = log if len(episodes) == log.episodes else log.take(np.sort(episodes))
        totals = []
        for claim in self.claims:
            claim.check(counted)
            own = claim.outcome(log)
            returns = claim.question.returns(resolved(own, claim.question))
            comparison = Comparison.of(own, claim, self.policy, logger)
            totals.append(comparison.totals(returns, episodes, stream, stretch))
        return np.array([log.waiting or 0, *held]), *totals

    def _vetted(self, watched: Watched, head: Log, whole: Log | Shards) -> Watched:
        """A bound that settles anything is lowered by what may have flattered it."""
        claim, bounds = watched.claim, list(watched.bounds)
        exact = self.logger is None or (head.logging_policy and head.when is None)
        for side, bar in enumerate((claim.required, -claim.required)):
            if exact or bounds[side] <= bar or watched.totals.episodes < 2:
                continue
            own = replace(claim, reverse=claim.reverse != bool(side))
            opinion = SecondOpinion.of(self.policy, own, None, head)
            found = over_chunks(whole, partial(self._opinion, opinion), "Checking the result")
            parts = [part for part in found if part]
            sums = Sums({name: np.sum([p[name] for p in parts], axis=0) for name in parts[0]})
            sums.check_weights(head)
            # It is read again and again, so only a plain gain in the centred score bears it out.
            level, centred = claim.question.delta / 100, head.logging_policy is not None
            bounds[side] = sums.lowered(bounds[side], inf, level, centred=centred)[0]
        if sum(bounds) > 0:
            raise InputError(
                "The bounds cross, so the propensities cannot be the logged actions' chances.",
                "Check them, and that no episode is missing from the log.",
                file=head.source.name,
            )
        left = bounds[0], bounds[1]
        return watched if left == watched.bounds else replace(watched, bounds=left, bound=None)

    def _opinion(self, opinion: SecondOpinion, log: Log, _: int) -> dict[str, Floats]:
        episodes = self.queue.finished(log)
        by_unit = episodes[np.argsort(log.unit_id[episodes], kind="stable")]
        return opinion.sums(log.take(by_unit)).sums if len(episodes) else {}


def _bounds(
    width: float, delta: float, streams: int, prior: float, totals: Totals
) -> tuple[float, float]:
    gain, loss = (width * totals.bound(side, delta, streams, prior) for side in (0, 1))
    return gain, loss
