from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from armor.api.monitor import Watching, monitor
from armor.cli.console import show, showing_progress
from armor.cli.groups import QuestionOptions, ReadingOptions, Scheduler, ShardingOptions
from armor.logs.read import scan_log
from armor.options import keywords
from armor.workers import connected


def run(
    log: str,
    /,
    *,
    policy: str,
    out: Path | None = None,
    json: bool = False,
    reading: ReadingOptions = None,
    question: QuestionOptions = None,
    watching: Annotated[Watching | None, Parameter(name="*", group="The question")] = None,
    sharding: ShardingOptions = None,
    scheduler: Scheduler = None,
) -> None:
    """Answer better, worse or not yet known; safe to rerun as the log grows.

    Parameters
    ----------
    log
        Every episode since the policy was chosen: a file, a folder or a pattern.
    policy
        The policy to watch.
    out
        The folder for monitor.json and monitor.html.
    json
        Print the answer as JSON, and nothing else.
    """
    with showing_progress(), connected(scheduler) as client:
        scan = scan_log(log, **keywords(reading, sharding))
        watch = monitor(scan, policy, executor=client, **keywords(question, watching))
        if out:
            watch.save(out)
    show(watch, json, f"The report is {out / 'monitor.html'}." if out else "")
