"""What every value model shares: the policy on each step, and the walk back through time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from armor.kernel.arrays import Floats, Ints
from armor.logs.log import Log
from armor.logs.orders import steps_by_time
from armor.policies.base import Choices

CHUNK = 2**21  # numbers to hold at a time, where steps are multiplied by actions or features
_REACH = 10  # times the longest episode: the furthest that a model extrapolates

Valuer: TypeAlias = Callable[[Ints], tuple[Floats, Floats]]  # from steps to their q and v


@dataclass(frozen=True, eq=False)
class Acting:
    """A policy on a log's steps.

    Where it defers, the logged action stands in for the logger's choice, which is right on average.
    """

    cell: Ints
    table: Floats
    defer: Floats
    action: Ints

    @classmethod
    def of(cls, log: Log, choices: Choices) -> Acting:
        return cls(choices.cell, choices.over(log.actions), choices.defer, log.action)

    def values(self, q: Floats, steps: Ints) -> tuple[Floats, Floats]:
        """From these steps × actions, the logged action's value and the policy's mean value."""
        logged, cell = q[np.arange(len(steps)), self.action[steps]], self.cell[steps]
        mean = np.einsum("ij,ij->i", self.table.take(cell, axis=0), q)
        return logged, mean + self.defer[cell] * logged


def model_horizon(log: Log, declared: int | None) -> int:
    """How far a model looks ahead. Many episodes that end at the last step show a time limit."""
    longest = int(log.lengths.max())
    cut_off = log.truncated is not None and log.truncated.any()
    limited = np.count_nonzero(log.lengths == longest) >= min(3, log.episodes)
    return longest if declared is None or cut_off or limited else min(declared, _REACH * longest)


def values_by_time(
    log: Log, horizon: int, backups: Iterator[Valuer], width: int
) -> tuple[Floats, Floats]:
    """Each step's q and v, from a model's values with 1, 2, … steps to go.

    Backups may stop once they no longer change. `width` is what they hold for each step.
    """
    q, v = np.empty(log.steps), np.empty(log.steps)
    times, longest = steps_by_time(log.offsets, backwards=True), int(log.lengths.max())
    size = max(1, CHUNK // width)

    def fill(steps: Ints, valuer: Valuer) -> None:
        for start in range(0, len(steps), size):
            chunk = steps[start : start + size]
            q[chunk], v[chunk] = valuer(chunk)

    for time, valuer in zip(range(horizon - 1, -1, -1), backups, strict=False):
        if time < longest:
            fill(next(times), valuer)
    if earlier := list(times):
        fill(np.concatenate(earlier), valuer)
    return q, v
