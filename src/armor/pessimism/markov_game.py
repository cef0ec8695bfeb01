"""The game over all stationary Markov policies: a local search below, branch and bound above.

The problem is NP-hard, so the two need not meet.
"""

import heapq
from collections.abc import Sequence
from itertools import count

import numpy as np
import scipy
from scipy import sparse

from armor.kernel.arrays import Floats
from armor.models.mdp import MDP, greedy
from armor.pessimism.relaxation import Relaxation
from armor.pessimism.spaces import VersionSpace

_TOLERANCE = 1e-7  # of the largest value
_MOST_STARTS = 4
_MOST_CLIMBS = 60
_NEAR_WORST = 30  # the models that one climbing step heeds
_MOST_BOUNDED_STATES = 60  # a relaxation solves 2S systems of size S for each model
_MOST_WORK = 30_000  # over all relaxations, each of which grows as the square of its size
_OVERHEAD = 50  # what setting up a relaxation costs, in variables


def best_value(model: MDP) -> float:
    """The optimum; with a horizon, that of a policy that may also see the step."""
    return float(model.start @ model.optimal_q().max(axis=1))


def solve_markov(space: VersionSpace, psi: Floats, hints: Sequence[Floats]) -> tuple[Floats, float]:
    """The best policy found, and a value that no Markov policy passes."""
    optima = np.array([best_value(model) for model in space.models])
    upper, slack = float((optima + psi).min()), _TOLERANCE * max(np.abs(optima).max(), 1e-300)
    hardest = np.argsort(optima + psi)[:_MOST_STARTS]
    starts = [*hints, *(greedy(space.models[place].optimal_q()) for place in hardest)]
    policy, value = starts[0], -np.inf
    for start in [*starts, np.full(space.shape, 1 / space.shape[1])]:
        found, reached = _climb(space, psi, start, slack)
        if reached > value + slack:
            policy, value = found, reached
        if upper - value <= slack:
            return policy, upper
    policy, bound = _branch(space, psi, policy, value, slack)
    return policy, min(upper, bound)


def _climb(space: VersionSpace, psi: Floats, policy: Floats, slack: float) -> tuple[Floats, float]:
    """Sequential linear programming within a trust region."""
    states, actions = space.shape
    rows = sparse.kron(sparse.eye_array(states), np.ones((1, actions)))
    simplex = sparse.hstack([rows, np.zeros((states, 1))])
    payoff, reach = space.values(policy) + psi, 1.0
    for _ in range(_MOST_CLIMBS):
        near = np.argsort(payoff)[:_NEAR_WORST]
        slopes = np.array([_gradient(space.models[place], policy).ravel() for place in near])
        limits = np.clip(np.column_stack([-policy.ravel(), 1 - policy.ravel()]), -reach, reach)
        unit = slack / _TOLERANCE
        step = scipy.optimize.linprog(
            c=np.append(np.zeros(policy.size), -1),
            A_ub=np.column_stack([-slopes / unit, np.ones(len(near))]),
            b_ub=(payoff[near] - payoff.min()) / unit,
            A_eq=simplex,
            b_eq=np.zeros(states),
            bounds=np.vstack([limits, [0, np.inf]]),
        )
        if not step.success or (promised := step.x[-1] * unit) <= slack / 10:
            break
        trial = _normalised(policy + step.x[:-1].reshape(policy.shape))
        reached = space.values(trial) + psi
        rise = reached.min() - payoff.min()
        if rise > 0:
            policy, payoff = trial, reached
        reach = min(2 * reach, 1) if rise > promised / 2 else reach / 3
    return policy, float(payoff.min())


def _gradient(model: MDP, policy: Floats) -> Floats:
    if model.horizon is None:
        visits = model.occupancy(policy).sum(axis=1, keepdims=True)
        return visits * model.backup(model.state_values(policy))
    forward, presence = model.chain(policy).T, [model.start]
    for _ in range(model.horizon - 1):
        presence.append(forward @ presence[-1])
    gradient, values = np.zeros(model.shape), np.zeros(len(policy))
    for here in reversed(presence):
        q = model.backup(values)
        gradient, values = gradient + here[:, None] * q, (policy * q).sum(axis=1)
    return gradient


def _branch(
    space: VersionSpace, psi: Floats, policy: Floats, value: float, slack: float
) -> tuple[Floats, float]:
    """Split the box of policies with the highest bound. Models join as they prove worst."""
    if space.shape[0] > _MOST_BOUNDED_STATES:
        return policy, np.inf
    near = np.argsort(space.values(policy) + psi)[:_MOST_STARTS].tolist()
    boxes: list[tuple[float, int, Floats, Floats, Floats]] = []
    fresh, order, work = [(np.zeros(space.shape), np.ones(space.shape))], count(), 0
    while work < _MOST_WORK:
        for low, high in fresh:
            bound, proposal, strain = Relaxation(space.subset(near), psi[near]).solve(low, high)
            if np.isposinf(bound):
                return policy, np.inf
            work += (_OVERHEAD + len(near) * policy.size) ** 2 // _OVERHEAD
            heapq.heappush(boxes, (-bound, next(order), low, high, strain))
            payoff = space.values(proposal := _normalised(proposal)) + psi
            if payoff.min() > value + slack:
                policy, value = _climb(space, psi, proposal, slack)
            if (worst := int(payoff.argmin())) not in near:
                near.append(worst)
        negated, _, low, high, strain = heapq.heappop(boxes)
        if -negated <= value + slack:
            break
        split = np.arange(low.size).reshape(low.shape) == (strain * (high - low)).argmax()
        middle = (low + high) / 2
        fresh = [
            _tight(np.where(split, middle, low), high),
            _tight(low, np.where(split, middle, high)),
        ]
    return policy, -negated


def _tight(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The least box that holds the same policies."""
    spare, excess = 1 - low.sum(axis=1, keepdims=True), high.sum(axis=1, keepdims=True) - 1
    return np.maximum(low, high - excess), np.minimum(high, low + spare)


def _normalised(policy: Floats) -> Floats:
    policy = np.where(policy > 1e-12, policy, 0)
    return policy / policy.sum(axis=1, keepdims=True)
