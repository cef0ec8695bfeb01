from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from armor.cli.console import console, print_json, showing_progress
from armor.jobs.improve import improve
from armor.jobs.method import Method
from armor.logs.options import Reading
from armor.logs.question import Question
from armor.logs.read import read_log
from armor.options import keywords
from armor.report.outputs import check_folder
from armor.safety.certificate import Markov
from armor.safety.goal import Goal


def run(
    log: str,
    /,
    *,
    out: Path | None = None,
    json: bool = False,
    reading: Annotated[Reading | None, Parameter(name="*", group="Reading the log")] = None,
    question: Annotated[Question | None, Parameter(name="*", group="The question")] = None,
    goal: Annotated[Goal | None, Parameter(name="*", group="The bar")] = None,
    method: Annotated[Method | None, Parameter(name="*", group="The method")] = None,
    markov: Annotated[Markov | None, Parameter(name="*", group="The method")] = None,
) -> None:
    """Search for a better policy, and answer adopt or keep.

    Parameters
    ----------
    log
        The log: a file, a folder or a pattern.
    out
        The folder for verdict.json, policy.npz, report.html and policy.csv.
    json
        Print the verdict as JSON, and nothing else.
    """
    if out:
        check_folder(out)
    options = keywords(question, goal, method, markov)
    with showing_progress():
        verdict = improve(read_log(log, **keywords(reading)), **options)
        if out:
            verdict.save(out)
    if json:
        print_json(verdict.to_dict())
        return
    console().print(verdict)
    if out:
        print(f"\nThe policy to run is {out / 'policy.npz'}; the report is {out / 'report.html'}.")
