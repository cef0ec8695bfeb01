"""The bound that both approximate tests use."""

from math import hypot, log
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from armor.inference.evidence import Evidence
from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.logs.question import Question

_FEWEST_UNITS = 30


class Scatter(NamedTuple):
    """The sum of the units' squared influences, and their number."""

    squares: float
    units: int


def likely_limits(part: Log, question: Question) -> tuple[float, float]:
    """The declared range of returns, or else the one seen."""
    returns = question.returns(part)
    return question.return_limits(part) or (float(returns.min()), float(returns.max()))


def large_sample_evidence(
    gain: float,
    influence: Floats | Scatter,
    *,
    worst_pull: float,
    width: float,
    caveat: str,
    blind_loss: float = 0.0,
    hidden_variance: float = 0.0,
    effective_episodes: float | None = None,
    largest_weight: float | None = None,
) -> Evidence:
    """A t bound from each unit's influence on the gain, widened for a loss that went unseen.

    An event absent from a sample may still have an expected count of ln(1/δ), so the bound allows
    for that many episodes, each as harmful as `worst_pull`. It also takes off `blind_loss`, the
    most that could be lost through actions without support.
    """
    whole = isinstance(influence, Scatter)
    squares, units = influence if whole else (np.dot(influence, influence), len(influence))
    error = float(np.sqrt(squares * units / max(units - 1, 1) + hidden_variance))
    if units < _FEWEST_UNITS:
        caveat = f"a large-sample bound needs at least {_FEWEST_UNITS} independent test units"
    elif width == 0:
        caveat = "every episode had the same return, so losses are too rare to judge"

    def lower_bound(delta: float) -> float:
        if caveat:
            return -np.inf
        return gain - blind_loss - hypot(stdtrit(units - 1, delta) * error, log(delta) * worst_pull)

    return Evidence(
        gain=gain,
        standard_error=error,
        lower_bound=lower_bound,
        worst_pull=worst_pull,
        effective_episodes=effective_episodes,
        largest_weight=largest_weight,
        caveat=caveat,
    )
