"""What `evaluate` needs of a log in shards: each policy's estimates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add

from armor.estimators.prepared import PreparedLog
from armor.estimators.settings import Methods
from armor.estimators.summary import Summary
from armor.estimators.target import Target
from armor.evaluation.evaluator import Figures
from armor.logs.gaps import resolved
from armor.logs.log import Log
from armor.logs.question import Question
from armor.logs.shards import Sharded
from armor.policies.base import Policy


def sharded_figures(
    sharded: Sharded, targets: Sequence[Target], baseline: Target
) -> Callable[[Target], Figures]:
    """All the targets are of the first shard."""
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
    prepared = PreparedLog(resolved(log, question), question, Methods(), None)
    return [
        Summary.of(Target(prepared, "", policy or log.logger), model) for policy, model in wanted
    ]
