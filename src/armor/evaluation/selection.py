"""Which of several policies is best, if the log can tell (Doroudi, Thomas and Brunskill, 2017).

Picking the highest estimate is neither safe nor fair: importance sampling usually favours whichever
policy the logger resembled.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log, sqrt

import numpy as np

from armor import progress
from armor.estimators.support import diagnostics, largest_weight
from armor.estimators.target import Target
from armor.estimators.trace import UndefinedError
from armor.evaluation.intervals import Bounder


@dataclass(frozen=True)
class Choice:
    name: str | None  # None if the log cannot tell
    reason: str


def safe_choice(
    targets: Sequence[Target], leader: Target, bounder: Bounder, delta: float
) -> Choice:
    """Chooses a policy that is not the best with probability at most `delta`.

    To do so it must wrongly prove that some other policy beats the best one. There are only
    K − 1 such claims, so the data may pick the leader freely.
    """
    others = [target for target in targets if target is not leader]
    for other in progress.track(others, "Comparing policies"):
        try:
            proven = bounder.gain(leader, other, delta / len(others)) > 0
        except UndefinedError:
            proven = False
        if not proven:
            return Choice(None, f"The log cannot tell whether {leader.name} beats {other.name}.")
    return Choice(leader.name, f"{leader.name} is better than each of the others.")


def fair_choice(targets: Sequence[Target], gap: float, delta: float) -> Choice:
    """If the best leads by `gap` or more, chooses another with probability at most `delta`.

    Whether it answers at all does not depend on the rewards, so it favours no policy.
    """
    prepared, units = targets[0].prepared, len(targets[0].prepared.units)
    low, high = prepared.question.required_limits(prepared.log)
    for target in targets:
        found = diagnostics(target)
        if found.unsupported or not found.support_known:
            return Choice(None, f"The logger is not known to take every action of {target.name}.")
    reach = (high - low) * sum(sorted(map(largest_weight, targets))[-2:])
    reach *= prepared.log.max_cluster_size or 1
    resolution = reach * sqrt(log((len(targets) - 1) / delta) / (2 * units))
    if resolution > gap:
        return Choice(None, f"This log can compare fairly only across a gap of {resolution:.3g}.")
    scores = [target.trace.weights.final @ (target.trace.returns - low) for target in targets]
    name = targets[int(np.argmax(scores))].name
    return Choice(name, f"{name} is the best, if any policy leads by {gap:g}.")
