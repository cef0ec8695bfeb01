"""Fitted Q evaluation with a network."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient
from jax.tree_util import Partial

from armor import progress
from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.models.neural.networks import fit, keys_from, new_network, single
from armor.models.neural.space import Space
from armor.models.neural.transitions import Steps, Transitions, successors
from armor.policies.base import DEFER, Policy
from armor.policies.controller import Controller
from armor.policies.neural import Network
from armor.tables.columns import Rows

_HIDDEN = (64, 64)


def fitted_values(
    log: Log, policies: Sequence[Policy], gamma: float, steps: int, seed: int
) -> list[float]:
    """Every policy gets the same network and minibatches, so that some errors cancel in a gain."""
    space = Space.of([log], [key for policy in policies for key in policy.keys if key != DEFER])
    data, values = Transitions.of(log, space, gamma), []
    discrete, first = space.limits is None, log.offsets[:-1]
    shape = (space.inputs, space.outputs) if discrete else (space.inputs + space.outputs, 1)
    loss = Partial(_bellman_error, *single((gamma, data.value_limits)))
    for policy in progress.track(policies, "Estimating values"):
        if isinstance(policy, Controller) == discrete:
            cure = "Read the log with --continuous if, and only if, the policy's actions are."
            raise InputError("The policy's actions are not of the log's kind.", cure)
        rng = np.random.default_rng(seed)
        now, later = _actions(log, space, policy, rng)
        rows = data.steps, single(later[data.kept])
        critic = new_network(rng, shape[0], _HIDDEN, shape[1], data.steps.to_go.mean())
        critic = fit(critic, loss, rows, keys_from(rng, steps))
        starts = jax.jit(_value)(critic, *single((space.states(log.state.take(first)), now[first])))
        values.append(data.scale * float(np.clip(np.asarray(starts), *data.value_limits).mean()))
    return values


def _actions(
    log: Log, space: Space, policy: Policy, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """What the policy does at each step's state, and at the state that followed."""

    def chosen(rows: Rows, logged: Floats) -> Floats:
        actions, loose = space.chosen(policy, rows)
        if space.limits is None:  # a logged action is a draw from the system deferred to
            return actions + loose[:, None] * logged
        return actions + loose * rng.standard_normal(actions.shape)

    logged = space.logged(log)
    now = chosen(log.rows(policy.columns), logged)
    declared, following = now.copy(), log.next_state
    if following and log.truncated is not None and {*policy.columns} <= {*following.names}:
        cut = log.offsets[1:][log.truncated] - 1
        declared[cut] = chosen(following.take(cut), logged[cut])
    return now, successors(log, now, declared)


def _value(critic: Network, states: Array, actions: Array) -> Array:
    if len(critic.linear) == states.shape[1]:  # it has one output for each discrete action
        return (critic(states) * actions).sum(axis=1)
    return critic(jnp.hstack([states, actions]))[:, 0]


def _bellman_error(
    gamma: Array, limits: tuple[Array, Array], critic: Network, batch: tuple[Steps, Array]
) -> Array:
    steps, onward = batch
    future = jnp.clip(stop_gradient(_value(critic, steps.following, onward)), *limits)
    target = steps.reward + gamma * steps.goes_on * future
    return jnp.mean((_value(critic, steps.state, steps.action) - target) ** 2)
