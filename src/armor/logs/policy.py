"""Whatever the user gives as a policy, as a `Policy` that fits a log."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from armor.errors import InputError, suggest
from armor.logs.log import Log
from armor.policies.base import DEFER, ROUNDING, Policy
from armor.policies.columns import (
    ActionColumnPolicy,
    ProbabilityColumnsPolicy,
    UniformAvailablePolicy,
    sums_to_one,
)
from armor.policies.read import MAX_CELLS, action_column, is_saved, read_policy, table_policy
from armor.policies.table import TablePolicy, everywhere
from armor.tables.labels import (
    Key,
    KeyIndex,
    describe,
    find_name,
    folded,
    in_order,
    is_typo,
    name_list,
    shortest,
)
from armor.tables.read import open_table
from armor.tables.source import Source

_MOST_COMPARED = 100_000  # pairs of labels, in the search for typos


def policy_for(log: Log, spec: Any) -> Policy:
    """A policy that answers at every step of the log.

    `spec` is a `Policy`, a path, a frame, "logged", "uniform", "uniform:A,B,C", "column:NAME"
    (which holds the policy's action) or "columns:PREFIX" (PREFIX<action> holds its probability).
    """
    kind, _, detail = spec.partition(":") if isinstance(spec, str) else ("", "", "")
    if kind == "logged":
        return log.logger
    if log.continuous_action is not None:
        raise InputError("This policy is over discrete actions.", "Leave out --continuous.")
    name = str(spec) if isinstance(spec, str | PathLike) else "the policy"
    if kind == "uniform":
        policy = _uniform(
            log, in_order(_key(log, item) for item in name_list(detail)) or log.actions
        )
    elif kind == "column":
        policy = _action_column(log, name_list(detail))
    elif kind == "columns":
        policy = _probability_columns(log, detail)
    elif kind and spec.replace(" ", "").isalnum() and not Path(spec).exists():
        problem = f"There is no policy file named {spec!r}."
        always = f"uniform:{spec} takes that action always. " * ((spec,) in log.actions)
        raise InputError(problem, f"{always}Give a file, logged, uniform or column:NAME.")
    elif isinstance(spec, Policy) or is_saved(spec):
        policy = read_policy(spec)
    else:
        policy = _table(log, spec)
    policy = _in_the_logs_names(log, policy, name)
    _check_actions(log, policy, name)
    _check_states(log, policy, name)
    return policy


def _key(log: Log, text: str) -> Key:
    """An action typed as one text: its several columns are joined by +."""
    parts = text.split("+") if len(log.action_columns) > 1 else [text]
    return tuple(shortest(part.strip()) for part in parts)


def columns_read_by(spec: Any, table: Source) -> list[str]:
    """The columns of a log's table that `policy_for` may need for this policy."""
    kind, _, detail = spec.partition(":") if isinstance(spec, str) else ("", "", "")
    if spec is None or kind in ("logged", "estimated", "uniform"):
        return []
    if kind == "columns":
        return [name for name in table.names if name.casefold().startswith(detail.casefold())]
    if kind == "column":
        return list(name_list(detail))
    saved = isinstance(spec, Policy) or is_saved(spec)
    return list(filter(table.has, read_policy(spec).columns if saved else open_table(spec).names))


def _uniform(log: Log, keys: tuple[Key, ...]) -> Policy:
    if log.available:
        return UniformAvailablePolicy(
            action_columns=log.action_columns, own_keys=keys, own_columns=(log.available,)
        )
    return everywhere(log.action_columns, dict.fromkeys(keys, 1 / len(keys)))


def _action_column(log: Log, names: tuple[str, ...]) -> Policy:
    if not names:
        raise InputError("'column:' names no column.", "Write column:NAME.")
    for name in names:
        if (missing := log.source.missing(name)[log.origin]).any():
            raise log.error(int(missing.argmax()), name, "The action is missing.", "Fill it in.")
    keys = log.rows(names).groups(names)[1]
    if len(keys) ** 2 > MAX_CELLS:
        problem, cure = f"It holds {len(keys):,} different actions.", "Name a column of actions."
        raise InputError(problem, cure, file=log.source.name, column=names[0])
    return ActionColumnPolicy(action_columns=log.action_columns, own_keys=keys, own_columns=names)


def _probability_columns(log: Log, prefix: str) -> Policy:
    names = tuple(
        name
        for name in log.source.names
        if name.casefold().startswith(prefix.casefold()) and len(name) > len(prefix)
    )
    if not names:
        raise InputError(
            f"No column's name starts with {prefix!r}.",
            f"Add one for each action, such as {prefix}{'+'.join(log.actions[0])}.",
            file=log.source.name,
        )
    sound = sums_to_one(np.column_stack([log.numbers(name) for name in names]))
    if not sound.all():
        problem = f"The probabilities in {', '.join(names)} are not a distribution."
        cure = "Give numbers from 0 to 1 that sum to 1, and no other column this prefix."
        raise log.error(int(sound.argmin()), names[0], problem, cure)
    # Headers vary in letter case and spacing more freely than labels do.
    logged = {"+".join(key): key for key in log.actions}
    endings = [name[len(prefix) :] for name in names]
    keys = [logged.get(find_name(text, list(logged)) or "") or _key(log, text) for text in endings]
    return ProbabilityColumnsPolicy(
        action_columns=log.action_columns, own_keys=tuple(keys), own_columns=names
    )


def _table(log: Log, spec: Any) -> Policy:
    table = open_table(spec)
    named_alike = all(map(table.has, log.action_columns)) or len(log.action_columns) > 1
    if not (named_alike or table.has(action_column(table))):
        raise InputError(
            f"The policy has no column named {log.action_columns[0]!r}.",
            f"Rename the action's column. {suggest(log.action_columns[0], table.names)}",
            file=table.name,
        )
    return table_policy(table, log.action_columns if named_alike else (action_column(table),))


def _in_the_logs_names(log: Log, policy: Policy, name: str) -> Policy:
    if any(len(key) != len(log.action_columns) for key in policy.keys if key != DEFER):
        problem = (
            f"The log's actions are {', '.join(log.action_columns)}, and the policy's are not."
        )
        raise InputError(problem, "Give the policy the same action columns.", file=name)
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
    elif policy is not log.logger:
        policy.choices(rows)
