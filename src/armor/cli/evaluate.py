"""`armor evaluate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from armor.api.evaluate import evaluate
from armor.cli.console import show, showing_progress
from armor.cli.groups import QuestionOptions, ReadingOptions, Scheduler, ShardingOptions
from armor.estimators.settings import Methods
from armor.inference.certificate import Markov
from armor.inference.goal import Conditions
from armor.logs.read import scan_log
from armor.options import keywords
from armor.report.inputs import check_output
from armor.workers import connected


def run(
    log: str,
    /,
    *,
    policy: list[str],
    baseline: str | None = None,
    out: Path | None = None,
    json: bool = False,
    question: QuestionOptions = None,
    reading: ReadingOptions = None,
    methods: Annotated[Methods | None, Parameter(name="*", group="Methods")] = None,
    markov: Annotated[Markov | None, Parameter(name="*", group="Methods")] = None,
    conditions: Annotated[Conditions | None, Parameter(name="*", group="The question")] = None,
    sharding: ShardingOptions = None,
    scheduler: Scheduler = None,
) -> None:
    """Estimate and bound the value of one policy or several.

    A first run needs `--policy` and few of the options below:

    - `--action A` and `--reward R` name the columns, unless they are called so.
    - `--propensity P` or `--logging-policy FILE` says how actions were drawn.
    - `--return-range LO HI` declares the least and greatest possible outcome.

    Parameters
    ----------
    log
        A file, folder or pattern.
    policy
        A file, always:ACTION, logged, uniform, column:NAME or columns:PREFIX; for continuous
        actions, normal:MEAN:SD, point:ACTION or density:COLUMN. Repeat it to compare and select.
    baseline
        The policy that gains are measured from. By default, the one that made the log.
    out
        A folder for evaluation.json and report.html.
    json
        Print the result as JSON.
    """
    for name in ("evaluation.json", "report.html") if out else ():
        check_output(Path(str(out), name), log, policy, baseline, reading)
    with showing_progress(), connected(scheduler) as client:
        scan = scan_log(log, **keywords(reading, sharding))
        options = keywords(question, methods, conditions, markov)
        result = evaluate(scan, policy, baseline=baseline, executor=client, **options)
    if out:
        result.save(out)
    show(result, json)
