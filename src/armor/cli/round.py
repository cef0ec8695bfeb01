from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from armor.cli.console import console, print_json, showing_progress
from armor.jobs.method import Method
from armor.jobs.rounds import next_round
from armor.logs.options import Reading
from armor.logs.question import Question
from armor.logs.read import read_log
from armor.options import keywords
from armor.safety.certificate import Markov
from armor.safety.goal import Goal


def run(
    log: str,
    /,
    *,
    out: Path,
    all_new: bool = False,
    json: bool = False,
    reading: Annotated[Reading | None, Parameter(name="*", group="Reading the log")] = None,
    question: Annotated[Question | None, Parameter(name="*", group="The question")] = None,
    goal: Annotated[Goal | None, Parameter(name="*", group="The bar")] = None,
    method: Annotated[Method | None, Parameter(name="*", group="The method")] = None,
    markov: Annotated[Markov | None, Parameter(name="*", group="The method")] = None,
) -> None:
    """Improve again from new episodes. --delta is the risk of all rounds together.

    Parameters
    ----------
    log
        The log: a file, a folder or a pattern. Episodes that earlier rounds used are left out.
    out
        The folder that records the rounds; the same one each time.
    all_new
        No round has seen any of these episodes, though they lack ids or reuse old ones.
    json
        Print the verdict as JSON, and nothing else.
    """
    options = keywords(question, goal, method, markov)
    with showing_progress():
        result = next_round(read_log(log, **keywords(reading)), out, all_new=all_new, **options)
    if json:
        print_json(result.to_dict())
        return
    console().print(result)
    report = out / f"round-{result.number}" / "report.html"
    print(f"\nThe policy to run is {out / 'policy.npz'}; the report is {report}.")
