"""Planning from a pilot log: the policy to test, and the logger that tests it soonest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from armor.api.held_out import Planner
from armor.api.method import Method
from armor.api.sizing import Planning
from armor.errors import InputError
from armor.inference.baseline import baseline_for
from armor.inference.claim import Claim
from armor.inference.evidence import Evidence
from armor.inference.finding import Candidate
from armor.inference.goal import Goal
from armor.inference.paired import PairedTest
from armor.inference.plan import FixedSequence
from armor.inference.power import Precision
from armor.inference.scoring import forecast_of
from armor.logs.log import Log
from armor.logs.logger_guess import guess_logger
from armor.logs.policy import as_policy, policy_name
from armor.logs.provenance import fingerprint_of
from armor.logs.question import Question
from armor.logs.split import Units, pilot_units
from armor.models.logger_guess import observed_shares
from armor.policies.base import DEFER, Policy
from armor.policies.layered import laid_over
from armor.policies.scope import scoped
from armor.report.experiment import Experiment
from armor.search.allocation import Allocation


def from_a_pilot(planning: Planning, question: Question, log: Log) -> Experiment:
    """The new log is to test one policy, fixed now, at the whole of δ."""
    if log.propensity is None:
        raise InputError(
            "The pilot does not say how likely each logged action was.",
            "Give --propensity or --logging-policy. Or name --actions and an --effect, to take "
            "only the base rate from it.",
            file=log.source.name,
        )
    baseline = baseline_for(log, planning.baseline, explicit=False)[0]
    given = None if planning.candidate is None else as_policy(log, planning.candidate)
    log = log.with_actions(baseline.keys).with_actions(given.keys if given else ())
    claims = Goal(margin=planning.margin).claims(log, baseline, question)
    planner = Planner(log, Units.of(log, question.seed), claims, Method(), PairedTest)
    name = policy_name(planning.candidate, "your candidate")
    sequences = planner.given(Candidate(name, given)) if given else planner.searched()
    system = _known_logger(log, baseline, given)
    sequence, candidate, evidence = _most_promising(sequences, boldest=system is not None)
    effect = evidence.gain if planning.effect is None else planning.effect
    if planning.effect is None and effect <= planning.margin:
        raise InputError(
            f"The pilot puts the gain at {effect:.3g}, give or take {evidence.standard_error:.2g}, "
            "which no larger log would show to be enough.",
            "Give --effect, the least gain worth finding.",
            file=log.source.name,
        )
    usual = Precision.of(
        sequence.episodes.episodes,
        evidence.standard_error,
        evidence.margin(question.delta),
        question.delta,
        drifting=evidence.drifting,
    )
    policy = candidate.policy
    if not given:
        policy = scoped(replace(policy, chosen_by=fingerprint_of(log)), baseline, log.scope)
    returns = question.returns(claims[0].view(log))
    common: dict[str, Any] = {
        "pilot": pilot_units(log),
        "delta": question.delta,
        "outcome": log.reward_column,
        "is_cost": log.is_cost,
        "effect_error": evidence.standard_error if planning.effect is None else None,
    }
    if system is None:
        planning.refuse("needs a one-step pilot whose logging policy is known", "floor")
        return planning.sized(
            effect,
            usual,
            **common,
            baseline_value=None
            if planning.baseline is not None
            else float(returns.mean()) * (-1 if log.is_cost else 1),
            candidate=policy,
            baseline=None if planning.baseline is None else baseline,
        )
    new, old = (laid_over(each, system) for each in (policy, baseline))
    return _reallocated(planning, log, claims[0], sequence, new, old, effect, usual, common)


def _reallocated(
    planning: Planning,
    log: Log,
    claim: Claim,
    sequence: FixedSequence,
    candidate: Policy,
    baseline: Policy,
    effect: float,
    usual: Precision,
    common: dict[str, Any],
) -> Experiment:
    question, floor = claim.question, planning.floor_among(len(log.actions))
    (low, high), log = question.required_limits(log), claim.view(log)
    forecast = forecast_of(sequence.tests[-1].train, question).returns(log)
    scaled = ((each - low) / (high - low) for each in (question.returns(log), forecast))
    allocation = Allocation.of(log, candidate, baseline, *scaled)
    contrast, (logger, table) = allocation.contrast, allocation.logger(floor)
    if effect > (most := (high - low) * contrast.moved(contrast.candidate)):
        problem = f"The candidate changes so few decisions that it could gain {most:.3g} at most."
        raise InputError(problem, "Give a smaller --effect, or another --candidate.")
    value = contrast.share @ (contrast.forecast + (contrast.baseline * contrast.residual).sum(1))
    names = (" + ".join(key) for key in log.actions)
    return planning.sized(
        effect,
        contrast.precision(table, high - low, question.delta),
        unfloored=contrast.precision(allocation.logger(0)[1], high - low, question.delta),
        usual=usual,
        **common,
        baseline_value=float(low + (high - low) * value) * (-1 if log.is_cost else 1),
        shares=dict(zip(names, (contrast.share @ table).tolist(), strict=True)),
        floor=floor,
        moved=contrast.moved(table),
        gain_meanwhile=(high - low) * contrast.change(table),
        logging_policy=logger,
        candidate=candidate,
        baseline=baseline,
    )


def _known_logger(log: Log, *policies: Policy | None) -> Policy | None:
    """What "(defer)" is to mean once another logger runs. None if the pilot's must run on."""
    if not (log.one_step and log.actions) or log.max_cluster_size:
        return None
    guess = guess_logger(log)
    if DEFER not in guess.keys:
        return guess
    if log.design.logger == "fixed" and log.choices(guess).defer.max() < 0.02:
        return replace(guess, fallback=observed_shares(log, ()))
    defers = any(policy and DEFER in policy.keys for policy in policies)
    return None if defers else policies[0]


def _most_promising(
    sequences: Sequence[FixedSequence], *, boldest: bool
) -> tuple[FixedSequence, Candidate, Evidence]:
    """By episodes that did not choose it. A logger made for it can test even the `boldest`."""
    found = [
        (sequence, candidate, sequence.tests[-1].weigh(candidate.policy, sequence.episodes))
        for sequence in sequences
        if isinstance(sequence.episodes, Log)
        for candidate in sequence.candidates[-1 if boldest else 0 :]
    ]
    if not (found := [each for each in found if each[2].standard_error > 0]):
        cure = "Give a --candidate that differs from the baseline, or --actions and --effect."
        raise InputError("The pilot shows no policy to test.", cure)
    if boldest:
        return max(found, key=lambda each: each[2].gain - each[2].standard_error)
    return max(found, key=lambda each: each[0].tests[-1].room(each[2]))
