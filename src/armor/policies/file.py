"""The saved policy: a NumPy archive of arrays, a JSON manifest and their checksum. No pickle."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from hashlib import sha256
from pathlib import Path
from types import UnionType
from typing import Any, TypeAlias, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from armor.atomic import replacing
from armor.errors import InputError
from armor.policies.amendment import Amendment
from armor.policies.base import Policy
from armor.policies.boosted import BoostedPolicy
from armor.policies.columns import (
    ActionColumnPolicy,
    ProbabilityColumnsPolicy,
    UniformAvailablePolicy,
)
from armor.policies.continuous import (
    ColumnController,
    DensityColumn,
    JitteredController,
    LinearController,
    TreeController,
)
from armor.policies.layered import LayeredPolicy
from armor.policies.linear import LinearPolicy
from armor.policies.neural import NeuralController, NeuralPolicy
from armor.policies.scope import ScopedController, ScopedPolicy
from armor.policies.table import TablePolicy
from armor.policies.tree import TreePolicy

FORMAT = "armor-policy"
VERSION = 2
# A field may be added to a kind only with a default, which is what older files mean.
KINDS: dict[str, type[Policy]] = {
    "table": TablePolicy,
    "tree": TreePolicy,
    "linear": LinearPolicy,
    "boosted": BoostedPolicy,
    "neural": NeuralPolicy,
    "neural-controller": NeuralController,
    "linear-controller": LinearController,
    "tree-controller": TreeController,
    "jittered-controller": JitteredController,
    "column-controller": ColumnController,
    "density-column": DensityColumn,
    "layered": LayeredPolicy,
    "amendment": Amendment,
    "scoped": ScopedPolicy,
    "scoped-controller": ScopedController,
    "action-column": ActionColumnPolicy,
    "probability-columns": ProbabilityColumnsPolicy,
    "uniform-available": UniformAvailablePolicy,
}
MAX_BYTES = 2**30  # once unpacked
MAX_RULES = 100  # a policy, its fallback, that one's fallback, and so on

Arrays: TypeAlias = dict[str, np.ndarray[Any, Any]]
_UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save_policy(policy: Policy, path: str | os.PathLike[str]) -> None:
    """Write `policy`, fallbacks included. The same policy gives the same bytes."""
    arrays = _packed(policy)
    _check_size(sum(array.nbytes for array in arrays.values()))
    members: dict[str, Any] = {**arrays, "checksum": _bytes(_checksum(arrays))}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **members)


def can_save(policy: Policy) -> bool:
    """Whether every rule of `policy`, and of its baseline, is of a kind that the file holds."""
    return all(
        type(rule) in KINDS.values()
        for chain in filter(None, (policy, policy.baseline))
        for rule in chain.parts
    )


def fingerprint(policy: Policy) -> str:
    """The checksum that this policy's file holds."""
    return _checksum(_packed(policy))


def load_policy(path: str | os.PathLike[str]) -> Policy:
    """Read what `save_policy` wrote. Needs only NumPy, and runs no code from the file."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        problem = f"Cannot read this file: {error.strerror}."
        raise InputError(problem, "Check the path.", file=str(path)) from error
    try:
        with file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return _unpacked(archive)
    except InputError as error:
        raise InputError(error.problem, error.cure, file=str(path)) from error
    except _UNREADABLE as error:
        raise InputError(
            f"This file is damaged, or is not a saved policy ({error}).",
            "Copy policy.npz again from the folder that `armor improve` wrote.",
            file=str(path),
        ) from error


def _packed(policy: Policy) -> Arrays:
    arrays: Arrays = {}
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "rules": _encoded(policy, arrays),
        "baseline": _encoded(policy.baseline, arrays),
    }
    return {"manifest": _bytes(json.dumps(manifest)), **arrays}


def _unpacked(archive: Any) -> Policy:
    _check_size(sum(member.file_size for member in archive.zip.infolist()))
    if "manifest" not in archive:
        raise ValueError("it has no manifest")
    arrays = {name: np.asarray(archive[name]) for name in archive}
    manifest = json.loads(arrays["manifest"].tobytes())
    if manifest["format"] != FORMAT:
        raise ValueError("its manifest is another program's")
    if manifest["version"] > VERSION:
        raise _too_new(f"format {manifest['version']}")
    if arrays.pop("checksum").tobytes() != _checksum(arrays).encode():
        raise ValueError("its checksum does not match")
    policy = _chain(manifest["rules"], arrays)
    baseline = manifest["baseline"]
    return policy if baseline is None else policy.tested_against(_chain(baseline, arrays))


def _chain(rules: list[Mapping[str, Any]], arrays: Arrays) -> Policy:
    _check_size(rules=len(rules))
    policy = None
    for rule in reversed(rules):
        if (kind := rule["kind"]) not in KINDS:
            raise _too_new(f"a policy of kind {kind!r}")
        parts = {field: value for field, value in rule.items() if field != "kind"}
        policy = _built(KINDS[kind], parts, arrays, fallback=policy)
        if not policy.is_sound():
            raise ValueError(f"the parts of its {kind} do not fit together")
    if policy is None:
        raise ValueError("it holds no rule")
    return policy


def _kind_of(rule: Policy) -> str:
    for name, kind in KINDS.items():
        if type(rule) is kind:
            return name
    raise InputError(
        f"A {type(rule).__name__} cannot be saved: it is code, and a saved policy holds none.",
        "Run it from your own program, or give its choices as a table.",
    )


def _fields(value: Any, arrays: Arrays) -> dict[str, Any]:
    names = (part.name for part in fields(value) if part.name not in ("fallback", "baseline"))
    return {name: _encoded(getattr(value, name), arrays) for name in names}


def _encoded(value: Any, arrays: Arrays) -> Any:
    """JSON for `value`. Arrays go into `arrays`, and leave their names behind."""
    if isinstance(value, str):
        return value
    if isinstance(value, tuple | list):
        return [_encoded(item, arrays) for item in value]
    if isinstance(value, Policy):
        _check_size(rules=len(value.rules))
        return [{"kind": _kind_of(rule), **_fields(rule, arrays)} for rule in value.rules]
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


def _built(kind: Any, parts: Mapping[str, Any], arrays: Arrays, **given: Any) -> Any:
    hints = get_type_hints(kind)
    decoded = {name: _decoded(value, hints[name], arrays) for name, value in dict(parts).items()}
    return kind(**decoded, **given)


def _decoded(value: Any, hint: Any, arrays: Arrays) -> Any:
    """`value` as the field's declared type, or a TypeError."""
    if type(value) is hint or (hint is float and type(value) is int):
        return value
    origin, inner = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return None if value is None else _decoded(value, inner[0], arrays)
    if origin is tuple and isinstance(value, list):
        return tuple([_decoded(item, inner[0], arrays) for item in value])
    if hint is Policy:
        return _chain(value, arrays)
    if is_dataclass(hint):
        return _built(hint, value, arrays)
    if origin in (np.ndarray, NDArray) and arrays[value].dtype.kind in "biuf":
        return arrays[value]
    raise TypeError("its manifest holds a value of the wrong type")


def _checksum(arrays: Arrays) -> str:
    digest = sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {list(array.shape)}\n".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _bytes(text: str) -> np.ndarray[Any, Any]:
    return np.frombuffer(text.encode(), dtype=np.uint8)


def _check_size(size: int = 0, rules: int = 0) -> None:
    if size > MAX_BYTES or rules > MAX_RULES:
        raise InputError(
            f"A saved policy may hold {MAX_BYTES // 2**20:,} MiB and {MAX_RULES} rules, "
            "and this one is larger.",
            "Use fewer states, or a tree or linear policy.",
        )


def _too_new(what: str) -> InputError:
    return InputError(
        f"A newer ARMOR saved this file: it holds {what}, which this one cannot read.",
        "Upgrade ARMOR.",
    )
