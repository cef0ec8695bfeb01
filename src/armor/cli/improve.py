from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from armor.api.improve import improve
from armor.api.method import Method
from armor.cli.console import show, showing_progress
from armor.cli.groups import (
    BAR,
    METHOD,
    QuestionOptions,
    ReadingOptions,
    Scheduler,
    ShardingOptions,
)
from armor.inference.certificate import Markov
from armor.inference.goal import Goal
from armor.logs.read import scan_log
from armor.options import keywords
from armor.report.outputs import check_folder
from armor.report.verdict import Verdict
from armor.search.neural import Neural
from armor.workers import connected


def run(
    log: str,
    /,
    *,
    out: Path | None = None,
    json: bool = False,
    reading: ReadingOptions = None,
    question: QuestionOptions = None,
    goal: Annotated[Goal | None, BAR] = None,
    method: Annotated[Method | None, METHOD] = None,
    markov: Annotated[Markov | None, METHOD] = None,
    neural: Annotated[Neural | None, Parameter(name="*", group="With --search neural")] = None,
    sharding: ShardingOptions = None,
    scheduler: Scheduler = None,
) -> None:
    """Search for a better policy, and answer adopt or keep.

    A first run needs few of the options below, and `armor inspect LOG` prints them:

    - `--action A` and `--reward R` name the columns, unless they are called so.
    - `--state X,Y` lists what the new policy may look at.
    - `--propensity P` or `--logging-policy FILE` says how actions were drawn.
    - `--return-range LO HI` declares the least and greatest possible outcome.
    - `--out FOLDER` keeps the policy and the report.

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
        check_folder(out, log, reading, method)
    replaces = bool(out and (out / "verdict.json").exists())
    options = keywords(question, goal, method, markov, neural)
    if out and options.get("search") == "neural" and not options.get("checkpoints"):
        options["checkpoints"] = out / "checkpoints"
    with showing_progress(), connected(scheduler) as client:
        verdict = improve(scan_log(log, **keywords(reading, sharding)), executor=client, **options)
        if out:
            verdict.save(out)
    show(verdict, json, _files(out, verdict, replaces) if out else "")


def _files(out: Path, verdict: Verdict, replaces: bool) -> str:
    line = f"The policy to run is {out / 'policy.npz'}; the report is {out / 'report.html'}."
    if verdict.uncertified:
        line += f" The uncertified candidate is {out / 'candidate.npz'}."
    return line + " They replace an earlier verdict's." * replaces
