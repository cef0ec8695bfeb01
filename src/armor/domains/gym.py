"""Any Gymnasium environment with vector or numbered states and actions, run into a log."""

import re
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

from armor import progress
from armor.errors import InputError
from armor.extras import require
from armor.kernel.arrays import Floats, draw
from armor.policies.base import DEFER, Policy
from armor.policies.controller import Controller, Normal
from armor.tables.columns import MAX_VECTOR, Rows

MAX_STEPS = 10_000  # in an episode, where the environment sets no limit
_AT_ONCE = 32  # episodes, so that the policy is asked about many states in one call
_IDS_PER_SEED = 10**9

# From states to actions, and their probabilities or densities if they have any.
Chooser: TypeAlias = Callable[[Floats], tuple[Any, Floats | None]]


def is_environment(name: object) -> bool:
    """Gymnasium's ids end in a version, as in CartPole-v1."""
    return isinstance(name, str) and re.search(r"-v\d+$", name) is not None


class Environment:
    def __init__(self, name: str) -> None:
        require("gym", f"Simulating {name}", "gymnasium")
        self.name, self._gym = name, import_module("gymnasium")
        self._copies = [self._made()]
        self._seen, self._open = self._copies[0].observation_space, self._copies[0].action_space
        spaces = self._gym.spaces
        self.continuous = isinstance(self._open, spaces.Box)
        if not (self.continuous or isinstance(self._open, spaces.Discrete)):
            problem = f"The actions of {name} are {self._open}."
            raise InputError(problem, "Use an environment with Box or Discrete actions.")
        self._numbered = isinstance(self._seen, spaces.Discrete)
        if not self._seen.is_np_flattenable or (width := self._width()) > MAX_VECTOR:
            problem = f"The states of {name} are not vectors of up to {MAX_VECTOR:,} numbers."
            raise InputError(problem, "Register a version that observes features.")
        self.state_columns = _names("obs", width)
        self.action_columns = _names("action", self._open.low.size if self.continuous else 1)

    def run(self, policy: Policy | None, episodes: int, noise: float, seed: int) -> dict[str, Any]:
        """The log's columns. Without a policy, actions are uniformly random."""
        rng = np.random.default_rng(seed)
        choose = (self._controlling if self.continuous else self._choosing)(policy, noise, rng)
        self._copies += [self._made() for _ in range(min(episodes, _AT_ONCE) - len(self._copies))]
        ids = seed * _IDS_PER_SEED + np.arange(episodes)
        groups = [ids[first : first + _AT_ONCE] for first in range(0, episodes, _AT_ONCE)]
        parts = [self._together(group, choose) for group in progress.track(groups, "Simulating")]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _together(self, ids: Any, choose: Chooser) -> dict[str, Any]:
        copies = dict(zip(ids.tolist(), self._copies, strict=False))
        seen = {id_: self._flat(copy.reset(seed=id_)[0]) for id_, copy in copies.items()}
        rows, step = [], 0
        while seen:
            actions, chances = choose(np.array(list(seen.values())))
            for place, (id_, state) in enumerate(list(seen.items())):
                observation, reward, ended, cut, _ = copies[id_].step(self._sent(actions[place]))
                seen[id_], chance = (
                    self._flat(observation),
                    None if chances is None else chances[place],
                )
                outcome = (float(reward), chance, int(cut and not ended))
                rows.append((id_, step, *state, *np.ravel(actions[place]), *outcome, *seen[id_]))
                if ended or cut:
                    del seen[id_]
            step += 1
        names = ("episode", "step", *self.state_columns, *self.action_columns, "reward")
        names += ("propensity", "truncated", *(f"next_{name}" for name in self.state_columns))
        columns = zip(names, zip(*sorted(rows), strict=True), strict=True)
        return {name: np.array(values) for name, values in columns if values[0] is not None}

    def _choosing(self, policy: Policy | None, noise: float, rng: np.random.Generator) -> Chooser:
        actions = int(self._open.start) + np.arange(self._open.n)

        def choose(states: Floats) -> tuple[Any, Floats]:
            table = np.full((len(states), len(actions)), 1 / len(actions))
            if policy is not None:
                choices = policy.choices(self._rows(policy, states))
                own = choices.over([(str(action),) for action in actions])[choices.cell]
                if own.sum(axis=1).min() < 1 - 1e-6:
                    raise self._misfit(policy)
                table = noise * table + (1 - noise) * own
            places = draw(table, rng.random(len(states)))
            return actions[places], table[np.arange(len(states)), places]

        return choose

    def _controlling(
        self, policy: Policy | None, noise: float, rng: np.random.Generator
    ) -> Chooser:
        low, high = self._open.low.ravel().astype(float), self._open.high.ravel().astype(float)
        half = np.where(np.isfinite(high - low), (high - low) / 2, 1)

        def choose(states: Floats) -> tuple[Any, Floats | None]:
            shape = (len(states), len(low))
            if policy is None and np.isfinite(high - low).all():
                return rng.uniform(low, high, shape), np.full(len(states), 1 / np.prod(2 * half))
            if policy is None:
                return Normal(np.clip(np.zeros(shape), low, high), half).draw(rng)
            if not isinstance(policy, Controller) or len(policy.action_columns) != len(low):
                raise self._misfit(policy)
            own = policy.distribution(self._rows(policy, states))
            return replace(own, spread=np.hypot(own.spread, noise * half)).draw(rng)

        return choose

    def _sent(self, action: Any) -> Any:
        """The log keeps a continuous action as drawn, since a clipped one would have no density."""
        if not self.continuous:
            return int(action)
        shaped = np.clip(action.reshape(self._open.shape), self._open.low, self._open.high)
        return shaped.astype(self._open.dtype)

    def _rows(self, policy: Policy, states: Floats) -> Rows:
        """By name; or else in order, if the policy has a column for each part of the state."""
        names = self.state_columns
        if not {*policy.columns} <= {*names}:
            if len(policy.columns) != len(names):
                raise self._misfit(policy)
            names = policy.columns
        return Rows.of(states, names)

    def _misfit(self, policy: Policy) -> InputError:
        why = "leaves decisions to a running system" if DEFER in policy.keys else "does not fit"
        return InputError(
            f"The policy {why}, so {self.name} cannot run it.",
            f"It may look at {', '.join(self.state_columns)}, and must act in {self._open}.",
        )

    def _width(self) -> int:
        return 1 if self._numbered else self._gym.spaces.flatdim(self._seen)

    def _flat(self, observation: Any) -> Any:
        if self._numbered:
            return np.array([observation])
        return self._gym.spaces.flatten(self._seen, observation).astype(float)

    def _made(self) -> Any:
        try:
            made = self._gym.make(self.name)
        except (self._gym.error.Error, ImportError) as error:
            raise InputError(f"Gymnasium cannot make {self.name}: {error}") from error
        return (
            made if made.spec.max_episode_steps else self._gym.wrappers.TimeLimit(made, MAX_STEPS)
        )


def _names(stem: str, count: int) -> tuple[str, ...]:
    return (stem,) if count == 1 else tuple(f"{stem}_{place}" for place in range(count))
