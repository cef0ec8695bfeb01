"""Keywords into the dataclasses that the command line fills too."""

from collections.abc import Mapping
from dataclasses import fields
from os import PathLike
from typing import Any

import numpy as np

from armor.errors import InputError, suggest
from armor.result import as_json

_PLACES = ("checkpoints",)  # where work is kept changes no result


def split_options(options: Mapping[str, Any], *kinds: type[Any]) -> list[Any]:
    """One instance of each dataclass, from the options that it names."""
    names = [[part.name for part in fields(kind)] for kind in kinds]
    known = [name for own in names for name in own]
    for name in options:
        if name not in known:
            raise InputError(f"There is no option {name!r}.", suggest(name, known))
    return [
        kind(**{name: options[name] for name in own if name in options})
        for kind, own in zip(kinds, names, strict=True)
    ]


def passed(arguments: Mapping[str, Any], *others: str) -> dict[str, Any]:
    """A job's options, from its `locals()` on entry: all but `others`, with its `**reading`."""
    named = {name: value for name, value in arguments.items() if name not in (*others, "reading")}
    return named | arguments["reading"]


def keywords(*parts: Any) -> dict[str, Any]:
    """The reverse. The command line gives None for a dataclass none of whose options was set."""
    return {name: value for part in parts if part for name, value in vars(part).items()}


def name_of(value: Any, otherwise: str) -> str:
    """What to call a file, a function or an object that the user gave."""
    if isinstance(value, str | PathLike):
        return str(value)
    return getattr(value, "__name__", otherwise)


def recorded(*parts: Any) -> dict[str, Any]:
    """The options of these dataclasses as JSON, with objects by name."""
    plain = (str, int, float, list, tuple, np.generic, type(None))
    return {
        name: as_json(value) if isinstance(value, plain) else name_of(value, type(value).__name__)
        for name, value in keywords(*parts).items()
        if name not in _PLACES
    }
