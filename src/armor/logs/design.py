"""How a log was made. Every job settles this here, before it looks at any policy."""

from dataclasses import replace

import numpy as np

from armor.errors import DesignError, InputError
from armor.kernel.arrays import mix
from armor.logs.arrival import check_finished
from armor.logs.drift import is_ramp, order_of_change
from armor.logs.log import Design, Log
from armor.logs.logger_guess import is_explained
from armor.logs.money import checked_net
from armor.logs.periods import is_sorted
from armor.logs.population import representative
from armor.logs.provenance import contents
from armor.logs.question import Question
from armor.logs.randomisation import check_steps, check_units
from armor.logs.roles import used_columns
from armor.logs.shares import check_rewards_come_after
from armor.policies.base import DEFER, Policy
from armor.policies.columns import ProbabilityColumnsPolicy
from armor.tables.labels import find_name


def settle(
    log: Log,
    question: Question,
    *,
    markov: bool = False,
    averaged: bool = False,
    growing: bool = False,
    options: bool = False,
) -> Log:
    """The log with its `design`, unless it contradicts the way in which it was read.

    With `averaged`, the user means a changing logger's average. A `growing` log is waited for by
    its reader. With `options`, an action runs on over several steps by design.
    """
    if not markov:
        _check_rows_are_episodes(log, question)
    log = checked_net(log, question, markov=markov)
    sample, used = representative(log), used_columns(log.source, log.settings)
    if not options:
        check_steps(sample)
        check_rewards_come_after(sample)
    price = question.price_column
    check_units(sample, used | ({find_name(price, log.source.names) or price} if price else set()))
    if not growing:
        check_finished(sample, used)
    log, design = _unsorted(log), Design(averaged=averaged, whole_returns=_is_credited(log))
    if log.propensity is None or _is_fixed(log):
        return replace(log, design=design)
    order = order_of_change(log)
    if order is not None and log.time is None and averaged:
        note = "The propensities change along the log, whose order is taken for that of time."
        log = replace(log, time=order, when=order).noting(note)
    # Clusters that begin late are not like those that begin early, so they are never cut by time.
    in_time_order = log.time is not None and np.ptp(log.time) > 0 and not log.max_cluster_size
    ramped = order is not None and not in_time_order and is_ramp(log, order)
    if ramped:
        log = log.noting("The shares changed a few times, on a plan that no outcome affected.")
    design = replace(
        design,
        logger="may have changed" if order is None else "changed",
        in_time_order=bool(in_time_order),
        ramped=ramped,
    )
    return replace(log, design=design)


def moving_target(log: Log, *policies: Policy) -> InputError | None:
    """Why no bound can compare these policies, if the logger's changing rules that out."""
    design, problem = log.design, "The propensities change along the log"
    if design.logger != "changed":
        return None
    if log.max_cluster_size and not design.ramped:
        return DesignError(
            f"{problem}, so the logger may have passed one cluster's outcomes on to another.",
            "Keep a stretch in which it did not change, with --where. If it changed by a schedule "
            "fixed in advance, declare that as --logging-policy, a table by period.",
            file=log.source.name,
        )
    follows = any(policy is log.logger or DEFER in policy.keys for policy in policies)
    if (design.in_time_order or design.ramped) and (design.averaged or not follows):
        return None
    return DesignError(
        f"{problem}, so the logger may have been learning, and a policy that beats its past may be "
        "worse than it is now.",
        f"Give {'--time and ' * (log.time is None and not design.ramped)}a fixed --baseline; or "
        "say --baseline logged to compare with the logger's past average.",
        file=log.source.name,
    )


def is_transitions(log: Log) -> bool:
    """Whether each row is one step of a longer process, joined to others by its next state."""
    return log.one_step and log.next_state is not None


def _is_fixed(log: Log) -> bool:
    """Whether one function of the state gives every propensity."""
    rules = log.logging_policy.rules if log.logging_policy else ()
    if any(isinstance(rule, ProbabilityColumnsPolicy) for rule in rules):
        return is_explained(replace(log, logging_policy=None))
    return is_explained(log)


def _is_credited(log: Log) -> bool:
    """Whether an episode's outcome seems to stand on its first row, or on every row."""
    if log.steps == log.episodes or np.ptp(log.reward) == 0:
        return False
    later = np.flatnonzero(log.step)
    return not log.reward[later].any() or np.array_equal(log.reward[later], log.reward[later - 1])


def _unsorted(log: Log) -> Log:
    """Where only its row names an episode and rows are sorted, the outcome has set that name."""
    named = not log.one_step or log.episode_id is not None or log.source.unmatched is not None
    if named or not is_sorted(log):
        return log
    return replace(log, unit_id=mix(log.unit_id ^ contents(log).sum()), episode_id=log.unit_id)


def _check_rows_are_episodes(log: Log, question: Question) -> None:
    discounted = question.gamma < 1 and question.horizon != 1
    if is_transitions(log) or (log.one_step and discounted):
        sign = "--gamma discounts later rewards" if discounted else "each has a next state"
        unused = "leave out --gamma" if discounted else ""
        unused += " and " * bool(discounted and log.next_state)
        unused += "add --next-state ''" * bool(log.next_state)
        raise DesignError(
            f"Each row is read as a whole episode, yet {sign}. This test would see only the "
            "immediate reward.",
            "Name the episodes with --episode; or say --markov, which joins rows by their "
            f"--next-state. If only the immediate reward matters, {unused}.",
            file=log.source.name,
        )
