"""`armor evaluate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from armor.cli.console import console, print_json, showing_progress
from armor.estimators.settings import Methods
from armor.jobs.evaluate import evaluate
from armor.logs.options import Reading
from armor.logs.question import Question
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
    question: Annotated[Question | None, Parameter(name="*", group="The question")] = None,
    reading: Annotated[Reading | None, Parameter(name="*", group="Reading the log")] = None,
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
    if json:
        print_json(result.to_dict())
    else:
        console().print(result)
