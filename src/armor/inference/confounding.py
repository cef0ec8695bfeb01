"""Any test, less what a hidden confounder could account for; and the Γ at which a verdict turns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from math import exp, floor, sqrt
from math import log as ln
from numbers import Real
from typing import Any, ClassVar, TypeVar

import numpy as np

from armor import progress
from armor.errors import InputError
from armor.inference import wording
from armor.inference.cell_model import CellModel, has_cells, sample_of
from armor.inference.claim import Claim
from armor.inference.evidence import ChunkedTest, Evidence, MakeTest
from armor.inference.finding import Finding, Guarantee, Guarded
from armor.inference.groups import Protection, is_unchanged
from armor.inference.hidden_bias import Bias, HiddenBias
from armor.inference.logged_confounders import strongest_confounder
from armor.inference.scoring import forecast_of
from armor.inference.verdict import Conclusion
from armor.kernel.arrays import Floats
from armor.logs.groups import members
from armor.logs.log import Log
from armor.models.forecast import Forecast
from armor.models.propensities import estimate_logger
from armor.policies.base import Policy

STRONGEST = 100.0  # the largest Γ that is asked for or reported
Concluded = TypeVar("Concluded", bound=Conclusion)

_PRECISION = 0.002  # of ln Γ
_AFRESH = "arose afresh at each step, and the logged columns hold all else that bears on the next."


def check_confounding(strength: Any, *, approximate: bool) -> None:
    if strength is None:
        return
    if isinstance(strength, bool) or not (
        isinstance(strength, Real) and 1 <= float(strength) <= STRONGEST
    ):
        cure = f"Give an odds ratio from 1, which means none, to {STRONGEST:g}: for instance 1.5."
        raise InputError(f"--confounding is {strength!r}.", cure)
    if not approximate:
        problem = "The allowance for a hidden confounder holds only for large samples."
        raise InputError(problem, "Add --approximate.")


def allowing_for(strength: float, assumptions: Sequence[str], log: Log) -> tuple[str, ...]:
    """The same assumptions, with a confounder of this strength in place of none."""
    allowance = (
        "Nothing that the log leaves out multiplied or divided the odds of an action by more than "
        f"{strength:g}. No test can check this."
    )
    if log.steps > log.episodes:
        allowance += f" Any such factor {_AFRESH}"
    replaced = (wording.NO_CONFOUNDER, wording.TRUE_PROPENSITIES, wording.MARKOV)
    return allowance, *(line for line in assumptions if line not in replaced)


def confounded(make: MakeTest, strength: float | None) -> MakeTest:
    return make if strength is None else partial(ConfoundedTest, make, strength)


class ConfoundedTest:
    """Its gain is that of the worst case."""

    guarantee: ClassVar[Guarantee] = "approximate"

    def __init__(self, make: MakeTest, strength: float, train: Log, claim: Claim) -> None:
        self.test, self.strength, self.train = make(train, claim), strength, train
        self.bias = partial(_bias, claim, strength, forecast_of(train, claim.question))

    def assumptions(self) -> tuple[str, ...]:
        return allowing_for(self.strength, self.test.assumptions(), self.train)

    def weigh(self, policy: Policy, log: Log) -> Evidence:
        return _less(self.test.weigh(policy, log), self.bias(policy, log))

    def scorer(self, policy: Policy, units: int) -> Callable[[Log, int], _Summary]:
        assert isinstance(self.test, ChunkedTest)
        return partial(_summary, self.test.scorer(policy, units), partial(self.bias, policy))

    def evidence(self, policy: Policy, summary: _Summary) -> Evidence:
        assert isinstance(self.test, ChunkedTest)
        episodes, total, variance = summary.biases
        bias = Bias(float(total / episodes), float(sqrt(variance) / episodes))
        return _less(self.test.evidence(policy, summary.own), bias)


@dataclass(frozen=True, eq=False)
class _Summary:
    own: Any
    biases: Floats

    def __add__(self, other: _Summary) -> _Summary:
        return _Summary(self.own + other.own, self.biases + other.biases)


def _summary(
    scorer: Callable[[Log, int], Any], bias: Callable[[Log], Bias], shard: Log, start: int
) -> _Summary:
    own, (size, error), count = scorer(shard, start), bias(shard), shard.episodes
    return _Summary(own, np.array([count, count * size, (count * error) ** 2]))


def _bias(claim: Claim, strength: float, forecast: Forecast, policy: Policy, log: Log) -> Bias:
    steps = log.cached((CellModel, claim), lambda: CellModel.of(log, claim.question, forecast))
    return HiddenBias(steps, policy, _rival(claim)).at(strength)


def _rival(claim: Claim) -> Policy | None:
    return claim.baseline if claim.benchmark is None else None


def _less(evidence: Evidence, bias: Bias) -> Evidence:
    return replace(
        evidence,
        gain=evidence.gain - bias.size,
        standard_error=evidence.standard_error + bias.error,
        lower_bound=lambda delta: evidence.lower_bound(delta) - bias.at_most(delta),
    )


def stressed(
    verdict: Concluded, log: Log, claims: Sequence[Claim], strength: float | None
) -> Concluded:
    """The verdict with its breaking point. Its bounds allow for a confounder of this `strength`."""
    verdict = replace(verdict, breaking_point=1.0, confounding=strength)
    finding, allowed, policy = verdict.finding, strength or 1.0, verdict.finding.candidate.policy
    hopeless = finding.caveat or finding.veto or policy is verdict.baseline
    if hopeless or not (verdict.adopted or allowed > 1):
        return verdict
    progress.stage("Allowing for hidden confounders")
    seed, point = claims[0].question.seed, STRONGEST
    log = sample_of(log, seed)
    logger = None if has_cells(log) or np.ptp(log.unit_id) == 0 else estimate_logger(log, seed=seed)
    if logger and log.propensity is None:
        log = replace(log, propensity=logger.propensity)
    found: list[Finding | Guarded] = [finding, *finding.guardrails]
    for claim, own in zip(claims, found, strict=True):
        if not claim.needs_weights and not own.lower_bound > claim.required:
            return verdict
        for part in _exposed(log, claim, policy):
            bias = HiddenBias(CellModel.alone(part, claim.question), policy, _rival(claim))
            point = _turning(bias, finding.delta, own.lower_bound - claim.required, allowed, point)
    if not verdict.adopted and point > 1:
        reason = (
            f"The gain would survive a hidden factor that changes the odds of an action "
            f"{point:g}-fold, but the log does not show that it survives a {allowed:g}-fold one. "
            f"{wording.PLAN}"
        )
        verdict = replace(verdict, reason=reason)
    if strength is None and (log.steps > log.episodes or log.next_state):
        assumed = f"For the breaking point only: any hidden factor {_AFRESH}"
        verdict = replace(verdict, assumptions=(*verdict.assumptions, assumed))
    strongest = strongest_confounder(log, logger.choices if logger else None)
    return replace(verdict, breaking_point=point, strongest_confounder=strongest)


def _exposed(log: Log, claim: Claim, policy: Policy) -> Iterator[Log]:
    """The parts of the log whose gain the claim is about, if a confounder could move it."""
    view = claim.view(log, policy)
    if isinstance(claim, Protection):
        for label, part in members(view, claim.grouping):
            if not is_unchanged(policy, claim.baseline, claim.grouping, label):
                yield part
    elif claim.needs_weights:
        yield view


def _turning(bias: HiddenBias, delta: float, room: float, allowed: float, most: float) -> float:
    """The Γ whose bias uses up the `room` that a bound has left at `allowed`, rounded down."""
    from scipy.optimize import brentq

    @cache
    def cost(logarithm: float) -> float:
        return bias.at(exp(logarithm)).at_most(delta) if logarithm else 0.0

    room += cost(ln(allowed))
    if not room > 0 or cost(ln(most)) <= room:
        return most if room > 0 else 1.0
    root = exp(brentq(lambda each: cost(each) - room, 0, ln(most), xtol=_PRECISION))
    point = floor(100 * root) / 100
    return max(point, allowed) if room > cost(ln(allowed)) else min(point, allowed)
