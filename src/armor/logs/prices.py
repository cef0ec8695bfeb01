"""What actions cost, as the user lists them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import isfinite, nan
from typing import Any

import numpy as np

from armor.errors import InputError, suggest
from armor.kernel.arrays import Floats
from armor.tables.labels import Key, KeyIndex


@dataclass(frozen=True)
class Prices:
    """An action that is not listed is free. One of several columns is written a+b."""

    listed: tuple[tuple[str, float], ...]

    @classmethod
    def of(cls, given: Any) -> Prices | None:
        """From 'A=0.1,B=2', a mapping or pairs. None for anything that names a column."""
        if given is None or (isinstance(given, str) and "=" not in given):
            return None
        pairs = given.items() if isinstance(given, Mapping) else given
        if isinstance(given, str):
            pairs = [item.rpartition("=")[::2] for item in given.split(",") if item.strip()]
        try:
            listed = [(_label(action), float(price)) for action, price in pairs]
        except (TypeError, ValueError):
            listed = [("", nan)]
        labels = {label for label, _ in listed}
        if not 0 < len(labels) == len(listed) or not all(
            label and price >= 0 and isfinite(price) for label, price in listed
        ):
            raise InputError(
                f"--price is {given!r}.",
                "Name a column; or give each action that is not free one price of 0 or more, "
                "like call=2,letter=0.5.",
            )
        return cls(tuple(sorted(listed)))

    @classmethod
    def uses(cls, actions: Iterable[Any]) -> Prices:
        """A price of 1 counts how often these actions are taken."""
        return cls(tuple((_label(action), 1.0) for action in actions))

    @property
    def highest(self) -> float:
        return max(price for _, price in self.listed)

    def over(self, keys: Sequence[Key]) -> Floats:
        prices = np.zeros(len(keys) + 1)
        prices[self._places(keys)] = [price for _, price in self.listed]
        return prices[:-1]

    def check(self, actions: Sequence[Key], option: str) -> None:
        """A label that names no action is more likely a slip than meant."""
        if not actions:
            raise InputError(
                f"{option} lists actions, but they are continuous.",
                "Give --price the column of what each step spent.",
            )
        places = self._places(actions)
        for (label, _), place in zip(self.listed, places, strict=True):
            if place < 0:
                cure = suggest(label, map("+".join, actions))
                raise InputError(f"{option} names {label!r}, which is no action of the log.", cure)
            if places.count(place) > 1:
                raise InputError(f"{option} names the action {label!r} twice.", "Name it once.")

    def _places(self, keys: Sequence[Key]) -> list[int]:
        index, several = KeyIndex(keys), any(len(key) > 1 for key in keys)
        return [
            index.find(tuple(map(str.strip, label.split("+"))) if several else (label,))
            for label, _ in self.listed
        ]


def _label(action: Any) -> str:
    return "+".join(map(str, action)) if isinstance(action, tuple) else str(action).strip()
