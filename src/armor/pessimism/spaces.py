"""The models of a finite class that the data cannot rule out (Xie et al., 2022, Eqs. 1 and 2)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints
from armor.logs.log import Log
from armor.models.counts import END, Counts
from armor.models.mdp import MDP
from armor.models.remaining import Limits
from armor.pessimism.experience import Experience
from armor.pessimism.finite import Mixture, Transitions, as_table, ending_chances

_MOST_DENSE = 10_000_000


@dataclass(frozen=True, eq=False)
class VersionSpace:
    """Models, one of which is taken to be true. Give them outright, or use `version_space`."""

    models: Sequence[MDP]
    alpha: float | None = None
    kept: tuple[int, ...] | None = None  # each model's place in the class that it came from

    def __post_init__(self) -> None:
        if len({model.shape for model in self.models}) != 1:
            raise InputError(
                "There are no models, or they differ in size.",
                "Give one or more, all with the same states and actions.",
            )

    def __len__(self) -> int:
        return len(self.models)

    def __contains__(self, model: MDP) -> bool:
        return model in self.models

    @property
    def shape(self) -> tuple[int, int]:
        return self.models[0].shape

    def values(self, policy: ArrayLike | Mixture) -> Floats:
        """The policy's expected return in each model."""
        if isinstance(policy, Mixture):
            return policy.weights @ np.array([self.values(part) for part in policy.policies])
        table = as_table(policy, self.shape)
        if self._stacked is None:
            return np.array([model.value(table) for model in self.models])
        moves, rewards, starts = self._stacked
        system = np.eye(len(table)) - np.einsum("sa,msan->msn", table, moves)
        values = np.linalg.solve(system, (table * rewards).sum(axis=2, keepdims=True))
        return (starts * values[..., 0]).sum(axis=1)

    @cached_property
    def dense_moves(self) -> Floats:
        """Models × states × actions × states, discounted."""
        moves = [model.gamma * model.transition.toarray() for model in self.models]
        return np.reshape(moves, (len(self), *self.shape, -1))

    @cached_property
    def _stacked(self) -> tuple[Floats, Floats, Floats] | None:
        """Small discounted models are solved together, a hundred times faster than one by one."""
        states, actions = self.shape
        if len(self) * states**2 * actions > _MOST_DENSE or any(
            model.horizon or model.gamma == 1 for model in self.models
        ):
            return None
        rewards, starts = zip(*((model.reward, model.start) for model in self.models), strict=True)
        return self.dense_moves, np.array(rewards), np.array(starts)

    def subset(self, places: Iterable[int]) -> VersionSpace:
        return VersionSpace([self.models[place] for place in places])


def threshold(models: int, delta: float, *, independent: bool = False) -> float:
    """The least α proved to keep the true model, if it is in the class, with chance 1 − delta.

    `independent` says that reward and next state are independent given the pair, which halves it.
    """
    if not 0 < delta < 1:
        raise InputError(f"delta is {delta}.", "Give a value between 0 and 1, like 0.05.")
    return float((1 if independent else 2) * np.log(models / delta))


def score(model: MDP, data: Log | Transitions, *, reward_range: Limits = (0, 1)) -> float:
    """Σ ln P(s' | s, a) − (R(s, a) − r)², with rewards scaled to [0, 1]. Higher is better."""
    return float(_scores([model], data, reward_range)[0])


def version_space(
    models: Sequence[MDP],
    data: Log | Transitions,
    *,
    delta: float = 0.05,
    alpha: float | None = None,
    independent: bool = False,
    reward_range: Limits = (0, 1),
) -> VersionSpace:
    """The models that score within `alpha` of the best; by default, within the `threshold`.

    A log's states and actions must be the models' numbers for them.
    """
    scores = _scores(VersionSpace(models).models, data, reward_range)
    if alpha is None:
        alpha = threshold(len(models), delta, independent=independent)
    if not alpha >= 0:
        raise InputError(f"alpha is {alpha}.", "Give 0 or more, or leave it to follow from delta.")
    if np.isneginf(scores.max()):
        raise InputError(
            "Every model rules out some step in the data, so none of them is true.",
            "Add a model that gives every logged step a chance.",
        )
    kept = np.flatnonzero(scores.max() - scores <= alpha).tolist()
    return VersionSpace([models[place] for place in kept], alpha, tuple(kept))


def _scores(models: Sequence[MDP], data: Log | Transitions, reward_range: Limits) -> Floats:
    moves, payments = _counts(data, models[0])
    low, high = reward_range
    if not (low < high and ((low <= payments.reward) & (payments.reward <= high)).all()):
        raise InputError(
            f"Rewards do not all lie in the range from {low:g} to {high:g}.",
            "Give reward_range, wide enough for all that could happen.",
        )
    live = moves.successor != END

    def one(model: MDP) -> float:
        chance = ending_chances(model)[moves.pair]
        if live.any():
            chance[live] = model.transition[moves.pair[live], moves.successor[live]]
        error = (model.reward.ravel()[payments.pair] - payments.reward) / (high - low)
        with np.errstate(divide="ignore"):
            return float(moves.count @ np.log(chance) - payments.count @ error**2)

    return np.array([one(model) for model in models])


def _counts(data: Log | Transitions, model: MDP) -> tuple[Counts, Counts]:
    """The steps whose successor is known, and all steps, in the model's numbering."""
    states, actions = model.shape
    if isinstance(data, Transitions):
        if len({np.shape(column) for column in vars(data).values()}) != 1:
            raise InputError("The columns differ in length.", "Give one value for every row.")
        pair = _numbers(data.state, 0, states) * actions + _numbers(data.action, 0, actions)
        following = _numbers(data.next_state, END, states)
        counts = Counts.by_reward(
            model.shape, pair, following, np.asarray(data.reward, dtype=np.float64)
        )
        return counts, counts

    seen = Experience.of(data, model.horizon)
    state, action = (
        _numbers(
            [int(key[0]) if len(key) == 1 and key[0].isdecimal() else -1 for key in keys], 0, n
        )
        for keys, n in ((seen.keys, states), (seen.action_keys, actions))
    )

    def renumbered(counts: Counts) -> Counts:
        pair = (state[:, None] * actions + action).ravel()[counts.pair]
        successor = np.append(state, END)[counts.successor]
        return replace(counts, shape=model.shape, pair=pair, successor=successor)

    return renumbered(seen.moves), renumbered(seen.payments)


def _numbers(given: ArrayLike, least: int, size: int) -> Ints:
    if not np.isin(given, np.arange(least, size)).all():
        raise InputError(
            "The data hold a state or an action that the models lack.",
            f"Number them as the models do, in one column each: here from 0 to {size - 1}.",
        )
    return np.asarray(given, dtype=np.int64)
