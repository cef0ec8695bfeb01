"""Small models from dense arrays, policies in them, and rows of data drawn from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints, draw
from armor.models.counts import END
from armor.models.mdp import MDP
from armor.policies.base import ROUNDING

_MOST_POLICIES = 100_000


@dataclass(frozen=True, eq=False)
class Mixture:
    """Draws one of its policies at the start of an episode, and keeps to it."""

    policies: tuple[Floats | Mixture, ...]
    weights: Floats


@dataclass(frozen=True, eq=False)
class Transitions:
    """Rows (s, a, r, s'), with states and actions numbered from 0. `END` as s' ends an episode."""

    state: Ints
    action: Ints
    reward: Floats
    next_state: Ints


def model(
    transition: ArrayLike,
    reward: ArrayLike,
    *,
    gamma: float,
    start: int | ArrayLike = 0,
    horizon: int | None = None,
) -> MDP:
    """A model from `transition[s, a, s']` and the mean `reward[s, a]`.

    What a row of `transition` lacks of 1 is the chance that the episode ends. `start` is a state,
    or a distribution over states.
    """
    moves, pay = np.asarray(transition, dtype=np.float64), np.asarray(reward, dtype=np.float64)
    if pay.ndim != 2 or moves.shape != (*pay.shape, len(pay)) or not np.isfinite(pay).all():
        raise InputError(
            f"Transitions of shape {moves.shape} and rewards of shape {pay.shape} make no model.",
            "Give states × actions × states, and states × actions of finite numbers.",
        )
    if not ((moves >= 0).all() and (moves.sum(axis=2) <= 1 + ROUNDING).all()):
        raise InputError(
            "The transitions are not probabilities.",
            "Make each row sum to at most 1, none below 0.",
        )
    if not 0 <= gamma <= 1 or (horizon is not None and horizon < 1):
        raise InputError(
            f"gamma is {gamma} and horizon is {horizon}.",
            "Give a gamma from 0 to 1, and a horizon of None or at least 1.",
        )
    first = np.arange(len(pay)) == start if np.ndim(start) == 0 else start
    return MDP(
        transition=sparse.csr_array(moves.reshape(pay.size, -1)),
        reward=pay,
        start=distribution(first, (len(pay),), "start"),
        gamma=gamma,
        horizon=horizon,
    )


def distribution(chances: ArrayLike, shape: Sequence[int], name: str) -> Floats:
    """An array of this shape whose last axis holds probabilities."""
    table = np.asarray(chances, dtype=np.float64)
    if table.shape != tuple(shape) or (table < 0).any() or not np.allclose(table.sum(axis=-1), 1):
        raise InputError(
            f"The {name} is not a distribution of shape {tuple(shape)}.",
            "Give probabilities that sum to 1.",
        )
    return table


def as_table(policy: ArrayLike, shape: tuple[int, int]) -> Floats:
    """A policy as states × actions, from that or from one action for each state."""
    given = np.asarray(policy)
    if given.ndim == 1:
        given = given[:, None] == np.arange(shape[1])
    return distribution(given, shape, "policy")


def deterministic_policies(states: int, actions: int) -> list[Floats]:
    if states * np.log(actions) > np.log(_MOST_POLICIES):
        raise InputError(
            f"{actions}^{states} policies pass the limit of {_MOST_POLICIES:,}.",
            "List the policies that matter, or give none to search all Markov policies.",
        )
    return [np.eye(actions)[list(choice)] for choice in product(range(actions), repeat=states)]


def ending_chances(world: MDP) -> Floats:
    return np.maximum(1 - world.transition.sum(axis=1), 0)


def sample(
    world: MDP, coverage: ArrayLike, rows: int, seed: int | np.random.Generator | None = 0
) -> Transitions:
    """Independent rows, with pairs drawn in proportion to `coverage[s, a]` and rewards 0 or 1."""
    if not ((world.reward >= 0) & (world.reward <= 1)).all():
        raise InputError("Rewards of 0 or 1 need means from 0 to 1.", "Rescale the rewards.")
    rng, (states, actions) = np.random.default_rng(seed), world.shape
    pair = rng.choice(states * actions, rows, p=shares(coverage, world.shape).ravel())
    chances = np.column_stack([world.transition.toarray(), ending_chances(world)])
    following = draw(chances[pair], rng.random(rows))
    reward = (rng.random(rows) < world.reward.ravel()[pair]).astype(np.float64)
    state, action = np.divmod(pair, actions)
    return Transitions(state, action, reward, np.where(following == states, END, following))


def shares(coverage: ArrayLike, shape: tuple[int, int]) -> Floats:
    """Weights on states × actions, scaled to sum to 1."""
    weights = np.asarray(coverage, dtype=np.float64)
    if weights.shape != shape or not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
        raise InputError(
            f"The coverage is not an array of weights of shape {shape}.",
            "Give a weight of 0 or more for each state and action.",
        )
    return weights / weights.sum()
