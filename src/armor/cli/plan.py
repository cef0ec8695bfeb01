from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from armor.api.planning import plan
from armor.api.sizing import Planning
from armor.cli.console import show, showing_progress
from armor.cli.groups import QuestionOptions, ReadingOptions
from armor.options import keywords
from armor.report.experiment import FILES
from armor.report.inputs import check_output

_FIRST = Group("The experiment", sort_key=0)


def run(
    pilot: str | None = None,
    /,
    *,
    out: Path | None = None,
    json: bool = False,
    planning: Annotated[Planning | None, Parameter(name="*", group=_FIRST)] = None,
    question: QuestionOptions = None,
    reading: ReadingOptions = None,
) -> None:
    """Say how many episodes the next experiment needs, and how to log them.

    Parameters
    ----------
    pilot
        A log like the one to come. Without one, give --base-rate and --effect.
    out
        The folder for plan.json, logging-policy.npz and the policies to compare.
    json
        Print the plan as JSON, and nothing else.
    """
    for name in FILES if out else ():
        check_output(out and out / name, pilot, planning, reading)
    with showing_progress():
        experiment = plan(pilot, **keywords(planning, question, reading))
        if out:
            experiment.save(out)
    show(experiment, json, experiment.next_steps(out) if out else "Add --out to save the policies.")
