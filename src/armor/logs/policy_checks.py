"""Whether a policy fits a log: its kind of action, its columns, its labels and its states."""

from dataclasses import replace

import numpy as np

from armor.errors import InputError, suggest
from armor.logs.log import Log
from armor.policies.base import DEFER, ROUNDING, Policy, holds_probabilities
from armor.policies.continuous import DensityColumn
from armor.policies.controller import Controller
from armor.policies.table import TablePolicy
from armor.tables.labels import (
    KeyIndex,
    describe,
    find_name,
    folded,
    is_typo,
)

_MOST_COMPARED = 100_000  # pairs of labels, in the search for typos
CONTINUOUS_FORMS = "Write normal:MEAN:SD, point:ACTION or density:COLUMN, with numbers or columns."


def checked(log: Log, policy: Policy, name: str) -> Policy:
    """`policy` under the log's names for its columns, or else an error that names the misfit."""
    try:
        replace(policy)
    except TypeError as error:
        problem = f"{type(policy).__name__} cannot be copied field by field: {error}."
        raise InputError(problem, "Make it a frozen dataclass, without an __init__.") from error
    _check_kind(log, policy, name)
    policy = _in_the_logs_names(log, policy, name)
    _check_actions(log, policy, name)
    _check_states(log, policy, name)
    return policy


def _check_kind(log: Log, policy: Policy, name: str) -> None:
    continuous, widths = log.continuous_action is not None, {len(policy.action_columns)}
    if isinstance(policy, Controller) and not continuous:
        raise InputError("This policy is over continuous actions.", "Add --continuous.", file=name)
    if continuous and not isinstance(policy, Controller) and policy.keys != (DEFER,):
        problem = "The log's actions are continuous, and this policy is not."
        raise InputError(problem, CONTINUOUS_FORMS, file=name)
    if not isinstance(policy, Controller):
        widths = {len(key) for key in policy.keys if key != DEFER}
    if widths - {len(log.action_columns)}:
        problem = (
            f"The log's actions are {', '.join(log.action_columns)}, and the policy's are not."
        )
        raise InputError(problem, "Give the policy the same action columns.", file=name)


def _in_the_logs_names(log: Log, policy: Policy, name: str) -> Policy:
    for column in policy.columns:
        if column not in log.state.columns and not log.source.has(column):
            problem = f"The policy looks at this column, which {log.source.name} lacks."
            cure = suggest(column, [*filter(None, log.source.names), "probability"])
            raise InputError(problem, cure, file=name, column=column)
        if folded(column) in map(folded, (*log.action_columns, log.reward_column)):
            problem = "A policy cannot look at this: it is not known until the action is chosen."
            raise InputError(problem, "Take it out of the policy.", file=name, column=column)
    columns = policy.own_columns
    if isinstance(policy, TablePolicy):
        columns = tuple(find_name(column, log.state.names) or column for column in columns)
    if (policy.action_columns, policy.own_columns) == (log.action_columns, columns):
        return policy
    return replace(policy, action_columns=log.action_columns, own_columns=columns)


def _check_actions(log: Log, policy: Policy, name: str) -> None:
    """A policy may take actions that were never logged, but not misspell those that were."""
    logged, own = KeyIndex(log.actions), KeyIndex(policy.keys)
    keys = [key for key in policy.keys if key != DEFER]
    strange = ["+".join(key) for key in keys if logged.find(key) < 0]
    unused = ["+".join(key) for key in log.actions if own.find(key) < 0]
    known = ["+".join(key) for key in log.actions]
    for text in strange:
        slips = len(strange) * len(known) <= _MOST_COMPARED and any(is_typo(text, k) for k in known)
        if slips or (unused and len(strange) == len(keys)):
            problem = f"The policy's action {text!r} is not among the log's."
            raise InputError(problem, suggest(text, known), file=name, column=log.action_columns[0])


def _check_states(log: Log, policy: Policy, name: str) -> None:
    rows = log.rows(policy.columns)
    if isinstance(policy, TablePolicy) and policy.fallback is None:
        cell, table = policy.own_choices(rows)
        if (omitted := (table.sum(axis=1) < 1 - ROUNDING)[cell]).any() and policy.own_columns:
            step = int(np.flatnonzero(omitted)[log.origin[omitted].argmin()])
            state = describe(policy.own_columns, rows.groups(policy.own_columns)[1][cell[step]])
            problem = f"This row has {state}, which {name} omits."
            listed = (describe(policy.own_columns, key) for key in policy.states[:1000])
            near = [text for text in listed if is_typo(text, state)]
            cure = f"Correct its {near[0]}." if near else "Add that state to the policy."
            raise log.error(step, policy.own_columns[0], problem, cure)
    elif isinstance(policy, DensityColumn):
        policy.densities(rows)
    elif isinstance(policy, Controller):
        policy.distribution(rows)
    else:
        choices = policy.choices(rows)  # a class of the user's own may answer anything
        if not holds_probabilities(choices.table, (len(choices.table), len(choices.keys))):
            problem = "The policy's probabilities are not a distribution."
            raise InputError(problem, "Give numbers from 0 to 1 that sum to 1.", file=name)
