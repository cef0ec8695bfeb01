"""No output may replace an input."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from armor.errors import InputError
from armor.tables.files import files_of

_FILE_OPTIONS = ("log", "baseline", "candidate", "logging_policy", "policy")


def check_output(output: str | PathLike[str] | None, *inputs: Any) -> None:
    """Refuse an output that is one of the inputs, under any name.

    An input is a file, folder or pattern, a list of those, or options (a dataclass or a dict).
    """
    if output is not None and Path(output).is_file():
        for file in _files_in(inputs):
            if file.samefile(output):
                problem = "This is an input, and the output would replace it."
                raise InputError(problem, "Choose another place for --out.", file=str(output))


def _files_in(source: Any) -> Iterator[Path]:
    if isinstance(source, str | PathLike):
        if (saved := Path(source, "policy.npz")).is_file():
            yield saved
        elif source not in ("", "logged", "estimated", "uniform"):
            with suppress(InputError):  # it names no file
                yield from files_of(str(source))
    elif isinstance(source, list | tuple):
        for each in source:
            yield from _files_in(each)
    elif isinstance(source, Mapping) or is_dataclass(source):
        options = source if isinstance(source, Mapping) else vars(source)
        yield from _files_in([options.get(name) for name in _FILE_OPTIONS])
