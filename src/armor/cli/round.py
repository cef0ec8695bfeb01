from pathlib import Path
from typing import Annotated

from armor.api.method import Method
from armor.api.rounds import next_round
from armor.cli.console import show, showing_progress
from armor.cli.groups import BAR, METHOD, QuestionOptions, ReadingOptions
from armor.inference.certificate import Markov
from armor.inference.goal import Goal
from armor.logs.read import read_log
from armor.options import keywords


def run(
    log: str,
    /,
    *,
    out: Path,
    all_new: bool = False,
    json: bool = False,
    reading: ReadingOptions = None,
    question: QuestionOptions = None,
    goal: Annotated[Goal | None, BAR] = None,
    method: Annotated[Method | None, METHOD] = None,
    markov: Annotated[Markov | None, METHOD] = None,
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
    report = out / f"round-{result.number}" / "report.html"
    show(result, json, f"The policy to run is {out / 'policy.npz'}; the report is {report}.")
