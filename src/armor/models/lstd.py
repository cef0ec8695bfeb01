"""A policy's value from single steps, by least-squares temporal differences in a linear basis.

Each action is reweighted by its own ratio, and the states by the basis's estimate of how much more
often the policy meets them. This is double reinforcement learning (Kallus and Uehara, 2020): its
bias is the product of the errors in the values and in those occupancies.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from armor.kernel.arrays import Floats, run_sums
from armor.logs.log import Log
from armor.logs.orders import steps_by_time

_CHUNK = 20_000  # steps
_SINGULAR = 0.01  # over the longest episode, in the equations' smallest singular value
_MOST_UNEVEN = 15  # the occupancies' mean square, over the logger's
_MOST_EXTRAPOLATED = 0.5


class SingularError(ArithmeticError):
    """The log does not determine the values."""


@dataclass(frozen=True, eq=False)
class Equations:
    """At the values' weights w, the mean of φ × (`reward` + `ratio` × (γφ' − φ)·w) is 0."""

    log: Log
    gamma: float
    functions: np.ndarray  # steps × orthonormal functions φ
    ratio: Floats
    reward: Floats  # already reweighted
    matrix: Floats

    @classmethod
    def of(
        cls, log: Log, gamma: float, functions: np.ndarray, ratio: Floats, reward: Floats
    ) -> Equations:
        matrix, onward = np.zeros((functions.shape[1],) * 2), _onward(log, gamma).astype("f4")
        for start in range(0, log.steps, _CHUNK):
            steps = np.arange(start, min(start + _CHUNK, log.steps))
            now = functions[start : start + _CHUNK]
            change = now - onward[steps, None] * functions.take(steps + 1, axis=0, mode="wrap")
            matrix += now.T @ (ratio[steps, None].astype("f4") * change)
        return cls(log, gamma, functions, ratio, reward, matrix / log.steps)

    def solve(self, size: int) -> Solution:
        """In the first `size` functions."""
        log, functions, matrix = self.log, self.functions[:, :size], self.matrix[:size, :size]
        finite = np.isfinite(matrix).all()
        if (
            not finite
            or np.linalg.svd(matrix, compute_uv=False)[-1] < _SINGULAR / log.lengths.max()
        ):
            raise SingularError
        inverse, first = np.linalg.inv(matrix).astype(np.float64), log.offsets[:-1]
        values = _times(functions, inverse @ _times(functions.T, self.reward) / log.steps)
        start = functions[first].sum(axis=0, dtype=np.float64) / log.steps
        occupancy = _times(functions, inverse.T @ start)
        ahead = _onward(log, self.gamma) * np.roll(values, -1)
        residual = self.reward + self.ratio * (ahead - values)
        scores = values[first] + run_sums(occupancy * residual, log.offsets)
        return Solution(self, functions, inverse, values, occupancy, residual, scores)


@dataclass(frozen=True, eq=False)
class Solution:
    equations: Equations
    functions: np.ndarray
    inverse: Floats
    values: Floats  # of each step's state
    occupancy: Floats  # of each step's state, over the logger's; discounted
    residual: Floats  # of each step's Bellman equation
    scores: Floats  # by episode. Their mean is the value, and their spread gives its error

    @property
    def extrapolated(self) -> float:
        """The negative part of the occupancies, as a share of their total."""
        return float(-np.minimum(self.occupancy, 0).sum() / self._usual.sum())

    @property
    def is_supported(self) -> bool:
        """Whether the policy stays among the states that the log shows."""
        uneven = self.occupancy @ self.occupancy > _MOST_UNEVEN * self._usual @ self._usual
        return not (uneven or self.extrapolated > _MOST_EXTRAPOLATED)

    @property
    def _usual(self) -> Floats:
        return self.equations.gamma ** self.equations.log.step.astype(np.float64)

    def missed(self, excess: Floats, fade: float) -> Floats:
        """For the logger's solution: each episode's score for the later effects that it misses.

        `excess` is the weight that a policy adds to each step's action. If the values were right,
        no later residual could be foretold from it. Each step's delay counts `fade` times less.
        """
        log, gamma = self.equations.log, self.equations.gamma
        trace = np.zeros(log.steps)
        for steps in steps_by_time(log.offsets):
            if log.step[steps[0]]:
                trace[steps] = gamma * (fade * trace[steps - 1] + excess[steps - 1])
        # The values were fitted to these same residuals, which the last term allows for.
        slope = np.roll(_onward(log, gamma) * trace, 1) - trace
        fitted = _times(
            self.functions, self.inverse.T @ _times(self.functions.T, slope) / log.steps
        )
        return run_sums((trace + fitted) * self.residual, log.offsets)


def _onward(log: Log, gamma: float) -> Floats:
    """γ, or 0 at an episode's last step."""
    onward = np.full(log.steps, float(gamma))
    onward[log.offsets[1:] - 1] = 0
    return onward


def _times(functions: np.ndarray, vector: Floats) -> Floats:
    return (functions @ vector.astype("f4")).astype(np.float64)
