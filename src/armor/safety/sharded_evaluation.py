"""What `evaluate` needs of a log in shards: each policy's estimates, and the default bounds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import ClassVar

from armor.estimators.case import Case
from armor.estimators.settings import Methods
from armor.estimators.study import Study
from armor.estimators.summary import Summary
from armor.logs.log import Log
from armor.logs.question import Question
from armor.logs.shards import Sharded
from armor.policies.base import Policy
from armor.safety.appraisal import Figures
from armor.safety.evidence import Aim, Evidence
from armor.safety.finding import Guarantee
from armor.safety.finite_bounds import Paired, reversed_rewards, value_aim
from armor.safety.in_shards import Hearing, weighed_in_shards
from armor.safety.paired import PairedTest


def sharded_figures(
    sharded: Sharded, cases: Sequence[Case], baseline: Case
) -> Callable[[Case], Figures]:
    """All the cases are of the first shard."""
    question = baseline.study.question
    wanted = [(None if case.is_logger else case.discrete, case.model_name) for case in cases]
    own = (None, None) if baseline.is_logger else (baseline.discrete, baseline.model_name)
    parts = sharded.shards.map(partial(_summaries, [*wanted, own], question), "Estimating")
    wholes = reduce(lambda own, more: list(map(add, own, more)), parts)
    summaries = dict(zip([*cases, baseline], wholes, strict=True))
    return lambda case: Figures(*summaries[case].estimates(question.seed), summaries[case].found)


def _summaries(
    wanted: Sequence[tuple[Policy | None, str | None]], question: Question, log: Log, _: int
) -> list[Summary]:
    study = Study(log, question, Methods(), None)
    return [Summary.of(Case(study, "", policy or log.logger), model) for policy, model in wanted]


class ShardedBounds:
    """One bet for each bound. The pilot says whether it is to use the forecast."""

    guarantee: ClassVar[Guarantee] = "finite-sample"
    name: ClassVar[str] = Paired.name

    def __init__(self, sharded: Sharded, cases: Sequence[Case], baseline: Case) -> None:
        self.study = baseline.study
        self.pilot, self.rest, _ = sharded.after(self.study.pilot_size)
        self._found: dict[tuple[Case, Case | int], tuple[Aim, Evidence]] = {}
        rivals: list[Case | int] = [1, -1, baseline]
        self._weigh([(case, rival) for case in cases for rival in rivals])

    def value(self, case: Case, sign: int, delta: float) -> float:
        aim, evidence = self._found[case, sign]
        return sign * ((aim.benchmark or 0) + evidence.lower_bound(delta))

    def gain(self, case: Case, baseline: Case, delta: float) -> float:
        if (case, baseline) not in self._found:
            self._weigh([(case, baseline)])
        return self._found[case, baseline][1].lower_bound(delta)

    def _weigh(self, asked: Sequence[tuple[Case, Case | int]]) -> None:
        """A rival is another policy, or the sign of a bound on the value."""
        hearings = [self._hearing(*each) for each in asked]
        weighed = weighed_in_shards(hearings, self.rest)  # type: ignore[arg-type]
        for key, hearing, (evidence,) in zip(asked, hearings, weighed, strict=True):
            self._found[key] = hearing.test.aim, evidence

    def _hearing(self, case: Case, rival: Case | int) -> Hearing:
        view = reversed_rewards if rival == -1 else None
        pilot = view(self.pilot) if view else self.pilot
        if isinstance(rival, Case):
            aim = Aim(question=self.study.question, baseline=rival.discrete)
        else:
            aim = value_aim(case, pilot, rival)
        forecasting = PairedTest(pilot, aim)
        plain = PairedTest(pilot, aim, replace(forecasting.scorer, forecast=None))
        test = min(forecasting, plain, key=lambda test: test.spread(case.discrete))
        return Hearing(test, [case.discrete], view)
