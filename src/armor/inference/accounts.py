"""What a finding says beside its gain: of money, and of groups. None of it changes the verdict."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from armor.estimators.weights import step_ratios
from armor.inference.budgets import PRICE, Budget, expected_spend
from armor.inference.claim import Claim
from armor.inference.evidence import MakeTest
from armor.inference.finding import Budgeted, Finding, GroupGain, Guarded, Share, best_of
from armor.inference.groups import group_gains
from armor.inference.plan import FixedSequence, Plan
from armor.kernel.arrays import Floats, run_sums
from armor.kernel.scores import episode_weights
from armor.logs.gaps import unknown_rewards
from armor.logs.log import Log
from armor.logs.population import shares_of
from armor.logs.question import Question, as_logged
from armor.logs.shards import Shards, over_chunks
from armor.models.propensities import with_propensities
from armor.policies.base import Policy

GROUPS_SHARE = 0.1  # of δ, for the intervals of --by


def groups_shares(claim: Claim, episodes: int, part: float = GROUPS_SHARE) -> list[Share]:
    """What a plan sets aside for the groups' intervals."""
    delta = part * claim.question.delta
    return [Share(delta, ["every candidate"], claim.by, [], episodes)] if claim.by else []


def accounted(plan: Plan, findings: Sequence[Finding], make: MakeTest) -> list[Finding]:
    """Each finding with its spend and budgets, and the best with its groups."""
    described: dict[Finding, Finding] = {}
    for sequence in plan.sequences:
        own = [finding for finding in findings if finding.share is sequence.share]
        described.update(zip(own, _with_money(sequence, own), strict=True))
    if findings and (claim := plan.sequences[0].tests[-1].claim).by:
        best = best_of(findings, claim.required)
        sequence = next(each for each in plan.sequences if each.share is best.share)
        # The test episodes chose among the candidates, so each has its part of the share.
        delta = plan.others[0].delta / sum(len(each.candidates) for each in plan.sequences)
        train = sequence.tests[-1].source or sequence.tests[-1].train
        gains = group_gains(best.candidate.policy, claim, make, train, sequence.episodes, delta)
        groups = tuple(_no_worse_than_the_worst(each, best) for each in gains)
        described[best] = replace(described[best], groups=groups)
    return [described[finding] for finding in findings]


def _no_worse_than_the_worst(group: GroupGain, finding: Finding) -> GroupGain:
    shown = (g for g in finding.guardrails if g.kind == "protect" and g.column == group.column)
    lower = min(max([group.lower_bound, *(each.lower_bound for each in shown)]), group.upper_bound)
    gain = None if group.gain is None else max(group.gain, lower)
    return replace(group, gain=gain, lower_bound=lower)


def _with_money(sequence: FixedSequence, findings: Sequence[Finding]) -> list[Finding]:
    claims = [test.claim for test in sequence.tests]
    money = money_of([each.candidate.policy for each in findings], claims[-1], sequence.episodes)
    described = []
    for finding, own in zip(findings, money, strict=True):
        pairs = zip(claims, finding.guardrails, strict=False)
        budgets = tuple(
            _budgeted(c, found, own.get("spend")) for c, found in pairs if isinstance(c, Budget)
        )
        own["spend"] = next((e.spend for e in budgets if e.what == PRICE), own.get("spend"))
        described.append(replace(finding, budgets=budgets, **own))
    return described


def money_of(policies: Sequence[Policy], claim: Claim, log: Log | Shards) -> list[dict[str, Any]]:
    """For each policy, its spend, the baseline's, and its gain without the cap. All estimates."""
    question = claim.question
    priced, capped = question.price is not None, question.cap is not None
    if not (policies and (priced or capped)):
        return [{} for _ in policies]
    summed = partial(_sums, [claim.baseline, *policies], question)
    sums = np.sum(list(over_chunks(log, summed, "Adding up")), axis=0)
    with np.errstate(invalid="ignore"):
        old, *new = sums[:, 0] / sums[:, 1]
    rival = old[1] if claim.benchmark is None else claim.benchmark
    return [
        {
            "spend": _known(spend, priced),
            "baseline_spend": _known(old[0], priced),
            "uncapped_gain": _known(uncapped - rival, capped),
        }
        for spend, uncapped in new
    ]


def _known(value: float, wanted: bool) -> float | None:
    return float(value) if wanted and np.isfinite(value) else None


def _budgeted(claim: Budget, found: Guarded, priced: float | None) -> Budgeted:
    """`priced` is the self-normalised estimate of the price, which is steadier than a test's."""
    limit, holds = min(claim.limit, claim.most), found.lower_bound > found.required
    upper = min(limit - found.lower_bound, limit if holds else claim.most)
    steadier = claim.what == PRICE and not claim.is_direct
    spend = min(max(priced if steadier and priced is not None else limit - found.gain, 0.0), upper)
    return Budgeted(what=claim.what, limit=claim.limit, spend=spend, upper_bound=upper, holds=holds)


def _sums(policies: Sequence[Policy], question: Question, log: Log, _: int) -> Floats:
    """Policies × (weighted total, weight) × (spend, uncapped return), for self-normalised means."""
    spend = np.zeros(log.steps) if log.spend is None else log.spend
    uncapped = question.returns(replace(log, reward=as_logged(log).reward - spend))
    gaps, share, rows = unknown_rewards(log), shares_of(log), []
    if gaps is not None and gaps.any():  # without a cap, a missing outcome could be anything
        uncapped = uncapped * np.nan
    log = with_propensities(log, question.seed)
    for policy in policies:
        weight = spend_weight = share * episode_weights(step_ratios(log, policy), log.offsets)
        spent = run_sums(spend, log.offsets)
        if log.money and log.money.prices and question.steps(log) == 1:
            spent, spend_weight = expected_spend(log, policy, log.money.prices), share
        rows.append([[spend_weight @ spent, weight @ uncapped], [spend_weight.sum(), weight.sum()]])
    return np.array(rows)
