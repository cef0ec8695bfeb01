"""Watch a policy against its baseline, as often as you like."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from armor import progress
from armor.errors import InputError
from armor.estimators.weights import check_testable, step_ratios
from armor.inference import wording
from armor.inference.claim import Claim
from armor.inference.vetoes import vetted_interval
from armor.inference.watch import Comparison
from armor.kernel.arrays import Floats
from armor.logs.arrival import settled
from armor.logs.deployment import Deployment, shows_deferral, with_proposals
from armor.logs.design import settle
from armor.logs.gaps import resolved
from armor.logs.log import Log
from armor.logs.options import Reading
from armor.logs.policy import as_policy, policy_name
from armor.logs.provenance import check_unseen
from armor.logs.question import Question
from armor.logs.read import TooEarlyError, read_log
from armor.options import keywords, split_options
from armor.policies.base import DEFER, Policy
from armor.policies.holdout import SHARE
from armor.policies.table import running_system
from armor.result import Result

_COVERED = 0.8  # a mean weight below this is worth a note


@dataclass(frozen=True, kw_only=True)
class Watching:
    """What the policy is compared with.

    Parameters
    ----------
    baseline
        The policy to compare with. Default: the one that the saved policy replaced, or else the
        one that made the log.
    holdout
        The share of episodes that was held out, if the log lacks the column holdout_share.
    """

    baseline: str | None = None
    holdout: float | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Watch(Result):
    """The mean gain over the episodes so far, in the log's units; a saving, for costs."""

    view = "watch"

    status: Literal["better", "worse", "not yet known"]
    gain: float | None  # an estimate; None where the log shows nothing of one policy
    lower_bound: float
    upper_bound: float
    delta: float  # for both bounds and all runs together
    episodes: int
    waiting: int  # episodes that may be unfinished, and those that began after them
    outcome: str
    is_cost: bool
    baseline_name: str
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]
    guarantee: str = "finite-sample"


def monitor(log: Any, policy: Any, **options: Any) -> Watch:
    """Is `policy` better than its baseline, worse, or is that not yet known?

    Over all runs on a growing log, the chance that a bound is ever wrong is at most `delta`. The
    keywords are the fields of `Question` and `Watching`.
    """
    question, watching, reading = split_options(options, Question, Watching, Reading)
    log, started = _read(log, keywords(reading))
    log = settle(log, question, growing=True)
    low, high = question.required_limits(log)
    episodes = settled(log, question.horizon)[: None if started else 0]
    question.check(log.take(np.sort(episodes)))
    policy = as_policy(log, policy)
    baseline, baseline_name = _baseline(log, policy, watching)
    check_unseen(log, policy)
    policy, baseline = (with_proposals(log, each) for each in (policy, baseline))
    log = log.with_actions(policy.keys).with_actions(baseline.keys)

    progress.stage("Weighing the episodes")
    if not (deployment := Deployment.of(log, policy, baseline, watching.holdout)):
        _refuse_a_hidden_system(log, policy, baseline)
    comparison = Comparison.of(log, question, policy, baseline, deployment)
    lower, upper = (high - low) * np.array(comparison.bounds(log, episodes, question.delta))
    if not deployment:
        claim = Claim(question=question, baseline=baseline)
        lower, upper = vetted_interval(log, episodes, policy, claim, lower, upper)
    if lower > upper:
        raise InputError(
            "The bounds cross, so the propensities cannot be the chances of the logged actions.",
            "Check them, and that no episode is missing from the log.",
            file=log.source.name,
        )

    weights = [weight[episodes] for weight in comparison.weights]
    gain = _estimate(weights, question.returns(resolved(log, question))[episodes])
    waiting = log.episodes - len(episodes)
    return Watch(
        status="better" if lower > 0 else "worse" if upper < 0 else "not yet known",
        gain=gain and float(np.clip(gain, lower, upper)),
        lower_bound=float(lower),
        upper_bound=float(upper),
        delta=question.delta,
        episodes=len(episodes),
        waiting=waiting + (log.waiting or 0),
        outcome=log.reward_column,
        is_cost=log.is_cost,
        baseline_name=baseline_name,
        assumptions=_assumptions(log, question, policy, held_out=bool(deployment)),
        notes=_notes(log, [] if deployment else weights, waiting),
    )


def _read(source: Any, reading: dict[str, Any]) -> tuple[Log, bool]:
    """The log, and whether any episode is old enough to count."""
    try:
        return read_log(source, **reading), True
    except TooEarlyError:
        return read_log(source, **reading | {"wait": 0}), False


def _baseline(log: Log, policy: Policy, watching: Watching) -> tuple[Policy, str]:
    if watching.baseline is not None:
        return as_policy(log, watching.baseline), policy_name(watching.baseline, "your baseline")
    if policy.baseline is not None:
        return as_policy(log, policy.baseline), "the baseline that it replaced"
    if watching.holdout is not None or log.source.has(SHARE):
        return running_system(log.action_columns), "the held-out episodes"
    return log.logger, "the logging policy"


def _refuse_a_hidden_system(log: Log, policy: Policy, baseline: Policy) -> None:
    """Weights take "(defer)" to mean the logger, which is wrong once the policy is the logger."""
    if not log.actions:
        for each, role in (policy, "the policy"), (baseline, "the baseline"):
            check_testable(log, each, role)
    deployed = shows_deferral(log) or (
        DEFER in baseline.keys and policy.baseline is not None and _made_by(log, policy)
    )
    if deployed and (
        not log.actions or any(log.choices(each).defer.any() for each in (policy, baseline))
    ):
        raise InputError(
            "The policy itself made this log, which shows nothing of the system that it replaced.",
            "Run it with `armor apply --holdout 0.1`. If you did, add that --holdout here.",
            file=log.source.name,
        )


def _made_by(log: Log, policy: Policy) -> bool:
    """Whether every propensity is what the policy could have logged, and some are just its own."""
    if not log.actions:
        return bool(np.allclose(step_ratios(log, policy), 1, atol=0.01))
    choices = log.choices(policy)
    own, defers = choices.over(log.actions)[choices.cell, log.action], choices.defer[choices.cell]
    if log.propensity is None or defers.min() > 0:
        return False
    return bool(np.all(np.abs(log.propensity - own - defers / 2) <= defers / 2 + 1e-3))


def _estimate(weights: list[Floats], returns: Floats) -> float | None:
    if min(weight.sum() for weight in weights) <= 0:
        return None
    new, old = (np.average(returns, weights=weight) for weight in weights)
    return float(new - old)


def _assumptions(
    log: Log, question: Question, policy: Policy, *, held_out: bool
) -> tuple[str, ...]:
    unit = "Clusters" if log.max_cluster_size else "Rows" if log.one_step else "Episodes"
    lines = [
        "Held-out episodes followed the baseline, and the others this policy."
        if held_out
        else wording.true_propensities(log),
        wording.return_range(log, question),
        f"{unit} do not affect each other, and none helped to choose the policy.",
        "Each episode that counts is finished, and none is missing because of how it went.",
        "From run to run the log only grows, and the settings stay the same.",
    ]
    lines += wording.of_clusters(log)
    if log.time is None and log.truncated is not None:
        lines.append("The rows are in the order in which their episodes began.")
    if not held_out and DEFER in policy.keys and log.choices(policy).defer.any():
        lines.append("The system to which the policy defers is the one that made this log.")
    return (*lines, *log.settings.get("notes", ()))


def _notes(log: Log, weights: list[Floats], waiting: int) -> tuple[str, ...]:
    notes = [
        f"The log covers only about {weight.mean():.0%} of what the {name} does, which keeps the "
        "bounds wide. Deploy with `armor apply --holdout 0.1` to cover both."
        for name, weight in zip(("policy", "baseline"), weights, strict=False)
        if len(weight) >= 100 and weight.mean() < _COVERED
    ]
    if waiting:
        cure = (
            "If none is, add --wait 0."
            if log.truncated is None
            else "If marked episodes were cut off for good, add --truncated ''."
        )
        notes.append(f"{waiting:,} episodes wait, from the first that may be unfinished. {cure}")
    return tuple(notes)
