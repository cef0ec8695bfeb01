"""Ratios and rewards as flat arrays: all that an estimator needs of a log and a policy."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import gcd
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import (
    CACHED,
    Floats,
    Ints,
    cached_blocks,
    offsets_of,
    run_accumulate,
    run_sums,
)

_LOG_LARGEST = 300.0  # a weight beyond e^300 could overflow when squared
_CAP = 1e100


class UndefinedError(ValueError):
    """This log gives no such estimate. The message says why."""


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each episode and each time lies among the steps."""

    offsets: Ints

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def episodes(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def longest(self) -> int:
        return 1 if self.offsets[-1] == self.episodes else int(self.lengths.max())

    @property
    def is_even(self) -> bool:
        return bool(self.offsets[-1] == self.episodes * self.longest)

    @cached_property
    def step(self) -> Ints:
        return np.arange(self.offsets[-1]) - self.per_episode(self.offsets[:-1])

    def per_episode(self, values: Any) -> Any:
        """One value for each episode, repeated over its steps."""
        return np.repeat(values, self.lengths)

    def scaled(self, values: Floats, by_time: Any) -> Floats:
        if self.is_even:
            rows = self.episodes // gcd(self.episodes, 100)  # NumPy is slow along short rows
            by_place = np.tile(by_time, self.episodes // rows)
            return (values.reshape(rows, -1) * by_place).ravel()
        return values * by_time[self.step]

    def discounted(self, values: Floats, gamma: float) -> Floats:
        return (
            values
            if gamma == 1 or self.longest == 1
            else self.scaled(values, gamma ** np.arange(self.longest))
        )

    def totals(self, values: Floats) -> Floats:
        """The sum at each time, over the episodes still running."""
        if self.is_even:
            return np.ones(self.episodes) @ values.reshape(self.episodes, -1)
        return np.bincount(self.step, values).astype(np.float64, copy=False)

    def sums(self, values: Floats) -> Floats:
        """The sum over each episode."""
        if self.is_even and self.longest > 1:
            return values.reshape(self.episodes, -1) @ np.ones(self.longest)
        return run_sums(values, self.offsets)

    def dots(self, first: Floats, second: Floats) -> Floats:
        """The sum of products over each episode."""
        if self.is_even and self.longest > 1:
            shape = self.episodes, self.longest
            return np.einsum("ij,ij->i", first.reshape(shape), second.reshape(shape))
        return self.sums(first * second)

    def last(self, values: Any) -> Any:
        return values if self.longest == 1 else values[self.offsets[1:] - 1]


@dataclass(frozen=True, eq=False)
class Weights:
    """Products of ratios. An episode that has ended keeps its last weight for ever."""

    layout: Layout
    ratio: Floats
    largest: float = np.inf  # no ratio is above it

    @cached_property
    def _plain(self) -> Floats | None:
        """The products, unless floats cannot hold them."""
        try:
            with np.errstate(over="raise", under="raise"):
                products = run_accumulate(np.multiply, self.ratio, self.layout.offsets)
        except FloatingPointError:
            return None
        is_small = self.largest < np.exp(_LOG_LARGEST / self.layout.longest - 1e-6)
        return products if is_small or products.max() < np.exp(_LOG_LARGEST) else None

    @cached_property
    def logs(self) -> Floats:
        with np.errstate(divide="ignore"):
            return run_accumulate(np.add, np.log(self.ratio), self.layout.offsets)

    @cached_property
    def running(self) -> Floats:
        """ρ at each step."""
        if self._plain is not None:
            return self._plain
        if (largest := self.logs.max()) > _LOG_LARGEST:
            raise UndefinedError(
                f"A weight of about 1e{largest / np.log(10):.0f} is too large to average."
            )
        return np.exp(self.logs)

    @cached_property
    def final(self) -> Floats:
        return self.layout.last(self.running)

    @cached_property
    def log_totals(self) -> Floats:
        """ln Σρ at each time, over all episodes."""
        layout = self.layout
        with np.errstate(divide="ignore"):
            if self._plain is not None:
                ended = np.bincount(layout.lengths, self.final).cumsum()[:-1]
                return np.log(layout.totals(self._plain) + ended)
        live, ending = np.full((2, layout.longest + 1), -np.inf)
        np.logaddexp.at(live, layout.step, self.logs)
        np.logaddexp.at(ending, layout.lengths, layout.last(self.logs))
        return np.logaddexp(live, np.logaddexp.accumulate(ending))[:-1]

    @cached_property
    def shares(self) -> Floats:
        """ρ / Σρ at each step, and 0 where no episode has any weight left."""
        log_totals = np.where(np.isfinite(self.log_totals), self.log_totals, 0)
        if self._plain is not None:
            return self.layout.scaled(self._plain, np.exp(-log_totals))
        return np.exp(self.logs - log_totals[self.layout.step])

    @cached_property
    def final_shares(self) -> Floats:
        if self._plain is not None:
            return self.final / (self.final.sum() or 1)
        logs = self.layout.last(self.logs)
        return np.exp(logs - self.log_totals[-1]) if logs.max() > -np.inf else np.exp(logs)

    def capped(self) -> Floats:
        """ρ at each step, lowered where it is too large to work with."""
        if self._plain is not None:
            return np.minimum(self._plain, _CAP)
        return np.exp(np.minimum(self.logs, np.log(_CAP)))

    @property
    def effective_episodes(self) -> float:
        squares = float(self.final_shares @ self.final_shares)
        return 1 / squares if squares else 0.0


@dataclass(frozen=True, eq=False)
class Trace:
    """A policy's value is the mean of `start`, plus the weighted sum of `terms`.

    Without a model, the terms are discounted rewards and `start` is 0. With one, they are its
    discounted errors and `start` is its forecast, so the same formulas become doubly robust.
    """

    weights: Weights
    terms: Floats
    start: Floats
    gamma: float

    @classmethod
    def of(cls, ratio: Any, reward: Any, *, gamma: float = 1.0, lengths: Any = None) -> Trace:
        """From arrays of episodes × steps, or from flat ones with each episode's length.

        `ratio` is the policy's probability of the logged action over the logger's.
        """
        ratio = np.asarray(ratio, dtype=np.float64)
        return cls._of(ratio, _largest(ratio), reward, gamma=gamma, lengths=lengths)

    @classmethod
    def _of(
        cls, ratio: Floats, largest: float, reward: Any, *, gamma: float = 1.0, lengths: Any = None
    ) -> Trace:
        reward = np.asarray(reward, dtype=np.float64)
        if lengths is None:
            offsets = np.arange(0, ratio.size + 1, max(ratio[:1].size, 1))
        else:
            offsets = offsets_of(np.asarray(lengths, dtype=np.int64))
        none_empty = lengths is None or np.min(lengths, initial=1) > 0
        if not (ratio.shape == reward.shape and 0 < ratio.size == offsets[-1] and none_empty):
            raise InputError(
                "The ratios, rewards and lengths are empty or do not fit together.",
                "Give one ratio and one reward for each step.",
            )
        if not np.isfinite(largest + reward.sum()):
            raise InputError("A ratio is negative, or a value is not finite.", "Correct it.")
        layout = Layout(offsets)
        terms = layout.discounted(reward.ravel(), gamma)
        start = np.broadcast_to(0.0, layout.episodes)
        return cls(Weights(layout, ratio.ravel(), largest), terms, start, gamma)

    @classmethod
    def logged(
        cls, action: Any, reward: Any, propensity: Any, policy: Any, **options: Any
    ) -> Trace:
        """From actions numbered from 0, and the policy's probability of every action at each step.

        `policy` has the shape of `action`, and then an axis of actions. The options are `of`'s.
        """
        propensity, problem = np.asarray(propensity, np.float64), "The propensities do not fit."
        unfit = InputError(problem, "Give one in (0, 1] for each step.")
        if propensity.shape != np.shape(action):
            raise unfit
        (table, taken), chance = _by_step(policy, action), propensity.ravel()
        ratio, largest = np.empty(len(taken)), 0.0
        for steps in cached_blocks(len(taken)):
            if not 0 < chance[steps].min() <= chance[steps].max() <= 1:
                raise unfit
            np.divide(_of_actions(table[steps], taken[steps]), chance[steps], out=ratio[steps])
            largest = max(largest, _largest(ratio[steps]))
        return cls._of(ratio.reshape(propensity.shape), largest, reward, **options)

    @property
    def layout(self) -> Layout:
        return self.weights.layout

    @cached_property
    def returns(self) -> Floats:
        sums = self.layout.sums(self.terms)
        return sums if self.start.strides == (0,) else self.start + sums  # the 0 of no model

    def with_action_values(self, action: Any, policy: Any, q: Any) -> Trace:
        """Given a model's value of every action at each step, shaped as `policy` is."""
        if np.shape(q) != np.shape(policy):
            raise InputError("The action values do not fit.", "Give one for each probability.")
        (values, taken), chances = _by_step(q, action), _by_step(policy, action)[0]
        own, mean, ones = *np.empty((2, len(taken))), np.ones(values.shape[1])
        for steps in cached_blocks(*values.shape):
            np.matmul(chances[steps] * values[steps], ones, out=mean[steps])
            own[steps] = _of_actions(values[steps], taken[steps])
        return self.with_model(own, mean)

    def with_model(self, q: Any, v: Any) -> Trace:
        """Given a model's value of each logged action, and its mean over the policy's actions."""
        q, v, starts = np.ravel(q), np.ravel(v), self.layout.offsets[:-1]
        if not (len(q) == len(v) == len(self.terms) and np.isfinite(q.sum() + v.sum())):
            raise InputError(
                "The model's values do not fit.", "Give a finite q and v for each step."
            )
        errors = np.empty(len(v))
        np.multiply(v[1:], self.gamma, out=errors[:-1])
        errors[starts - 1] = 0  # nothing follows a last step
        errors -= q
        errors = self.layout.discounted(errors, self.gamma)
        errors += self.terms
        return replace(self, terms=errors, start=v[starts])


def _largest(ratio: Floats) -> float:
    """Infinite unless all are sound."""
    return float(ratio.max(initial=0)) if ratio.min(initial=0) >= 0 else np.inf


def _by_step(table: Any, action: Any) -> tuple[Floats, Ints]:
    """A row of the table, and an action, for each step."""
    table, action = np.asarray(table, dtype=np.float64), np.asarray(action)
    if not (table.size and table.shape[:-1] == action.shape and action.dtype.kind in "iu"):
        raise _misfit()
    return table.reshape(action.size, -1), action.ravel().astype(np.int64, copy=False)


def _of_actions(table: Floats, action: Ints) -> Floats:
    """Each step's entry for its logged action."""
    if action.view(np.uint64).max() >= table.shape[1]:  # a negative one reads as huge
        raise _misfit()
    return table.take(_row_starts(table.shape[1])[: len(action)] + action, mode="clip")


@lru_cache(maxsize=4)
def _row_starts(width: int) -> Ints:
    return np.arange(CACHED) * width


def _misfit() -> InputError:
    return InputError(
        "The actions and the table of probabilities or values do not fit together.",
        "Number the actions from 0, and give each step a column for every action.",
    )
