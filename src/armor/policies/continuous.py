"""Policies over continuous actions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.tables.columns import Rows
from armor.tables.labels import name_list


@runtime_checkable
class Gaussian(Protocol):
    """A policy that draws each action column from a normal distribution."""

    @property
    def columns(self) -> tuple[str, ...]: ...

    def normal(self, rows: Rows) -> tuple[Floats, Floats]:
        """Means and spreads, which broadcast to rows × action columns. A spread may be 0."""


@dataclass(frozen=True)
class Written:
    """`normal:MEAN:SD`, `point:ACTION` or `density:COLUMN`.

    MEAN, SD and ACTION are numbers or columns of the log: one, or one for each action column.
    """

    kind: str
    centre: tuple[str, ...]
    spread: tuple[str, ...] = ("0",)

    @classmethod
    def parse(cls, spec: object) -> Written:
        kind, *parts = str(spec).split(":")
        kind, lists = kind.strip().casefold(), [name_list(part) for part in parts]
        if len(lists) != {"normal": 2, "point": 1, "density": 1}.get(kind) or not all(lists):
            raise InputError(
                "The log's actions are continuous, and this policy is not.",
                "Write normal:MEAN:SD, point:ACTION or density:COLUMN, with numbers or columns.",
            )
        return cls(kind, *lists)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(item for item in self.centre + self.spread if not _is_number(item))


def _is_number(item: str) -> bool:
    try:
        float(item)
    except ValueError:
        return False
    return True
