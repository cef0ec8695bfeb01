"""A domain that is known by its log, as a team would export it, and not by a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from armor.kernel.arrays import Ints
from armor.logs.log import Log
from armor.logs.read import read_log
from armor.policies.base import Policy
from armor.tables.columns import Rows

Columns = dict[str, Any]
DAY, START = 86_400, 1.7e9  # in seconds


@dataclass(frozen=True, kw_only=True, eq=False)
class Export:
    """No policy gains anything here, unless a `lift` is added to the action B."""

    name: str
    make: Callable[[Generator, int, float], Columns]  # from about how many episodes, and the lift
    episodes: int  # at which its trap is worst
    reading: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)  # of `improve`
    gains: Mapping[str, float] = field(default_factory=dict)  # of each first action, unless 0
    lift: float | None = None  # one that must be found

    @property
    def declared(self) -> dict[str, Any]:
        return {"return_range": (0, 1), **self.options}

    def export(self, episodes: int | None = None, seed: int = 0, lift: float = 0.0) -> Columns:
        return self.make(np.random.default_rng(seed), episodes or self.episodes, lift)

    def simulate(self, episodes: int, seed: int = 0, *, lift: float = 0.0, cut_at: int = 0) -> Log:
        return read_log(self.export(episodes, seed, lift), **self.reading)

    def value(self, policy: Policy | None = None) -> float:
        """Exact, with the baseline's as 0. Gains are the same in every first state."""
        if policy is None or not self.gains:
            return 0.0
        first = Rows.of({name: [0] for name in policy.columns}, policy.columns)
        chances = zip(policy.actions, policy.probabilities(first)[0].tolist(), strict=True)
        return sum(self.gains.get(action, 0.0) * chance for action, chance in chances)


def coins(rng: Generator, chance: Any) -> Ints:
    return (rng.random(np.shape(chance)) < chance).astype(np.int64)


def two_arms(
    rng: Generator, took_b: Any, mean: Any, chance_of_b: Any = 0.5, **more: Any
) -> Columns:
    """Actions A and B with their propensities, and a yes-or-no reward with this mean."""
    return {
        "action": np.where(took_b, "B", "A"),
        "propensity": np.where(took_b, chance_of_b, 1 - chance_of_b),
        "reward": coins(rng, mean),
        **more,
    }
