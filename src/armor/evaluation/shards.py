"""What `evaluate` needs of a log in shards: each policy's estimates, and the default bounds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import ClassVar

from armor.estimators.prepared import PreparedLog
from armor.estimators.settings import Methods
from armor.estimators.summary import Summary
from armor.estimators.target import Target
from armor.evaluation.evaluator import Figures
from armor.evaluation.finite_bounds import Paired, reversed_rewards, value_aim
from armor.inference.evidence import Aim, Evidence
from armor.inference.finding import Guarantee
from armor.inference.in_shards import Hearing, weighed_in_shards
from armor.inference.paired import PairedTest
from armor.logs.log import Log
from armor.logs.question import Question
from armor.logs.shards import Sharded
from armor.policies.base import Policy


def sharded_figures(
    sharded: Sharded, targets: Sequence[Target], baseline: Target
) -> Callable[[Target], Figures]:
    """All the cases are of the first shard."""
    question = baseline.prepared.question
    wanted = [
        (None if target.is_logger else target.discrete, target.model_name) for target in targets
    ]
    own = (None, None) if baseline.is_logger else (baseline.discrete, baseline.model_name)
    parts = sharded.shards.map(partial(_summaries, [*wanted, own], question), "Estimating")
    wholes = reduce(lambda own, more: list(map(add, own, more)), parts)
    summaries = dict(zip([*targets, baseline], wholes, strict=True))
    return lambda target: Figures(
        *summaries[target].estimates(question.seed), summaries[target].found
    )


def _summaries(
    wanted: Sequence[tuple[Policy | None, str | None]], question: Question, log: Log, _: int
) -> list[Summary]:
    prepared = PreparedLog(log, question, Methods(), None)
    return [
        Summary.of(Target(prepared, "", policy or log.logger), model) for policy, model in wanted
    ]


class ShardedBounds:
    """One bet for each bound. The pilot says whether it is to use the forecast."""

    guarantee: ClassVar[Guarantee] = "finite-sample"
    name: ClassVar[str] = Paired.name

    def __init__(self, sharded: Sharded, targets: Sequence[Target], baseline: Target) -> None:
        self.prepared = baseline.prepared
        self.pilot, self.rest, _ = sharded.after(self.prepared.pilot_size)
        self._found: dict[tuple[Target, Target | int], tuple[Aim, Evidence]] = {}
        rivals: list[Target | int] = [1, -1, baseline]
        self._weigh([(target, rival) for target in targets for rival in rivals])

    def value(self, target: Target, sign: int, delta: float) -> float:
        aim, evidence = self._found[target, sign]
        return sign * ((aim.benchmark or 0) + evidence.lower_bound(delta))

    def gain(self, target: Target, baseline: Target, delta: float) -> float:
        if (target, baseline) not in self._found:
            self._weigh([(target, baseline)])
        return self._found[target, baseline][1].lower_bound(delta)

    def _weigh(self, asked: Sequence[tuple[Target, Target | int]]) -> None:
        """A rival is another policy, or the sign of a bound on the value."""
        hearings = [self._hearing(*each) for each in asked]
        weighed = weighed_in_shards(hearings, self.rest)  # type: ignore[arg-type]
        for key, hearing, (evidence,) in zip(asked, hearings, weighed, strict=True):
            self._found[key] = hearing.test.aim, evidence

    def _hearing(self, target: Target, rival: Target | int) -> Hearing:
        view = reversed_rewards if rival == -1 else None
        pilot = view(self.pilot) if view else self.pilot
        if isinstance(rival, Target):
            aim = Aim(question=self.prepared.question, baseline=rival.discrete)
        else:
            aim = value_aim(target, pilot, rival)
        forecasting = PairedTest(pilot, aim)
        plain = PairedTest(pilot, aim, replace(forecasting.scorer, forecast=None))
        test = min(forecasting, plain, key=lambda test: test.spread(target.discrete))
        return Hearing(test, [target.discrete], view)
