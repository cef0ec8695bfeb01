"""Estimates to show beside a verdict. No test uses them, and none is guaranteed."""

from collections.abc import Sequence
from math import hypot, sqrt

import numpy as np

from armor.estimators.weights import step_ratios
from armor.inference.claim import Claim
from armor.inference.finding import Finding
from armor.inference.verdict import ActionResult, Change, Personalising
from armor.kernel.arrays import Floats, run_sums
from armor.kernel.scores import episode_weights
from armor.logs.gaps import unknown_rewards
from armor.logs.log import Log
from armor.logs.population import shares_of
from armor.logs.question import as_logged
from armor.models.counts import Counts, mean_choices, successors
from armor.models.encoding import states_repeat
from armor.policies.base import Policy

_MOST_ACTIONS = 50
_PLAINLY = 2  # standard errors
_ALWAYS = "always"  # how the name of a constant policy begins


def baseline_value(log: Log, claim: Claim) -> tuple[float, float] | None:
    """The baseline's mean return, and its standard error or 0."""
    known = np.full(log.episodes, True)
    if (gaps := unknown_rewards(log)) is not None:
        known = run_sums(gaps.astype(float), log.offsets) == 0
    if claim.baseline is log.logger or log.propensity is not None:
        weights = known * episode_weights(step_ratios(log, claim.baseline), log.offsets)
        if weights.any():
            return _mean(claim.question.returns(log), weights * shares_of(log))
    if not (log.actions and states_repeat(log) and known.all()) or log.weight is not None:
        return None
    state, keys = log.state.groups()
    counts = Counts.of(log, state, successors(log, state), len(keys))
    table = mean_choices(log.choices(claim.baseline), state, len(keys)).over(log.actions)
    model = counts.fitted(claim.question.gamma)
    unseen = model.occupancy(table)[counts.visits == 0].sum()
    return (model.value(table), 0.0) if unseen < 0.05 else None


def _mean(values: Floats, weights: Floats) -> tuple[float, float]:
    shares = weights / weights.sum()
    mean = float(shares @ values)
    return mean, sqrt(np.sum((shares * (values - mean)) ** 2))


def action_results(log: Log) -> tuple[ActionResult, ...]:
    """What followed each of the commonest actions, before any cap or price."""
    if not log.actions:
        return ()

    def by_action(values: Floats | None = None) -> Floats:
        return np.bincount(log.action, values, len(log.actions)).astype(np.float64)

    gaps, weights = unknown_rewards(log), shares_of(log)[log.episode]
    known = weights if gaps is None else weights * ~gaps
    outcome = as_logged(log).reward * (-1 if log.is_cost else 1)
    steps, mass, totals = by_action(), by_action(known), by_action(known * outcome)
    missing = 0 * steps if gaps is None else by_action(gaps.astype(np.float64))
    spend = None if log.spend is None else by_action(weights * log.spend)
    whole = by_action(weights)
    return tuple(
        ActionResult(
            action=" + ".join(log.actions[k]),
            steps=int(steps[k]),
            mean=float(totals[k] / mass[k]) + 0.0 if mass[k] else None,
            missing=float(missing[k] / steps[k]),
            spend=None if spend is None or not whole[k] else float(spend[k] / whole[k]),
        )
        for k in np.argsort(-steps, kind="stable")[:_MOST_ACTIONS]
        if steps[k]
    )


def is_a_plain_trial(log: Log) -> bool:
    """Whether everyone had the same chances in one step, so that actions' means compare."""
    if log.propensity is None or not log.actions or log.steps > log.episodes or log.next_state:
        return False
    chance = np.zeros(len(log.actions))
    chance[log.action] = log.propensity
    return bool(np.allclose(chance[log.action], log.propensity, rtol=0.01))


def personalising(
    log: Log, claim: Claim, findings: Sequence[Finding], best: Finding, overall: Change
) -> Personalising | None:
    """The best rule by state against the best single action, of those that met every limit."""
    usable = [each for each in findings if each.standard_error is not None and not each.caveat]
    usable = [each for each in usable if all(g.gain > g.required for g in each.guardrails)]
    rules = [each for each in usable if _reads_states(each.candidate.policy, claim.baseline)]
    if not rules or claim.benchmark is not None:
        return None
    rule = best if best in rules else max(rules, key=lambda each: each.gain)
    singles = [
        (each.gain, each.standard_error or 0.0, each.candidate.name[len(_ALWAYS) + 1 :])
        for each in usable
        if each.candidate.name.startswith(_ALWAYS)
    ]
    if not (best.guardrails or any(each.candidate.name.startswith(_ALWAYS) for each in findings)):
        singles = _single_actions(log, claim)
    if len(overall.before) == 1 and not claim.baseline.columns:
        singles.append((0.0, 0.0, next(iter(overall.before))))
    if not singles:
        return None
    gain, error, action = max(singles)
    lead, doubt = rule.gain - gain, _PLAINLY * hypot(error, rule.standard_error or 0)
    return Personalising(
        action=action,
        action_gain=gain,
        rule_gain=rule.gain,
        better="rule" if lead > doubt else "action" if -lead > doubt else "unclear",
    )


def _reads_states(policy: Policy, baseline: Policy) -> bool:
    return any(rule.own_columns for rule in policy.parts if rule not in baseline.parts)


def _single_actions(log: Log, claim: Claim) -> list[tuple[float, float, str]]:
    """Each action's gain and its error, where none was tested and everyone could have had it."""
    if log.propensity is None or log.steps > log.episodes or log.gaps is not None:
        return []
    if not 0 < len(log.actions) <= _MOST_ACTIONS or not (base := baseline_value(log, claim)):
        return []
    found, population = [], shares_of(log)
    for place, key in enumerate(log.actions):
        own = np.flatnonzero(log.action == place)
        weights = population[own] / log.propensity[own]
        if weights.sum() > 0.9 * population.sum():
            mean, error = _mean(log.reward[own], weights)
            found.append((mean - base[0], hypot(error, base[1]), " + ".join(key)))
    return found
