"""Tasks on threads, on processes or on a Dask cluster, with their results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

from armor import progress
from armor.errors import InputError
from armor.extras import require

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_MOST_THREADS = 4  # each holds a shard in memory
_MOST_PENDING = 512


def mapped(
    function: Callable[[Item], Answer], items: Sequence[Item], executor: Any, description: str
) -> Iterator[Answer]:
    """`executor` is an `Executor` or a Dask client. A task may run twice if its worker dies."""
    if hasattr(executor, "get_executor"):
        executor = executor.get_executor(pure=False)
    futures = (executor.submit(function, item) for item in items)
    pending = deque(islice(futures, _MOST_PENDING))
    try:
        for _ in progress.track(items, description):
            yield pending.popleft().result()
            pending.extend(islice(futures, 1))
    finally:
        for future in pending:
            future.cancel()


def threads() -> Executor:
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))


@contextmanager
def connected(scheduler: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at this address, or None without one."""
    if scheduler is None:
        yield None
        return
    require("cluster", "--scheduler", "distributed")
    from distributed import Client

    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        cure = "Start one with `dask scheduler`, and give the address that it prints."
        raise InputError(f"No Dask scheduler answers at {scheduler}.", cure) from error
    with client:
        if not client.nthreads():
            raise InputError("The cluster has no workers.", f"Run: dask worker {scheduler}")
        yield client
