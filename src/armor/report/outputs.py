"""The files that a verdict leaves behind."""

import json
from pathlib import Path
from typing import Any
from warnings import warn

from armor.atomic import DRAFTS, replacing_together
from armor.errors import InputError
from armor.inference.verdict import Conclusion
from armor.policies.file import can_save
from armor.policies.read import write_policy_table
from armor.report.inputs import check_output
from armor.result import as_json

_FILES = ("policy.npz", "verdict.json", "policy.csv", "report.html", "candidate.npz")


def check_folder(folder: Path, *inputs: Any) -> None:
    """Earlier outputs may be replaced, unless they are `inputs`, and nothing else may."""
    if folder.exists() and not folder.is_dir():
        raise InputError("This is a file.", "Give --out a folder.", file=str(folder))
    for path in (folder / name for name in _FILES):
        check_output(path, *inputs)
        if path.exists() and not any((folder / sign).exists() for sign in (DRAFTS, "verdict.json")):
            problem = "This file is not from an earlier verdict, and would be replaced."
            raise InputError(problem, "Choose another folder for --out.", file=str(path))


def save_verdict(verdict: Conclusion, folder: Path, page: str) -> None:
    record = verdict.record
    check_folder(folder, record, record.get("settings"), record.get("reading"))
    facts = json.dumps(as_json(verdict), indent=2, allow_nan=False) + "\n"
    with replacing_together(folder, _FILES) as drafts:
        (drafts / "verdict.json").write_text(facts, "utf-8")
        (drafts / "report.html").write_text(page, "utf-8")
        for name, policy in ("policy.npz", verdict.policy), ("candidate.npz", verdict.uncertified):
            if policy and can_save(policy):
                policy.save(drafts / name)
            elif policy:
                warn(f"{name} is not written: the policy holds code of your own.", stacklevel=3)
        write_policy_table(drafts / "policy.csv", verdict.policy)
