"""Testing ever bolder candidates, in a fixed order, within one δ.

Each rung has a hurdle just above the required gain, set before the test. If its bound at the level
in hand does not clear the hurdle, that bound is reported and the climb ends. Otherwise the rung
reports the larger of the hurdle and a bound at a small part of the level, and hands the rest on.

Take the first rung whose true gain is at most its hurdle. An earlier rung errs only through its
small part. An error at this rung or a later one needs this rung's bound to exceed its true gain,
at the level handed to it. These levels sum to δ, so all reported bounds hold together.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from armor import progress
from armor.logs.log import Log
from armor.safety.evidence import Evidence, Test
from armor.safety.finding import Candidate, Finding, Guarded
from armor.safety.goal import Outcome

_KEPT_FOR_THE_REPORT = 0.1  # of the level
_HURDLE = 0.2  # standard errors, as the training episodes gauge them


@dataclass(frozen=True, eq=False)
class Judge:
    """A test of one outcome, made from the training episodes."""

    outcome: Outcome
    test: Test
    train: Log  # with the outcome as its reward

    def hurdle(self, candidate: Candidate) -> float:
        preview = self.test.weigh(candidate.policy, self.train)
        return self.outcome.aim.required + _HURDLE * preview.standard_error


def climb(
    rungs: Sequence[Candidate], judges: Sequence[Judge], log: Log, delta: float
) -> list[Finding]:
    """The first judge's outcome is the reward, and the others are guardrails. They share δ."""
    views = [judge.outcome.view(log) for judge in judges]
    level, findings = delta / len(judges), []
    for rung in rungs:
        progress.stage(f"Testing {rung.name}")
        weighed = [
            judge.test.weigh(rung.policy, view) for judge, view in zip(judges, views, strict=True)
        ]
        bounds, spent = [evidence.lower_bound(level) for evidence in weighed], level
        hurdles = [] if rung is rungs[-1] else [judge.hurdle(rung) for judge in judges]
        cleared = [bound > hurdle for bound, hurdle in zip(bounds, hurdles, strict=False)]
        goes_on = bool(cleared) and all(cleared)
        for place in (place for place, above in enumerate(cleared) if above):
            reported = weighed[place].lower_bound(level * _KEPT_FOR_THE_REPORT)
            bounds[place] = max(hurdles[place], reported)
        findings.append(_finding(rung, judges, weighed, bounds, spent, log))
        if not goes_on:
            break
        level *= 1 - _KEPT_FOR_THE_REPORT
    return findings


def _finding(
    rung: Candidate,
    judges: Sequence[Judge],
    weighed: Sequence[Evidence],
    bounds: Sequence[float],
    level: float,
    log: Log,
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
        episodes=log.episodes,
        effective_episodes=main.effective_episodes,
        largest_weight=main.largest_weight,
        standard_error=main.standard_error,
        margin=main.margin(level),
        caveat=next((evidence.caveat for evidence in weighed if evidence.caveat), ""),
        guardrails=tuple(guardrails),
    )
