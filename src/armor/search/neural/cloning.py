"""A network that stands in for the baseline, so that compiled code can ask it about any state."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient
from jax.tree_util import Partial

from armor import progress
from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.models.encoding import is_measurement
from armor.models.neural.networks import fit, keys_from, new_network, single
from armor.models.neural.space import Space, state_columns
from armor.policies.base import DEFER, Policy
from armor.policies.controller import Controller
from armor.policies.neural import Network, Networked, NeuralController, NeuralPolicy
from armor.policies.table import TablePolicy
from armor.search.neural.checkpoints import Checkpoint
from armor.search.neural.settings import Neural
from armor.tables.columns import Rows, column_of

_MOST_QUERIES = 50_000  # of states beyond the log's
_CLONING_STEPS = 2.5  # for each step of the warm start
_LEAST_SPREAD = 1e-3
_PAST_THE_LIMIT = 0.8  # spreads: the mean of a normal's upper half


def clone(settings: Neural, log: Log, seed: int, beside: Log | None) -> Networked:
    space = Space.of([log] if beside is None else [log, beside])
    states, actions = space.states(log.state), space.logged(log)
    network = _imitate(settings, space, states, actions, seed)
    if space.limits is None:
        return space.policy(network)
    misses = np.clip(network.in_blocks(states), -1, 1) - actions
    return space.policy(network, np.maximum(misses.std(axis=0), _LEAST_SPREAD))


def reference_for(settings: Neural, baseline: Policy, logs: Sequence[Log], seed: int) -> Networked:
    """The baseline itself if it is a network that fits the first log, or else an imitation."""
    log = logs[0]
    if baseline.keys == (DEFER,):
        return clone(settings, log, seed, None)
    if isinstance(baseline, Networked) and _fits(baseline, log):
        return baseline
    asked = [each.rows(baseline.columns) for each in logs]
    if _answers_anywhere(baseline, log):
        asked.append(_scattered(log, np.random.default_rng(seed)))
    if isinstance(baseline, Controller):
        answers = [baseline.distribution(rows) for rows in asked]
        space = Space.of(logs, more=[answer.centre for answer in answers])
        actions = [space.scaled(answer.centre) for answer in answers]
        spread = np.atleast_2d(answers[0].deviation).mean(axis=0) / space.half_range
    else:
        space, spread = Space.of(logs, [key for key in baseline.keys if key != DEFER]), np.zeros(1)
        actions = [space.chosen(baseline, rows)[0] for rows in asked]
        # Where the baseline defers, the logged action is a draw of what then happens.
        actions[0] += (1 - actions[0].sum(axis=1, keepdims=True)) * space.logged(log)
    states = np.vstack([space.states(rows) for rows in asked])
    return space.policy(_imitate(settings, space, states, np.vstack(actions), seed), spread)


def _fits(baseline: Networked, log: Log) -> bool:
    if set(baseline.own_columns) != set(state_columns(log)):
        return False
    if isinstance(baseline, NeuralController):
        return True
    met = {log.actions[action] for action in np.unique(log.action)}
    return isinstance(baseline, NeuralPolicy) and not baseline.fallback and met <= {*baseline.keys}


def _answers_anywhere(baseline: Policy, log: Log) -> bool:
    tables = any(isinstance(rule, TablePolicy) and rule.own_columns for rule in baseline.rules)
    return not tables and DEFER not in baseline.keys and {*baseline.columns} <= {*log.state.names}


def _scattered(log: Log, rng: np.random.Generator) -> Rows:
    """Logged states with their measurements shaken, each within its logged range."""
    size = min(log.steps, _MOST_QUERIES)
    rows, force = log.state.take(rng.integers(log.steps, size=size)), rng.uniform(0, 2, size)
    columns = dict(rows.columns)
    for name, column in rows.columns.items():
        if (values := column.numbers) is not None and is_measurement(log, name):
            finite = values[np.isfinite(values)]
            shaken = values + force * rng.normal(0, finite.std(), size)
            columns[name] = column_of(np.clip(shaken, finite.min(), finite.max()))
    return Rows(columns, size)


def _imitate(settings: Neural, space: Space, states: Floats, actions: Floats, seed: int) -> Network:
    progress.stage("Imitating the baseline")
    sizes, rng, rows = settings.sizes, np.random.default_rng(seed), single((states, actions))
    network = new_network(rng, space.inputs, sizes.hidden, space.outputs)
    checkpoint = Checkpoint(settings.checkpoints, "clone", (sizes, seed), rows)
    if saved := checkpoint.load(network):
        return saved
    keys = keys_from(rng, 1 + int(_CLONING_STEPS * sizes.warm_share * sizes.steps))
    loss = Partial(_surprise if space.limits is None else _censored_error)
    network = single(fit(network, loss, rows, keys))
    checkpoint.save(network)
    return network


def _surprise(network: Network, batch: tuple[Array, Array]) -> Array:
    states, chances = batch
    return -jnp.mean(jnp.sum(chances * jax.nn.log_softmax(network(states)), axis=1))


def _censored_error(network: Network, batch: tuple[Array, Array]) -> Array:
    """Squared error, where an action logged at its limit stands for a noisy one past it.

    Taken as it is, such an action would pull the mean away from the limit.
    """
    states, actions = batch
    outputs = network(states)
    means = outputs + stop_gradient(jnp.clip(outputs, -1, 1) - outputs)
    spread = stop_gradient(jnp.sqrt(jnp.mean((means - actions) ** 2, axis=0)))
    targets = actions * (1 + _PAST_THE_LIMIT * spread * (jnp.abs(actions) > 1 - 1e-5))
    # Nothing else would stop an output that is past the limit from growing.
    return jnp.mean((means - targets) ** 2 + 0.01 * jax.nn.relu(jnp.abs(outputs) - 1) ** 2)
