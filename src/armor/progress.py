"""Long work names its stages here; the command line listens, and the library stays silent."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def stage(description: str) -> None:
    if notify := listener.get():
        notify(description)


def track(items: Sequence[Item], description: str) -> Iterator[Item]:
    for done, item in enumerate(items):
        stage(f"{description} ({done + 1} of {len(items)})")
        yield item
