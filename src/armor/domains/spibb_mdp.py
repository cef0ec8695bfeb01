"""The random MDPs of the SPIBB benchmark (Laroche, Trichelair and Tachet des Combes, 2019)."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from armor.domains.domain import Domain
from armor.domains.random_mdp import random_mdp
from armor.errors import InputError
from armor.kernel.arrays import Floats

_FARTHEST = 50  # steps: a goal worth less than the discount over so many is out of reach
_SWEEPS = 300
_SHARPEST = 2e6
_DECAY = 0.9


def spibb_mdp(seed: int = 0, *, quality: float = 0.9) -> Domain:
    """The goal is the hardest state to reach, and the logger is a softened, disturbed optimum.

    `quality` is the logger's value, on a scale where the uniform policy has 0 and the best 1.
    """
    if not 0 < quality < 1:
        raise InputError(f"The quality is {quality}.", "Give a number between 0 and 1.")
    world = random_mdp(seed, goal=_hardest_goal(random_mdp(seed)))
    return replace(world, name="spibb-mdp", logging=_logger(world, quality, seed))


def _hardest_goal(world: Domain) -> int:
    """By value iteration for every goal at once. `world` has its goal in the last state."""
    outcomes, (states, actions) = world.outcomes, world.logging.shape
    transition = np.zeros((states * actions, states))
    transition[outcomes.pair, outcomes.next_state % states] = outcomes.probability
    values = np.zeros((states, states))  # state × goal
    for _ in range(_SWEEPS):
        entering = np.where(np.eye(states, dtype=bool), 1, world.gamma * values)
        values = (transition @ entering).reshape(states, actions, states).max(axis=1)
    worth = np.where(values[0] > world.gamma**_FARTHEST, values[0], np.inf)
    return 1 + int(worth[1:].argmin())


def _logger(world: Domain, quality: float, seed: int) -> Floats:
    mdp, rng = world.mdp, np.random.default_rng([seed, 1])
    q = mdp.optimal_q()
    lowest, highest = mdp.value(softmax(0 * q, axis=1)), mdp.start @ q.max(axis=1)

    def beats(table: Floats, level: float) -> bool:
        return bool(mdp.value(table) > lowest + level * (highest - lowest))

    sharpness = _SHARPEST
    while beats(table := softmax(sharpness * q, axis=1), (1 + quality) / 2):
        sharpness *= _DECAY
    while beats(table, quality):
        state = rng.integers(len(q))
        table[state, q[state].argmax()] *= _DECAY
        table[state] /= table[state].sum()
    return table
