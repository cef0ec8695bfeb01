"""From a log and two policies to the returns of replay's riders."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil, inf, log
from random import Random

import numpy as np

from armor.kernel.arrays import Bools, Floats, Ints
from armor.kernel.replay import END, UNKNOWN, Rides, Rules, Steps, ride
from armor.logs.log import Log
from armor.models.remaining import Remaining, contradiction
from armor.models.tabular import Tabular
from armor.policies.amendment import needs_proposal
from armor.policies.base import DEFER, PROPOSED, ROUNDING, Policy
from armor.policies.layered import laid_over
from armor.tables.columns import Rows, TextColumn
from armor.tables.labels import Key, KeyIndex

_TAIL = 0.002  # the discount at which riders stop, if the rest has a known range
_STREAM = 7_919  # so that no simulation with the same seed shares the riders' draws
_STRETCHES = 20
_SLACK = 1e-6  # of the range


@dataclass(frozen=True, eq=False)
class Returns:
    """Arrays are starts × 2: the candidate's rider, and the baseline's."""

    low: Floats  # the least return that each could yet have
    high: Floats
    likely: Floats  # NaN for a rider left waiting

    def __add__(self, other: Returns) -> Returns:
        return Returns(*map(np.vstack, zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def filled(self) -> Floats:
        """For estimates: a waiting rider counts as the mean of those that finished."""
        waiting = np.isnan(self.likely)
        usual = np.nansum(self.likely, axis=0) / np.maximum(np.sum(~waiting, axis=0), 1)
        return np.where(waiting, np.clip(usual, self.low, self.high), self.likely)


@dataclass(frozen=True, eq=False)
class Design:
    """One candidate's replay, as chosen on the training part."""

    riders: int  # pairs of them
    episodes: int  # in a part of this size
    reserve: Floats  # states × actions: how many runs may pause
    seed: int
    spread: float = 0.0  # of the scores


@dataclass(frozen=True, kw_only=True, eq=False)
class Riders:
    """What is fixed before the test, for any candidate."""

    baseline: Policy
    follows_logger: bool  # whether the logger's own draws stand for the baseline's
    paired: bool  # if not, the baseline has no riders
    in_order: bool  # of time: later episodes may depend on earlier ones, so none may pause
    remaining: Remaining
    states: tuple[Key, ...]  # those of the training part
    to_come: Floats  # states × 2: the range of the return from there on, or NaN
    final: Bools  # by state: whether riders on their last step take the log's last steps
    shares: Floats  # by state: for rows, where riders start

    @property
    def limit(self) -> float:
        gamma, horizon = self.remaining.gamma, self.remaining.horizon or inf
        if gamma == 1 or np.isnan(self.to_come).all():
            return horizon
        return min(horizon, ceil(log(_TAIL) / log(gamma)))

    def returns(self, policy: Policy, design: Design, part: Log, place: int) -> Returns:
        """One replay. `place` tells the parts of a log apart, so that each has its own draws."""
        if 2 * part.episodes < design.episodes:  # the odd end of a shard, where riders would starve
            return Returns(*np.empty((3, 0, 2)))
        count = max(design.riders * part.episodes // design.episodes, 1)
        part = part.with_actions(policy.keys)
        if self.in_order and part.time is not None:
            part = part.take(np.argsort(part.time, kind="stable"))
        seen = Tabular.numbering(part, self.remaining.horizon)
        rng = np.random.default_rng([design.seed, place + 1, _STREAM])
        index, size = KeyIndex(seen.keys), len(seen.keys) + 1  # in the last, riders can only wait
        places = np.array([index.find(key) for key in self.states]) % size
        final, pauses = np.zeros(size, dtype=bool), np.zeros((size, seen.actions))
        to_come = np.full((size - UNKNOWN, 2), np.nan)
        final[places], to_come[places] = self.final, self.to_come
        to_come[size - 1] = np.nan
        if not self.in_order:
            pauses[places, : design.reserve.shape[1]] = design.reserve
        if seen.are_rows:
            starts = rng.choice(places, count, p=self.shares)
        else:
            starts = seen.state[part.offsets[rng.permutation(part.episodes)[:count]]]
        rules = Rules(*self._tables(policy, seen, part), self.limit, final, self.paired)
        stretches = _STRETCHES if self.in_order else 1
        steps = Steps(seen.state, part.action, seen.following, part.offsets, stretches)
        by_queue = np.concatenate([np.zeros(size), pauses.ravel(), pauses.ravel()])
        rides = ride(steps, rules, starts, by_queue, Random(int(rng.integers(2**63))).random)

        return self._returns(rides, part, to_come[rides.stop])

    def _returns(self, rides: Rides, part: Log, to_come: Floats) -> Returns:
        gamma, (least, most) = self.remaining.gamma, self.remaining.whole
        collected, weight = rides.collected(part.reward, gamma), gamma**rides.length
        ended = (rides.stop == END) | (rides.length == self.remaining.horizon)
        floor, ceiling = self.remaining.after(rides.length.astype(np.float64))
        if self.remaining.horizon is None:
            floor, ceiling = np.fmax(floor, to_come[..., 0]), np.fmin(ceiling, to_come[..., 1])
        low, high = (collected + np.where(ended, 0, weight * end) for end in (floor, ceiling))
        low, high = np.fmax(low, least), np.fmin(high, most)
        if (low > high + _SLACK * (most - least)).any():
            raise contradiction()
        likely = np.where(ended | (rides.length == self.limit), (low + high) / 2, np.nan)
        if self._mistakes_the_logger(part):
            low, high = np.full_like(low, least), np.full_like(high, most)
        return Returns(np.minimum(low, most), np.maximum(high, least), likely)

    def _mistakes_the_logger(self, part: Log) -> bool:
        """A baseline was taken for the logger on the word of the training part's propensities."""
        named = self.follows_logger and self.baseline is not part.logger
        return named and not has_propensities_of(part, self.baseline)

    def _tables(
        self, policy: Policy, seen: Tabular, part: Log
    ) -> tuple[Floats | None, Floats, Ints, Floats]:
        row = np.repeat(np.arange(len(seen.keys) + 1), seen.actions).reshape(-1, seen.actions)
        unknown = self.follows_logger and DEFER in self.baseline.keys
        old = None if unknown else seen.table(self.baseline)
        if old is not None:
            new = seen.table(laid_over(policy, self.baseline) if self.follows_logger else policy)
            keep = np.divide(new, old, np.ones_like(new), where=old > new + ROUNDING**1.5)
            instead = np.maximum(new - old, 0)
        elif needs_proposal(policy):
            keep, row[:-1], instead = _by_proposal(policy, seen, part)
        else:
            instead = seen.table(policy, may_defer=True)
            keep = np.repeat(1 - instead.sum(axis=1, keepdims=True), seen.actions, axis=1)
        keep[instead.sum(axis=1)[row[:-1]] <= 0] = 1  # only rounding can lead here
        keep, instead = (
            np.pad(table, ((0, 1), (0, 0)), constant_values=1) for table in (keep, instead)
        )
        drawn = None if self.follows_logger or old is None else np.pad(old, ((0, 1), (0, 0)))
        return drawn, keep, row, instead


def has_propensities_of(log: Log, policy: Policy) -> bool:
    """If so, the log is exactly as likely with this policy for its logger as with the true one."""
    if log.propensity is None or DEFER in policy.keys:
        return False
    choices = log.choices(policy)
    own = choices.over(log.actions)[choices.cell, log.action]
    return bool(np.allclose(own, log.propensity, rtol=1e-9, atol=0))


def _by_proposal(policy: Policy, seen: Tabular, part: Log) -> tuple[Floats, Ints, Floats]:
    """What the policy does with each action that the logger proposed in each state."""
    logged = np.flatnonzero(np.bincount(seen.state * seen.actions + part.action))
    state, action = np.divmod(logged, seen.actions)
    proposals = {
        f"{PROPOSED}{place}": TextColumn.of(action, labels)
        for place, labels in enumerate(zip(*seen.action_keys, strict=True))
    }
    seen.check_reads(policy)
    choices = policy.choices(Rows({**seen.examples.take(state).columns, **proposals}, len(state)))
    instead, each = choices.over(seen.action_keys)[choices.cell], np.arange(len(state))
    instead[each, action] = 0
    keep, row = np.ones(seen.shape), np.zeros(seen.shape, dtype=np.int64)
    keep[state, action], row[state, action] = 1 - instead.sum(axis=1), each
    return keep, row, instead
