"""How many episodes the next experiment needs, and which policy should log them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

import numpy as np

from armor.api.held_out import Planner
from armor.api.method import Method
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
from armor.kernel.arrays import Floats
from armor.logs.design import settle
from armor.logs.log import Log
from armor.logs.logger_guess import guess_logger
from armor.logs.policy import as_policy, policy_name
from armor.logs.provenance import fingerprint_of
from armor.logs.question import Question
from armor.logs.read import read_log
from armor.logs.split import Units, pilot_units
from armor.models.logger_guess import observed_shares
from armor.policies.base import DEFER, Policy
from armor.policies.layered import laid_over
from armor.policies.scope import scoped
from armor.policies.table import everywhere
from armor.report.experiment import Experiment
from armor.search.allocation import Allocation, Contrast, at_least
from armor.tables.labels import in_order, label_of, name_list

_EXPLORING = 0.1  # the default floors of all actions together
_MOST_ACTIONS = 1000
_POWERS = (0.5, 0.8, 0.9, 0.95)


@dataclass(frozen=True, kw_only=True)
class Planning:
    """What the experiment is to find.

    Parameters
    ----------
    base_rate
        Without a pilot log: the mean outcome today, such as 0.04 for a purchase rate of 4%.
    effect
        The gain to find, in the outcome's units: 0.01 takes 4% to 5%. Without a pilot, a negative
        one is a fall in a cost. By default, the pilot's estimate.
    actions
        The actions to try against each other, today's first. Without a pilot: control,treatment.
    spread
        Without a pilot: the outcome's standard deviation. By default the most that its range
        allows, which is exact for a yes or no.
    candidate
        With a pilot: the policy to test. By default, the pilot is searched for one.
    baseline
        With a pilot: the policy to beat. By default, the one that made it.
    margin
        The gain must be shown to exceed this, such as the price of the new action.
    power
        The chance of adopting that you want, if the effect is real.
    floor
        The least chance of each action. By default, a tenth divided among them.
    """

    base_rate: float | None = None
    effect: float | None = None
    actions: str | None = None
    spread: float | None = None
    candidate: str | None = None
    baseline: str | None = None
    margin: float = 0.0
    power: float = 0.8
    floor: float | None = None

    def __post_init__(self) -> None:
        if not 0.5 <= self.power < 1:
            raise InputError(f"--power is {self.power}.", "Give 0.5 or more and below 1, like 0.8.")
        if self.effect is not None and not (isfinite(self.effect) and self.effect):
            raise InputError(f"--effect is {self.effect}.", "Give the least gain worth finding.")
        if not 0 <= self.margin < np.inf:
            raise InputError(f"--margin is {self.margin}.", "Give a number that is 0 or more.")

    def floor_among(self, actions: int) -> float:
        if self.floor is not None and not 0 <= self.floor <= 1 / actions:
            cure = f"With {actions} actions, give a chance from 0 to {1 / actions:.3g}."
            raise InputError(f"--floor is {self.floor}.", cure)
        return _EXPLORING / actions if self.floor is None else self.floor

    def refuse(self, why: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                raise InputError(f"--{name.replace('_', '-')} {why}.", "Leave it out.")


def plan(
    pilot: Any = None,
    *,
    base_rate: float | None = None,
    effect: float | None = None,
    actions: str | Sequence[Any] | None = None,
    spread: float | None = None,
    candidate: Any = None,
    baseline: Any = None,
    margin: float = 0.0,
    power: float = 0.8,
    floor: float | None = None,
    delta: float = 0.05,
    return_range: tuple[float, float] | None = None,
    reward_range: tuple[float, float] | None = None,
    horizon: int | None = None,
    gamma: float = 1.0,
    seed: int = 0,
    learner: Any = None,
    **reading: Any,
) -> Experiment:
    """How many episodes `improve` will need to adopt with chance `power`, and how to log them.

    Give a `base_rate` and an `effect`, to try `actions` against the first of them. Or give a
    `pilot` log, to test the `candidate`, or the best policy found in it, against the `baseline`.
    A pilot with `actions` and an `effect` supplies only the base rate and the spread.
    Further keywords say how to read the pilot, as for `read_log`.

    >>> experiment = plan(base_rate=0.04, effect=0.01, actions=["none", "email", "call"])
    >>> experiment.episodes, round(experiment.shares["none"], 2)
    (21000, 0.4)
    """
    names: Any = actions  # a list serves as well as the command's text
    planning = Planning(
        base_rate=base_rate,
        effect=effect,
        actions=names,
        spread=spread,
        candidate=candidate,
        baseline=baseline,
        margin=margin,
        power=power,
        floor=floor,
    )
    question = Question(
        delta=delta,
        return_range=return_range,
        reward_range=reward_range,
        horizon=horizon,
        gamma=gamma,
        seed=seed,
        learner=learner,
    )
    if pilot is None:
        for name in [*reading, *["horizon"] * bool(horizon), *["gamma"] * (gamma != 1)]:
            raise InputError(f"--{name.replace('_', '-')} describes a pilot log.", "Give one.")
        return _from_a_rate(planning, question, None)
    planning.refuse("is read from the pilot", "base_rate", "spread")
    log = settle(read_log(pilot, **reading), question)
    question.check(log)
    return (_from_a_pilot if actions is None else _from_a_rate)(planning, question, log)


def _from_a_rate(planning: Planning, question: Question, log: Any) -> Experiment:
    """One action has the effect, and each of the others is tested at an equal share of δ."""
    planning.refuse("needs a pilot log, and no --actions", "candidate", "baseline")
    rate, spread, effect = planning.base_rate, planning.spread, planning.effect
    low, high = question.return_range or question.reward_range or (0.0, 1.0)
    names = planning.actions if isinstance(planning.actions, str | list | tuple) else ()
    keys = [(label_of(name),) for name in name_list(names)]
    keys = [("control",), ("treatment",)] if planning.actions is None else keys
    if not 2 <= len(in_order(keys)) == len(keys) <= _MOST_ACTIONS:
        cure = f"Name from 2 to {_MOST_ACTIONS:,}, with today's first: none,email,call."
        raise InputError(f"--actions is {planning.actions!r}.", cure)
    if log:
        rate, spread = _rate_in(log, question, keys[0])
        low, high = sorted(
            end * (-1 if log.is_cost else 1) for end in question.required_limits(log)
        )
        effect = effect and abs(effect) * (-1 if log.is_cost else 1)
    if rate is None or effect is None:
        cure = "Give --base-rate and --effect; or a pilot log, with --effect if you name --actions."
        raise InputError("There is nothing to plan from.", cure)
    contrast = _arms(rate, effect, spread, (low, high), len(keys))
    rivals, floor = len(keys) - 1, planning.floor_among(len(keys))

    # Any new action may be the one with the effect, and today's stands in every comparison.
    need = np.sqrt([[rivals * contrast.square[0, 0], *[contrast.square[0, 1]] * rivals]])

    def precision(table: Floats) -> Precision:
        return contrast.precision(table, high - low, question.delta / rivals)

    table, columns = at_least(need, floor), log.action_columns if log else ("action",)
    return _sized(
        planning,
        abs(effect),
        precision(table),
        unfloored=precision(at_least(need, 0)),
        usual=precision(np.full_like(table, 1 / len(keys))),
        delta=question.delta,
        outcome=log.reward_column if log else None,
        is_cost=effect < 0,
        baseline_value=rate,
        shares=dict(zip((key[0] for key in keys), table[0].tolist(), strict=True)),
        floor=floor,
        moved=contrast.moved(table),
        logging_policy=everywhere(columns, dict(zip(keys, table[0].tolist(), strict=True))),
        baseline=everywhere(columns, {keys[0]: 1.0}),
    )


def _rate_in(log: Log, question: Question, key: tuple[str, ...]) -> tuple[float, float]:
    """The mean and the standard deviation of the outcome under today's action."""
    if not log.one_step or log.max_cluster_size or len(log.action_columns) > 1 or not log.actions:
        cure = "Leave out --actions, to plan by the pilot's own logging policy."
        raise InputError("--actions needs independent rows with one column of actions.", cure)
    own = log.choices(as_policy(log, f"always:{key[0]}")).over(log.actions)[0, log.action] > 0
    outcomes = question.returns(log)[own if log.gaps is None else own & ~log.gaps]
    if len(outcomes) < 2 or np.ptp(outcomes) == 0:
        cure = "Name today's action first, or give --base-rate in place of the pilot."
        raise InputError(f"The pilot shows no varying outcomes of {key[0]!r}.", cure)
    return float(outcomes.mean()) * (-1 if log.is_cost else 1), float(outcomes.std())


def _arms(
    rate: float, effect: float, spread: float | None, ends: tuple[float, float], count: int
) -> Contrast:
    """Today's action against the second. A variance grows with the most that its mean allows."""
    (low, high), shift = ends, np.eye(count)[1] * effect
    if not (low < rate < high and low <= rate + effect <= high):
        raise InputError(
            f"A base rate of {rate:g} and an effect of {effect:g} do not fit within {low:g} to "
            f"{high:g}.",
            "Give rates as shares, like 0.04; for another kind of outcome, add --return-range.",
        )
    means = (rate + shift - low) / (high - low)
    most = means * (1 - means)
    part = 1.0 if spread is None else (spread / (high - low)) ** 2 / most[0]
    if not (0 < part <= 1.01 and (spread or 1) > 0):
        largest = (high - low) * most[0] ** 0.5
        raise InputError(f"--spread is {spread}.", f"Give a number above 0, up to {largest:.3g}.")
    means = means if effect > 0 else 1 - means
    residual = means - means.mean()
    return Contrast(
        share=np.ones(1),
        forecast=means.mean(keepdims=True),
        candidate=np.eye(count)[[1]],
        baseline=np.eye(count)[[0]],
        residual=residual[None],
        square=(part * most + residual**2)[None],
    )


def _from_a_pilot(planning: Planning, question: Question, log: Log) -> Experiment:
    """The new log is to test one policy, fixed now, at the whole of δ."""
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
        return _sized(
            planning,
            effect,
            usual,
            **common,
            baseline_value=None
            if planning.baseline is not None
            else float(returns.mean()) * (-1 if log.is_cost else 1),
            candidate=policy,
            baseline=None if planning.baseline is None else baseline,
        )
    pair = (laid_over(each, system) for each in (policy, baseline))
    return _reallocated(planning, log, claims[0], sequence, *pair, effect, usual, common)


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
    return _sized(
        planning,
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


def _sized(
    planning: Planning,
    effect: float,
    precision: Precision,
    *,
    unfloored: Precision | None = None,
    usual: Precision | None = None,
    pilot: int = 0,
    **facts: Any,
) -> Experiment:
    gap = effect - planning.margin

    def size(own: Precision | None, power: float = planning.power) -> int | None:
        if not (own and (tested := own.episodes_needed(gap, power))):
            return None
        whole = 1 + max(0.02, 30 / tested, min(0.11, pilot / tested))  # some set the test up
        return replace(own, episodes=own.episodes * whole).episodes_needed(gap, power)

    if (episodes := size(precision)) is None:
        problem = f"No log could show that a gain of {effect:g} is above {planning.margin:g}."
        raise InputError(problem, "Give a larger --effect, or a smaller --margin.")
    return Experiment(
        episodes=episodes,
        power=planning.power,
        effect=effect,
        margin=planning.margin,
        sizes={p: n for p in sorted({*_POWERS, planning.power}) if (n := size(precision, p))},
        episodes_without_floor=size(unfloored),
        usual_episodes=size(usual),
        **facts,
    )
