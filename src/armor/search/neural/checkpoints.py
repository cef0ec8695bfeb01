"""Progress on disk. A file is named by all that went into it, so no other run finds it."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import jax
import numpy as np

from armor.atomic import replacing
from armor.version import __version__


class Checkpoint:
    def __init__(self, folder: Path | None, stage: str, settings: object, arrays: Any) -> None:
        self.path = None
        if folder is not None:
            digest = sha256(repr((__version__, settings)).encode())
            for array in map(np.asarray, jax.tree.leaves(arrays)):
                digest.update(repr(array.shape).encode() + array.tobytes())
            self.path = Path(folder, f"{stage}-{digest.hexdigest()[:32]}.npz")

    def load(self, like: Any) -> Any:
        """What was saved, arranged as `like` is. None if there is nothing, or it is damaged."""
        if self.path is None:
            return None
        with (
            suppress(OSError, BadZipFile, EOFError, KeyError, ValueError),
            self.path.open("rb") as file,
            np.lib.npyio.NpzFile(file, allow_pickle=False) as saved,
        ):
            structure: Any = jax.tree.structure(like)
            return structure.unflatten(saved[f"arr_{n}"] for n in range(structure.num_leaves))
        return None

    def save(self, arrays: Any) -> None:
        if self.path is not None:
            with replacing(self.path) as draft, draft.open("wb") as file:
                np.savez(file, *jax.tree.leaves(arrays))
