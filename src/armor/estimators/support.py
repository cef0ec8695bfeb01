"""How far a log can speak for a policy."""

from dataclasses import dataclass

import numpy as np

from armor.arrays import Floats, pair_up
from armor.errors import InputError
from armor.estimators.case import Case
from armor.estimators.trace import UndefinedError
from armor.estimators.weights import logged_propensity
from armor.policies.base import Choices, Policy
from armor.policies.table import TablePolicy
from armor.tables.columns import Rows, column_of

_ROUNDED = 0.005  # of probability, which rounded propensities may leave unexplained


@dataclass(frozen=True, kw_only=True)
class Diagnostics:
    episodes: int
    effective_episodes: float  # (Σρ)² / Σρ²
    mean_weight: float  # 1 on average, given support and true propensities
    largest_weight: float
    largest_share: float  # of all the weight, on one episode
    unsupported: float | None  # the policy's mean probability on actions the logger never takes
    support_known: bool  # if not, `unsupported` is only what could be seen


def diagnostics(case: Case) -> Diagnostics:
    weights = case.trace.weights
    share = float(weights.final_shares.max())
    with np.errstate(over="ignore"):
        total = float(np.exp(weights.log_totals[-1]))
    unsupported, known = _unsupported(case)
    return Diagnostics(
        episodes=case.log.episodes,
        effective_episodes=weights.effective_episodes,
        mean_weight=total / case.log.episodes,
        largest_weight=total * share,
        largest_share=share,
        unsupported=unsupported,
        support_known=known,
    )


def _unsupported(case: Case) -> tuple[float | None, bool]:
    log = case.log
    if case.is_logger:
        return 0.0, True
    if log.continuous_action is not None:
        return None, False
    acting, logger = case.acting, case.study.logger
    cell, own, other = pair_up(acting.cell, logger.cell, len(logger.table))
    known = logger.defer <= _ROUNDED
    never_logged = np.bincount(log.action, minlength=len(log.actions)) == 0
    closed = np.where(known[:, None], logger.over(log.actions) == 0, never_logged)
    mass = np.einsum("ij,ij->i", acting.table[own], closed[other])[cell]
    # A propensity of 1 rules out every other action, whatever else is known.
    certain = np.flatnonzero(logged_propensity(log) == 1)
    there = acting.cell[certain]
    mass[certain] = 1 - acting.defer[there] - acting.table[there, log.action[certain]]
    unknown = ~known[logger.cell]
    unknown[certain] = False
    return max(0.0, float(mass.mean())), not (unknown.any() or case.study.estimated)


def support_share(case: Case) -> float:
    """The logger's chance of an episode that the policy could produce."""
    study, log = case.study, case.log
    if study.methods.support_share:
        return study.methods.support_share
    acting, logger = case.acting, study.logger
    if logger.defer[logger.cell].max() <= _ROUNDED:
        cell, own, other = pair_up(acting.cell, logger.cell, len(logger.table))
        allowed = (acting.table > 0) | (acting.defer > 0)[:, None]
        mass = np.einsum("ij,ij->i", logger.over(log.actions)[other], allowed[own])[cell]
        by_time = study.layout.totals(mass) / log.episodes
        if log.one_step:
            return float(by_time[0])
        if mass.min() > 1 - 1e-9:
            return 1.0
        if study.layout.is_even and np.allclose(mass, by_time[study.layout.step]):
            return float(by_time.prod())
    raise UndefinedError(
        "The logger's chance of an episode that the policy could produce does not follow from "
        "the log. Give it with --support-share."
    )


def largest_weight(case: Case) -> float:
    """The largest weight that any episode could have. The largest one seen would not be valid."""
    if case.is_logger:
        return 1.0
    study, declared = case.study, case.study.methods.max_ratio
    ratio, steps = declared or _largest_ratio(case), study.question.steps(case.log)
    if ratio is None or steps is None:
        option = "--horizon" if ratio else "--max-ratio"
        raise InputError(
            "This method needs the largest weight that any episode could have.",
            f"Add {option}, or use the default, which needs no such limit.",
        )
    if (over := case.trace.weights.ratio > ratio * (1 + 1e-9)).any():
        problem = f"The ratio here is above {ratio:g}."
        raise case.log.error(int(over.argmax()), None, problem, "Raise --max-ratio.")
    return float(np.exp(min(steps * np.log(max(ratio, 1)), 690)))


def _largest_ratio(case: Case) -> float | None:
    """Over every state that the two tables name, whether logged or not."""
    policy, logger = case.policy, case.log.logging_policy
    if not (isinstance(policy, TablePolicy) and isinstance(logger, TablePolicy)):
        return None
    finer = max(logger, policy, key=lambda table: len(table.own_columns))
    if (
        policy.fallback
        or logger.fallback
        or {*policy.columns, *logger.columns} - {*finer.own_columns}
    ):
        return None
    columns = map(column_of, zip(*finer.states, strict=True))
    rows = Rows(dict(zip(finer.own_columns, columns, strict=True)), len(finer.states))

    def probabilities(table: Policy) -> Floats:
        cell, own = table.own_choices(rows)
        return Choices(cell, own, table.own_keys).over(logger.keys)[cell]

    own, logged = probabilities(policy), probabilities(logger)
    return float(np.divide(own, logged, np.zeros_like(own), where=logged > 0).max())
