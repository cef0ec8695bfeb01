"""ARMOR's search, aimed at what replay can pass.

A rider whose queue runs dry costs a whole return, so a candidate may ask for an action only as
often as the test part will supply it. Fewer riders allow a bolder policy, and give a noisier test.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from armor.inference.replay import ReplayTest
from armor.kernel.arrays import Floats
from armor.models.mdp import greedy
from armor.models.supply import FEWEST_RIDERS, Demand
from armor.policies.amendment import amendment
from armor.policies.base import DEFER, Policy
from armor.search import tuning
from armor.search.armor import Game
from armor.search.cells import Cells
from armor.search.task import Task

_HALVINGS = 5


@dataclass(frozen=True, eq=False)
class Point:
    """A policy on the path, with what the training part expects of it."""

    demand: Demand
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
        self._weights = tuning.GUARD_WEIGHTS if tasks else (0,)
        self._paths: dict[float, list[Point]] = {}

    @cached_property
    def points(self) -> list[Point]:
        return max(
            (_worth_testing(list(self._path(weight))) for weight in self._weights), key=_promise
        )

    def has_room(self, margins: float) -> bool:
        return any(point.room >= margins for each in self._weights for point in self._path(each))

    @cached_property
    def _greedy(self) -> Floats:
        """The best policy in the model, however few steps support it."""
        game = self.games[0]
        table, tried = game.cells.baseline, game.cells.visits > 0
        for step in (1, 1, 1, *tuning.ITERATION_STEPS):
            q = game.shrunk(game.fitted.action_values(game.acting(table)))
            table = table + step * (greedy(np.where(tried, q, -np.inf)) - table)
        return table

    def might_be_beaten(self, gain: float) -> bool:
        """Whether the certificate might pass a policy that gains much more than this."""
        game = self.games[0]
        best = game.fitted.value(game.acting(self._greedy)) - game.fitted.start @ game.values
        steps = (1 + self.supply.growth * self.supply.shards) * game.cells.visits + 1
        doubt = np.sum(
            game.occupancy(self._greedy)
            * np.sqrt(tuning.CERTIFICATE_BUDGET * game.variance / steps)
        )
        return bool(tuning.MOST_OF_THE_GAIN * best > gain and best > doubt)

    @property
    def is_sure(self) -> bool:
        """Whether even the best policy on the path is safe to pass, and as good as any."""
        return self.points[-1].room >= tuning.SAFE_REPLAY and not self.might_be_beaten(
            self.points[-1].gain
        )

    @property
    def policies(self) -> list[Policy]:
        """The mildest first."""
        cells, logger = self.games[0].cells, self.supply.logger
        tables = (point.demand.table[: cells.count] for point in self.points)
        return [_policy(cells, table, logger[: cells.count]) for table in tables]

    def _path(self, guarding: float) -> Iterator[Point]:
        """The best policies for ever fewer riders, with the guardrails added to the reward."""
        supply, points = self.supply, self._paths.setdefault(guarding, [])
        weights = [guarding * supply.spread / (test.supply.spread or np.inf) for test in self.tests]
        weights[0] = 1
        yield from points
        while not _is_over(points):
            riders = supply.most_riders * tuning.FEWER_RIDERS ** (3 + len(points))
            if points and riders < FEWEST_RIDERS:
                return
            demand = points[-1].demand if points else supply.demand(supply.rival)
            points.append(self._point(self._improved(demand, riders, weights)))
            yield points[-1]

    def _improved(self, demand: Demand, riders: float, weights: Sequence[float]) -> Demand:
        supply, known, table = self.supply, self.games[0].cells.count, demand.table.copy()
        cost = float(np.dot(weights, [test.supply.shortfalls[0] for test in self.tests]))
        for step in tuning.ITERATION_STEPS:
            q = -cost * supply.scarcity
            for weight, game in zip(weights, self.games, strict=True):
                values = game.fitted.action_values(game.acting(table[:known]))
                q[:known] += weight * game.shrunk(values)
            table[:known] += step * (_filled(q, supply.caps(demand, riders), cost) - table)[:known]
            demand = supply.demand(table, None if step == tuning.ITERATION_STEPS[-1] else demand)
        return demand

    def _point(self, demand: Demand) -> Point:
        table, gains, rooms = demand.table[: self.games[0].cells.count], [], []
        for game, test in zip(self.games, self.tests, strict=True):
            claim, usual = test.claim, float(game.fitted.start @ game.values)
            value = game.fitted.value(game.acting(table))
            riders = test.supply.riders(demand, claim.question.delta)
            bar = claim.required + (usual if claim.benchmark is None else claim.benchmark)
            rooms.append((value - bar) / test.supply.margin(demand, riders, claim.question.delta))
            gains.append(value - usual)
        return Point(demand, gains[0], min(rooms))


def _is_over(path: list[Point]) -> bool:
    """The gain has levelled off, or the test has grown too noisy."""
    if len(path) < 2:
        return False
    levelled = len(path) > 2 and 0 < path[-1].gain < tuning.WORTH_A_REPLAY * path[-2].gain
    return levelled or path[-1].room < min(0.8 * max(point.room for point in path), 0.9) > 0


def _worth_testing(path: list[Point]) -> list[Point]:
    """From the boldest policy that is safe to pass, or about the likeliest to, to the best."""
    most = max(point.room for point in path)
    likely = [
        point
        for point in path
        if point.room >= min(tuning.SAFE_REPLAY, most - tuning.AS_LIKELY * abs(most))
    ]
    chosen = [max(likely, key=lambda point: point.gain)]
    for point in path[path.index(chosen[0]) + 1 :]:
        better = point.gain > chosen[-1].gain + (tuning.WORTH_A_REPLAY - 1) * abs(chosen[-1].gain)
        if better and point.room > min(tuning.HOPELESS_REPLAY, most / 2):
            chosen.append(point)
    return chosen[: tuning.MOST_REPLAYS]


def _promise(chosen: list[Point]) -> tuple[float, float]:
    return min(chosen[0].room, 1.5), chosen[0].gain


def _filled(advantage: Floats, cap: Callable[[Floats], Floats], cost: float) -> Floats:
    """In each state, the best actions first, each until a dry queue would cost what it gains."""
    order = np.argsort(-advantage, axis=1, kind="stable")
    low, high = advantage.min(axis=1, keepdims=True), advantage.max(axis=1, keepdims=True)

    def caps(price: Floats) -> Floats:
        return cap(np.clip((advantage - price) / max(cost, 1e-300), *tuning.DRY_RISKS))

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
