"""`armor apply`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from armor.api.apply import Applying, apply
from armor.cli.console import console, showing_progress
from armor.options import keywords
from armor.report.applied import notes
from armor.tables.write import write_table
from armor.terminal import printable


def run(
    policy: str,
    rows: str,
    /,
    *,
    out: Path | None = None,
    applying: Annotated[Applying | None, Parameter(name="*")] = None,
) -> None:
    """Choose an action for each row, and say what propensity to log.

    Parameters
    ----------
    policy
        A saved policy (policy.npz) or a policy table.
    rows
        The rows to act on. Their columns are kept.
    out
        A .csv or .parquet file to write. Default: CSV on standard output.
    """
    with showing_progress():
        applied = apply(policy, rows, **keywords(applying))
    write_table(out, applied.table)
    if out:
        console().print(applied)
    else:
        sys.stderr.writelines(f"{printable(note)}\n" for note in notes(applied))
