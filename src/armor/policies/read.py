"""Policies from tables and saved files, and table policies back to CSV."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints
from armor.policies.base import DEFER, ROUNDING, Policy
from armor.policies.columns import SUM_TOLERANCE
from armor.policies.table import TablePolicy, everywhere
from armor.tables.columns import Rows, column_of
from armor.tables.labels import Key, describe, folded, in_order, label_of, lookalikes, name_list
from armor.tables.read import open_table
from armor.tables.source import Source
from armor.tables.spellings import rounding_of
from armor.tables.write import write_table

MAX_CELLS = 10**8  # states × actions
_REMARKS = re.compile(r"(notes?|remarks?|comments?|unnamed: \d+)?", re.IGNORECASE)  # not states


def read_policy(source: Any, *, action: str | Sequence[str] | None = None) -> Policy:
    """A saved policy (`.npz`), `always:ACTION`, or a table of states, actions and `probability`.

    Without state columns the policy is the same everywhere; without `probability` it is
    deterministic. `action` names the action's column, or its several columns. By default it is
    the one named so, or else the one before a last column `probability`.
    """
    if isinstance(source, Policy):
        return source
    if isinstance(source, str) and source.startswith("always:"):
        return _constant(source.removeprefix("always:"), name_list(action) or ("action",))
    if is_saved(source):
        from armor.policies.file import load_policy

        return load_policy(Path(source, "policy.npz") if Path(source).is_dir() else source)
    table = open_table(source)
    return table_policy(table, name_list(action) or (action_column(table),))


def _constant(typed: str, columns: Sequence[str]) -> TablePolicy:
    key = tuple(map(label_of, typed.split("+") if len(columns) > 1 else [typed]))
    if len(key) != len(columns) or not all(key):
        cure = f"Write it like always:{'+'.join(columns).upper()}."
        raise InputError(f"always:{typed} does not name a whole action.", cure)
    return everywhere(columns, {key: 1.0})


def action_column(table: Source) -> str:
    """`write_policy_table` keeps the log's name for the action, and puts it before the last."""
    ends_so = len(table.names) > 1 and folded(table.names[-1]) == "probability"
    return table.names[-2] if ends_so and not table.has("action") else "action"


def is_saved(source: Any) -> bool:
    """A saved policy, or the folder of a verdict."""
    if not isinstance(source, str | os.PathLike):
        return False
    return str(source).lower().endswith(".npz") or Path(source, "policy.npz").is_file()


def table_policy(table: Source, action_columns: Sequence[str]) -> TablePolicy:
    roles = [*action_columns, *(["probability"] if table.has("probability") else [])]
    taken = {table.resolve(name) for name in roles}
    columns = tuple(
        name for name in table.names if name not in taken and not _REMARKS.fullmatch(name)
    )
    if table.size == 0:
        raise InputError("The policy has no rows.", "List its actions.", file=table.name)
    for name in action_columns:
        if (missing := table.missing(name)).any():
            raise table.error(missing.argmax(), name, "The action is missing.", "Fill it in.")
        codes, labels = table.column(name).labels
        if pair := lookalikes(labels):
            rare, usual = sorted(pair, key=lambda label: (codes == labels.index(label)).sum())
            problem = f"{rare!r} looks like a slip for {usual!r}."
            raise table.error(
                np.argmax(codes == labels.index(rare)), name, problem, "Spell it one way."
            )
    state, states = table.select(columns).groups()
    action, keys = table.select(action_columns).groups()
    if len(states) * len(keys) > MAX_CELLS:
        problem = f"{len(states):,} states by {len(keys):,} actions are too many for a table."
        raise InputError(problem, "Give the policy as a column of the log.", file=table.name)

    def where(row: int) -> str:
        return f"where {describe(columns, states[state[row]])}" if columns else "everywhere"

    stochastic = len(roles) > len(action_columns)
    if (again := _first_repeat(state * len(keys) + action if stochastic else state)) is not None:
        if stochastic:
            problem, cure = f"This action is listed twice {where(again)}.", "Keep one of the rows."
        else:
            problem = f"There is a second action {where(again)}."
            cure = "Keep one row for each state, or name the column of chances 'probability'."
        raise table.error(again, action_columns[0], problem, cure)
    chances = _probabilities(table) if stochastic else np.ones(table.size)
    totals = np.bincount(state, chances)
    slack = np.clip(np.bincount(state) * rounding_of(chances) * 0.999, 1e-5, SUM_TOLERANCE)
    if (wrong := (np.abs(totals - 1) > slack)[state]).any():
        row = int(wrong.argmax())
        problem = f"The probabilities {where(row)} sum to {totals[state[row]]:.6g}."
        raise table.error(row, "probability", problem, "Make them sum to 1.")
    matrix = np.zeros((len(states), len(keys)))
    matrix[state, action] = chances / np.where(np.abs(totals - 1) < 1e-12, 1, totals)[state]
    return TablePolicy(
        action_columns=tuple(action_columns),
        own_keys=tuple(DEFER if set(key) == set(DEFER) else key for key in keys),
        own_columns=columns,
        states=states,
        table=matrix,
    )


def _first_repeat(codes: Ints) -> int | None:
    repeated = np.ones(len(codes), dtype=bool)
    repeated[np.unique(codes, return_index=True)[1]] = False
    return int(repeated.argmax()) if repeated.any() else None


def _probabilities(table: Source) -> Floats:
    chances = table.numbers("probability")
    if (wrong := ~((chances >= 0) & (chances <= 1 + ROUNDING))).any():
        value = chances[wrong.argmax()]
        problem = f"The probability is {'missing' if np.isnan(value) else f'{value:g}'}."
        cure = "Give a number from 0 to 1, or a percentage with its % sign."
        raise table.error(wrong.argmax(), "probability", problem, cure)
    return chances


def write_policy_table(path: str | os.PathLike[str], policy: Policy) -> bool:
    """Write a table policy, with its fallbacks merged in. Return False if it is not a table."""
    states = _all_states(policy)
    if states is None or {"probability", *policy.action_columns} & set(policy.columns):
        return False
    labels = zip(*states, strict=True)
    rows = Rows(dict(zip(policy.columns, map(column_of, labels), strict=True)), len(states))
    try:
        choices = policy.choices(rows)
    except InputError:
        return False
    state, action = np.nonzero(choices.table[choices.cell])
    columns = dict(rows.take(state).columns)
    for place, name in enumerate(policy.action_columns):
        parts = [key[0] if key == DEFER else key[place] for key in choices.keys]
        columns[name] = column_of(parts).take(action)
    write_table(path, {**columns, "probability": choices.table[choices.cell[state], action]})
    return True


def _all_states(policy: Policy) -> tuple[Key, ...] | None:
    """The states that any table in the chain names over all of the policy's columns."""
    states: list[Key] = []
    link: Policy | None = policy
    while link is not None:
        if not isinstance(link, TablePolicy):
            return None
        if set(link.own_columns) == set(policy.columns):
            order = [link.own_columns.index(name) for name in policy.columns]
            states += [tuple(state[place] for place in order) for state in link.states]
        link = link.fallback
    return in_order(states) or None
