"""Which format is this?"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from armor.errors import InputError
from armor.logs.formats import dicts, dsjson, hdf5, minari, rllib, vw
from armor.logs.formats.converted import Converted
from armor.tables.files import files_of, kind_of, read_bytes, without_secrets
from armor.tables.read import format_of, open_table

_DSJSON = re.compile(r'"(_label|_label_cost|_label_ca|_labelIndex|_outcomes|_multi)"\s*:', re.I)
_RLLIB = re.compile(r'"type"\s*:\s*"(Sample|MultiAgent)Batch"')


def open_log(source: Any, sheet: str | None = None) -> Converted:
    if isinstance(source, Mapping):
        if "n_rounds" in source and ("action" in source or dicts.OBP_AMOUNTS in source):
            return dicts.from_obp(source)
        if "step_per_trajectory" in source:
            return dicts.from_scope_rl(source)
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        files = files_of(name)
        if sheet is None and (converted := _from_files(without_secrets(name), files)):
            converted.table.files = tuple(files)
            return converted
    table = open_table(source, sheet)
    return rllib.from_table(table) if rllib.is_rllib(table) else Converted(table)


def _from_files(name: str, files: list[Path]) -> Converted | None:
    if folders := minari.folders_among(files):
        if len(folders) > 1:
            problem = f"This folder holds {len(folders)} Minari data sets."
            raise InputError(problem, f"Name one, such as {folders[0].parent}.", file=name)
        return minari.read(name, folders[0])
    kind, start = kind_of(files[0]), read_bytes(files[0], 2**16)
    if start.startswith(b"\x89HDF") or kind in (".h5", ".hdf5"):
        if len(files) > 1:
            raise InputError("HDF5 files are read one at a time.", "Name one file.", file=name)
        return hdf5.read(files[0])
    text = start.replace(b"\0", b"").decode("latin-1").removeprefix("\xef\xbb\xbf")
    is_text = format_of(files[0]) == "csv" and kind not in (".csv", ".tsv")
    if format_of(files[0]) == "json" or (is_text and '\n{"' in text):
        if _RLLIB.search(text):
            return rllib.from_json(name, files)
        return dsjson.read(name, files) if _DSJSON.search(text) else None
    if kind in (".vw", ".ldf") or (is_text and vw.LOOKS_LIKE.search(text)):
        return vw.read(name, files)
    return None
