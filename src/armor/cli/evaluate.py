"""`armor evaluate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from armor.cli.console import show, showing_progress
from armor.cli.groups import QuestionOptions, ReadingOptions
from armor.estimators.settings import Methods
from armor.jobs.evaluate import evaluate
from armor.logs.read import read_log
from armor.options import keywords


def run(
    log: str,
    /,
    *,
    policy: list[str],
    baseline: str = "logged",
    out: Path | None = None,
    json: bool = False,
    question: QuestionOptions = None,
    reading: ReadingOptions = None,
    methods: Annotated[Methods | None, Parameter(name="*", group="Methods")] = None,
) -> None:
    """Estimate and bound the value of one policy or several.

    Parameters
    ----------
    log
        A file, folder or pattern.
    policy
        A file, logged, uniform, column:NAME or columns:PREFIX; for continuous actions,
        normal:MEAN:SD, point:ACTION or density:COLUMN. Repeat it to compare and select.
    baseline
        The policy that gains are measured from.
    out
        A folder for evaluation.json and report.html.
    json
        Print the result as JSON.
    """
    with showing_progress():
        read, options = read_log(log, **keywords(reading)), keywords(question, methods)
        result = evaluate(read, policy, baseline=baseline, **options)
    if out:
        from armor.report.evaluation_page import save_evaluation

        save_evaluation(result, out)
    show(result, json)
