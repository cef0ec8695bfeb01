from typing import Annotated

from cyclopts import Parameter

from armor.cli.console import console, print_json, showing_progress
from armor.jobs.monitor import Watching, monitor
from armor.logs.options import Reading
from armor.logs.question import Question
from armor.logs.read import read_log
from armor.options import keywords


def run(
    log: str,
    /,
    *,
    policy: str,
    json: bool = False,
    reading: Annotated[Reading | None, Parameter(name="*", group="Reading the log")] = None,
    question: Annotated[Question | None, Parameter(name="*", group="The question")] = None,
    watching: Annotated[Watching | None, Parameter(name="*", group="The question")] = None,
) -> None:
    """Answer better, worse or not yet known; safe to rerun as the log grows.

    Parameters
    ----------
    log
        Every episode since the policy was chosen: a file, a folder or a pattern.
    policy
        The policy to watch.
    json
        Print the answer as JSON, and nothing else.
    """
    with showing_progress():
        watch = monitor(read_log(log, **keywords(reading)), policy, **keywords(question, watching))
    if json:
        print_json(watch.to_dict())
    else:
        console().print(watch)
