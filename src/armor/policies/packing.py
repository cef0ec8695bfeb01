"""Writing a policy's fields as an archive of arrays, a JSON manifest and their checksum.

It knows no kind of policy, so that every kind can save itself. `file` reads the archive back.
"""

import json
import os
import re
from dataclasses import fields, is_dataclass
from hashlib import sha256
from typing import Any, TypeAlias

import numpy as np

from armor.atomic import replacing
from armor.errors import InputError

FORMAT = "armor-policy"
VERSION = 2
MAX_BYTES = 2**30  # once unpacked
MAX_RULES = 100  # a policy, its fallback, that one's fallback, and so on

Arrays: TypeAlias = dict[str, np.ndarray[Any, Any]]


def save_policy(policy: Any, path: str | os.PathLike[str]) -> None:
    """Write `policy`, fallbacks included. The same policy gives the same bytes."""
    arrays = packed(policy)
    check_size(sum(array.nbytes for array in arrays.values()))
    members: dict[str, Any] = {**arrays, "checksum": as_bytes(checksum(arrays))}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **members)


def packed(policy: Any) -> Arrays:
    arrays: Arrays = {}
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "rules": _encoded(policy, arrays),
        "baseline": _encoded(policy.baseline, arrays),
    }
    return {"manifest": as_bytes(json.dumps(manifest)), **arrays}


def kind_name(kind: type) -> str:
    """What the file calls a class: "action-column" for ActionColumnPolicy."""
    return "-".join(re.findall("[A-Z][a-z]*", kind.__name__.removesuffix("Policy"))).lower()


def is_data(rule: Any) -> bool:
    """Whether the rule is of one of our kinds, and holds no function or model of the user's."""
    module = type(rule).__module__
    return module.startswith("armor.policies.") and module != "armor.policies.function"


def _rule(rule: Any, arrays: Arrays) -> dict[str, Any]:
    if not is_data(rule):
        raise InputError(
            f"A {type(rule).__name__} cannot be saved: it is code, and a saved policy holds none.",
            "Run it from your own program, or give its choices as a table.",
        )
    return {"kind": kind_name(type(rule)), **_fields(rule, arrays)}


def _fields(value: Any, arrays: Arrays) -> dict[str, Any]:
    names = (part.name for part in fields(value) if part.name not in ("fallback", "baseline"))
    return {name: _encoded(getattr(value, name), arrays) for name in names}


def _encoded(value: Any, arrays: Arrays) -> Any:
    """JSON for `value`. Arrays go into `arrays`, and leave their names behind."""
    if isinstance(value, str):
        return value
    if isinstance(value, tuple | list):
        return [_encoded(item, arrays) for item in value]
    if hasattr(value, "rules"):
        check_size(rules=len(value.rules))
        return [_rule(rule, arrays) for rule in value.rules]
    if is_dataclass(value):
        return _fields(value, arrays)
    if isinstance(value, np.ndarray):
        array = np.asarray(value, dtype=value.dtype.newbyteorder("<"), order="C")
        # A baseline is often a fallback too, and its arrays are kept once.
        alike = (name for name, known in arrays.items() if _same(known, array))
        name = next(alike, f"array{len(arrays)}")
        arrays[name] = array
        return name
    return value.item() if isinstance(value, np.generic) else value


def _same(first: np.ndarray[Any, Any], second: np.ndarray[Any, Any]) -> bool:
    fit = first.shape == second.shape and first.dtype == second.dtype
    return fit and np.array_equal(first, second)


def checksum(arrays: Arrays) -> str:
    digest = sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {list(array.shape)}\n".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def as_bytes(text: str) -> np.ndarray[Any, Any]:
    return np.frombuffer(text.encode(), dtype=np.uint8)


def check_size(size: int = 0, rules: int = 0) -> None:
    if size > MAX_BYTES or rules > MAX_RULES:
        raise InputError(
            f"A saved policy may hold {MAX_BYTES // 2**20:,} MiB and {MAX_RULES} rules, "
            "and this one is larger.",
            "Use fewer states, or a tree or linear policy.",
        )
