"""D4RL's and d3rlpy's HDF5 files."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.extras import require
from armor.kernel.arrays import Bools, Ints
from armor.logs.formats.converted import Converted, trajectories, well_formed
from armor.tables.columns import MAX_VECTOR

MAX_ARRAY_BYTES = 8 * 2**30


@contextmanager
def open_hdf5(path: Path, kind: str) -> Iterator[Any]:
    require("formats", "Reading this", "h5py", file=str(path))
    import h5py

    with well_formed(str(path), kind), ExitStack() as stack:
        source = path if isinstance(path, Path) else stack.enter_context(path.open("rb"))
        yield stack.enter_context(h5py.File(source, "r"))


def arrays_in(node: Any, name: str) -> dict[str, Any]:
    """An array under this name, or a group's arrays under `name.part`."""
    if hasattr(node, "keys"):
        return {
            key: values
            for part in node
            for key, values in arrays_in(node[part], f"{name}.{part}").items()
        }
    file = node.file.filename
    if node.dtype.kind == "O" or np.prod(node.shape[1:]) > MAX_VECTOR:
        problem = f"It holds images, text or over {MAX_VECTOR:,} numbers a step."
        raise InputError(problem, "Export features as a table.", file=file, column=name)
    if node.nbytes > MAX_ARRAY_BYTES:
        raise InputError("It holds over 8 GiB.", "Export fewer episodes.", file=file, column=name)
    return {name: node[()]}


def joined(episodes: list[dict[str, Any]]) -> dict[str, Any]:
    return {key: np.concatenate([episode[key] for episode in episodes]) for key in episodes[0]}


def read(path: Path) -> Converted:
    with open_hdf5(path, "D4RL or d3rlpy") as file:
        if "num_episodes" in file:
            return _d3rlpy_episodes(str(path), file)
        if "episode_terminals" not in file and "timeouts" not in file and "terminals" in file:
            raise InputError(
                "This older D4RL file does not mark where a time limit ended an episode.",
                "Add a `timeouts` array, or use the data set's Minari version.",
                file=str(path),
            )
        return _flat(str(path), file)


def _flat(name: str, file: Any) -> Converted:
    is_d3rlpy = "episode_terminals" in file
    arrays = renamed(file, observations="obs", actions="action", rewards="reward")
    ended = _flags(file, "terminals")
    # Version 1 of d3rlpy may mark two steps of one episode as terminal.
    last = _flags(file, "episode_terminals") if is_d3rlpy else ended | _flags(file, "timeouts")
    if "next_observations" in file:
        arrays |= renamed(file, next_observations="next_obs")
    if "infos/action_log_probs" in file:
        arrays["propensity"] = np.exp(
            arrays_in(file["infos/action_log_probs"], "p")["p"], dtype=float
        )
    last[-1] = True
    lengths: Ints = np.diff(np.flatnonzero(last), prepend=-1)
    converted = trajectories(name, "d3rlpy" if is_d3rlpy else "D4RL", lengths, ended[last], arrays)
    if "discrete_action" not in file:
        return converted
    continuous = not file["discrete_action"][()]
    return replace(converted, implied={**converted.implied, "continuous": continuous})


def _d3rlpy_episodes(name: str, file: Any) -> Converted:
    episodes, ended = [], []
    for index in range(int(file["num_episodes"][()])):
        parts = {f"observations_{index}": "obs"} if f"observations_{index}" in file else {}
        while (key := f"observations_{index}_{len(parts)}") in file:
            parts[key] = f"obs.{len(parts)}"
        episodes.append(
            renamed(file, **parts, **{f"actions_{index}": "action", f"rewards_{index}": "reward"})
        )
        ended.append(bool(file[f"terminated_{index}"][()]))
    lengths = np.array([len(episode["reward"]) for episode in episodes])
    return trajectories(name, "d3rlpy", lengths, np.array(ended), joined(episodes))


def renamed(group: Mapping[str, Any], /, **names: str) -> dict[str, Any]:
    return {
        key: values
        for own, name in names.items()
        for key, values in arrays_in(group[own], name).items()
    }


def _flags(file: Any, name: str) -> Bools:
    return arrays_in(file[name], name)[name].ravel() != 0
