"""Tasks on threads, on processes or on a Dask cluster, with their results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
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
_PATIENCE = 30.0  # seconds that a cluster may be without workers, as while they restart


def mapped(
    function: Callable[[Item], Answer], items: Sequence[Item], executor: Any, description: str
) -> Iterator[Answer]:
    """`executor` is an `Executor` or a Dask client. A task may run twice if its worker dies."""
    client = executor if hasattr(executor, "get_executor") else None
    with _reporting_losses(client):
        executor = client.get_executor(pure=False) if client else executor
        futures = (executor.submit(function, item) for item in items)
        pending = deque(islice(futures, _MOST_PENDING))
        try:
            for _ in progress.track(items, description):
                yield _result(pending[0], client)
                pending.popleft()
                pending.extend(islice(futures, 1))
        finally:
            for future in pending:
                future.cancel()


def _result(future: Future[Answer], client: Any) -> Answer:
    """Dask itself would wait for ever for a worker to join."""
    idle = 0
    while client and not wait([future], _PATIENCE / 6).done and not future.done():
        idle = 0 if client.nthreads() else idle + 1
        if idle > 6:
            raise _no_workers(client)
    return future.result()


def _no_workers(client: Any) -> InputError:
    return InputError("The cluster has no workers.", f"Run: dask worker {client.scheduler.address}")


@contextmanager
def _reporting_losses(client: Any) -> Iterator[None]:
    killed: tuple[type[BaseException], ...] = (BrokenExecutor,)
    if client:
        from distributed import KilledWorker

        killed += (KilledWorker,)
    try:
        yield
    except killed as error:
        problem = "Workers died at this task, which most often means that their memory ran out."
        raise InputError(problem, "Give them more, or lower --shard-rows.") from error
    except Exception as error:
        is_lost = client and (client.status != "running" or isinstance(error, CancelledError))
        if not is_lost:
            raise
        problem = "The connection to the Dask scheduler was lost."
        raise InputError(problem, "Check the cluster, and run again.") from error


@contextmanager
def threads() -> Iterator[Executor]:
    """Meanwhile BLAS keeps to one thread, since its idle ones spin on the cores that tasks need."""
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    count = min(os.cpu_count() or 1, _MOST_THREADS)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(count) as pool:
        yield pool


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
            raise _no_workers(client)
        yield client
