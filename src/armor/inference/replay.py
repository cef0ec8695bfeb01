"""The replay test: a finite-sample bound for Markov states, which needs no propensities."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf, isfinite, sqrt
from typing import ClassVar

import numpy as np

from armor.inference.claim import Claim
from armor.inference.evidence import Evidence
from armor.inference.finding import Guarantee
from armor.inference.riders import Design, Returns, Riders, has_propensities_of
from armor.kernel.arrays import Floats
from armor.kernel.replay import lower_bound
from armor.logs.log import Log
from armor.logs.logger_guess import guess_logger
from armor.logs.shards import Shards
from armor.models.counts import END, FIRST, Counts
from armor.models.remaining import Limits, Remaining
from armor.models.supply import FEWEST_RIDERS, Supply, clumping_of
from armor.models.tabular import Tabular
from armor.pessimism.experience import TooLargeError
from armor.pessimism.ranges import ranges_by_state
from armor.policies.amendment import needs_proposal
from armor.policies.base import Policy
from armor.policies.layered import laid_over
from armor.policies.table import TablePolicy

PILOT_SHARE = 0.2  # of a log, to set up the replay of a policy that was fixed in advance
_REHEARSED_STEPS = 100_000
_MOST_REHEARSED = 2000  # pairs of riders
_FLATTERY = 1.05  # the episodes that chose a policy understate its scores' spread
_IN_ORDER = 0.6  # of the steps reach a rider, where runs may not pause
_TOO_MANY_WAITING = 0.25
_STARVED = "the log holds too few steps of the actions that it or the baseline takes"

_INDEPENDENT = "The logger did not learn from one episode what to do in another."
_IN_TIME = "If the logger learned, it was only from episodes that had begun earlier."
_SAME_LOGGER = "The running system looks at the state columns alone, and does not change."
_ROWS = (
    "The rows are steps of a longer process, in the order of time, and it ends only where the "
    "next state is blank. The gain is a mean over the earlier rows' starts, or over "
    "all their states if it never ends."
)


class ReplayTest:
    """The test part, or each of its `shards`, will hold about this many `episodes`."""

    guarantee: ClassVar[Guarantee] = "finite-sample"

    def __init__(
        self,
        train: Log,
        claim: Claim,
        episodes: int,
        *,
        shards: int = 1,
        value_range: Limits | None = None,
    ) -> None:
        self.train, self.claim, self.episodes = train, claim, episodes
        self.seen = seen = Tabular.numbering(train, claim.question.horizon)
        first = train.step == 0
        if seen.are_rows and np.any(seen.following == END):  # then the next row begins anew
            first = np.append(True, seen.following[:-1] == END)
        counts = Counts.of(train, seen.state, seen.following, len(seen.keys), FIRST * first)
        steps, known = counts.visits.sum(axis=1), counts.outcomes.sum(axis=1)
        is_logger = claim.baseline is train.logger or has_propensities_of(train, claim.baseline)
        self.riders = Riders(
            baseline=claim.baseline,
            follows_logger=is_logger and train.design.logger != "changed",
            paired=claim.benchmark is None,
            in_order=train.design.in_time_order or seen.are_rows,
            remaining=(remaining := Remaining.declared(train, claim.question, value_range)),
            to_come=_to_come(train, seen, remaining),
            states=seen.keys,
            final=2 * (steps - known) * (seen.horizon or 1) > steps,
            shares=np.bincount(seen.state, first, len(steps)) / first.sum(),
        )
        self.supply = self._supply(counts, shards)
        self._designs: dict[Policy, tuple[Design, float]] = {}

    def assumptions(self) -> tuple[str, ...]:
        order = _ROWS if self.seen.are_rows else _IN_TIME if self.riders.in_order else _INDEPENDENT
        return (order, _SAME_LOGGER) if self.riders.follows_logger else (order,)

    def weigh(self, policy: Policy, log: Log) -> Evidence:
        if log is not self.train:
            return self.evidence(policy, self.scorer(policy, log.episodes)(log, 0))
        design, gain = self._design(policy)
        error, pull = (
            design.spread / sqrt(design.riders),
            sum(self.supply.shortfalls) / design.riders,
        )
        return Evidence(
            gain=gain, standard_error=error, worst_pull=pull, lower_bound=lambda _: -inf
        )

    def scorer(self, policy: Policy, units: int) -> Callable[[Log, int], Returns]:
        """Each shard is a replay of its own."""
        return partial(self.riders.returns, policy, self._design(policy)[0])

    def evidence(self, policy: Policy, summary: Returns) -> Evidence:
        (low, high), spread = self.riders.remaining.whole, self._design(policy)[0].spread
        worst = self._gains(np.column_stack([summary.low[:, 0], summary.high[:, 1]]))
        least = low - (high if self.claim.benchmark is None else self.claim.benchmark)
        likely, count = self._gains(summary.filled), len(worst)
        starved = np.isnan(summary.likely).any(axis=1).mean() > _TOO_MANY_WAITING
        return Evidence(
            gain=float(likely.mean()),
            standard_error=float(likely.std()) / sqrt(count),
            lower_bound=lambda delta: least + lower_bound(worst - least, spread, delta),
            worst_pull=-least / count,
            effective_episodes=count,
            caveat=_STARVED if starved else "",
        )

    def _gains(self, returns: Floats) -> Floats:
        benchmark = self.claim.benchmark
        return returns[:, 0] - (returns[:, 1] if benchmark is None else benchmark)

    def _design(self, policy: Policy) -> tuple[Design, float]:
        """The supply picks the riders, and a replay in the training part finds spread and gain."""
        if policy not in self._designs:
            supply, part, question = self.supply, self.train, self.claim.question
            demand = supply.demand(self.table(policy))
            riders = supply.riders(demand, question.delta)
            design = Design(riders, self.episodes, supply.reserve(demand, riders), question.seed)
            if part.steps > 2 * _REHEARSED_STEPS:
                part = part.take(np.flatnonzero(part.offsets[:-1] < _REHEARSED_STEPS))
            count = np.clip(riders * part.episodes / self.episodes, FEWEST_RIDERS, _MOST_REHEARSED)
            rehearsal = replace(design, riders=int(count), episodes=part.episodes)
            returns = self.riders.returns(policy, rehearsal, part, -1)
            gains, width = self._gains(returns.filled), sum(supply.shortfalls)
            usual = (len(gains) * gains.var() + 4 * supply.spread**2) / (len(gains) + 2)
            rare = width * (supply.loss(demand, riders) / 2 + width / (4 * riders * supply.shards))
            design = replace(design, spread=_FLATTERY * sqrt(usual + rare))
            self._designs[policy] = design, float(gains.mean())
        return self._designs[policy]

    def table(self, policy: Policy) -> Floats:
        """A candidate's chances in the training part's states, with the logger as estimated."""
        seen, logger = self.seen, self.supply.logger
        if needs_proposal(policy) and self.riders.follows_logger:
            estimate = TablePolicy(
                action_columns=self.train.action_columns,
                own_keys=seen.action_keys,
                own_columns=seen.examples.names,
                states=seen.keys,
                table=logger,
            )
            policy = laid_over(policy, estimate)
        own = seen.table(policy, may_defer=self.riders.follows_logger)
        return own + np.maximum(1 - own.sum(axis=1, keepdims=True), 0) * logger

    def _supply(self, counts: Counts, shards: int) -> Supply:
        train, seen, riders, question = self.train, self.seen, self.riders, self.claim.question
        visits, limit = counts.visits, int(riders.limit) if isfinite(riders.limit) else None
        known = np.zeros(seen.shape)
        if riders.follows_logger:
            logger = guess_logger(train) if riders.baseline is train.logger else riders.baseline
            known = seen.table(logger, may_defer=True)
        shares = known + np.where(known > 0, 0, visits) / np.maximum(visits.sum(axis=1)[:, None], 1)
        shares[shares.sum(axis=1) == 0] = 1
        episode, returns = train.episode, question.returns(train)
        if seen.are_rows:  # stretches of the run stand in for episodes
            length = min(limit or inf, np.ceil(train.steps / (1 + np.sum(seen.following < 0))))
            episode, step = np.divmod(np.arange(train.steps), int(length))
            returns = np.bincount(episode, train.reward * question.gamma**step).astype(np.float64)
        low, high = riders.remaining.whole
        mean = float(np.clip(returns.mean(), low, high))
        growth = self.episodes / train.episodes
        return Supply(
            counts=counts,
            growth=growth * (_IN_ORDER if riders.in_order else 1),
            shards=shards,
            logger=shares / shares.sum(axis=1, keepdims=True),
            is_declared=bool(np.all(known[visits > 0] > 0)),
            baseline=None if riders.follows_logger else seen.table(riders.baseline),
            paired=riders.paired,
            limit=limit,
            clumping=clumping_of(seen.state, episode, len(seen.keys)),
            most_riders=max(int(growth * len(returns)), 1),
            spread=float(returns.std()),
            shortfalls=(mean - low, high - mean),
        )


def _to_come(train: Log, seen: Tabular, remaining: Remaining) -> Floats:
    """Without a horizon, logged steps may show a state's range to be narrower than declared."""
    ends = np.column_stack(remaining.after(np.zeros(len(seen.keys))))
    if seen.horizon is None:
        with suppress(TooLargeError):
            ranges = ranges_by_state(train, seen, remaining)
            ends = np.column_stack([ranges.low[0], ranges.high[0]])
    return ends


def replay_tests(
    train: Log, claims: Sequence[Claim], rest: Log | Shards, value_range: Limits | None
) -> list[ReplayTest]:
    """One for each claim. `value_range` is that of the first, which is the reward's."""
    sizes = (
        [rest.episodes] if isinstance(rest, Log) else [len(part.episodes) for part in rest.parts]
    )
    return [
        ReplayTest(
            claim.view(train),
            claim,
            max(sizes),
            shards=round(sum(sizes) / max(sizes)),
            value_range=value_range if claim is claims[0] else None,
        )
        for claim in claims
    ]
