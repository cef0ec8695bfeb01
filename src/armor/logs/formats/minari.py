"""Minari data sets, stored as HDF5, Arrow or Parquet."""

from pathlib import Path
from typing import Any

import numpy as np

from armor import progress
from armor.logs.formats.converted import Converted, family, trajectories, well_formed
from armor.logs.formats.hdf5 import joined, open_hdf5, renamed
from armor.tables.columns import NumberColumn
from armor.tables.files import read_bytes
from armor.tables.read import open_table
from armor.tables.source import Source

_NAMES = {"observations": "obs", "actions": "action", "rewards": "reward", "terminations": "ended"}


def folders_among(files: list[Path]) -> list[Path]:
    """The `data` folders that these files lie in."""
    named = (file for file in files if file.name in ("metadata.json", "main_data.hdf5"))
    described = {
        file.parent
        for file in named
        if file.suffix == ".hdf5" or b'"total_episodes"' in read_bytes(file, 2**20)
    }
    return sorted(described)


def read(name: str, folder: Path) -> Converted:
    with well_formed(name, "Minari"):
        if (path := folder / "main_data.hdf5").exists():
            with open_hdf5(path, "Minari") as file:
                groups = sorted(file, key=lambda group: int(group.removeprefix("episode_")))
                episodes = [renamed(file[group], **_NAMES) for group in groups]
        else:
            parts = sorted(folder.glob("*/part-0.*"), key=lambda part: int(part.parent.name))
            episodes = [_from_table(part) for part in progress.track(parts, "Reading episodes")]
        ended = np.array([bool(episode.pop("ended")[-1]) for episode in episodes])
        for episode in episodes:
            for key in [key for key in episode if key.startswith("obs")]:
                episode[key], episode[f"next_{key}"] = episode[key][:-1], episode[key][1:]
        lengths = np.array([len(episode["reward"]) for episode in episodes])
        return trajectories(name, "Minari", lengths, ended, joined(episodes))


def _from_table(path: Path) -> dict[str, Any]:
    """Every column has one row more than there are steps; only the observation's is real."""
    table = open_table(str(path))
    return {
        name + column.removeprefix(own): _values(table, column)[: None if name == "obs" else -1]
        for own, name in _NAMES.items()
        for column in family(table, own)
    }


def _values(table: Source, name: str) -> Any:
    """Numbers in their own type, so that every storage gives the same labels."""
    column = table.column(name)
    return column.values if isinstance(column, NumberColumn) else table.numbers(name)
