from typing import Annotated

from cyclopts import Parameter

from armor.cli.console import console, print_json, showing_progress
from armor.jobs.inspect import inspect
from armor.logs.options import Reading
from armor.logs.question import Question
from armor.options import keywords


def run(
    log: str,
    /,
    *,
    json: bool = False,
    reading: Annotated[Reading | None, Parameter(name="*", group="Reading the log")] = None,
    question: Annotated[Question | None, Parameter(name="*", group="The question")] = None,
) -> None:
    """Show what a log holds and which tests it allows. Roles that you leave out are guessed.

    Parameters
    ----------
    log
        The log: a file, a folder or a pattern.
    json
        Print the findings as JSON, and nothing else.
    """
    with showing_progress():
        found = inspect(log, **keywords(reading, question))
    if json:
        print_json(found.to_dict())
    else:
        console().print(found, crop=False)
