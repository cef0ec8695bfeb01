"""The files that a verdict leaves behind, and the check that no output replaces an input."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import warn

from armor.atomic import DRAFTS, replacing_together
from armor.errors import InputError
from armor.policies.file import can_save
from armor.policies.read import write_policy_table
from armor.tables.files import files_of

if TYPE_CHECKING:
    from armor.inference.verdict import Verdict

_FILES = ("policy.npz", "verdict.json", "policy.csv", "report.html", "candidate.npz")
_FILE_OPTIONS = ("log", "baseline", "candidate", "logging_policy", "policy", "running_system")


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


def check_folder(folder: Path, *inputs: Any) -> None:
    """Earlier outputs may be replaced, unless they are `inputs`, and nothing else may."""
    if folder.exists() and not folder.is_dir():
        raise InputError("This is a file.", "Give --out a folder.", file=str(folder))
    for path in (folder / name for name in _FILES):
        check_output(path, *inputs)
        if path.exists() and not any((folder / sign).exists() for sign in (DRAFTS, "verdict.json")):
            problem = "This file is not from an earlier verdict, and would be replaced."
            raise InputError(problem, "Choose another folder for --out.", file=str(path))


def save_verdict(verdict: "Verdict", folder: Path) -> None:
    record = verdict.record
    check_folder(folder, record, record.get("settings"), record.get("reading"))
    page = import_module(f"armor.report.{verdict.view}").html(verdict, whole=True)
    facts = json.dumps(verdict.to_dict(), indent=2, allow_nan=False) + "\n"
    with replacing_together(folder, _FILES) as drafts:
        (drafts / "verdict.json").write_text(facts, "utf-8")
        (drafts / "report.html").write_text(page, "utf-8")
        for name, policy in ("policy.npz", verdict.policy), ("candidate.npz", verdict.uncertified):
            if policy and can_save(policy):
                policy.save(drafts / name)
            elif policy:
                warn(f"{name} is not written: the policy holds code of your own.", stacklevel=3)
        write_policy_table(drafts / "policy.csv", verdict.policy)
