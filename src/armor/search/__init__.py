"""Proposers. A search sees only training episodes and may use any heuristic.

Give one to `improve` as `search=`. Names load on first use.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "SEARCHES": "registry",
    "Task": "task",
    "Proposal": "task",
    "Armor": "armor",
    "Hcpi": "hcpi",
    "Spibb": "spibb",
    "SoftSpibb": "spibb",
    "RewardAdjusted": "penalised",
    "Robust": "penalised",
}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"armor.search.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'armor.search' has no attribute {name!r}")
