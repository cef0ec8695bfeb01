"""New networks, minibatches, and one loop that fits networks to a loss."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import numpy as np
import optax
from jax import Array

from armor.policies.neural import Network

_FIT_RATE = 0.2  # over the widest layer's width, since each weight moves by about the rate
_FIT_BATCH = 256

jax.tree_util.register_dataclass(Network)


def new_network(
    rng: np.random.Generator, inputs: int, hidden: tuple[int, ...], outputs: int, level: float = 0
) -> Network:
    """A network whose outputs all start at `level`."""
    weights = [rng.normal(0, shape[0] ** -0.5, shape) for shape in pairwise((inputs, *hidden))]
    network = Network(
        (*weights, np.zeros((hidden[-1], outputs))),
        (*map(np.zeros, hidden), np.full(outputs, level)),
        np.zeros((inputs, outputs)),
    )
    return single(network)


def single(arrays: Any) -> Any:
    """The same arrays and numbers, in single precision."""
    return jax.tree.map(partial(np.asarray, dtype=np.float32), arrays)


def keys_from(rng: np.random.Generator, *shape: int) -> Array:
    """Random keys, drawn outright so that no code to split them need be compiled."""
    bits = jax.device_put(rng.integers(2**32, size=(*shape, 4), dtype="u4"))
    return jax.random.wrap_key_data(bits, impl="rbg")


def minibatch(key: Array, rows: Any, size: int) -> Any:
    """The same random rows of every array in `rows`."""
    drawn = jax.random.bits(key, (size,)) % len(jax.tree.leaves(rows)[0])
    return jax.tree.map(lambda column: column[drawn], rows)


@jax.jit
def fit(networks: Any, loss: Callable[[Any, Any], Array], rows: Any, keys: Array) -> Any:
    """`networks` after one step of Adam on `loss(networks, minibatch)` for each key.

    `loss` is a `jax.tree_util.Partial`, so that the arrays it holds are not compiled in.
    """
    widest = max(64, *(len(part) for part in jax.tree.leaves(networks) if part.ndim == 1))
    optimiser = optax.adam(optax.cosine_decay_schedule(_FIT_RATE / widest, len(keys)))

    def step(state: tuple[Any, Any], key: Array) -> tuple[tuple[Any, Any], None]:
        networks, moments = state
        gradient = jax.grad(loss)(networks, minibatch(key, rows, _FIT_BATCH))
        updates, moments = optimiser.update(gradient, moments)
        return (optax.apply_updates(networks, updates), moments), None

    return jax.lax.scan(step, (networks, optimiser.init(networks)), keys)[0][0]
