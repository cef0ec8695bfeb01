"""Milder forms of a given candidate, for when the log cannot judge the candidate itself."""

from math import expm1, log

import numpy as np

from armor.estimators.weights import is_testable, step_ratios
from armor.inference.finding import Candidate
from armor.policies.base import DEFER, Policy
from armor.policies.continuous import JitteredController
from armor.policies.controller import Controller
from armor.policies.layered import laid_over
from armor.policies.table import everywhere
from armor.search.continuous import noises
from armor.search.task import Task

_SHARES = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.75, 0.9)
_MILDEST = 0.6  # the logarithm of the weights' mean square; milder ones gain too little to show
_AMPLE = 1000  # effective episodes


def mixtures(candidate: Candidate, task: Task) -> list[Candidate]:
    """What to test in turn, from mild to bold: often just the candidate.

    Over several steps a mixture with the baseline has far steadier weights. In one step it would
    shrink the gain and its error alike. Continuous actions get noise if they have none.
    """
    policy = candidate.policy
    if isinstance(policy, Controller):
        if is_testable(task.log, policy):
            return [candidate]
        jittered = (
            JitteredController(rule=policy, own_columns=policy.columns, **noise)
            for noise in noises(task)
        )
        return [Candidate(f"{candidate.name}, {each.noise_words}", each) for each in jittered]
    if task.log.steps == task.log.episodes or task.log.propensity is None:
        return [candidate]
    new, old = (step_ratios(task.log, each) for each in (policy, task.baseline))
    length = task.log.steps / task.log.episodes

    def distance(share: float) -> float:
        return length * log(1 + np.mean((share * new + (1 - share) * old - 1) ** 2))

    # Weights that add up their variance over the steps, and do not multiply it, lose nothing.
    variance, unmultiplied = expm1(min(distance(1), 100)), length * expm1(distance(1) / length)
    if variance <= 2 * unmultiplied or task.test_episodes / (1 + variance) >= _AMPLE:
        return [candidate]
    mild = [share for share in _SHARES if distance(share) <= distance(0) + _MILDEST]
    return [
        *(
            Candidate(
                f"{candidate.name} in {share:.0%} of decisions, and the baseline in the rest",
                mixture(policy, task.baseline, share),
            )
            for share in _SHARES[max(len(mild) - 1, 0) :]
        ),
        candidate,
    ]


def mixture(policy: Policy, baseline: Policy, share: float) -> Policy:
    """At each step, `policy` decides with probability `share`, and otherwise `baseline` does."""
    partly = everywhere(policy.action_columns, {DEFER: 1 - share}, fallback=policy)
    return partly if baseline.keys == (DEFER,) else laid_over(partly, baseline)
