"""Policies whose choices come from a small neural network. They run with NumPy alone."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from armor.kernel.arrays import Floats, Ints
from armor.policies.base import Policy
from armor.policies.controller import Controller, Normal
from armor.policies.linear import Feature, design_matrix
from armor.tables.columns import Rows

_BLOCK_ROWS = 2**14


@dataclass(frozen=True, eq=False)
class Network:
    """Rectified layers, plus a linear map from inputs to outputs. Training gives it JAX arrays."""

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    linear: Floats

    def __call__(self, inputs: Any) -> Any:
        units = inputs
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            units = units @ weight + bias
            units = units * (units > 0)
        return units @ self.weights[-1] + self.biases[-1] + inputs @ self.linear

    def in_blocks(self, inputs: Floats) -> Floats:
        """The outputs for any number of rows, in little memory."""
        return np.vstack(list(map(self, np.array_split(inputs, 1 + len(inputs) // _BLOCK_ROWS))))

    def fits(self, inputs: int, outputs: int) -> bool:
        widths = [inputs, *(bias.size for bias in self.biases)]
        return (
            [weight.shape for weight in self.weights] == list(pairwise(widths))
            and all(bias.ndim == 1 for bias in self.biases)
            and self.linear.shape == (inputs, outputs) == (inputs, widths[-1])
            and all(np.isfinite(part).all() for part in (*self.weights, *self.biases, self.linear))
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Networked(Policy):
    features: tuple[Feature, ...]
    network: Network

    def outputs(self, rows: Rows) -> Floats:
        return self.network.in_blocks(design_matrix(self.features, rows))

    def has_outputs(self, count: int) -> bool:
        known = all(each.column in self.own_columns and each.scale for each in self.features)
        return known and self.network.fits(1 + len(self.features), count)


@dataclass(frozen=True, kw_only=True, eq=False)
class NeuralPolicy(Networked):
    """The network gives logits. It decides with probability `share`, and else the fallback does."""

    share: float = 1.0

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        logits = self.outputs(rows)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.arange(rows.size), self.share * odds / odds.sum(axis=1, keepdims=True)

    def is_sound(self) -> bool:
        return super().is_sound() and self.has_outputs(len(self.own_keys)) and 0 < self.share <= 1


@dataclass(frozen=True, kw_only=True, eq=False)
class NeuralController(Controller, Networked):
    """The network gives each action column's mean, with −1 for `low` and 1 for `high`."""

    low: Floats
    high: Floats
    spread: Floats

    def distribution(self, rows: Rows) -> Normal:
        means = self.low + (self.high - self.low) * (self.outputs(rows) + 1) / 2
        return Normal(np.clip(means, self.low, self.high), self.spread)

    def is_sound(self) -> bool:
        shape = (len(self.action_columns),)
        parts = (self.low, self.high, self.spread)
        return (
            self.has_outputs(*shape)
            and all(part.shape == shape and np.isfinite(part).all() for part in parts)
            and bool(np.all(self.low <= self.high))
            and bool(np.all(self.spread > 0) or np.all(self.spread == 0))
        )
