"""pandas, Polars and Arrow frames, and dicts of columns. None of those libraries is imported."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.tables.columns import Column, column_of
from armor.tables.source import Source


class Frame(Source):
    def __init__(self, data: Any) -> None:
        self.name = "the data frame"
        given = (
            data
            if isinstance(data, Mapping)
            else getattr(data, "column_names", getattr(data, "columns", None))
        )
        if given is None:
            raise InputError(
                f"A {type(data).__name__} is not a table.",
                "Give a path, a data frame or a dict of columns.",
            )
        self._data, self._keys = data, list(given)
        sizes = {np.size(data[key]) for key in self._keys} if data is given else {len(data)}
        if len(sizes) > 1:
            raise InputError("The columns differ in length.", "Give one value for every row.")
        self._size = max(sizes, default=0)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(str(key).strip() for key in self._keys)

    @property
    def size(self) -> int:
        return self._size

    def load(self, name: str) -> Column:
        return column_of(self._data[self._keys[self.names.index(name)]])
