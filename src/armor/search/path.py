"""From a dial of boldness to a few well-spaced proposals."""

from collections.abc import Callable
from math import log, sqrt
from typing import Protocol, TypeAlias

from armor.kernel.arrays import Floats
from armor.search import tuning
from armor.search.cells import Cells
from armor.search.task import Proposal, Task

Solution: TypeAlias = tuple[Floats, float]  # a table, and its expected gain

_LEVELLED_OFF = 1.005
_LONGEST_STEP = 2.0
_MOST_STEPS = 24


class Space(Protocol):
    """The states in which a table gives each action's probability."""

    @property
    def task(self) -> Task: ...

    def distance(self, table: Floats) -> float: ...


def walk(
    space: Space, solve: Callable[[float], Solution], distance_at_one: float
) -> list[Solution]:
    """`solve` takes a boldness."""
    return [solution for _, solution in waypoints(space, solve, distance_at_one)]


def waypoints(
    space: Space, solve: Callable[[float], Solution], distance_at_one: float
) -> list[tuple[float, Solution]]:
    """Each solution with its boldness.

    While boldness is small, the distance from the baseline is about boldness² × `distance_at_one`.
    """
    if not distance_at_one > 0:
        return []
    solutions: list[tuple[float, Solution]] = []
    boldness, step, before = sqrt(tuning.DISTANCES[0] / distance_at_one), 1.0, 0.0
    for _ in range(_MOST_STEPS):
        table, gain = solve(boldness)
        gains = [earlier for _, (_, earlier) in solutions]
        if not gain > (gains[-1] * _LEVELLED_OFF if solutions else 0):
            break
        if len(solutions) > 1 and gains[-1] < gains[-2] * tuning.WORTH_A_CANDIDATE:
            solutions.pop()
        solutions.append((boldness, (table, gain)))
        if len(solutions) == space.task.most_proposals:
            break
        distance = max(space.distance(table), 1e-12)
        power = min(2.0, max(0.4, log(distance / before) / log(step))) if before else 2.0
        target = next((far for far in tuning.DISTANCES if far > 1.2 * distance), 4 * distance)
        step, before = min((target / distance) ** (1 / power), _LONGEST_STEP), distance
        boldness *= step
    return solutions


def proposals(cells: Cells, solutions: list[Solution]) -> list[Proposal]:
    return [Proposal(cells.policy(table), gain) for table, gain in solutions]
