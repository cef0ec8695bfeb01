from armor.api.inspect import inspect
from armor.cli.console import show, showing_progress
from armor.cli.groups import QuestionOptions, ReadingOptions
from armor.options import keywords


def run(
    log: str,
    /,
    *,
    json: bool = False,
    reading: ReadingOptions = None,
    question: QuestionOptions = None,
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
    show(found, json)
