"""A checked log: flat columns, one row a step, plus episode offsets."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Bools, Floats, Hashes, Ints, offsets_of
from armor.logs.prices import Prices
from armor.policies.base import DEFER, Choices, Policy
from armor.policies.scope import Condition
from armor.policies.table import undeclared_logger
from armor.tables.columns import Rows
from armor.tables.labels import Key, KeyIndex
from armor.tables.source import Source

_OUTCOMES = ("reward", "gaps", "gross", "spend")
_PER_STEP = ("action", "continuous_action", "propensity", "origin", *_OUTCOMES)
_PER_EPISODE = ("unit_id", "episode_id", "truncated", "time", "end_time", "when", "weight")


Found = TypeVar("Found")


@dataclass(frozen=True, kw_only=True)
class Design:
    """How the log was made, as `settle` found it."""

    logger: Literal["fixed", "may have changed", "changed"] = "fixed"
    in_time_order: bool = False  # training precedes the test, whose bound allows for any drift
    averaged: bool = False  # the baseline is the logger's past, whatever it does now
    ramped: bool = False  # it changed only its shares, and only a few times
    whole_returns: bool = False  # a reward may tell of later steps, so only the sum is used


@dataclass(frozen=True)
class Money:
    """What --cap and --price made of the reward. Ranges are of costs where rewards are."""

    words: str  # for the outcome that is judged
    return_range: tuple[float, float] | None
    reward_range: tuple[float, float] | None
    prices: Prices | None  # None if they were logged, or there are none
    most_spend: float | None  # in an episode, discounted


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Log:
    """Episodes in the order of their ids, and steps in order within each. `read_log` makes one."""

    source: Source
    origin: Ints  # each step's place in the source
    offsets: Ints  # episode i is steps offsets[i] to offsets[i + 1]
    one_step: bool  # true by construction (no episode column), not by inspection

    state: Rows  # what a policy may look at, the `available` column included
    next_state: Rows | None = None  # under the same names; meaningless where the episode ended
    available: str | None = None
    adjust: Rows | None = None  # known before each action, and hidden from every search's policy

    action_columns: tuple[str, ...]
    actions: tuple[Key, ...]  # those logged or declared; empty if actions are continuous
    action: Ints  # places in `actions`
    continuous_action: Floats | None = None  # steps × action columns

    reward_column: str
    reward: Floats  # finite; minus the cost, if `is_cost`
    gaps: Bools | None = None  # rewards that are unknown, and stand as 0; set by "worst"
    is_cost: bool = False
    money: Money | None = None  # if set, `reward` is capped, or net of `spend`, or both
    gross: Floats | None = None  # and this is the reward as logged
    spend: Floats | None = None  # each step's price

    propensity: Floats | None = None  # in (0, 1], or a density; set whenever logging_policy is
    logging_policy: Policy | None = None
    min_propensity: float | None = None  # declared, for every open action

    unit_id: Hashes  # for each episode, a stable hash of its cluster's id, or else its own
    episode_id: Hashes | None = None  # that of its own, where `unit_id` is another
    max_cluster_size: int | None = None  # in episodes; None without clusters
    weight: Floats | None = None  # for each episode, in the population
    max_weight: float | None = None
    truncated: Bools | None = None  # for each episode: cut off rather than ended
    time: Floats | None = None  # for each episode, when it started

    end_time: Floats | None = None  # and when its last step was taken
    when: Floats | None = None  # `time`, or else an unused column of dates; only checks read it
    waiting: int | None = None  # the episodes that --wait left out
    scope: tuple[Condition, ...] = ()  # what --where asked of the states
    design: Design = field(default_factory=Design)
    settings: Mapping[str, Any] = field(default_factory=dict)  # the reading options, as JSON

    def __repr__(self) -> str:
        return f"Log({self.source.name!r}, episodes={self.episodes}, steps={self.steps})"

    @property
    def episodes(self) -> int:
        return len(self.offsets) - 1

    @property
    def steps(self) -> int:
        return len(self.reward)

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def episode(self) -> Ints:
        """Each step's episode."""
        return np.repeat(np.arange(self.episodes), self.lengths)

    @cached_property
    def step(self) -> Ints:
        """Each step's place in its episode, from 0."""
        return np.arange(self.steps) - np.repeat(self.offsets[:-1], self.lengths)

    @property
    def logger(self) -> Policy:
        """The policy that made the log, whether declared or known only by its propensities."""
        return self.logging_policy or undeclared_logger(self.action_columns)

    def cached(self, key: Hashable, compute: Callable[[], Found]) -> Found:
        """What several users of this very log would each work out."""
        known = self.__dict__.setdefault("_cache", {})
        if key not in known:
            known[key] = compute()
        return known[key]

    def noting(self, *notes: str) -> Log:
        """The same log, with more to say of what was changed or assumed."""
        notes = (*self.settings.get("notes", ()), *notes)
        return replace(self, settings={**self.settings, "notes": list(notes)})

    def with_outcome(self, name: str, values: Floats, gaps: Bools | None = None) -> Log:
        """The same episodes, with something else as their reward."""
        plain: dict[str, Any] = {"is_cost": False, "money": None, "gross": None, "spend": None}
        return replace(self, reward_column=name, reward=values, gaps=gaps, **plain)

    def take(self, episodes: Ints) -> Log:
        """These episodes, in this order."""
        offsets = offsets_of(self.lengths[episodes])
        shifts = np.repeat(self.offsets[episodes] - offsets[:-1], self.lengths[episodes])
        steps = np.arange(offsets[-1]) + shifts
        parts: dict[str, Any] = {
            name: values[places]
            for names, places in ((_PER_STEP, steps), (_PER_EPISODE, episodes))
            for name in names
            if (values := getattr(self, name)) is not None
        }
        for name in ("state", "next_state", "adjust"):
            if (rows := getattr(self, name)) is not None:
                parts[name] = rows.take(steps)
        return replace(self, offsets=offsets, **parts)

    def with_actions(self, keys: Sequence[Key]) -> Log:
        """The same log, knowing of these actions too."""
        index = KeyIndex([*self.actions, DEFER])
        new = tuple(key for key in keys if index.find(key) < 0)
        return replace(self, actions=self.actions + new) if new else self

    def coded_as(self, actions: tuple[Key, ...]) -> Log:
        """The same log with these actions in this order. They must include its own."""
        if actions == self.actions:
            return self
        places = np.array(list(map(KeyIndex(actions).find, self.actions)))
        return replace(self, actions=actions, action=places[self.action])

    def rows(self, names: Sequence[str]) -> Rows:
        """Any columns of the source, step by step."""
        others = [name for name in names if name not in self.state.columns]
        if not others:
            return self.state
        columns = {name: self.source.column(name).take(self.origin) for name in others}
        return Rows({**self.state.columns, **columns}, self.steps)

    def numbers(self, name: str) -> Floats:
        """Any numeric column of the source, step by step, with NaN where missing."""
        return self.source.numbers(name)[self.origin]

    def choices(self, policy: Policy) -> Choices:
        return policy.choices(self.rows(policy.columns))

    def error(
        self, step: int | np.integer, column: str | None, problem: str, cure: str
    ) -> InputError:
        return self.source.error(int(self.origin[step]), column, problem, cure)
