"""Every search by name. A new one is a file and a line here."""

from typing import Any

from armor.errors import InputError, suggest
from armor.logs.log import Log
from armor.search.armor import armor
from armor.search.hcpi import Hcpi
from armor.search.linear import linear
from armor.search.penalised import RewardAdjusted, Robust
from armor.search.spibb import SoftSpibb, Spibb
from armor.search.task import Search, Task
from armor.search.tilt import tilt
from armor.search.tree import state_cells, tree_cells

_AMPLE_STEPS = 500  # for each state: with so many, sharing between states adds little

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


def suitable(task: Task) -> dict[str, Search]:
    """The searches worth trying, the likeliest first."""
    log, names = task.log, []
    one_step = log.steps == log.episodes
    if task.is_tabular:
        names += ["tilt"] if one_step else ["armor", "tilt"]
        states = len(log.state.groups()[1])
        if states > 12 and log.steps < _AMPLE_STEPS * states and _has_features(log):
            names += ["tree", "linear"]
    else:
        names += ["tree", "linear"] if one_step else ["tree", "linear", "armor"]
    return {name: SEARCHES[name] for name in names}


def _has_features(log: Log) -> bool:
    """A lone column is taken for a list of ids, unless the log has one step and it has numbers."""
    first = next(iter(log.state.columns.values()))
    return len(log.state.names) > 1 or (log.steps == log.episodes and first.numbers is not None)
