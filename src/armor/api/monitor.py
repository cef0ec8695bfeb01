"""Watch a policy against its baseline, as often as you like."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Any, Literal, Unpack

import numpy as np

from armor.errors import InputError
from armor.estimators.weights import check_testable, step_ratios
from armor.inference import wording
from armor.inference.budgets import Budget
from armor.inference.claim import Claim
from armor.inference.finding import GroupGain
from armor.inference.goal import Conditions, Goal
from armor.inference.watcher import Watched, Watcher
from armor.logs.deployment import shows_deferral, with_proposals
from armor.logs.design import settle
from armor.logs.keywords import LogLike, PolicyLike, ScanKeywords
from armor.logs.large import open_in_shards
from armor.logs.log import Log
from armor.logs.options import Reading, Scan, Sharding
from armor.logs.policy import as_policy, columns_read_by, policy_name
from armor.logs.provenance import check_unseen
from armor.logs.question import Question
from armor.logs.queue import Queue
from armor.logs.read import TooEarlyError, record_of
from armor.logs.shards import Sharded
from armor.options import keywords, recorded, split_options
from armor.policies.base import DEFER, Policy
from armor.policies.decision import DEFER_COLUMN, SYSTEM_COLUMN
from armor.policies.holdout import HELD_OUT, SHARE
from armor.policies.layered import proposal_columns
from armor.policies.read import is_saved, read_policy
from armor.policies.table import running_system
from armor.report.watch import Watch, WatchedGuardrail
from armor.tables.source import Source

Guardrails = Sequence[tuple[str, Literal["lower", "higher"], float, float, float]]

_COVERED = 0.8  # a mean weight below this is worth a note


@dataclass(frozen=True, kw_only=True)
class Watching(Conditions):
    """What the policy is compared with.

    Parameters
    ----------
    baseline
        The policy to compare with. Default: the one that the saved policy replaced, or else the
        one that made the log.
    holdout
        The share of episodes that was held out, if the log lacks the column holdout_share.
    guardrail
        COLUMN lower|higher LO HI TOLERANCE: another outcome, which way is better, the range of its
        total over an episode, and how much worse its mean may get. May be repeated.
    """

    baseline: str | None = None
    holdout: float | None = None
    guardrail: Guardrails = ()


def monitor(
    log: LogLike,
    policy: PolicyLike,
    *,
    baseline: PolicyLike = None,
    holdout: float | None = None,
    guardrail: Guardrails = (),
    budget: Sequence[tuple[Any, float]] = (),
    by: str | Sequence[str] | None = None,
    protect: Sequence[tuple[str, float]] = (),
    delta: float = 0.05,
    return_range: tuple[float, float] | None = None,
    reward_range: tuple[float, float] | None = None,
    horizon: int | None = None,
    gamma: float = 1.0,
    price: str | Mapping[Any, float] | None = None,
    max_price: float | None = None,
    cap: float | None = None,
    executor: Any = None,
    **reading: Unpack[ScanKeywords],
) -> Watch:
    """Is `policy` better than its baseline, worse, or is that not yet known?

    Over all runs on a growing log, the chance that any bound is ever wrong is at most `delta`.
    `executor`, which may be a Dask client, runs the shards of a large log. Further keywords say
    how to read the log, as for `read_log`.

    >>> log = {"action": ["A", "B"] * 500, "reward": [0, 1, 0, 0, 0, 1, 1, 1] * 125}
    >>> watch = monitor(log, "always:B", logging_policy="uniform", return_range=(0, 1))
    >>> watch.status, watch.gain
    ('better', 0.25)
    """
    ranges = {"return_range": return_range, "reward_range": reward_range}
    money = {"price": price, "max_price": max_price, "cap": cap}
    options = {**reading, **ranges, **money, "delta": delta, "horizon": horizon, "gamma": gamma}
    question, *_ = split_options(options, Question, Reading, Sharding)
    scan = _scan(log, {k: v for k, v in reading.items() if not hasattr(question, k)})
    asked: dict[str, Any] = {"guardrail": guardrail, "budget": budget, "by": by, "protect": protect}
    watching, goal = Watching(baseline=baseline, holdout=holdout, **asked), Goal(**asked)
    record = {"policy": policy_name(policy, "your policy"), **recorded(question, watching)}
    columns = partial(_columns, policy, goal.columns)
    opened = partial(open_in_shards, shardable=True, policies=[policy, baseline], columns=columns)
    with _opened(scan, partial(opened, question=question, executor=executor)) as own:
        log, sharded, started = own
        log = settle(log, question, growing=True)
        question.required_limits(log)
        policy = as_policy(log, policy)
        baseline, baseline_name = _baseline(log, policy, watching)
        check_unseen(log, policy)
        policy, baseline = (with_proposals(log, each) for each in (policy, baseline))
        log = log.with_actions(policy.keys).with_actions(baseline.keys)
        if not (held_out := holdout is not None or log.source.has(SHARE)):
            _refuse_a_hidden_system(log, policy, baseline)
        whole = replace(sharded, head=log).shards if sharded else log
        queue = Queue.of(log, whole, question.horizon) if started else Queue((-inf, -inf))
        every = goal.claims(log, baseline, question)
        claims = [claim for claim in every if claim.kind != "protect"]
        watcher = Watcher.of(log, policy, claims, queue, holdout, held_out=held_out)
        plan, (reward, *others), groups, left_out = watcher.run(log, whole)

    gain, lower, upper = reward.figures()
    guardrails = (
        *map(_guardrail, others),
        *(_protected(claim, groups) for claim in every if claim.kind == "protect"),
    )
    broken, held = (
        [each.status == status for each in guardrails] for status in ("broken", "holds")
    )
    better, totals = lower > 0 and all(held), reward.totals
    waiting = whole.episodes - totals.episodes
    return Watch(
        status="worse" if upper < 0 or any(broken) else "better" if better else "not yet known",
        gain=gain,
        lower_bound=lower,
        upper_bound=upper,
        delta=question.delta,
        plan=tuple(plan.others),
        guardrails=guardrails,
        groups=tuple(groups),
        episodes=totals.episodes,
        waiting=waiting + left_out,
        outcome=log.reward_column,
        is_cost=log.is_cost,
        baseline_name=baseline_name,
        baseline_value=totals.values and totals.values[1] * (-1 if log.is_cost else 1),
        assumptions=_assumptions(log, claims, policy, held_out=held_out),
        notes=_notes(
            log, [] if held_out or totals.episodes < 100 else totals.mean_weights, waiting
        ),
        path=reward.path,
        record={**record_of(log), "settings": record},
    )


def _scan(log: Any, options: Mapping[str, Any]) -> Scan:
    scan = log if isinstance(log, Scan) else Scan(log, Reading(), Sharding())
    given = {**keywords(scan.reading, scan.sharding), **options}
    return Scan(scan.source, *split_options(given, Reading, Sharding))


@contextmanager
def _opened(scan: Scan, opener: Any) -> Iterator[tuple[Log, Sharded | None, bool]]:
    """Also whether any episode is old enough to count."""
    with ExitStack() as stack:
        try:
            (log, sharded), started = stack.enter_context(opener(scan)), True
        except TooEarlyError:
            every = replace(scan, reading=replace(scan.reading, wait=0))
            (log, sharded), started = stack.enter_context(opener(every)), False
        yield log, sharded, started


def _columns(spec: Any, outcomes: Sequence[str], table: Source) -> list[str]:
    """Those that shards must keep: the guardrails', the baseline's, and what `apply` wrote."""
    written = [SHARE, HELD_OUT, DEFER_COLUMN, SYSTEM_COLUMN]
    if isinstance(spec, Policy) or is_saved(spec):
        policy = read_policy(spec)
        written += proposal_columns(policy.action_columns)
        written += columns_read_by(policy.baseline, table)
    return [*outcomes, *filter(table.has, written)]


def _guardrail(watched: Watched) -> WatchedGuardrail:
    claim = watched.claim
    bar = claim.required - (claim.limit if isinstance(claim, Budget) else 0)
    return _judged(claim, *watched.figures(), bar)


def _protected(claim: Claim, groups: Sequence[GroupGain]) -> WatchedGuardrail:
    """The worst group's gain lies between the least of each end."""
    own = [each for each in groups if each.column == claim.name]
    gain = min((each.gain for each in own if each.gain is not None), default=None)
    lower = min((each.lower_bound for each in own), default=-inf)
    upper = min((each.upper_bound for each in own), default=inf)
    return _judged(claim, gain and min(gain, upper), lower, upper, claim.required)


def _judged(
    claim: Claim, gain: float | None, lower: float, upper: float, bar: float
) -> WatchedGuardrail:
    return WatchedGuardrail(
        column=str(claim.name),
        kind=claim.kind,
        status="holds" if lower > bar else "broken" if upper < bar else "not yet known",
        gain=gain,
        lower_bound=lower,
        upper_bound=upper,
        required=bar,
    )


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


def _assumptions(
    log: Log, claims: Sequence[Claim], policy: Policy, *, held_out: bool
) -> tuple[str, ...]:
    unit = "Clusters" if log.max_cluster_size else "Rows" if log.one_step else "Episodes"
    lines = [
        "Held-out episodes followed the baseline, and the others this policy."
        if held_out
        else wording.true_propensities(log),
        *(
            wording.return_range(claim.outcome(log), claim.question)
            for claim in claims
            if claim.needs_weights
        ),
        f"{unit} do not affect each other, and none helped to choose the policy.",
        "Each episode that counts is finished, and none is missing because of how it went.",
        "From run to run the log only grows, and the settings stay the same.",
    ]
    lines += wording.of_clusters(log)
    if log.weight is not None:
        lines.append("If weights depend on what happened, only the signs of the bounds are exact.")
    if log.time is None and log.truncated is not None:
        lines.append("The rows are in the order in which their episodes began.")
    if not held_out and DEFER in policy.keys and log.choices(policy).defer.any():
        lines.append("The system to which the policy defers is the one that made this log.")
    return (*lines, *log.settings.get("notes", ()))


def _notes(log: Log, weights: list[float], waiting: int) -> tuple[str, ...]:
    notes = [
        f"The log covers only about {weight:.0%} of what the {name} does, which keeps the "
        "bounds wide. Deploy with `armor apply --holdout 0.1` to cover both."
        for name, weight in zip(("policy", "baseline"), weights, strict=False)
        if weight < _COVERED
    ]
    if waiting:
        cure = (
            "If none is, add --wait 0."
            if log.truncated is None
            else "If marked episodes were cut off for good, add --truncated ''."
        )
        notes.append(f"{waiting:,} episodes wait, from the first that may be unfinished. {cure}")
    return tuple(notes)
