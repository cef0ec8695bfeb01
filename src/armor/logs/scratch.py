"""Where a job keeps its shards: a folder of its own, on a disk or on object storage."""

from __future__ import annotations

import hmac
import pickle
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from io import BytesIO
from os import PathLike
from pathlib import Path
from shutil import rmtree
from tempfile import NamedTemporaryFile, gettempdir
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import offsets_of
from armor.tables.files import path_of, without_secrets

_SHARED = "Give --scratch a folder with room, which every worker sees under the same path."
_DIGEST_BYTES = 32


@dataclass(frozen=True)
class Scratch:
    """A file is an index, then pickled items, any of which can be read alone.

    The default folder is private to this user. Others may reach a folder that the user named, so
    there each item carries a digest under a key that is never stored, and is unpickled only if
    that holds.
    """

    folder: Any  # a `Path`, or fsspec's like of one
    key: bytes | None = field(repr=False)

    @classmethod
    @contextmanager
    def within(cls, place: str | PathLike[str] | None) -> Iterator[Scratch]:
        """A new folder, removed afterwards."""
        folder = path_of(str(place or gettempdir())).absolute() / f"armor-{secrets.token_hex(8)}"
        scratch = cls(folder, secrets.token_bytes(32) if place else None)
        with scratch._reporting():
            if scratch._is_local:
                folder.mkdir(mode=0o700)
            else:  # a bucket has no folders, but a file server does
                scratch.folder.fs.makedirs(scratch.folder.path, exist_ok=True)
        try:
            yield scratch
        finally:
            if scratch._is_local:
                rmtree(folder, ignore_errors=True)
            else:
                with suppress(InputError), scratch._reporting():
                    scratch.folder.fs.rm(scratch.folder.path, recursive=True)

    def write(self, name: str, items: Sequence[Any]) -> None:
        """Whole or not at all, since a task whose worker dies is run again."""
        packed = list(map(_pickled, items))
        digests = [self._digest(name, place, each) for place, each in enumerate(packed)]
        sizes = np.array([len(each) + _DIGEST_BYTES for each in packed])
        index = offsets_of(sizes) + 8 * (len(items) + 1)
        parts = [
            index.tobytes(),
            *(part for pair in zip(digests, packed, strict=True) for part in pair),
        ]
        with self._reporting():
            if not self._is_local:
                (self.folder / name).write_bytes(b"".join(parts))
                return
            with NamedTemporaryFile(dir=self.folder, delete=False) as draft:
                draft.writelines(parts)
            Path(draft.name).replace(self.folder / name)

    def read(self, name: str, place: int = 0) -> Any:
        with self._reporting():
            start, stop = np.frombuffer(self._bytes(name, 8 * place, 8 * place + 16), np.int64)
            content = memoryview(self._bytes(name, int(start), int(stop)))
        digest, packed = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        if not hmac.compare_digest(digest, self._digest(name, place, packed)):
            problem = "A shard is not as this run wrote it."
            cure = "Give --scratch a folder that nothing else writes to."
            raise InputError(problem, cure, file=without_secrets(str(self.folder / name)))
        return pickle.loads(packed)

    def remove(self, name: str) -> None:
        with self._reporting():
            (self.folder / name).unlink()

    @property
    def _is_local(self) -> bool:
        return isinstance(self.folder, Path)

    def _digest(self, name: str, place: int, packed: bytes | memoryview) -> bytes:
        """It covers where the item belongs, so that no shard can stand in for another."""
        if self.key is None:
            return bytes(_DIGEST_BYTES)
        digest = hmac.new(self.key, f"{name}/{place}/".encode(), "sha256")
        digest.update(packed)
        return digest.digest()

    def _bytes(self, name: str, start: int, stop: int) -> bytes:
        path = self.folder / name
        if not self._is_local:
            return path.fs.cat_file(path.path, start=start, end=stop)
        with path.open("rb") as file:
            file.seek(start)
            return file.read(stop - start)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each remote storage has errors of its own
            reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
            place = without_secrets(str(self.folder.parent))
            problem = f"Cannot keep shards here: {reason.rstrip('.')}."
            raise InputError(problem, _SHARED, file=place) from error


class _Packer(pickle.Pickler):
    """Most of a log is codes, which need far fewer than their eight bytes."""

    def reducer_override(self, item: Any) -> Any:
        if type(item) is np.ndarray and item.dtype == np.int64 and item.size > 1000:
            kind = np.min_scalar_type(min(int(item.min()), ~int(item.max())))
            if kind != np.int64:
                return np.asarray, (item.astype(kind), np.int64)
        return NotImplemented


def _pickled(item: Any) -> bytes:
    packed = BytesIO()
    _Packer(packed, pickle.HIGHEST_PROTOCOL).dump(item)
    return packed.getvalue()
