"""Policies over continuous actions, and the distributions that they draw from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from math import pi, sqrt
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints
from armor.policies.base import Policy
from armor.policies.decision import Decision
from armor.tables.columns import Rows
from armor.tables.labels import Key


@dataclass(frozen=True, eq=False)
class Distribution(ABC):
    """Independent noise about each row's centre. A spread of 0 takes the centre itself."""

    centre: Floats  # rows × action columns
    spread: Floats  # broadcasts to that shape

    @staticmethod
    @abstractmethod
    def standard_density(noise: Floats) -> Floats:
        """The density at a centre of 0 and a spread of 1."""

    @staticmethod
    @abstractmethod
    def standard_cdf(noise: Floats) -> Floats: ...

    @abstractmethod
    def standard_draw(self, rng: np.random.Generator) -> Floats: ...

    @property
    def has_density(self) -> bool:
        return bool(np.all(self.spread > 0))

    @property
    def deviation(self) -> Floats:
        """The noise's standard deviation."""
        return self.spread / sqrt(3) if isinstance(self, Uniform) else self.spread

    def density(self, actions: Floats) -> Floats:
        """At each row's action. Without noise it is 0, since a log never holds just the centre."""
        spread = np.where(self.spread > 0, self.spread, np.inf)
        return (self.standard_density((actions - self.centre) / spread) / spread).prod(axis=1)

    def chance_between(self, low: Floats | float, high: Floats | float) -> Floats:
        """Each row's chance that every action column falls within these limits."""
        below, upto = (self.standard_cdf((end - self.centre) / self.spread) for end in (low, high))
        return (upto - below).prod(axis=1)

    def draw(self, rng: np.random.Generator) -> tuple[Floats, Floats | None]:
        """An action for each row, and its density if there is one."""
        actions = self.centre + self.spread * self.standard_draw(rng)
        return actions, self.density(actions) if self.has_density else None


class Normal(Distribution):
    """The spread is the standard deviation."""

    @staticmethod
    def standard_density(noise: Floats) -> Floats:
        return np.exp(-(noise**2) / 2) / sqrt(2 * pi)

    @staticmethod
    def standard_cdf(noise: Floats) -> Floats:
        from scipy.special import ndtr  # running a policy never comes here, and needs only NumPy

        return ndtr(noise)

    def standard_draw(self, rng: np.random.Generator) -> Floats:
        return rng.standard_normal(self.centre.shape)


class Uniform(Distribution):
    """Equally likely anywhere within one spread of the centre."""

    @staticmethod
    def standard_density(noise: Floats) -> Floats:
        return (np.abs(noise) < 1) / 2

    @staticmethod
    def standard_cdf(noise: Floats) -> Floats:
        return np.clip((noise + 1) / 2, 0, 1)

    def standard_draw(self, rng: np.random.Generator) -> Floats:
        return rng.uniform(-1, 1, self.centre.shape)


@dataclass(frozen=True, kw_only=True, eq=False)
class Controller(Policy):
    """A policy whose action is a number for each action column."""

    own_keys: tuple[Key, ...] = ()

    @abstractmethod
    def distribution(self, rows: Rows) -> Distribution: ...

    def has_density(self, rows: Rows) -> bool:
        """Whether it adds noise in all these rows, without which no log can test it."""
        return self.distribution(rows).has_density

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        raise InputError(
            "This policy's actions are continuous, so they have no probabilities.",
            "Read the log with --continuous; in Python, call `act`.",
        )

    def is_sound(self) -> bool:
        return bool(self.action_columns) and not self.own_keys

    def act(
        self, rows: Any, seed: int | np.random.Generator | None = None, *, proposed: Any = None
    ) -> np.ndarray[Any, Any]:
        """One action for each row, as rows × action columns."""
        return self.distribution(Rows.of(rows, self.columns)).draw(np.random.default_rng(seed))[0]

    def decide(
        self,
        row: Mapping[str, Any],
        rng: np.random.Generator | None = None,
        *,
        proposed: Any = None,
    ) -> Decision:
        """The action is a tuple with a number for each column, and the propensity a density."""
        rows = Rows.of({name: [value] for name, value in row.items()}, self.columns)
        actions, density = self.distribution(rows).draw(np.random.default_rng(rng))
        return Decision(tuple(actions[0].tolist()), None if density is None else density[0], {})
