"""Proposers. A search sees only training episodes and may use any heuristic.

Give one to `improve` as `search=`.
"""

from armor.search.armor import Armor
from armor.search.hcpi import Hcpi
from armor.search.penalised import RewardAdjusted, Robust
from armor.search.registry import SEARCHES
from armor.search.spibb import SoftSpibb, Spibb
from armor.search.task import Proposal, Task

__all__ = [
    "SEARCHES",
    "Armor",
    "Hcpi",
    "Proposal",
    "RewardAdjusted",
    "Robust",
    "SoftSpibb",
    "Spibb",
    "Task",
]
