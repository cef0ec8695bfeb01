"""What searches over features regress: the state columns, and a noisy view of each advantage."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from armor.arrays import Floats, Ints
from armor.policies.linear import Feature
from armor.search.task import Task
from armor.tables.columns import Rows
from armor.tables.labels import MISSING

_MOST_LABELS = 30  # of a text column; rarer ones are not told apart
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
        log, features = task.log, _features(task.log.state)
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


def _features(rows: Rows) -> tuple[Feature, ...]:
    features = []
    for name, column in rows.columns.items():
        if (numbers := column.numbers) is None or np.isinf(numbers).any():
            codes, labels = column.labels
            counts = np.bincount(codes)
            common = np.argsort(-counts, kind="stable")[
                : min(_MOST_LABELS, np.count_nonzero(counts))
            ]
            features += [Feature(name, labels[code]) for code in common if len(common) > 1]
            continue
        present = numbers[~np.isnan(numbers)]
        if len(present) and present.min() < present.max():
            features.append(Feature(name, None, float(present.mean()), float(present.std())))
        if 0 < len(present) < len(numbers):
            features.append(Feature(name, MISSING))
    return tuple(features)
