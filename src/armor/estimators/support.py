"""How far a log can speak for a policy."""

from dataclasses import dataclass

import numpy as np

from armor.errors import InputError
from armor.estimators.target import Target
from armor.estimators.trace import UndefinedError
from armor.estimators.weights import logged_propensity
from armor.kernel.arrays import Floats, pair_up, run_accumulate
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


def diagnostics(target: Target) -> Diagnostics:
    weights = target.trace.weights
    share = float(weights.final_shares.max())
    with np.errstate(over="ignore"):
        total = float(np.exp(weights.log_totals[-1]))
    unsupported, known = _unsupported(target)
    return Diagnostics(
        episodes=target.log.episodes,
        effective_episodes=weights.effective_episodes,
        mean_weight=total / target.log.episodes,
        largest_weight=total * share,
        largest_share=share,
        unsupported=unsupported,
        support_known=known,
    )


def _unsupported(target: Target) -> tuple[float | None, bool]:
    log = target.log
    if target.is_logger:
        return 0.0, True
    if log.continuous_action is not None:
        return None, False
    acting, logger = target.acting, target.prepared.logger
    cell, own, other = pair_up(acting.cell, logger.cell, len(logger.table))
    known = logger.defer <= _ROUNDED
    never_logged = np.bincount(log.action, minlength=len(log.actions)) == 0
    closed = np.where(known[:, None], logger.over(log.actions) == 0, never_logged)
    mass = np.einsum("ij,ij->i", acting.table[own], closed[other])[cell]
    # A propensity of 1 rules out every other action, whatever else is known.
    certain = np.flatnonzero(logged_propensity(log) == 1)
    there = acting.cell[certain]
    mass[certain] = 1 - acting.defer[there] - acting.table[there, log.action[certain]]
    # Nor does it matter after the policy has parted from the episode, as from a holdout's.
    parted = acting.table[acting.cell, log.action] + acting.defer[acting.cell] == 0
    mass[certain] *= (run_accumulate(np.add, 1.0 * parted, log.offsets) == parted)[certain]
    unknown = ~known[logger.cell]
    unknown[certain] = False
    return max(0.0, float(mass.mean())), not (unknown.any() or target.prepared.estimated)


def support_share(target: Target) -> float:
    """The logger's chance of an episode that the policy could produce."""
    prepared, log = target.prepared, target.log
    if prepared.methods.support_share:
        return prepared.methods.support_share
    acting, logger = target.acting, prepared.logger
    if logger.defer[logger.cell].max() <= _ROUNDED:
        cell, own, other = pair_up(acting.cell, logger.cell, len(logger.table))
        allowed = (acting.table > 0) | (acting.defer > 0)[:, None]
        mass = np.einsum("ij,ij->i", logger.over(log.actions)[other], allowed[own])[cell]
        by_time = prepared.layout.totals(mass) / log.episodes
        if log.one_step:
            return float(by_time[0])
        if mass.min() > 1 - 1e-9:
            return 1.0
        if prepared.layout.is_even and np.allclose(mass, by_time[prepared.layout.step]):
            return float(by_time.prod())
    raise UndefinedError(
        "The logger's chance of an episode that the policy could produce does not follow from "
        "the log. Give it with --support-share."
    )


def largest_weight(target: Target) -> float:
    """The largest weight that any episode could have. The largest one seen would not be valid."""
    if target.is_logger:
        return 1.0
    prepared, declared = target.prepared, target.prepared.methods.max_ratio
    ratio, steps = declared or _largest_ratio(target), prepared.question.steps(target.log)
    if ratio is None or steps is None:
        option = "--horizon" if ratio else "--max-ratio"
        raise InputError(
            "This method needs the largest weight that any episode could have.",
            f"Add {option}, or use the default, which needs no such limit.",
        )
    if (over := target.trace.weights.ratio > ratio * (1 + 1e-9)).any():
        problem = f"The ratio here is above {ratio:g}."
        raise target.log.error(int(over.argmax()), None, problem, "Raise --max-ratio.")
    return float(np.exp(min(steps * np.log(max(ratio, 1)), 690)))


def _largest_ratio(target: Target) -> float | None:
    """Over every state that the two tables name, whether logged or not."""
    policy, logger = target.policy, target.log.logging_policy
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
