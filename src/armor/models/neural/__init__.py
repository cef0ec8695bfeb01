"""Networks fitted to a log. Only the modules that train import JAX, and only when used."""

from importlib import import_module
from typing import Any

from armor.errors import InputError
from armor.extras import require
from armor.logs.log import Log
from armor.policies.base import Policy

MOST_GAMMA = 0.99  # critics need a discount, so one of 1 becomes this


def fitted_values(
    log: Log, *policies: Policy, gamma: float = MOST_GAMMA, steps: int = 3000, seed: int = 0
) -> list[float]:
    """Each policy's mean discounted return, by neural fitted Q evaluation (Le et al., 2019).

    It assumes Markov states and a log that covers the policy. It comes with no bound.
    """
    if not 0 < gamma <= 1:
        raise InputError(f"gamma is {gamma}.", "Give a value above 0 and at most 1.")
    return with_jax("armor.models.neural.fitted_q").fitted_values(log, policies, gamma, steps, seed)


def with_jax(module: str) -> Any:
    require("neural", "A neural network", "jax", "equinox", "optax")
    return import_module(module)
