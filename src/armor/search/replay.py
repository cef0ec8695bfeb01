"""ARMOR's search, aimed at what replay can pass.

A rider whose queue runs dry costs a whole return, so a candidate may ask for an action only as
often as the test part will supply it. Fewer riders allow a bolder policy, and give a noisier test.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from armor.inference.replay import ReplayTest
from armor.kernel.arrays import Floats
from armor.models.supply import FEWEST_RIDERS, Demand
from armor.policies.amendment import amendment
from armor.policies.base import DEFER, Policy
from armor.search.armor import Game
from armor.search.cells import Cells
from armor.search.task import Task

_FEWER = 0.65  # riders, from one policy on the path to the next
_STEPS = (1, 0.6, 0.4)  # of policy iteration, for each number of riders
_HALVINGS = 5
_RISKS = (1e-4, 0.2)  # the least and the most chance of a dry queue that is worth weighing
_GUARD_WEIGHTS = (0, 0.3, 0.7, 1.5, 3, 8)  # against the reward, each in its standard deviations
_WORTH_A_TEST = 1.02  # times the expected gain of the candidate before
_SAFE = 2.2  # margins
_MOST_CANDIDATES = 4


@dataclass(frozen=True, eq=False)
class Point:
    """A policy on the path, with what the training part expects of it."""

    table: Floats
    gain: float
    room: float  # by how many margins it will pass its hardest claim


class ReplaySearch:
    """`tests` has one test for each claim, the reward's first."""

    def __init__(self, task: Task, tests: Sequence[ReplayTest]) -> None:
        self.tests, self.supply = tests, tests[0].supply
        tasks = [
            replace(task, log=t.train, question=t.claim.question, more=None) for t in tests[1:]
        ]
        self.games = [Game(Cells.of_states(each), markov=True) for each in (task, *tasks)]
        paths = [self._path(weight) for weight in _GUARD_WEIGHTS[: None if tasks else 1]]
        self.points = max(map(_ladder, paths), key=_promise)

    @property
    def room(self) -> float:
        """That of the mildest policy with most of the gain."""
        enough = 0.9 * max((point.gain for point in self.points), default=0)
        return next((point.room for point in self.points if point.gain >= enough), 0)

    @property
    def is_sure(self) -> bool:
        """Whether even the best policy on the path is safe to pass."""
        return self.points[-1].room >= _SAFE

    @property
    def policies(self) -> list[Policy]:
        """The mildest first."""
        cells = self.games[0].cells
        return [_policy(cells, p.table, self.supply.logger[: cells.count]) for p in self.points]

    def _path(self, weight: float) -> list[Point]:
        """The best policies for ever fewer riders, with the guardrails added to the reward."""
        supply, known, points = self.supply, self.games[0].cells.count, list[Point]()
        weights = [
            1,
            *(weight * supply.spread / (t.supply.spread or np.inf) for t in self.tests[1:]),
        ]
        cost = sum(
            w * test.supply.shortfalls[0] for w, test in zip(weights, self.tests, strict=True)
        )
        demand, riders = supply.demand(supply.rival), supply.most_riders * _FEWER**3
        while riders >= FEWEST_RIDERS or not points:
            table = demand.table.copy()
            for step in _STEPS:
                q = -cost * supply.scarcity
                for own, game in zip(weights, self.games, strict=True):
                    q[:known] += own * game.shrunk(
                        game.fitted.action_values(game.acting(table[:known]))
                    )
                best = _filled(q, supply.caps(demand, riders), cost)
                table[:known] += step * (best - table)[:known]
                demand = supply.demand(table, None if step == _STEPS[-1] else demand)
            points.append(point := self._point(demand))
            levelled = len(points) > 2 and 0 < point.gain < _WORTH_A_TEST * points[-2].gain
            if levelled or point.room < min(0.7 * max(each.room for each in points), 0.9) > 0:
                break
            riders *= _FEWER
        return points

    def _point(self, demand: Demand) -> Point:
        table, gains, rooms = demand.table[: self.games[0].cells.count], [], []
        for game, test in zip(self.games, self.tests, strict=True):
            claim, usual = test.claim, float(game.fitted.start @ game.values)
            value = game.fitted.value(game.acting(table))
            riders = test.supply.riders(demand, claim.question.delta)
            bar = claim.required + (usual if claim.benchmark is None else claim.benchmark)
            rooms.append((value - bar) / test.supply.margin(demand, riders, claim.question.delta))
            gains.append(value - usual)
        return Point(table, gains[0], min(rooms))


def _ladder(path: list[Point]) -> list[Point]:
    """From the boldest policy that is safe to pass, or about the likeliest to, to the best."""
    most = max(point.room for point in path)
    likely = [point for point in path if point.room >= min(_SAFE, most - 0.03 * abs(most))]
    ladder = [max(likely, key=lambda point: point.gain)]
    for point in path[path.index(ladder[0]) + 1 :]:
        if point.gain > ladder[-1].gain + (_WORTH_A_TEST - 1) * abs(ladder[-1].gain):
            ladder.append(point)
    return ladder[:_MOST_CANDIDATES]


def _promise(ladder: list[Point]) -> tuple[float, float]:
    return min(ladder[0].room, 1.5), ladder[0].gain


def _filled(advantage: Floats, cap: Callable[[Floats], Floats], cost: float) -> Floats:
    """In each state, the best actions first, each until a dry queue would cost what it gains."""
    order = np.argsort(-advantage, axis=1, kind="stable")
    low, high = advantage.min(axis=1, keepdims=True), advantage.max(axis=1, keepdims=True)

    def caps(price: Floats) -> Floats:
        return cap(np.clip((advantage - price) / max(cost, 1e-300), *_RISKS))

    for _ in range(_HALVINGS):
        price = (low + high) / 2
        enough = np.sum(caps(price) * (advantage >= price), axis=1, keepdims=True) >= 1
        low, high = np.where(enough, price, low), np.where(enough, high, price)
    reached = np.minimum(np.cumsum(np.take_along_axis(caps(low), order, axis=1), axis=1), 1)
    table = np.empty_like(advantage)
    np.put_along_axis(table, order, np.diff(reached, prepend=0), axis=1)
    return table


def _policy(cells: Cells, table: Floats, logger: Floats) -> Policy:
    """An amendment if the baseline is a logger whose chances are unknown, and else a table."""
    log = cells.task.log
    if DEFER not in cells.task.baseline.keys:
        return cells.policy(table)
    extra = np.where(table > logger + 1e-9, table - logger, 0)
    moved = extra.sum(axis=1, keepdims=True)
    keep = np.divide(table, logger, np.ones_like(table), where=(table < logger) & (moved > 0))
    known = [log.actions.index(key) for key in cells.task.known_actions]
    return amendment(
        action_columns=log.action_columns,
        actions=cells.task.known_actions,
        state_columns=log.state.names,
        states=log.state.groups()[1],
        keep=keep[:, known],
        instead=(extra / np.maximum(moved, 1e-300))[:, known],
        available=log.available,
    )
