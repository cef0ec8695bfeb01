"""A Python function or a fitted model, as a policy. A file cannot hold one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from armor.errors import InputError, suggest
from armor.kernel.arrays import Floats, Ints
from armor.policies.base import Policy
from armor.policies.columns import sums_to_one
from armor.policies.continuous import is_number
from armor.policies.controller import Controller, Normal
from armor.tables.columns import Column, NumberColumn, Rows, TimeColumn, column_of
from armor.tables.labels import MISSING, Key, KeyIndex, label_of, native

_METHODS = ("predict_proba", "predict")
_ASKED_AGAIN = 50  # rows
_TRUTHS = {"True": True, "False": False}
# A candidate and its mixtures ask about the same rows many times, and a model may be slow.
_answered: WeakKeyDictionary[Rows, WeakKeyDictionary[Policy, Floats]] = WeakKeyDictionary()


def is_model(spec: Any) -> bool:
    # A data frame has an attribute for each column, which may be named `predict`.
    return not isinstance(spec, Policy) and callable(_function(spec))


def model_name(model: Any) -> str:
    """As `Pipeline.predict_proba`, so that a verdict says which method was tested."""
    name = getattr(_function(model), "__name__", None)
    if (owner := _owner(model)) is not _function(model):
        return f"{type(owner).__name__}.{name or 'predict'}"
    return "your function" if name in (None, "<lambda>") else str(name)


def fitted_columns(model: Any) -> tuple[str, ...]:
    """The columns that a model was fitted to, in their order, if it remembers their names."""
    owner = _owner(model)
    names = getattr(owner, "feature_names_in_", None)
    for method in ("feature_name", "policy_feature_names"):  # LightGBM's, and EconML's
        if names is None and callable(getattr(owner, method, None)):
            names = getattr(owner, method)()
    named = () if names is None else tuple(map(str, names))
    made_up = (tuple(f"{stem}{place}" for place in range(len(named))) for stem in ("Column_", "X"))
    return () if named in made_up else named


def classes_of(model: Any) -> tuple[Key, ...]:
    """A classifier's actions, in the order of its chances."""
    classes = getattr(owner := _owner(model), "classes_", ())
    if hasattr(owner, "policy_treatment_names"):  # EconML's are sorted, unless it was given them
        classes = getattr(owner, "categories", ())
    return () if isinstance(classes, str) else tuple(map(_key, classes))


@dataclass(frozen=True, kw_only=True, eq=False)
class Called(Policy):
    """`model` gets a pandas frame of `own_columns`, or an array if it was fitted to one.

    A function that cannot take the frame gets an array of each row's values in turn.
    """

    model: Any

    def read(self, answer: Any, size: int) -> Floats:
        """The model's answer for this many rows, as rows × actions or action columns."""
        raise NotImplementedError

    def answers(self, rows: Rows) -> Floats:
        known = _answered.setdefault(rows, WeakKeyDictionary())
        if self not in known:
            try:
                answer = self._asked(rows)
            except Exception as error:  # the user's code may raise anything
                known[self] = self.read(self._row_by_row(rows, error), rows.size)
            else:
                known[self] = self._checked(self.read(answer, rows.size), rows)
        return known[self]

    def _asked(self, rows: Rows) -> Any:
        function, owner = _function(self.model), _owner(self.model)
        fitted_to_array = not fitted_columns(self.model) and any(
            hasattr(owner, name) for name in ("n_features_in_", "observation_shape")
        )
        answer = function(self._array(rows) if fitted_to_array else self._frame(rows))
        if np.ndim(answer) == 0 or len(answer) != rows.size:
            raise ValueError(f"it did not give one answer for each of {rows.size:,} rows")
        return answer

    def _checked(self, answers: Floats, rows: Rows) -> Floats:
        """An answer that leans on other rows can see the future, which breaks every bound.

        Rows with like answers, asked again alone and backwards, expose ranks, means and shifts.
        """
        some = np.argsort(answers[:, 0], kind="stable")[: rows.size // 2][:_ASKED_AGAIN][::-1]
        if len(some) < 2:
            return answers
        again = self.read(self._asked(rows.take(some)), len(some))
        if not np.allclose(again, answers[some], rtol=1e-3, atol=1e-3):
            raise InputError(
                f"What {model_name(self.model)} does in a row depends on the other rows, or on "
                "chance.",
                "Fix any cut-offs beforehand, and return chances in place of random draws.",
            )
        return answers

    def _row_by_row(self, rows: Rows, error: Exception) -> list[Any]:
        try:
            return list(map(self.model, self._array(rows)))
        except Exception:
            raise InputError(
                f"{model_name(self.model)} failed on the columns "
                f"{', '.join(self.own_columns[:20]) or '(none)'}: {error!r}.",
                "Name the columns that it needs with --state, or wrap it in a function that takes "
                "a pandas frame of them.",
            ) from error

    def _frame(self, rows: Rows) -> Any:
        import pandas as pd  # type: ignore[import-untyped,unused-ignore]

        values = {name: _values(rows.columns[name]) for name in self.own_columns}
        frame, owner = pd.DataFrame(values, index=range(rows.size)), _owner(self.model)
        if getattr(getattr(owner, "booster_", owner), "pandas_categorical", None):  # LightGBM
            return frame.astype({name: "category" for name in values if values[name].dtype == "O"})
        return frame

    def _array(self, rows: Rows) -> np.ndarray[Any, Any]:
        columns = [_values(rows.columns[name]) for name in self.own_columns]
        numeric = all(column.dtype.kind in "biuf" for column in columns)
        array = np.array(columns, dtype=float if numeric else object)
        return array.reshape(len(columns), rows.size).T


@dataclass(frozen=True, kw_only=True, eq=False)
class FunctionPolicy(Called):
    """Each row's answer is an action, chances in the order of `own_keys`, or chances by name."""

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        return np.arange(rows.size), self.answers(rows)

    def read(self, answer: Any, size: int) -> Floats:
        table, width = np.zeros((size, len(self.own_keys))), len(self.action_columns)
        names = list(getattr(answer, "columns", ()))
        listed = answer if isinstance(answer, list) else [next(iter(answer), None)]
        if not names and any(issubclass(kind, Mapping | tuple) for kind in {*map(type, listed)}):
            for row, own in zip(table, answer, strict=True):
                for action, chance in own.items() if isinstance(own, Mapping) else [(own, 1)]:
                    row[self._place(_key(action))] += chance
        elif (values := np.asarray(answer)).shape in [(size,), (size, 1)] or (
            names == list(self.action_columns)
        ):
            parts = map(column_of, values.reshape(size, width).T)
            group, keys = Rows(dict(zip(self.action_columns, parts, strict=True)), size).groups()
            table[np.arange(size), np.array(list(map(self._place, keys)), dtype=int)[group]] = 1
        elif values.dtype.kind in "biuf" and names and names != list(range(table.shape[1])):
            table[:, [self._place(_key(name)) for name in names]] = values
        elif values.dtype.kind in "biuf" and values.shape == table.shape:
            table[:] = values
        else:
            raise InputError(
                f"{model_name(self.model)} returned an array of shape {values.shape}.",
                f"Return an action for each row, or a chance for each of: {self._listed}.",
            )
        if not sums_to_one(table).all():
            problem = f"The chances from {model_name(self.model)} are not a distribution."
            raise InputError(problem, "Return numbers from 0 to 1 that sum to 1 in each row.")
        return table / table.sum(axis=1, keepdims=True)

    @property
    def _listed(self) -> str:
        return ", ".join(map("+".join, self.own_keys[:20]))

    def _place(self, key: Key) -> int:
        index = KeyIndex(self.own_keys)
        # A comparison, such as `frame.age > 40`, stands for the actions 0 and 1.
        counted = tuple(str(int(_TRUTHS[part])) if part in _TRUTHS else part for part in key)
        if (place := index.find(key)) < 0 and (place := index.find(counted)) < 0:
            chose = f"{model_name(self.model)} chose {'+'.join(key)!r}"
            cure = suggest("+".join(key), map("+".join, self.own_keys))
            if "." in key[0] and is_number(key[0]):
                cure = "If that is a score, give a function that turns it into an action."
            raise InputError(f"{chose}, which is not among the log's actions.", cure)
        return place


@dataclass(frozen=True, kw_only=True, eq=False)
class FunctionController(Controller, Called):
    """Each row's answer is a number for each action column."""

    def distribution(self, rows: Rows) -> Normal:
        return Normal(self.answers(rows), np.zeros(len(self.action_columns)))

    def read(self, answer: Any, size: int) -> Floats:
        if {*getattr(answer, "columns", ())} == {*self.action_columns}:
            answer = answer[list(self.action_columns)]
        values, width = np.asarray(answer), len(self.action_columns)
        if (
            values.size != size * width
            or values.dtype.kind not in "iuf"
            or not np.isfinite(values).all()
        ):
            problem = f"{model_name(self.model)} did not return an action for every row."
            cure = f"Return one finite number for each of: {', '.join(self.action_columns)}."
            raise InputError(problem, cure)
        return values.astype(float).reshape(size, width)


def _function(model: Any) -> Callable[[Any], Any]:
    methods = (getattr(model, name, None) for name in _METHODS)
    return next(filter(callable, methods), model)


def _owner(model: Any) -> Any:
    """The fitted object, also where the user gave its method, as `model.predict`."""
    return getattr(model, "__self__", model)


def _key(action: Any) -> Key:
    return tuple(map(label_of, action if isinstance(action, tuple) else (action,)))


def _values(column: Column) -> np.ndarray[Any, Any]:
    """A column as pandas would have read it: numbers, truth values, or text with None for gaps."""
    if isinstance(column, NumberColumn | TimeColumn):
        values = column.values
        return values.astype(np.int64) if values.dtype.kind == "i" else values.copy()
    codes, labels = column.labels
    if {*labels} <= {*_TRUTHS}:
        return np.array([_TRUTHS[label] for label in labels])[codes]
    numbers = [native(label) if label != MISSING else np.nan for label in labels]
    if not any(isinstance(number, str) for number in numbers):
        return np.array(numbers)[codes]
    return np.array([label or None for label in labels], dtype=object)[codes]
