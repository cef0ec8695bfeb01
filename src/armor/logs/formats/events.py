"""Vowpal Wabbit's events as a table: its text and JSON formats both end here."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any, SupportsInt

import numpy as np

from armor.errors import InputError
from armor.logs.formats.converted import Converted
from armor.tables.columns import Column, NumberColumn, column_of
from armor.tables.labels import folded
from armor.tables.source import Source

MAX_IMPLIED_FEATURES = 200
_ROLES = ("action", "cost", "propensity", "available", "evaluated", "eventid", "timestamp")
_UNUSED = ("episode", "step", "truncated", "cluster", "time")  # even if a feature is named so


class Events(Source):
    """Stored sparsely, since most events may lack most features. An absent number is 0."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.left_out: Counter[str] = Counter()  # by reason
        self._places: list[tuple[str, int]] = []
        self._labels: defaultdict[str, dict[int, Any]] = defaultdict(dict)
        self._features: defaultdict[str, dict[int, Any]] = defaultdict(dict)

    def add(
        self, file: str, line: int, labels: Mapping[str, Any], features: Mapping[str, Any]
    ) -> None:
        row = len(self._places)
        self._places.append((file, line))
        for name, value in labels.items():
            self._labels[name][row] = value
        for name, value in features.items():
            self._features[name][row] = value

    @cached_property
    def _feature_names(self) -> dict[str, str]:
        """A feature that is named like a label's column gets a prefix."""
        return {
            f"feature.{name}"
            if folded(name) in _ROLES or name.lower().startswith("p_") or not name
            else name: name
            for name in self._features
        }

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self._labels, *self._feature_names)

    @property
    def size(self) -> int:
        return len(self._places)

    def load(self, name: str) -> Column:
        is_label = name in self._labels
        given = self._labels[name] if is_label else self._features[self._feature_names[name]]
        if set(map(type, given.values())) != {float}:
            return column_of(np.fromiter(map(given.get, range(self.size)), object, self.size))
        values = np.full(self.size, np.nan if is_label and not name.startswith("p_") else 0.0)
        values[list(given)] = list(given.values())
        return NumberColumn(values)

    def error(self, index: SupportsInt, column: str | None, problem: str, cure: str) -> InputError:
        file, line = self._places[int(index)]
        return InputError(problem, cure, file=file, row=line, column=column)

    def converted(self, kind: str, **implied: Any) -> Converted:
        notes = [f"Events {why} are left out: {count:,}." for why, count in self.left_out.items()]
        if self.size == 0:
            problem = " ".join(["No event can be used.", *notes])
            raise InputError(
                problem, "Give events with an action, cost and probability.", file=self.name
            )
        few = len(self._features) <= MAX_IMPLIED_FEATURES
        if not few:
            notes.append(f"Of {len(self._features):,} features, only those in --state are used.")
        listings = self._labels.get("available", {})
        varied = len(set(listings.values())) > 1 or 0 < len(listings) < self.size
        implied |= {
            "state": tuple(self._feature_names) if few else (),
            "cost": "cost",
            "available": "available" if varied else None,
        }
        return Converted(
            self, kind, dict.fromkeys(filter(self.has, _UNUSED), "") | implied, tuple(notes)
        )


def unsupported(label: str, file: str, line: int) -> InputError:
    problem = f"Vowpal Wabbit's {label} labels are not supported."
    return InputError(problem, "Give contextual bandit (cb or cb_adf) events.", file=file, row=line)
