"""The files that a verdict leaves behind."""

import json
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from armor.atomic import replacing
from armor.errors import InputError
from armor.inference.verdict import Verdict
from armor.policies.read import write_policy_table

_FILES = ("policy.npz", "policy.csv", "report.html", "candidate.npz")


def check_folder(folder: Path) -> None:
    """Earlier outputs may be replaced, and nothing else."""
    if folder.exists() and not folder.is_dir():
        raise InputError("This is a file.", "Give --out a folder.", file=str(folder))
    for name in _FILES:
        if (folder / name).exists() and not (folder / "verdict.json").exists():
            problem = "This file is not from an earlier verdict, and would be replaced."
            raise InputError(problem, "Choose another folder for --out.", file=str(folder / name))


def save_verdict(verdict: Verdict, folder: Path) -> None:
    """Every file is finished before any is replaced, and verdict.json is replaced first."""
    check_folder(folder)
    with ExitStack() as drafts:
        verdict.policy.save(drafts.enter_context(replacing(folder / "policy.npz")))
        page = import_module(f"armor.report.{verdict.view}").html(verdict, whole=True)
        drafts.enter_context(replacing(folder / "report.html")).write_text(page, "utf-8")
        candidate = drafts.enter_context(replacing(folder / "candidate.npz", optional=True))
        if verdict.uncertified:
            verdict.uncertified.save(candidate)
        table = drafts.enter_context(replacing(folder / "policy.csv", optional=True))
        write_policy_table(table, verdict.policy)
        record = json.dumps(verdict.to_dict(), indent=2, allow_nan=False) + "\n"
        drafts.enter_context(replacing(folder / "verdict.json")).write_text(record, "utf-8")
