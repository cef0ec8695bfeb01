"""A Python function of one state, as a policy. It cannot be saved."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from armor.errors import InputError, suggest
from armor.kernel.arrays import Floats, Ints
from armor.policies.base import Policy
from armor.policies.columns import sums_to_one
from armor.policies.controller import Controller
from armor.tables.columns import Rows
from armor.tables.labels import KeyIndex, label_of


@dataclass(frozen=True, kw_only=True, eq=False)
class Called(Policy):
    """`function` gets an array of one row's `own_columns`: floats, or objects if any is text."""

    function: Callable[[Any], Any]

    def answers(self, rows: Rows) -> list[Any]:
        columns = [rows.columns[name] for name in self.own_columns]
        texts = any(column.numbers is None for column in columns)
        states = np.empty((rows.size, len(columns)), dtype=object if texts else float)
        for place, column in enumerate(columns):
            if column.numbers is None:
                codes, labels = column.labels
                states[:, place] = np.array(labels, dtype=object)[codes]
            else:
                states[:, place] = column.numbers
        return [self.function(state) for state in states]


@dataclass(frozen=True, kw_only=True, eq=False)
class FunctionPolicy(Called):
    """The function returns an action, or a dict from actions to their probabilities."""

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        index, table = KeyIndex(self.own_keys), np.zeros((rows.size, len(self.own_keys)))
        for row, answer in zip(table, self.answers(rows), strict=True):
            chances = answer.items() if isinstance(answer, Mapping) else [(answer, 1)]
            for action, chance in chances:
                key = tuple(map(label_of, action if isinstance(action, tuple) else (action,)))
                if (place := index.find(key)) < 0:
                    problem = (
                        f"The function chose {action!r}, which is not among the log's actions."
                    )
                    raise InputError(problem, suggest("+".join(key), map("+".join, self.own_keys)))
                row[place] += chance
        if not sums_to_one(table).all():
            cure = "Return numbers from 0 to 1 that sum to 1."
            raise InputError("The function's probabilities are not a distribution.", cure)
        return np.arange(rows.size), table / table.sum(axis=1, keepdims=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class FunctionController(Controller, Called):
    """The function returns a number for each action column."""

    def normal(self, rows: Rows) -> tuple[Floats, Floats]:
        width, answers = len(self.action_columns), [np.ravel(each) for each in self.answers(rows)]
        for answer in answers:
            if (
                len(answer) != width
                or answer.dtype.kind not in "iuf"
                or not np.isfinite(answer).all()
            ):
                cure = f"Return one finite number for each of: {', '.join(self.action_columns)}."
                raise InputError(f"The function returned {answer.tolist()}.", cure)
        return np.array(answers, dtype=float).reshape(-1, width), np.zeros(width)
