"""From a dial of boldness to a few well-spaced proposals."""

from collections.abc import Callable
from math import log, sqrt
from typing import Protocol, TypeAlias

from armor.kernel.arrays import Floats
from armor.search import tuning
from armor.search.cells import Cells
from armor.search.task import Proposal, Task

Rung: TypeAlias = tuple[Floats, float]  # a table, and its expected gain

_LEVELLED_OFF = 1.005
_LONGEST_STEP = 2.0
_MOST_STEPS = 24


class Space(Protocol):
    """The states in which a table gives each action's probability."""

    @property
    def task(self) -> Task: ...

    def distance(self, table: Floats) -> float: ...


def walk(space: Space, solve: Callable[[float], Rung], distance_at_one: float) -> list[Rung]:
    """`solve` turns boldness into a rung."""
    return [rung for _, rung in waypoints(space, solve, distance_at_one)]


def waypoints(
    space: Space, solve: Callable[[float], Rung], distance_at_one: float
) -> list[tuple[float, Rung]]:
    """Each rung with its boldness.

    While boldness is small, the distance from the baseline is about boldness² × `distance_at_one`.
    """
    if not distance_at_one > 0:
        return []
    rungs: list[tuple[float, Rung]] = []
    boldness, step, before = sqrt(tuning.DISTANCES[0] / distance_at_one), 1.0, 0.0
    for _ in range(_MOST_STEPS):
        table, gain = solve(boldness)
        gains = [earlier for _, (_, earlier) in rungs]
        if not gain > (gains[-1] * _LEVELLED_OFF if rungs else 0):
            break
        if len(rungs) > 1 and gains[-1] < gains[-2] * tuning.WORTH_A_CANDIDATE:
            rungs.pop()
        rungs.append((boldness, (table, gain)))
        if len(rungs) == space.task.most_rungs:
            break
        distance = max(space.distance(table), 1e-12)
        power = min(2.0, max(0.4, log(distance / before) / log(step))) if before else 2.0
        target = next((far for far in tuning.DISTANCES if far > 1.2 * distance), 4 * distance)
        step, before = min((target / distance) ** (1 / power), _LONGEST_STEP), distance
        boldness *= step
    return rungs


def proposals(cells: Cells, rungs: list[Rung]) -> list[Proposal]:
    return [Proposal(cells.policy(table), gain) for table, gain in rungs]
