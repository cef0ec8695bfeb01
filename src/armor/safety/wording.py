"""Assumptions in plain words."""

from armor.logs.log import Log
from armor.logs.question import Question

TRUE_PROPENSITIES = (
    "The propensities are the true chances with which the logged actions were chosen."
)
NO_CONFOUNDER = (
    "Nothing outside the state columns moved both the action and its outcome. "
    "No test can check this."
)
MARKOV = (
    "The state columns hold all that matters for what comes next (they are a Markov state), and "
    "nothing outside them moved both the action and its outcome. No test can check this."
)
SUPPORT = "Every action that either policy takes had some chance of being logged in that state."
LARGE_SAMPLE = (
    "The log is large enough to show every outcome that matters. "
    "The bound is approximate, and a loss too rare to appear in the log is not covered."
)


def return_range(log: Log, question: Question) -> str:
    low, high = question.required_limits(log)
    low, high = (-high, -low) if log.is_cost else (low, high)
    total = "" if log.one_step else "total "
    return (
        f"An episode's {total}{log.reward_column} always lies between {low + 0:g} and {high + 0:g}, "
        "under any policy."
    )


def general(log: Log) -> tuple[str, ...]:
    """What every test assumes."""
    unit = "Clusters" if log.max_cluster_size else "Rows" if log.one_step else "Episodes"
    lines = [
        f"{unit} are independent, and the state columns were known before each action.",
        "The world does not drift: future episodes arise as the logged ones did.",
        "This is the only run on this log. Each other seed or setting that you try risks δ again.",
    ]
    return tuple(lines)
