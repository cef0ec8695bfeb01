"""What every job's result can do: print itself, show itself in a notebook, and become JSON."""

from dataclasses import fields, is_dataclass
from importlib import import_module
from math import isfinite
from typing import Any, ClassVar

import numpy as np

NOT_JSON = {"json": False}  # as a field's metadata, leaves it out of `to_dict`


class Result:
    """A dataclass that `armor.report` presents. That layer is found by name, when first needed."""

    view: ClassVar[str]  # armor.report.<view> has `terminal(result)`, and may have `html(result)`

    def to_dict(self) -> dict[str, Any]:
        return as_json(self)

    def __rich__(self) -> Any:
        return import_module(f"armor.report.{self.view}").terminal(self)

    def __str__(self) -> str:
        return import_module("armor.report.text").plain(self.__rich__())

    def _repr_html_(self) -> str | None:
        view = import_module(f"armor.report.{self.view}")
        return view.html(self) if hasattr(view, "html") else None


def as_json(value: Any) -> Any:
    """Plain lists, dicts and scalars. A number that is not finite becomes None."""
    if is_dataclass(value):
        kept = (part.name for part in fields(value) if part.metadata.get("json", True))
        return {name: as_json(getattr(value, name)) for name in kept}
    if isinstance(value, np.ndarray | np.generic):
        return as_json(value.tolist())
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, float):
        return value if isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
