from typing import Annotated

from cyclopts import Parameter

from armor.api.monitor import Watching, monitor
from armor.cli.console import show, showing_progress
from armor.cli.groups import QuestionOptions, ReadingOptions
from armor.logs.read import scan_log
from armor.options import keywords


def run(
    log: str,
    /,
    *,
    policy: str,
    json: bool = False,
    reading: ReadingOptions = None,
    question: QuestionOptions = None,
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
        watch = monitor(scan_log(log, **keywords(reading)), policy, **keywords(question, watching))
    show(watch, json)
