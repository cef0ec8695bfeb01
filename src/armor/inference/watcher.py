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
from armor.inference.budgets import Budget
from armor.inference.claim import Claim
from armor.inference.finding import GroupGain, Share
from armor.inference.flattery import Sums
from armor.inference.groups import is_unchanged
from armor.inference.plan import Plan
from armor.inference.scoring import LoggerModel
from armor.inference.second_opinion import SecondOpinion
from armor.inference.watch import Comparison, Totals, logger_of, streams_of
from armor.inference.watched_limits import GroupTotals, spend_comparison
from armor.kernel.arrays import Floats
from armor.logs.deployment import Deployment, check_count
from armor.logs.gaps import resolved
from armor.logs.groups import MOST_GROUPS, groups_of
from armor.logs.log import Log
from armor.logs.population import drawn, shares_of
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
        gain = values and values[0] - values[1] * (self.claim.kind != "budget")
        return None if gain is None else min(max(gain, lower), upper), lower, upper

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

    def run(
        self, head: Log, whole: Log | Shards
    ) -> tuple[Plan, list[Watched], list[GroupGain], int]:
        """The plan, each claim's bounds, the groups', and the episodes that --wait left out.

        Other claims and groups share half of δ, if there are any. Each side has half of a share.
        """
        parts = zip(*over_chunks(whole, self._shard, "Weighing the episodes"), strict=True)
        (left_out, *held), *totals = (reduce(add, each) for each in parts)
        if self.logger is None:
            check_count(head, *held)
        delta, others = self.claims[0].question.delta, len(totals) - 1
        levels = [delta / 2, *[delta / 2 / others] * others] if others else [delta]
        shares, found, groups, reward = [], [], [], self.claims[0]
        for claim, own, level in zip(self.claims, totals, levels, strict=False):
            names, bar = [claim.name or head.reward_column], [[claim.required]]
            shares += [Share(level / 2, [side], names, bar, own.episodes) for side in _SIDES]
            bound = self._bounds(claim, head, level / 2)
            found.append(self._vetted(Watched(claim, own, bound(own), bound), head, whole))
        for own in totals[len(self.claims) :]:
            shares.append(Share(levels[-1], ["every group"], [own.column], [], totals[0].episodes))
            unchanged = partial(is_unchanged, self.policy, reward.baseline, own.column)
            groups += own.gains(self._bounds(reward, head, levels[-1] / 2 / MOST_GROUPS), unchanged)
        return Plan(delta, (), shares), found, groups, int(left_out)

    def _bounds(
        self, claim: Claim, head: Log, delta: float
    ) -> Callable[[Totals], tuple[float, float]]:
        low, high = claim.question.required_limits(claim.outcome(head))
        return partial(_bounds, high - low, delta, head.max_cluster_size or 1, self.prior)

    def _shard(self, log: Log, _: int) -> tuple[Any, ...]:
        episodes, baseline = self.queue.finished(log), self.claims[0].baseline
        stretch = np.searchsorted(self.edges, arrivals(log)[0][episodes], side="right")
        stream = streams_of(log.unit_id[episodes]) if log.max_cluster_size else 0 * stretch
        logger, held = self.logger or Deployment.of(log, self.policy, baseline, self.holdout), []
        assert logger is not None
        if isinstance(logger, Deployment):
            share = logger.share[sample := drawn(log)]
            held = [logger.held_out[sample].sum(), len(share), share.sum(), share @ (1 - share)]
        counted = log if len(episodes) == log.episodes else log.take(np.sort(episodes))
        totals, groups = [], []
        for claim in self.claims:
            claim.check(counted)
            if isinstance(claim, Budget):
                comparison, returns = spend_comparison(log, claim, self.policy, logger)
            else:
                own = claim.outcome(log)
                returns = claim.question.returns(resolved(own, claim.question))
                comparison = Comparison.of(own, claim, self.policy, logger)
            summed = partial(comparison.totals, returns, shares_of(log))
            totals.append(summed(episodes, stream, stretch))
            for column in claim.by:
                group, labels = groups_of(log, column)
                places = ((k, group[episodes] == k) for k in np.unique(group[episodes]))
                each = {
                    labels[k]: summed(episodes[at], stream[at], 0 * stream[at]) for k, at in places
                }
                groups.append(GroupTotals(column, each))
        return np.array([log.waiting or 0, *held]), *totals, *groups

    def _vetted(self, watched: Watched, head: Log, whole: Log | Shards) -> Watched:
        """A bound that settles anything is lowered by what may have flattered it."""
        claim, bounds = watched.claim, list(watched.bounds)
        exact = self.logger is None or (head.logging_policy and head.when is None)
        exact = exact or claim.kind == "budget"  # no centred score speaks of a spend
        for side, bar in enumerate((claim.required, -claim.required)):
            if exact or bounds[side] <= bar or watched.totals.episodes < 2:
                continue
            own = replace(claim, reverse=claim.reverse != bool(side))
            opinion = SecondOpinion.of(self.policy, own, None, head)
            found = over_chunks(whole, partial(self._opinion, opinion), "Checking the result")
            parts = [part for part in found if part]
            sums = Sums.of(parts, opinion.doubts(head))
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
