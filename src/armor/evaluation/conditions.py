"""What `evaluate` says of weights, money and groups."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from armor.errors import InputError
from armor.estimators.registry import chosen
from armor.estimators.support import diagnostics
from armor.estimators.target import Target
from armor.estimators.weights import step_ratios
from armor.evaluation.evaluator import Figures
from armor.evaluation.finite_bounds import Planned
from armor.evaluation.intervals import Bounder
from armor.evaluation.result import PolicyValue
from armor.inference.accounts import accounted, groups_shares
from armor.inference.claim import Claim
from armor.inference.finding import Candidate
from armor.inference.goal import Conditions
from armor.inference.paired import PairedTest
from armor.inference.plan import FixedSequence, Plan, run
from armor.inference.tuning import fit_tests
from armor.inference.vetoes import vetted
from armor.kernel.arrays import Floats
from armor.kernel.scores import episode_weights
from armor.logs.design import moving_target
from armor.logs.gaps import resolved
from armor.logs.log import Log
from armor.logs.population import shares_of
from armor.logs.question import Question
from armor.logs.shards import Shards, over_chunks
from armor.policies.base import Policy

_UNWEIGHTED = "It takes no weights. Name it with --estimator to run it on a sample drawn by weight."


def weighted_figures(log: Log | Shards, targets: Sequence[Target]) -> Callable[[Target], Figures]:
    """The targets are of a sample drawn by weight, which serves for their diagnostics."""
    summed = partial(_sums, [each.policy for each in targets], targets[0].prepared.question)
    sums = dict(zip(targets, np.sum(list(over_chunks(log, summed, "Estimating")), 0), strict=True))

    def figures(target: Target) -> Figures:
        population, weight, squares, total = sums[target].tolist()
        values = {"is": total / population} | ({"wis": total / weight} if weight else {})
        found = replace(
            diagnostics(target),
            episodes=log.episodes,
            effective_episodes=weight**2 / max(squares, 1e-300),
        )
        undefined = {name: _UNWEIGHTED for name in chosen(target) if name not in values}
        return Figures(values, undefined, found)

    return figures


def _sums(policies: Sequence[Policy], question: Question, log: Log, _: int) -> Floats:
    share, returns = shares_of(log), question.returns(resolved(log, question))
    weights = (share * episode_weights(step_ratios(log, each), log.offsets) for each in policies)
    return np.array([[share.sum(), each.sum(), each @ each, each @ returns] for each in weights])


def with_conditions(
    value: PolicyValue,
    target: Target,
    baseline: Target,
    bounder: Bounder | None,
    conditions: Conditions,
    delta: float,
) -> PolicyValue:
    """With the policy's budgets and groups, whose bounds hold together within `delta`."""
    if not isinstance(bounder, Planned):
        raise InputError(
            "In `evaluate`, --budget, --by and --protect need the default bound.",
            "Declare a range and propensities, and leave out --bound and --approximate.",
        )
    log, (train, rest, _) = bounder.log, bounder.split
    if error := moving_target(log, target.policy, baseline.policy):
        raise error
    claim = Claim(question=replace(target.prepared.question, delta=delta), baseline=baseline.policy)
    claims = conditions.with_conditions(claim, log)
    for each in claims[1:]:
        each.check(log)
    others = groups_shares(claims[0], rest.episodes, 0.5 if claims[1:] else 0.9)
    left, tests = delta - sum(each.delta for each in others), fit_tests(PairedTest, claims, train)
    sequence = FixedSequence.of([Candidate(target.name, target.policy)], tests, rest, left)
    plan = Plan(delta, [sequence], others)
    (finding,) = accounted(plan, vetted(plan, run(plan), log, 0.0), PairedTest)
    protected = tuple(each for each in finding.guardrails if each.kind == "protect")
    return replace(value, budgets=finding.budgets, groups=finding.groups, protected=protected)
