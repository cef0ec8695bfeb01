"""Every search by name. A new one is a file and a line here."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from armor.errors import InputError, suggest
from armor.logs.log import Log
from armor.models.encoding import has_measurements
from armor.search import tuning
from armor.search.armor import armor
from armor.search.boosted import boosted, tree
from armor.search.continuous import best_rule, linear_rule, tree_rule
from armor.search.hcpi import Hcpi
from armor.search.linear import linear
from armor.search.penalised import RewardAdjusted, Robust
from armor.search.spibb import SoftSpibb, Spibb
from armor.search.task import Proposal, Search, Task
from armor.search.tilt import tilt
from armor.search.tree import state_cells

SEARCHES: dict[str, Search] = {
    "armor": lambda task: armor(state_cells(task)),
    "tilt": lambda task: tilt(state_cells(task)),
    "boosted": boosted,
    "tree": tree,
    "linear": linear,
    "hcpi": Hcpi(),
    "hcpi-k-fold": Hcpi(folds=20),
    "spibb": Spibb(),
    "spibb-leq": Spibb(may_lower=True),
    "soft-spibb": SoftSpibb(),
    "ramdp": RewardAdjusted(),
    "robust": Robust(),
}


_CONTINUOUS: dict[str, Search] = {"rule": best_rule, "linear": linear_rule, "tree": tree_rule}


def named_search(search: Any) -> tuple[str, Search]:
    """A search by name, or the user's own function, which may return just one policy or table."""
    if callable(search):
        return getattr(search, "__name__", type(search).__name__.lower()), search
    if search not in SEARCHES:
        raise InputError(f"There is no search named {search!r}.", suggest(str(search), SEARCHES))
    return search, partial(_for_the_actions, search)


def _for_the_actions(name: str, task: Task) -> Sequence[Proposal]:
    if task.log.continuous_action is None:
        return SEARCHES[name](task)
    if name not in _CONTINUOUS:
        raise InputError("This search needs discrete actions.", "Use linear, tree or neural.")
    return _CONTINUOUS[name](task)


def suitable(task: Task) -> dict[str, Search]:
    """The searches worth trying, the likeliest first."""
    log, names = task.log, ["boosted"]
    if log.continuous_action is not None:
        return {"rule": best_rule}
    if task.is_tabular:
        names = ["tilt"] if log.steps == log.episodes or log.adjust else ["armor", "tilt"]
        states = len(log.state.groups()[1])
        if states > tuning.FEW_STATES and _has_features(log) and _is_sparse(log, states):
            names = [*names, "boosted", "linear"]
    return {name: SEARCHES[name] for name in names}


def train_share(pilot: Task, usual: float) -> float:
    """The share of the log to search on, from a pilot whose `test_episodes` are all the rest.

    One step's features need more than a table does. Many steps leave the test needing more.
    """
    log = pilot.log
    if not (log.actions and has_measurements(log)):
        return usual
    one_step = log.steps == log.episodes
    share = tuning.TRAIN_SHARE_ON_FEATURES if one_step else tuning.TRAIN_SHARE_OVER_STEPS
    steps = log.steps * (1 + pilot.test_episodes / log.episodes)
    return min(share, tuning.AMPLE_TRAINING / steps)


def _is_sparse(log: Log, states: int) -> bool:
    """Whether each state has little evidence of its own: few steps, or few rewards."""
    ample = tuning.AMPLE_STEPS * states
    rare = log.steps == log.episodes and 20 * int(np.count_nonzero(log.reward)) < ample
    return log.steps < ample or rare


def _has_features(log: Log) -> bool:
    """A lone column is taken for a list of ids, unless the log has one step and it has numbers."""
    first = next(iter(log.state.columns.values()))
    return len(log.state.names) > 1 or (log.steps == log.episodes and first.numbers is not None)
