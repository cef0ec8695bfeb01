"""Where a job keeps its shards: a folder of its own, on a disk or on object storage."""

from __future__ import annotations

import hmac
import pickle
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from io import BytesIO
from itertools import chain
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
        packed = [[self._digest(name, k, own), *own] for k, own in enumerate(map(_packed, items))]
        sizes = np.array([sum(map(len, own)) for own in packed])
        index = offsets_of(sizes) + 8 * (len(items) + 1)
        parts = [index.tobytes(), *chain.from_iterable(packed)]
        with self._reporting():
            if not self._is_local:
                (self.folder / name).write_bytes(b"".join(parts))
                return
            with NamedTemporaryFile(dir=self.folder, delete=False) as draft:
                draft.writelines(parts)
            Path(draft.name).replace(self.folder / name)

    def read(self, name: str, place: int = 0) -> Any:
        with self._reporting():
            start, stop = self._bytes(name, 8 * place, 8 * place + 16).cast("q")
            content = self._bytes(name, start, stop)
        digest, packed = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        if not hmac.compare_digest(digest, self._digest(name, place, [packed])):
            problem = "A shard is not as this run wrote it."
            cure = "Give --scratch a folder that nothing else writes to."
            raise InputError(problem, cure, file=without_secrets(str(self.folder / name)))
        return _unpacked(packed)

    def remove(self, name: str) -> None:
        with self._reporting():
            (self.folder / name).unlink()

    @property
    def _is_local(self) -> bool:
        return isinstance(self.folder, Path)

    def _digest(self, name: str, place: int, parts: Sequence[bytes | memoryview]) -> bytes:
        """It covers where the item belongs, so that no shard can stand in for another."""
        if self.key is None:
            return bytes(_DIGEST_BYTES)
        digest = hmac.new(self.key, f"{name}/{place}/".encode(), "sha256")
        for part in parts:
            digest.update(part)
        return digest.digest()

    def _bytes(self, name: str, start: int, stop: int) -> memoryview:
        path = self.folder / name
        if not self._is_local:
            return memoryview(bytearray(path.fs.cat_file(path.path, start=start, end=stop)))
        return np.fromfile(path, np.uint8, stop - start, offset=start).data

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


def _packed(item: Any) -> list[bytes | memoryview]:
    """A count, the sizes, the pickle and its arrays. These are never copied, and stay aligned."""
    stream, arrays = BytesIO(), list[pickle.PickleBuffer]()
    _Packer(stream, 5, buffer_callback=arrays.append).dump(item)
    parts = [stream.getbuffer(), *(each.raw() for each in arrays)]
    header = np.array([len(parts), *map(len, parts)], np.int64).tobytes()
    return [header, *(each for part in parts for each in (part, bytes(-len(part) % 8)))]


def _unpacked(content: memoryview) -> Any:
    words = content.cast("q")
    sizes = np.array(words[1 : 1 + words[0]])
    starts = offsets_of(sizes + -sizes % 8)[:-1] + 8 * (1 + len(sizes))
    stream, *arrays = (content[at : at + size] for at, size in zip(starts, sizes, strict=True))
    return pickle.loads(stream, buffers=arrays)
