"""Which of several policies is best, if the log can tell (Doroudi, Thomas and Brunskill, 2017).

Picking the highest estimate is neither safe nor fair: importance sampling usually favours whichever
policy the logger resembled.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log, sqrt

import numpy as np

from armor import progress
from armor.estimators.case import Case
from armor.estimators.support import diagnostics, largest_weight
from armor.estimators.trace import UndefinedError
from armor.safety.intervals import Bounder


@dataclass(frozen=True)
class Choice:
    name: str | None  # None if the log cannot tell
    reason: str


def safe_choice(cases: Sequence[Case], leader: Case, bounder: Bounder, delta: float) -> Choice:
    """Chooses a policy that is not the best with probability at most `delta`.

    To do so it must wrongly prove that some other policy beats the best one. There are only
    K − 1 such claims, so the data may pick the leader freely.
    """
    others = [case for case in cases if case is not leader]
    for other in progress.track(others, "Comparing policies"):
        try:
            proven = bounder.gain(leader, other, delta / len(others)) > 0
        except UndefinedError:
            proven = False
        if not proven:
            return Choice(None, f"The log cannot tell whether {leader.name} beats {other.name}.")
    return Choice(leader.name, f"{leader.name} is better than each of the others.")


def fair_choice(cases: Sequence[Case], gap: float, delta: float) -> Choice:
    """If the best leads by `gap` or more, chooses another with probability at most `delta`.

    Whether it answers at all does not depend on the rewards, so it favours no policy.
    """
    study, units = cases[0].study, len(cases[0].study.units)
    low, high = study.question.required_limits(study.log)
    for case in cases:
        found = diagnostics(case)
        if found.unsupported or not found.support_known:
            return Choice(None, f"The logger is not known to take every action of {case.name}.")
    reach = (high - low) * sum(sorted(map(largest_weight, cases))[-2:])
    reach *= study.log.max_cluster_size or 1
    resolution = reach * sqrt(log((len(cases) - 1) / delta) / (2 * units))
    if resolution > gap:
        return Choice(None, f"This log can compare fairly only across a gap of {resolution:.3g}.")
    scores = [case.trace.weights.final @ (case.trace.returns - low) for case in cases]
    name = cases[int(np.argmax(scores))].name
    return Choice(name, f"{name} is the best, if any policy leads by {gap:g}.")
