"""Testing ever bolder candidates, in a fixed order, within one δ.

Each rung has a hurdle just above the required gain, set before the test. If its bound at the level
in hand does not clear the hurdle, that bound is reported and the climb ends. Otherwise the rung
reports the larger of the hurdle and a bound at a small part of the level, and hands the rest on.

Take the first rung whose true gain is at most its hurdle. An earlier rung errs only through its
small part. An error at this rung or a later one needs this rung's bound to exceed its true gain,
at the level handed to it. These levels sum to δ, so all reported bounds hold together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from armor import progress
from armor.inference.evidence import Evidence, Test
from armor.inference.finding import Candidate, Finding, Guarded
from armor.inference.goal import Outcome
from armor.inference.in_shards import Hearing, weighed_in_shards
from armor.inference.paired import PairedTest
from armor.logs.log import Log
from armor.logs.shards import Shards
from armor.policies.base import Policy

_KEPT_FOR_THE_REPORT = 0.1  # of the level
_HURDLE = 0.2  # standard errors, as the training episodes gauge them


@dataclass(frozen=True, eq=False)
class Judge:
    """A test of one outcome, made from the training episodes."""

    outcome: Outcome
    test: Test
    train: Log  # with the outcome as its reward
    seen: float = 1.0  # the share of the training episodes that `train` holds
    _previews: dict[Policy, Evidence] = field(default_factory=dict)

    @classmethod
    def panel(
        cls, test: type[Test], outcomes: Sequence[Outcome], train: Log, seen: float = 1.0
    ) -> list["Judge"]:
        views = ((outcome, outcome.view(train)) for outcome in outcomes)
        return [cls(outcome, test(view, outcome.aim), view, seen) for outcome, view in views]

    def preview(self, policy: Policy) -> Evidence:
        if policy not in self._previews:
            own = self.test.weigh(policy, self.train)
            error, pull = own.standard_error * self.seen**0.5, own.worst_pull * self.seen
            self._previews[policy] = replace(own, standard_error=error, worst_pull=pull)
        return self._previews[policy]

    def hurdle(self, candidate: Candidate) -> float:
        return self.outcome.aim.required + _HURDLE * self.preview(candidate.policy).standard_error

    def room(self, evidence: Evidence) -> float:
        """By how many margins the gain exceeds what is required. About 1 is needed to pass."""
        aim = self.outcome.aim
        return (evidence.gain - aim.required) / max(evidence.margin(aim.question.delta), 1e-300)


def climb(
    rungs: Sequence[Candidate], judges: Sequence[Judge], log: Log | Shards, delta: float
) -> list[Finding]:
    """The first judge's outcome is the reward, and the others are guardrails. They share δ."""
    level, findings = delta / len(judges), []
    for rung, weighed in zip(rungs, _weighed(rungs, judges, log), strict=True):
        bounds, spent = [evidence.lower_bound(level) for evidence in weighed], level
        hurdles = [] if rung is rungs[-1] else [judge.hurdle(rung) for judge in judges]
        cleared = [bound > hurdle for bound, hurdle in zip(bounds, hurdles, strict=False)]
        goes_on = bool(cleared) and all(cleared)
        for place in (place for place, above in enumerate(cleared) if above):
            reported = weighed[place].lower_bound(level * _KEPT_FOR_THE_REPORT)
            bounds[place] = max(hurdles[place], reported)
        findings.append(_finding(rung, judges, weighed, bounds, spent, log.episodes))
        if not goes_on:
            break
        level *= 1 - _KEPT_FOR_THE_REPORT
    return findings


def _weighed(
    rungs: Sequence[Candidate], judges: Sequence[Judge], log: Log | Shards
) -> Iterator[Sequence[Evidence]]:
    """Each rung's evidence on each outcome. Shards are read once, for all rungs."""
    if isinstance(log, Shards):
        policies = [rung.policy for rung in rungs]
        hearings = [Hearing(cast(PairedTest, j.test), policies, j.outcome.checked) for j in judges]
        yield from zip(*weighed_in_shards(hearings, log), strict=True)
        return
    views = [judge.outcome.view(log) for judge in judges]
    for rung in rungs:
        progress.stage(f"Testing {rung.name}")
        yield [j.test.weigh(rung.policy, view) for j, view in zip(judges, views, strict=True)]


def _finding(
    rung: Candidate,
    judges: Sequence[Judge],
    weighed: Sequence[Evidence],
    bounds: Sequence[float],
    level: float,
    episodes: int,
) -> Finding:
    main = weighed[0]
    guardrails = (
        Guarded(
            column=judge.train.reward_column,
            gain=evidence.gain,
            lower_bound=bound,
            required=judge.outcome.aim.required,
        )
        for judge, evidence, bound in zip(judges[1:], weighed[1:], bounds[1:], strict=True)
    )
    return Finding(
        candidate=rung,
        gain=main.gain,
        lower_bound=bounds[0],
        delta=level,
        episodes=episodes,
        effective_episodes=main.effective_episodes,
        largest_weight=main.largest_weight,
        standard_error=main.standard_error,
        margin=main.margin(level),
        caveat=next((evidence.caveat for evidence in weighed if evidence.caveat), ""),
        guardrails=tuple(guardrails),
    )
