"""Whatever the user gives as a policy, as a `Policy` that fits a log."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from armor.errors import InputError, suggest
from armor.logs.deployment import with_proposals
from armor.logs.log import Log
from armor.logs.policy_checks import CONTINUOUS_FORMS, checked
from armor.options import name_of
from armor.policies.amendment import needs_proposal
from armor.policies.base import Policy
from armor.policies.columns import (
    ActionColumnPolicy,
    ProbabilityColumnsPolicy,
    UniformAvailablePolicy,
    sums_to_one,
)
from armor.policies.continuous import ColumnController, DensityColumn, is_number
from armor.policies.function import (
    FunctionController,
    FunctionPolicy,
    classes_of,
    fitted_columns,
    is_model,
    model_name,
)
from armor.policies.layered import proposal_columns
from armor.policies.read import MAX_CELLS, action_column, is_saved, read_policy, table_policy
from armor.policies.table import everywhere
from armor.tables.labels import (
    Key,
    find_name,
    in_order,
    label_of,
    name_list,
    shortest,
)
from armor.tables.read import open_table
from armor.tables.source import Source


def as_policy(log: Log, spec: Any) -> Policy:
    """A policy that answers at every step of the log.

    `spec` is a `Policy`, a path, a table, a function or fitted model, "logged", "always:ACTION" or
    "column:NAME" (which holds the policy's action). For discrete actions it may also be "uniform",
    "uniform:A,B,C" or "columns:PREFIX" (PREFIX<action> holds its probability), and for continuous
    ones "normal:MEAN:SD", "point:ACTION" or "density:COLUMN".
    """
    if spec is log.logger or _parsed(spec)[0] == "logged":
        return log.logger
    name = str(spec) if isinstance(spec, str | PathLike) else "the policy"
    if isinstance(spec, Policy) or is_saved(spec):
        policy = read_policy(spec)
        policy = with_proposals(log, policy) if needs_proposal(policy) else policy
    elif is_model(spec):
        policy = _called(log, spec)
    else:
        policy = _discrete(log, spec) if log.continuous_action is None else _continuous(log, spec)
    return checked(log, policy, name)


def policy_name(spec: Any, otherwise: str) -> str:
    """What to call the policy that the user gave."""
    return model_name(spec) if is_model(spec) else name_of(spec, otherwise)


def columns_read_by(spec: Any, table: Source) -> list[str]:
    """The columns of a log's table, beyond the states, that `as_policy` may need for this."""
    kind, detail = _parsed(spec)
    if spec is None or kind in ("logged", "estimated", "uniform", "always"):
        return []
    if kind == "columns":
        return _prefixed(table, detail)
    if kind == "column":
        return list(name_list(detail))
    if isinstance(spec, Policy) or is_saved(spec):
        policy = read_policy(spec)
        proposals = proposal_columns(policy.action_columns) if needs_proposal(policy) else ()
        return list(filter(table.has, (*policy.columns, *proposals)))
    return list(
        filter(table.has, fitted_columns(spec) if is_model(spec) else open_table(spec).names)
    )


def _parsed(spec: Any) -> tuple[str, str]:
    kind, _, detail = spec.partition(":") if isinstance(spec, str) else ("", "", "")
    return kind.strip().casefold(), detail


def _discrete(log: Log, spec: Any) -> Policy:
    kind, detail = _parsed(spec)
    if kind == "always" and detail.strip():
        # Where the action is not open, the running system decides.
        fallback, key = log.logger if log.available else None, _key(log, detail)
        return everywhere(log.action_columns, {key: 1}, fallback=fallback, available=log.available)
    if kind == "uniform":
        return _uniform(log, in_order(_key(log, item) for item in name_list(detail)) or log.actions)
    if kind == "column":
        return _action_column(log, name_list(detail))
    if kind == "columns":
        return _probability_columns(log, detail)
    if kind in ("normal", "point", "density") and detail:
        raise InputError(f"{spec} is a policy over continuous actions.", "Add --continuous.")
    if kind and spec.strip(":").replace(" ", "").isalnum() and not Path(spec).exists():
        always = f"always:{spec} takes that action always. " * ((spec,) in log.actions)
        cure = f"{always}Give a file, logged, uniform, always:ACTION or column:NAME."
        raise InputError(f"There is no policy file named {spec!r}.", cure)
    return _table(log, spec)


def _continuous(log: Log, spec: Any) -> Policy:
    kind, detail = _parsed(spec)
    parts = [tuple(map(str.strip, part.split(","))) for part in detail.split(":")]
    sizes = {"normal": 2, "point": 1, "always": 1, "column": 1, "density": 1}
    if len(parts) != sizes.get(kind) or not all(map(all, parts)):
        raise InputError(
            "The log's actions are continuous, and this policy is not.", CONTINUOUS_FORMS
        )
    width = 1 if kind == "density" else len(log.action_columns)
    for items in parts:
        if len(items) not in (1, width):
            problem = f"{','.join(items)} does not fit {width} action columns."
            raise InputError(problem, "Give one value, or one for each.")
    columns = tuple(dict.fromkeys(item for items in parts for item in items if not is_number(item)))
    for column in columns:
        if (gaps := ~np.isfinite(log.numbers(column))).any():
            raise log.error(int(gaps.argmax()), column, "The policy needs a number.", "Give one.")
    if kind == "density" and columns:
        return DensityColumn(action_columns=log.action_columns, own_columns=columns)
    if kind == "density":
        raise InputError(f"{spec} names no column.", "Write density:COLUMN.")
    centre, spread = (items * (width // len(items)) for items in [*parts, ("0",)][:2])
    return ColumnController(
        action_columns=log.action_columns, own_columns=columns, centre=centre, spread=spread
    )


def _called(log: Log, model: Any) -> Policy:
    kind = FunctionPolicy if log.continuous_action is None else FunctionController
    states = tuple(name for name in log.state.names if name != log.available)
    logged = in_order(log.actions)
    return kind(
        action_columns=log.action_columns,
        own_keys=logged and (classes_of(model) or logged),
        own_columns=fitted_columns(model) or states,
        model=model,
        available=log.available,
        fallback=log.logger if log.available else None,
    )


def _key(log: Log, text: str) -> Key:
    """An action typed as one text: its several columns are joined by +."""
    parts = text.split("+") if len(log.action_columns) > 1 else [text]
    key = tuple(map(label_of, parts))
    return key if key in log.actions else tuple(map(shortest, key))


def _prefixed(table: Source, prefix: str) -> list[str]:
    longer = (name for name in table.names if len(name) > len(prefix))
    return [name for name in longer if name.casefold().startswith(prefix.casefold())]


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
    if not (names := tuple(_prefixed(log.source, prefix))):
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
    keys = [_headed(log, name[len(prefix) :]) for name in names]
    if len(set(keys)) < len(keys):
        problem = f"Two of {', '.join(names)} stand for the same action."
        raise InputError(problem, "Keep one column for each action.", file=log.source.name)
    return ProbabilityColumnsPolicy(
        action_columns=log.action_columns, own_keys=tuple(keys), own_columns=names
    )


def _headed(log: Log, text: str) -> Key:
    """The action that ends a header. Words vary in case and spacing there; numbers are as typed."""
    logged = {"+".join(key): key for key in log.actions}
    found = None if is_number(text) and "_" not in text else find_name(text, list(logged))
    return logged[found] if found else _key(log, text)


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
