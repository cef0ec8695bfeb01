"""`evaluate --markov`: each policy's interval, and a bound on its gain, by replay."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from armor.errors import InputError
from armor.estimators.support import Diagnostics
from armor.evaluation.evaluator import as_costs, negated
from armor.evaluation.result import PolicyValue
from armor.evaluation.selection import Choice
from armor.inference.certificate import ASSUMPTIONS
from armor.inference.claim import Claim
from armor.inference.finding import Candidate, Finding
from armor.inference.markov_log import MarkovLog
from armor.inference.plan import FixedSequence, Plan, run
from armor.inference.replay import PILOT_SHARE, replay_tests
from armor.inference.tuning import FittedTest
from armor.logs.log import Log
from armor.logs.provenance import check_unseen
from armor.logs.question import Question
from armor.logs.shards import Sharded
from armor.logs.split import Split, Units
from armor.models.remaining import Limits
from armor.policies.base import DEFER, Policy
from armor.report.evaluation import Evaluation

_STARVED = "The log holds too few steps of its actions, so the interval is wide."


def evaluate_by_replay(
    log: Log,
    sharded: Sharded | None,
    policies: Mapping[str, Policy],
    baseline: tuple[str, Policy],
    question: Question,
    value_range: Limits | None = None,
) -> Evaluation:
    """The intervals hold together with probability 1 − δ, and so do the bounds on the gains."""
    for policy in (*policies.values(), baseline[1]):
        log = log.with_actions(policy.keys)
    for policy in policies.values():
        check_unseen(log, policy)
    claim = Claim(question=question, baseline=baseline[1])
    checked = MarkovLog.of(log, [claim], value_range)
    if (ready := checked.replayable) is None:
        problem, cure = checked.why_not_replayable
        raise InputError(problem, cure, file=log.source.name)
    whole = sharded and not ready.design.in_time_order
    units = replace(sharded, head=ready) if sharded and whole else Units.of(ready, question.seed)
    replays = _Replays(units.split(PILOT_SHARE, 0, claim.columns), claim, value_range, {}, [])

    share = question.delta / len(policies)
    usual = replays.value(baseline[1], share).gain
    values = [replays.evaluate(name, policy, usual, share) for name, policy in policies.items()]
    checked.checks.veto([claim], follows_logger=any(replays.followed))
    return Evaluation(
        policies=tuple(map(as_costs, values) if log.is_cost else values),
        delta=question.delta,
        guarantee="finite-sample",
        bound="replay",
        baseline_name=baseline[0],
        baseline_value=negated(usual) if log.is_cost else usual,
        selection=_selection(values) if len(values) > 1 else None,
        fair_selection=None,
        outcome=log.reward_column,
        is_cost=log.is_cost,
        episodes=(sharded.shards if sharded else log).episodes,
        steps=(sharded or log).steps,
        assumptions=(*ASSUMPTIONS, *replays.assumed, "The policies owed nothing to this log."),
        notes=tuple(log.settings.get("notes", ())),
        calibration=None,
    )


@dataclass(frozen=True, eq=False)
class _Replays:
    split: Split
    claim: Claim
    value_range: Limits | None
    assumed: dict[str, None]
    followed: list[bool]  # for each replay, whether it used the logger's draws

    def _finding(self, policy: Policy, claim: Claim, delta: float) -> Finding:
        train, rest, _ = self.split
        (test,) = replay_tests(train, [claim], rest, self.value_range)
        self.assumed.update(dict.fromkeys(test.assumptions()))
        self.followed.append(test.riders.follows_logger)
        fitted = FittedTest(claim, test, test.train)
        return run(Plan(delta, [FixedSequence.of([Candidate("", policy)], [fitted], rest, delta)]))[
            0
        ]

    def value(self, policy: Policy, delta: float, *, reverse: bool = False) -> Finding:
        """Its gain over 0. Riders that amend the logger's own draws are seldom left waiting."""
        rival = self.claim.baseline
        if rival is not self.split.train.logger or DEFER in rival.keys:
            rival = self.split.train.logger if DEFER in policy.keys else policy
        return self._finding(
            policy, replace(self.claim, baseline=rival, benchmark=0.0, reverse=reverse), delta
        )

    def evaluate(self, name: str, policy: Policy, usual: float, delta: float) -> PolicyValue:
        below, above = (self.value(policy, delta / 2, reverse=side) for side in (False, True))
        lower, upper = sorted((below.lower_bound, -above.lower_bound))
        estimate, riders = float(np.clip(below.gain, lower, upper)), below.effective_episodes or 0
        same = policy is self.claim.baseline
        bound = 0.0 if same else self._finding(policy, self.claim, delta).lower_bound
        return PolicyValue(
            name=name,
            estimate=estimate,
            estimator="replay",
            lower_bound=lower,
            upper_bound=upper,
            gain=0.0 if same else max(estimate - usual, bound),
            gain_lower_bound=bound,
            estimates={"replay": estimate},
            undefined={},
            diagnostics=Diagnostics(
                episodes=below.episodes,
                effective_episodes=riders,
                mean_weight=1.0,
                largest_weight=1.0,
                largest_share=1 / max(riders, 1),
                unsupported=None,
                support_known=False,
            ),
            notes=(_STARVED,) * bool(below.caveat),
        )


def _selection(values: list[PolicyValue]) -> Choice:
    *others, best = sorted(values, key=lambda value: value.lower_bound or 0)
    if all((best.lower_bound or 0) > (other.upper_bound or 0) for other in others):
        return Choice(best.name, f"{best.name} is the best: its interval clears all the others.")
    return Choice(None, "The log cannot tell which is best, since the intervals overlap.")
