"""The part of a return that each step secures, which needs only the weight up to that step."""

import numpy as np

from armor.kernel.arrays import Floats, run_accumulate, run_previous
from armor.logs.log import Log
from armor.logs.question import Question


def secured(log: Log, question: Question, returns: Floats) -> tuple[Floats, Floats] | None:
    """After each step, the least that the scaled return G could yet be; and likewise 1 − G.

    Neither ever falls. None unless each reward has declared limits and is known at its own step.
    """
    limits, steps, gamma = question.reward_limits(log), question.steps(log), question.gamma
    late = log.design.whole_returns or log.settings.get("missing_reward") == "worst"
    if not limits or steps == 1 or late:
        return None
    if gamma < 1:
        left = (gamma * question.discounts(log) - (gamma**steps if steps else 0)) / (1 - gamma)
    else:
        left = (steps or 1e300) - 1 - log.step.astype(np.float64)
    (low, high), last = question.required_limits(log), log.offsets[1:] - 1
    earned = run_accumulate(np.add, question.discounted(log), log.offsets)
    least = np.clip((earned + min(limits[0], 0) * left - low) / (high - low), 0, 1)
    most = np.clip((earned + max(limits[1], 0) * left - low) / (high - low), 0, 1)
    least[last] = most[last] = returns
    return least, 1 - most


def still_to_come(forecast: Floats, secured: Floats, log: Log) -> Floats:
    """A forecast of the whole, less what was secured before each step."""
    return forecast - run_previous(secured, log.offsets, 0)
