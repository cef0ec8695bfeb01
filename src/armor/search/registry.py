"""Every search by name. A new one is a file and a line here."""

from typing import Any

from armor.errors import InputError, suggest
from armor.search.armor import armor
from armor.search.cells import Cells
from armor.search.linear import linear
from armor.search.task import Search, Task
from armor.search.tilt import tilt
from armor.search.tree import tree_cells


def state_cells(task: Task) -> Cells:
    """The logged states, or learned ones where those seldom repeat."""
    return Cells.of_states(task) if task.is_tabular else tree_cells(task, as_states=True)


SEARCHES: dict[str, Search] = {
    "armor": lambda task: armor(state_cells(task)),
    "tilt": lambda task: tilt(state_cells(task)),
    "tree": lambda task: tilt(tree_cells(task)),
    "linear": linear,
}


def named_search(search: Any) -> tuple[str, Search]:
    """A search by name, or the user's own function, which may return just one policy or table."""
    if callable(search):
        return getattr(search, "__name__", type(search).__name__.lower()), search
    if search not in SEARCHES:
        raise InputError(f"There is no search named {search!r}.", suggest(str(search), SEARCHES))
    return search, SEARCHES[search]
