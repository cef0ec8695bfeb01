"""Results as JSON."""

from dataclasses import fields, is_dataclass
from math import isfinite
from typing import Any

import numpy as np

NOT_JSON = {"json": False}  # as a field's metadata, leaves it out of `to_dict`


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
