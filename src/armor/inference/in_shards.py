"""The default test on shards. Each returns its scores condensed, and one bet runs over them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

from armor.inference.evidence import Evidence
from armor.inference.paired import PairedTest, Scored
from armor.inference.scoring import Scorer, Scoring
from armor.logs.log import Log
from armor.logs.shards import Shards
from armor.policies.base import Policy


@dataclass(frozen=True, eq=False)
class Hearing:
    test: PairedTest
    policies: Sequence[Policy]
    view: Callable[[Log], Log] | None = None  # gives a shard the test's outcome as its reward


@dataclass(frozen=True, eq=False)
class _Order:
    """What a worker needs of a hearing."""

    scorer: Scorer
    caps: list[tuple[Policy, float]]
    view: Callable[[Log], Log] | None


def weighed_in_shards(hearings: Sequence[Hearing], shards: Shards) -> list[list[Evidence]]:
    """For each hearing, each policy's evidence, from one pass."""
    units = shards.units
    orders = [
        _Order(each.test.scorer, [(p, each.test.cap(p, units)) for p in each.policies], each.view)
        for each in hearings
    ]
    stretches = shards.map(partial(_scored, orders, units), "Testing")
    wholes = iter(reduce(lambda own, more: list(map(add, own, more)), stretches))
    return [[each.test.evidence(p, next(wholes)) for p in each.policies] for each in hearings]


def _scored(orders: Sequence[_Order], units: int, shard: Log, start: int) -> list[Scored]:
    found = []
    for order in orders:
        log = order.view(shard) if order.view else shard
        scoring = Scoring(order.scorer, log)
        for policy, cap in order.caps:
            found.append(Scored.of(scoring.pair(policy), cap, log, start, units).condensed())
    return found
