"""From a dial of boldness to a few well-spaced proposals."""

from collections.abc import Callable
from math import log, sqrt
from typing import TypeAlias

from armor.kernel.arrays import Floats
from armor.search.cells import Cells
from armor.search.task import Proposal

Rung: TypeAlias = tuple[Floats, float]  # a table, and its expected gain

# Over many steps, weights have a variance near exp(distance), so the far rungs lie close together.
DISTANCES = (0.12, 0.3, 0.55, 0.85, 1.25, 1.8, 2.6, 4, 6, 9, 14, 24)
_WORTH_A_RUNG = 1.1  # times the expected gain of the rung before
_LEVELLED_OFF = 1.005
_LONGEST_STEP = 2.0
_MOST_STEPS = 24


def walk(cells: Cells, solve: Callable[[float], Rung], distance_at_one: float) -> list[Rung]:
    """`solve` turns boldness into a rung.

    While boldness is small, the distance from the baseline is about boldness² × `distance_at_one`.
    """
    if not distance_at_one > 0:
        return []
    rungs: list[Rung] = []
    boldness, step, before = sqrt(DISTANCES[0] / distance_at_one), 1.0, 0.0
    for _ in range(_MOST_STEPS):
        table, gain = solve(boldness)
        if not gain > (rungs[-1][1] * _LEVELLED_OFF if rungs else 0):
            break
        if len(rungs) > 1 and rungs[-1][1] < rungs[-2][1] * _WORTH_A_RUNG:
            rungs.pop()
        rungs.append((table, gain))
        if len(rungs) == cells.task.most_rungs:
            break
        distance = max(cells.distance(table), 1e-12)
        power = min(2.0, max(0.4, log(distance / before) / log(step))) if before else 2.0
        target = next((far for far in DISTANCES if far > 1.2 * distance), 4 * distance)
        step, before = min((target / distance) ** (1 / power), _LONGEST_STEP), distance
        boldness *= step
    return rungs


def proposals(cells: Cells, rungs: list[Rung]) -> list[Proposal]:
    return [Proposal(cells.policy(table), gain) for table, gain in rungs]
