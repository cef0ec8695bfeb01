"""Assumptions in plain words."""

from collections.abc import Mapping

import numpy as np

from armor.logs.gaps import unfinished
from armor.logs.log import Log
from armor.logs.question import Question
from armor.policies.base import DEFER, Policy
from armor.tables.labels import KeyIndex

TRUE_PROPENSITIES = (
    "The propensities are the true chances with which the logged actions were chosen."
)
NO_CONFOUNDER = (
    "Nothing outside the state columns, and any given to --adjust, moved both the action and its "
    "outcome. No test can check this."
)
MARKOV = (
    "The state columns hold all that matters for what comes next (they are a Markov state), and "
    "nothing outside them moved both the action and its outcome. No test can check this."
)
SUPPORT = (
    "An action that the logger takes in a state, or in similar ones, could have been logged in any "
    "episode there. Of any other action, the worst is assumed."
)
LARGE_SAMPLE = (
    "The log is large enough to show every outcome that matters. "
    "The bound is approximate, and a loss too rare to appear in the log is not covered."
)
REQUIRED_VALUE = "the value you require"
PLAN = "`armor plan` sizes the next experiment."
_IN_TIME_ORDER = (
    "The logger may have learned, so earlier episodes trained and later ones tested. The bound is "
    "on the mean gain over the test period, however it drifted; the future may differ."
)
_NO_DRIFT = "Future episodes arise as the logged ones did, taken over the whole log."
_NO_CARRY_OVER = (
    "Within a cluster, one episode's actions do not affect the others. If they do, as with one "
    "customer's visits, make the cluster the episode."
)
_ALSO_KNOWN = "These columns were also known before each action: {}."
_TIME = "The column {} says when each episode began, and was fixed before its first action."
_ONE_RUN = (
    "This is the only run on this log: each other seed or setting that you try risks δ again. "
    "No look at the results decided when the log ended."
)
_BASELINES = {
    "logged": "The baseline is the logger's mean over the tested episodes, not what it does today.",
    "estimated": "The promise is relative to the policy estimated from the log, which may differ "
    "from the one that you run.",
}


def true_propensities(log: Log) -> str:
    if log.continuous_action is not None:
        return "The propensities are the true densities from which the actions were drawn."
    if least := log.min_propensity:
        return f"{TRUE_PROPENSITIES} Every open action had a chance of {least:.3g} or more."
    return TRUE_PROPENSITIES


def of_unfinished(log: Log, question: Question) -> list[str]:
    if (cut := unfinished(log, question)) is None:
        return []
    lengths = np.unique(log.lengths[cut])
    limited = len(lengths) == 1 and lengths[0] == log.lengths.max()
    cure = f"If {lengths[0]} steps is the limit, add --horizon {lengths[0]}"
    return [
        f"{cut.mean():.1%} of the episodes were cut off, and each counts as the worst for the "
        f"new policy. {cure if limited else 'If they were still running, add --wait'}."
    ]


def return_range(log: Log, question: Question) -> str:
    low, high = question.required_limits(log)
    low, high = (-high, -low) if log.is_cost else (low, high)
    total = "" if log.one_step else "total "
    outcome = f"{log.money.words}," if log.money else log.reward_column
    return (
        f"An episode's {total}{outcome} always lies between {low + 0:g} and "
        f"{high + 0:g}, under any policy."
    )


def of_a_split(log: Log) -> list[str]:
    unit = "Clusters" if log.max_cluster_size else "Rows" if log.one_step else "Episodes"
    return [
        f"{unit} are independent, and the state columns were known before each action.",
        *([_ALSO_KNOWN.format(", ".join(log.adjust.names))] if log.adjust else []),
        _IN_TIME_ORDER if log.design.in_time_order else _NO_DRIFT,
        *of_clusters(log),
        *(
            [_TIME.format(log.settings.get("time", "the time"))]
            if "time" in log.settings and log.time is not None
            else []
        ),
    ]


def of_clusters(log: Log) -> list[str]:
    return [_NO_CARRY_OVER] if (log.max_cluster_size or 1) > 1 else []


def of_given_policies(log: Log, policies: Mapping[str, Policy]) -> list[str]:
    """`policies` are those that the user gave, by their roles."""
    lines = [f"The {' and the '.join(policies)} owed nothing to this log."] if policies else []
    read = (name for policy in policies.values() for name in policy.columns)
    if others := [name for name in dict.fromkeys(read) if name not in log.state.columns]:
        lines.append(_ALSO_KNOWN.format(", ".join(others)))
    return [*lines, *(line for role in policies.items() for line in of_unlogged(log, *role))]


def of_unlogged(log: Log, role: str, policy: Policy) -> list[str]:
    """Names a policy's actions that the log never shows, since they may be slips."""
    logged = KeyIndex(
        [DEFER, *(log.actions[action] for action in np.unique(log.action) if log.actions)]
    )
    if not (names := ["+".join(key) for key in policy.keys if logged.find(key) < 0]):
        return []
    listed = ", ".join(names[:5]) + ", and others" * (len(names) > 5)
    return [
        f"The {role} has actions that were never logged, and of them nothing is known: {listed}."
    ]


def of_the_run(log: Log, baseline: object) -> list[str]:
    special = _BASELINES.get(baseline) if isinstance(baseline, str) else None
    return [*log.settings.get("notes", ()), *([special] if special else []), _ONE_RUN]
