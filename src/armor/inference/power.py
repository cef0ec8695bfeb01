"""How far below the gain a bound will lie, and how many episodes bring it above the bar."""

from math import ceil, floor, hypot, log, log10, sqrt
from statistics import NormalDist

_MOST_GROWTH = 100  # an estimate so near the bar is too noisy to plan by


def predicted_margin(
    standard_error: float, worst_pull: float, delta: float, *, drifting: bool = False
) -> float:
    errors = sqrt(2 * log(2 / delta)) if drifting else -NormalDist().inv_cdf(delta)
    return hypot(errors * standard_error, log(1 / delta) * worst_pull)


def episodes_needed(
    episodes: int, gap: float, margin: float, standard_error: float, power: float = 0.8
) -> int | None:
    """For a gain that truly lies `gap` above the bar, given a log's size, margin and error.

    It has two significant figures, and is None where no sensible number would do.
    """
    reach = margin + NormalDist().inv_cdf(power) * standard_error
    if not 0 < reach < gap * sqrt(_MOST_GROWTH):
        return None
    needed = max(episodes * (reach / gap) ** 2, 1)
    unit = 10 ** max(floor(log10(needed)) - 1, 0)
    return int(ceil(needed / unit) * unit)
