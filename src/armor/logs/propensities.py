"""Propensities, from a column or from the logging policy."""

from dataclasses import replace
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.logs.episodes import Episodes
from armor.logs.log import Log
from armor.logs.options import Reading
from armor.logs.policy import as_policy
from armor.policies.base import DEFER, ROUNDING
from armor.policies.continuous import DensityColumn
from armor.policies.controller import Controller
from armor.tables.labels import KeyIndex, describe, in_order
from armor.tables.spellings import rounding_of

_UNSEEN_ACTION_RISK = 0.01


def logged_propensities(episodes: Episodes, column: str | None, reading: Reading) -> Floats | None:
    if column is None:
        return None
    values = episodes.table.numbers(column)[episodes.origin]
    if reading.logging_policy is None:
        cure = "Fill it in, or declare the --logging-policy."
        episodes.refuse(np.isnan(values), column, "The propensity is missing.", cure)
    if (values < 0).any() and not (values > 0).any():  # only logarithms are never positive
        values = np.exp(values)
    cure = "Give the probability with which this action was chosen."
    episodes.refuse(
        values <= 0, column, "The propensity is 0 or less, yet the action was taken.", cure
    )
    if reading.continuous:
        episodes.refuse(np.isinf(values), column, "The density is infinite.", "Give a finite one.")
        return values
    cure = "Give a probability, or a percentage with its % sign; for a density, add --continuous."
    episodes.refuse(values > 1 + 1e-6, column, "The propensity is above 1.", cure)
    return np.minimum(values, 1)


def with_min_propensity(log: Log, least: float) -> Log:
    if log.propensity is None or not log.actions:
        problem = "--min-propensity needs discrete actions and their propensities."
        raise InputError(problem, "Name their column with --propensity, or leave it out.")
    if not 0 < least * (1 if log.available else len(log.actions)) <= 1 + ROUNDING:
        cure = "Give a chance above 0 that all the open actions can have at once."
        raise InputError(f"--min-propensity is {least}.", cure)
    Episodes(log.source, log.origin, log.offsets).refuse(
        log.propensity < least * (1 - 1e-6),
        log.settings.get("propensity"),
        f"The propensity is below the --min-propensity of {least:g}.",
        "Lower that to the least chance that any open action could have, as the log spells it.",
    )
    return replace(log, min_propensity=min(least * (1 - 1e-6), 1))


def with_logging_policy(log: Log, spec: Any, column: str | None, notes: list[str]) -> Log:
    """The log with this policy's actions and propensities, which any logged ones must match."""
    policy = as_policy(log, spec)
    if isinstance(policy, Controller):
        return _with_controller(log, policy, column)
    choices = log.choices(policy)
    if DEFER in policy.keys and choices.defer.max() > ROUNDING:
        raise InputError(
            "The logging policy defers to another system, so its propensities are not known.",
            "Leave out --logging-policy, and name the column of propensities with --propensity.",
        )
    counted_from_log = isinstance(spec, str) and spec == "uniform" and not log.available
    if counted_from_log:
        _check_action_count(log, notes)
    steps = Episodes(log.source, log.origin, log.offsets)
    declared = choices.over(log.actions)[choices.cell, log.action]
    if (never := declared <= 0).any():
        action = log.action[never][log.origin[never].argmin()]
        taken = describe(log.action_columns, log.actions[action])
        problem = f"The logging policy gives {taken} probability 0."
        cure = "Correct the policy or the row, or --recode the label."
        steps.refuse(never & (log.action == action), log.action_columns[0], problem, cure)
    _check_agreement(log, declared, column, counted_from_log=counted_from_log)
    index = KeyIndex([*log.actions, DEFER])
    actions = in_order([*log.actions, *(key for key in policy.keys if index.find(key) < 0)])
    return replace(log.coded_as(actions), propensity=declared, logging_policy=policy)


def _with_controller(log: Log, policy: Controller, column: str | None) -> Log:
    if isinstance(policy, DensityColumn):
        raise InputError(
            "A column of densities is no logging policy.", "Name it with --propensity."
        )
    assert log.continuous_action is not None
    declared = policy.distribution(log.rows(policy.columns)).density(log.continuous_action)
    Episodes(log.source, log.origin, log.offsets).refuse(
        declared <= 0,
        log.action_columns[0],
        "The logging policy gives this action a density of 0.",
        "Give the policy with the noise that it ran with, or correct the row.",
    )
    _check_agreement(log, declared, column, counted_from_log=False)
    _check_draws(log, policy)
    return replace(log, propensity=declared, logging_policy=policy)


def _check_agreement(
    log: Log, declared: Floats, column: str | None, *, counted_from_log: bool
) -> None:
    if log.propensity is None:
        return
    logged = np.where(np.isnan(log.propensity), declared, log.propensity)
    slack = rounding_of(log.propensity[~np.isnan(log.propensity)]) + 1e-3 * declared
    if (differs := np.abs(logged - declared) > slack).any():
        step = int(differs.argmax())
        raise log.error(
            step,
            column,
            f"This says {logged[step]:g}, but the logging policy gives {declared[step]:g}.",
            "If some actions were never taken, list them all: --logging-policy uniform:A,B,C."
            if counted_from_log and np.ptp(logged) == 0 and logged[0] < declared[0]
            else "Correct whichever is wrong, or leave out --logging-policy.",
        )


def _check_draws(log: Log, policy: Controller) -> None:
    """A Kolmogorov-Smirnov test of the noise, with room for actions that were rounded."""
    assert log.continuous_action is not None
    own = policy.distribution(log.rows(policy.columns))
    ranks = np.sort(own.standard_cdf((log.continuous_action - own.centre) / own.spread), axis=0)
    gaps = np.abs(ranks - (np.arange(log.steps)[:, None] + 0.5) / log.steps).max(axis=0)
    if gaps.max() > 0.02 + 2.5 / log.steps**0.5:
        raise InputError(
            "The logged actions are not spread as the logging policy would have drawn them.",
            "Correct its mean or spread, or give each action's density with --propensity.",
            file=log.source.name,
            column=log.action_columns[int(gaps.argmax())],
        )


def _check_action_count(log: Log, notes: list[str]) -> None:
    """`uniform` counts the actions in the log, which must be long enough to show them all."""
    count = len(log.actions)
    if log.propensity is not None and not np.isnan(log.propensity).all():
        return
    draws = log.steps / (log.max_cluster_size or 1)
    if (count + 1) * (count / (count + 1)) ** draws > _UNSEEN_ACTION_RISK:
        raise InputError(
            f"{log.steps:,} rows are too few to show that there are only {count} actions.",
            "List them all: --logging-policy uniform:A,B,C.",
            file=log.source.name,
        )
    notes.append(
        f"The logging policy chose evenly among the {count} actions in the log, and no other."
    )
