"""`armor audit`."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from armor.api.audit import Schedule, audit
from armor.cli.console import show, showing_progress
from armor.cli.groups import QuestionOptions
from armor.errors import InputError
from armor.logs.options import Reading
from armor.options import keywords
from armor.report.inputs import check_output
from armor.report.plots import plot_format
from armor.workers import connected


def run(
    *domain: str,
    log: str | None = None,
    plot: Path | None = None,
    workers: int = 1,
    scheduler: str | None = None,
    json: bool = False,
    schedule: Annotated[Schedule | None, Parameter(name="*", group="The audit")] = None,
    question: QuestionOptions = None,
    reading: Annotated[Reading | None, Parameter(name="*", group="Reading --log")] = None,
) -> None:
    """Measure how often the promise fails, and how much is gained.

    Parameters
    ----------
    domain
        By default marketing, rare-catastrophe and minus-one; a wrong name lists them all.
    log
        In place of a domain, simulate from a model fitted to this log.
    plot
        Also draw the results in this .svg, .png or .pdf file.
    workers
        How many processes share the trials. The result does not depend on it.
    scheduler
        The address of a Dask scheduler, whose workers then share the trials.
    json
        Print the result as JSON, and nothing else.
    """
    if workers < 1:
        raise InputError(f"--workers is {workers}.", "Give 1 or more.")
    if workers > 1 and scheduler:
        raise InputError("--workers and --scheduler each say where to work.", "Give only one.")
    if plot:
        plot_format(plot)
        check_output(plot, log, schedule, reading)
    pool = (
        ProcessPoolExecutor(workers, get_context("spawn")) if workers > 1 else connected(scheduler)
    )
    with showing_progress(), pool as executor:
        options = keywords(schedule, question, reading)
        for name in ("price", "max_price", "cap", "learner"):
            if options.pop(name, None) is not None:
                raise InputError(f"An audit takes no --{name.replace('_', '-')}.", "Leave it out.")
        result = audit(*domain, log=log, executor=executor, **options)
    show(result, json)
    if plot:
        result.plot(plot)
