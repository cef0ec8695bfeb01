"""From a dial of boldness to a few well-spaced proposals."""

from collections.abc import Callable
from math import log, sqrt

from armor.arrays import Floats
from armor.search.cells import Cells
from armor.search.task import Proposal

# Over many steps, weights have a variance near exp(distance), so the far rungs lie close together.
DISTANCES = (0.12, 0.3, 0.55, 0.85, 1.25, 1.8, 2.6, 4, 6, 9, 14, 24, 45, 100, 300)
_WORTH_A_RUNG = 1.08  # times the expected gain of the rung before


def walk(
    cells: Cells, solve: Callable[[float], tuple[Floats, float]], distance_at_one: float
) -> list[Proposal]:
    """`solve` turns boldness into a table and its expected gain.

    While boldness is small, the distance from the baseline is about boldness² × `distance_at_one`.
    """
    if not distance_at_one > 0:
        return []
    proposals: list[Proposal] = []
    boldness, distance, power, best = 1 / sqrt(distance_at_one), 1.0, 2.0, 0.0
    for place, target in enumerate(DISTANCES):
        step = (target / distance) ** (1 / power)
        if place and step < 1.1:
            continue
        boldness *= step
        table, gain = solve(boldness)
        distance, before = max(cells.distance(table), 1e-12), distance
        if place:
            power = min(2.0, max(0.4, log(distance / before) / log(step)))
        if not gain > best * 1.005 or len(proposals) == cells.task.most_rungs:
            break
        if gain < best * _WORTH_A_RUNG and len(proposals) > 1:
            proposals.pop()
        proposals.append(Proposal(cells.policy(table), gain))
        best = gain
    return proposals
