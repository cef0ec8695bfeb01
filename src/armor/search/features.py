"""What searches over features regress: the state columns, and a noisy view of each advantage."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from armor.kernel.arrays import Floats, Ints
from armor.policies.linear import Feature, features_of
from armor.search.task import Task
from armor.tables.columns import Rows

_MOST_VALUES = 4_000_000  # in a matrix; beyond it, steps are thinned evenly
_LARGEST_CORRECTION = 20


@dataclass(frozen=True, eq=False)
class Regression:
    rows: Rows
    steps: Ints  # those of the task's log that are used
    features: tuple[Feature, ...]
    shares: Floats  # of the log's actions
    targets: Floats  # steps × actions, with mean √share × advantage and like noise in each column
    noise: float  # the variance of one target

    @classmethod
    def of(cls, task: Task) -> Regression:
        log, features = task.log, features_of(task.log.state)
        width = max(len(features), len(log.actions))
        steps = np.arange(0, log.steps, 1 + log.steps * width // _MOST_VALUES)
        action, surplus = log.action[steps], task.surplus[steps]
        shares = np.bincount(action, minlength=len(log.actions)) / len(steps)
        if log.propensity is not None:
            surplus = surplus * np.minimum(
                shares[action] / log.propensity[steps], _LARGEST_CORRECTION
            )
        taken = np.arange(len(shares)) == action[:, None]
        targets = surplus[:, None] * (taken - shares) / np.sqrt(np.maximum(shares, 1e-300))
        noise = float(np.mean(surplus**2))
        return cls(log.state.take(steps), steps, features, shares, targets, noise)
