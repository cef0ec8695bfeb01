"""What every command prints with: progress on standard error, the result on standard output."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.text import Text

from armor import progress
from armor.report.result import Result
from armor.terminal import printable

_QUIET_SECONDS = 5  # between progress lines, where standard error is not a terminal


def console() -> Console:
    """Markup is off, so that a user's labels stay text."""
    return Console(markup=False, highlight=False, emoji=False)


def show(result: Result, as_json: bool, closing: str = "") -> None:
    if as_json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
        return
    console().print(result, crop=False)
    if closing:
        print(f"\n{printable(closing)}")


@contextmanager
def showing_progress() -> Iterator[None]:
    errors = Console(stderr=True)
    last_line = monotonic()

    def tell(description: str) -> None:
        nonlocal last_line
        if errors.is_terminal:
            status.update(Text(description))
        elif monotonic() - last_line > _QUIET_SECONDS:
            last_line = monotonic()
            print(description, file=sys.stderr)

    with errors.status("Working") as status:
        token = progress.listener.set(tell)
        try:
            yield
        finally:
            progress.listener.reset(token)
