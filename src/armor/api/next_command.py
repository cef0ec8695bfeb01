"""The command that `inspect` advises."""

import os
import shlex
from typing import Any

import numpy as np

from armor.kernel.arrays import run_sums
from armor.logs.design import is_transitions, moving_target
from armor.logs.log import Log
from armor.logs.options import Reading
from armor.logs.question import Question
from armor.options import recorded
from armor.tables.labels import label_of


def next_command(source: Any, log: Log, options: dict[str, Any], question: Question) -> str | None:
    """`improve`, unless only a range is missing: then `evaluate`, which needs none.

    The only range ever offered is 0 to 1, for yes-or-no returns; a log cannot reveal any other.
    """
    if not isinstance(source, str | os.PathLike):
        return None
    returns = run_sums(np.abs(log.reward), log.offsets)
    signed_alike = not (log.reward > 0).any() if log.is_cost else not (log.reward < 0).any()
    if not question.return_limits(log) and signed_alike and np.isin(returns, (0, 1)).all():
        options = options | {"return_range": [0, 1]}
    ranged = options["return_range"] or question.return_limits(log)
    if (chosen := _job(log, question, bool(ranged))) is None:
        return None
    job, last = chosen
    path = os.fspath(source)
    words = ["armor", job, f"./{path}" if path[:1] == "-" else path]
    defaults = recorded(Reading(), Question())
    for name, value in options.items():
        if value != defaults[name]:
            words += _option(name, value)
    return shlex.join(words + last)


def _job(log: Log, question: Question, ranged: bool) -> tuple[str, list[str]] | None:
    """The job and its last options, or None if the log's design rules out every one."""
    job, last = "improve", ["--out", "verdict"]
    if log.continuous_action is not None and log.propensity is None:
        last = ["--search", "neural", *last]
    elif is_transitions(log):
        if not (question.gamma < 1 and question.reward_range):
            return None
        last = ["--markov", *last]
    elif log.propensity is None:
        last = ["--approximate", *last]
    elif not ranged:
        job, last = "evaluate", ["--policy", "logged"]
    if moving_target(log, log.logger):
        if not log.design.in_time_order:
            return None
        last = ["--baseline", "logged", *last]
    return job, last


def _option(name: str, value: Any) -> list[str]:
    option = f"--{name.replace('_', '-')}"
    if value is True:
        return [option]
    if name.endswith("_range"):
        return [option, *map(label_of, value)]
    if isinstance(value, list) and name not in ("where", "recode"):
        value = ",".join(value)
    texts = value if isinstance(value, list) else [str(value)]
    return [
        word
        for text in texts
        for word in ([f"{option}={text}"] if text[:1] == "-" else [option, text])
    ]
