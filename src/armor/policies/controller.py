"""What every policy object over continuous actions shares."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints
from armor.policies.base import Policy
from armor.policies.decision import Decision
from armor.tables.columns import Rows
from armor.tables.labels import Key


@dataclass(frozen=True, kw_only=True, eq=False)
class Controller(Policy):
    """Draws each action column from a normal distribution, or with spreads of 0 takes the mean."""

    own_keys: tuple[Key, ...] = ()

    @abstractmethod
    def normal(self, rows: Rows) -> tuple[Floats, Floats]:
        """The means, rows × action columns, and each action column's spread."""

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        raise InputError(
            "This policy's actions are continuous, so they have no probabilities.",
            "Read the log with --continuous; in Python, call `act`.",
        )

    def act(self, rows: Any, seed: int | np.random.Generator | None = None) -> np.ndarray[Any, Any]:
        """One action for each row, as rows × action columns."""
        return drawn(*self.normal(Rows.of(rows, self.columns)), np.random.default_rng(seed))[0]

    def decide(self, row: Mapping[str, Any], rng: np.random.Generator | None = None) -> Decision:
        """The action is a tuple with a number for each column, and the propensity a density."""
        rows = Rows.of({name: [value] for name, value in row.items()}, self.columns)
        actions, density = drawn(*self.normal(rows), np.random.default_rng(rng))
        return Decision(tuple(actions[0].tolist()), None if density is None else density[0], {})


def drawn(means: Floats, spread: Floats, rng: np.random.Generator) -> tuple[Floats, Floats | None]:
    """Actions and their densities. Without noise in every column, there is no density."""
    noise = rng.standard_normal(means.shape)
    if not np.all(spread > 0):
        return means + spread * noise, None
    density = np.exp(-(noise**2) / 2) / (spread * np.sqrt(2 * np.pi))
    return means + spread * noise, density.prod(axis=1)
