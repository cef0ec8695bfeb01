"""`armor apply`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from armor.api.apply import apply
from armor.cli.console import console, showing_progress
from armor.report.applied import notes
from armor.terminal import printable


def run(
    policy: str,
    rows: str,
    /,
    *,
    out: Path | None = None,
    probabilities: bool = False,
    holdout: float = 0.0,
    proposed: str | None = None,
    baseline: str | None = None,
    running_system: str | None = None,
    action: str | None = None,
    episode: str | None = None,
    step: str | None = None,
    first_step: int = 0,
    seed: int | None = None,
) -> None:
    options: dict[str, Any] = locals() | {"out": out or "-"}
    to_file = str(options["out"]) != "-"
    with showing_progress() if to_file else nullcontext():  # which would capture standard output
        applied = apply(**options)
    if to_file:
        console().print(applied)
    else:
        sys.stderr.writelines(f"{printable(note)}\n" for note in notes(applied))


run.__doc__ = (apply.__doc__ or "").partition("Examples")[0]
