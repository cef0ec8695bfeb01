"""Reading a saved policy. It needs only NumPy, and there is no pickle."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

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
from armor.policies.packing import (
    FORMAT,
    VERSION,
    Arrays,
    check_size,
    checksum,
    is_data,
    kind_name,
    packed,
)
from armor.policies.scope import ScopedController, ScopedPolicy
from armor.policies.table import TablePolicy
from armor.policies.tree import TreePolicy

# Files name these classes and their fields. A new field needs a default: what older files mean.
_CLASSES: tuple[type[Policy], ...] = (
    TablePolicy,
    TreePolicy,
    LinearPolicy,
    BoostedPolicy,
    NeuralPolicy,
    NeuralController,
    LinearController,
    TreeController,
    JitteredController,
    ColumnController,
    DensityColumn,
    LayeredPolicy,
    Amendment,
    ScopedPolicy,
    ScopedController,
    ActionColumnPolicy,
    ProbabilityColumnsPolicy,
    UniformAvailablePolicy,
)
KINDS = {kind_name(kind): kind for kind in _CLASSES}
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


def can_save(policy: Policy) -> bool:
    """Whether every rule of `policy`, and of its baseline, is of a kind that the file holds."""
    return all(
        is_data(rule) for chain in filter(None, (policy, policy.baseline)) for rule in chain.parts
    )


def fingerprint(policy: Policy) -> str:
    """The checksum that this policy's file holds."""
    return checksum(packed(policy))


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


def _unpacked(archive: Any) -> Policy:
    check_size(sum(member.file_size for member in archive.zip.infolist()))
    if "manifest" not in archive:
        raise ValueError("it has no manifest")
    arrays = {name: np.asarray(archive[name]) for name in archive}
    manifest = json.loads(arrays["manifest"].tobytes())
    if manifest["format"] != FORMAT:
        raise ValueError("its manifest is another program's")
    if manifest["version"] > VERSION:
        raise _too_new(f"format {manifest['version']}")
    if arrays.pop("checksum").tobytes() != checksum(arrays).encode():
        raise ValueError("its checksum does not match")
    policy = _chain(manifest["rules"], arrays)
    baseline = manifest["baseline"]
    return policy if baseline is None else policy.tested_against(_chain(baseline, arrays))


def _chain(rules: list[Mapping[str, Any]], arrays: Arrays) -> Policy:
    check_size(rules=len(rules))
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


def _too_new(what: str) -> InputError:
    return InputError(
        f"A newer ARMOR saved this file: it holds {what}, which this one cannot read.",
        "Upgrade ARMOR.",
    )
