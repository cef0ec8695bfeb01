"""Every search by name. A new one is a file and a line here."""

from typing import Any

from armor.errors import InputError, suggest
from armor.search.armor import armor
from armor.search.hcpi import Hcpi
from armor.search.linear import linear
from armor.search.penalised import RewardAdjusted, Robust
from armor.search.spibb import SoftSpibb, Spibb
from armor.search.task import Search
from armor.search.tilt import tilt
from armor.search.tree import state_cells, tree_cells

SEARCHES: dict[str, Search] = {
    "armor": lambda task: armor(state_cells(task)),
    "tilt": lambda task: tilt(state_cells(task)),
    "tree": lambda task: tilt(tree_cells(task)),
    "linear": linear,
    "hcpi": Hcpi(),
    "hcpi-k-fold": Hcpi(folds=20),
    "spibb": Spibb(),
    "spibb-leq": Spibb(may_lower=True),
    "soft-spibb": SoftSpibb(),
    "ramdp": RewardAdjusted(),
    "robust": Robust(),
}


def named_search(search: Any) -> tuple[str, Search]:
    """A search by name, or the user's own function, which may return just one policy or table."""
    if callable(search):
        return getattr(search, "__name__", type(search).__name__.lower()), search
    if search not in SEARCHES:
        raise InputError(f"There is no search named {search!r}.", suggest(str(search), SEARCHES))
    return search, SEARCHES[search]
