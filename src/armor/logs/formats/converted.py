"""What every format becomes."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from io import StringIO
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from armor import progress
from armor.errors import InputError
from armor.kernel.arrays import Bools, Ints, offsets_of
from armor.logs.options import Reading
from armor.tables.files import decoded, read_bytes
from armor.tables.frames import Frame
from armor.tables.source import Source


@dataclass(frozen=True, eq=False)
class Converted:
    table: Source
    kind: str = "table"
    implied: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def completing(self, reading: Reading) -> Reading:
        """The user's options, and the format's own where the user gave none."""
        implied = {
            name: value for name, value in self.implied.items() if getattr(reading, name) is None
        }
        if reading.state is not None:
            implied.pop("next_state", None)
        if reading.reward is not None:
            implied.pop("cost", None)
        return replace(
            reading,
            **implied,
            continuous=reading.continuous or bool(self.implied.get("continuous")),
        )


def trajectories(
    name: str, kind: str, lengths: Ints, ended: Bools, arrays: Mapping[str, Any]
) -> Converted:
    """Consecutive episodes, from arrays named obs, action, reward and perhaps others."""
    if len(lengths) == 0 or lengths.min() == 0:
        raise InputError("It holds an empty episode, or none.", "Export it again.", file=name)
    offsets = offsets_of(lengths)
    truncated = np.zeros(offsets[-1], dtype=bool)
    truncated[offsets[1:] - 1] = ~ended
    counters = {
        "episode": np.repeat(np.arange(len(lengths)), lengths),
        "step": np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths),
    }
    arrays = {
        key: values if key.startswith(("obs", "next_obs")) else _squeezed(values)
        for key, values in arrays.items()
    }
    table = Frame({**counters, **arrays, "truncated": truncated}, name)
    implied = {
        "state": family(table, "obs"),
        "next_state": family(table, "next_obs"),
        "action": family(table, "action"),
    }
    return Converted(table, kind, {**implied, "continuous": are_amounts(table, implied["action"])})


def _squeezed(values: Any) -> Any:
    return values[:, 0] if np.shape(values)[1:] == (1,) else values


def family(table: Source, stem: str) -> tuple[str, ...]:
    """The columns into which a vector or a dict was spread, or else the one of that name."""
    parts = tuple(name for name in table.names if re.fullmatch(rf"{stem}(_\d+)+|{stem}\..+", name))
    return parts or ((stem,) if stem in table.names else ())


def are_amounts(table: Source, actions: tuple[str, ...]) -> bool:
    numbers = (table.column(name).numbers for name in actions)
    return any(
        values is not None and (np.abs(values - np.floor(values)) > 0).any() for values in numbers
    )


@contextmanager
def well_formed(name: str, kind: str) -> Iterator[None]:
    """Turns a missing part, or one of the wrong type or shape, into a refusal."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except (
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        OSError,
        OverflowError,
        RuntimeError,
    ) as error:
        detail = f"{error} is missing" if type(error) is KeyError else str(error).rstrip(".")
        problem = f"This is not well-formed {kind} data: {detail[:200]}."
        raise InputError(problem, "Export it again.", file=name) from None


def numbered_lines(files: list[Path]) -> Iterator[tuple[str, int, str]]:
    """Each line with its file and number, and a blank one after each file."""
    for path in progress.track(files, "Reading files"):
        name = str(path)
        lines = StringIO(decoded(read_bytes(path), name), newline=None)
        for number, line in enumerate(chain(lines, [""]), 1):
            yield name, number, line.strip()


def json_records(
    lines: Iterable[tuple[str, int, str]],
) -> Iterator[tuple[str, int, dict[str, Any]]]:
    for file, number, line in lines:
        if not line:
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            problem, cure = "This line is not a JSON object.", "Give one whole object on each line."
            raise InputError(problem, cure, file=file, row=number)
        yield file, number, record
