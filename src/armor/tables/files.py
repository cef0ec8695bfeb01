"""From paths to bytes and text."""

import bz2
import glob
import gzip
import lzma
import re
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import file_digest, sha256
from io import BufferedIOBase, BufferedReader, BytesIO
from os import PathLike
from pathlib import Path
from typing import IO, Any

from armor.errors import InputError, suggest
from armor.extras import require

MAX_UNPACKED_BYTES = 4 * 2**30
PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")
_LAKES = {
    "Delta Lake": "_delta_log/*.json",
    "Iceberg": "metadata/*.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
}


def path_of(location: str) -> Path:
    """A local path, or one on the storage that fsspec knows by a prefix such as `s3://`."""
    if not re.match(r"\w{2,}://", location):
        return Path(location).expanduser()
    require("remote", "Reading from remote storage", "upath", file=location)
    from upath import UPath

    with reading(location):
        path: Any = UPath(location)
    return path


def without_secrets(location: str) -> str:
    """For the record: a URL without its password or signature."""
    if not re.match(r"\w{2,}://", location):
        return location
    return re.sub(r"(?<=://)[^/@]*:[^/@]*@|\?[^/]*=.*", "", location)


def files_of(location: str) -> list[Path]:
    """The file, the files in a folder or the matches of a glob, in natural order."""
    path: Any = path_of(location)
    with reading(location):
        if path.is_dir():
            found = [file for file in path.rglob("*") if _holds_data(file.relative_to(path))]
        elif path.exists():
            return [path]
        elif isinstance(path, Path):
            found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        else:
            found = [path.with_segments(match) for match in path.fs.glob(path.path)]
        if files := [file for file in found if file.is_file()]:
            _refuse_lakes(location, files)
            return sorted(files, key=_natural)
        if path.is_dir():
            raise InputError("This folder holds no files.", "Name a file.", file=location)
        beside = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    cure = suggest(path.name, beside) if beside else "Check the path."
    raise InputError("There is no such file.", cure, file=location)


def _refuse_lakes(location: str, files: list[Path]) -> None:
    """A lake table keeps overwritten and deleted rows in its files."""
    for folder in {
        folder for own in {file.parent for file in files} for folder in (own, *own.parents)
    }:
        for kind, marker in _LAKES.items():
            name, _, pattern = marker.partition("/")
            with suppress(PermissionError):
                if "=" not in folder.name and any((folder / name).glob(pattern)):
                    problem = f"These files belong to a {kind} table, and may hold dead rows."
                    cure = f"Read it with a {kind} client, and give that frame or a Parquet export."
                    raise InputError(problem, cure, file=location)


def _holds_data(file: Path) -> bool:
    """Not hidden, a marker such as Spark's `_SUCCESS`, or Excel's lock."""
    return not any(part.startswith((".", "_", "~$")) for part in file.parts)


def _natural(file: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(file))]


def is_path(source: object) -> bool:
    return isinstance(source, str | PathLike)


def kind_of(path: Path) -> str:
    """The extension, under any compression."""
    return (path.with_suffix("") if path.suffix.lower() in PACKED else path).suffix.lower()


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each decompressor and each remote storage has errors of its own
        problem = f"Cannot read it: {str(getattr(error, 'strerror', None) or error).rstrip('.')}."
        raise InputError(problem, "Check the file, or export it again.", file=str(path)) from error


def read_bytes(path: Path, limit: int | None = None) -> bytes:
    """The file's content, unpacked; with a limit, only its start."""
    with reading(path), opened(path) as stream:
        return rest_of(stream, str(path)) if limit is None else stream.read(limit)


def rest_of(stream: IO[bytes] | BufferedIOBase, name: str) -> bytes:
    content = BytesIO()
    while chunk := stream.read(2**22):
        if content.write(chunk) and content.tell() > MAX_UNPACKED_BYTES:
            raise InputError("It holds over 4 GiB of text.", "Save it as Parquet.", file=name)
    return content.getvalue()


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes] | BufferedIOBase]:
    """A stream of the unpacked content."""
    with path.open("rb") as stream:
        match path.suffix.lower():
            case ".gz":
                yield gzip.GzipFile(fileobj=stream)
            case ".bz2":
                yield bz2.BZ2File(stream)
            case ".xz":
                with lzma.open(stream) as unpacked:
                    yield unpacked
            case ".zst":
                if sys.version_info >= (3, 14):
                    from compression import zstd
                else:
                    from backports import zstd
                yield zstd.ZstdFile(stream)
            case ".zip":
                archive = zipfile.ZipFile(stream)
                names = [n for n in archive.namelist() if _holds_data(Path(n)) and n[-1] != "/"]
                if len(names) != 1:
                    cure = "Unpack it, and name a file or the folder."
                    raise InputError(
                        f"This archive holds {len(names)} files.", cure, file=str(path)
                    )
                yield archive.open(names[0])
            case _:  # a remote file's own `readline` takes no limit
                yield BufferedReader(stream)


def decoded(content: bytes, name: str) -> str:
    if content.isascii():  # which saves loading the library
        text: str | None = content.decode()
    else:
        from bs4 import UnicodeDammit

        text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError("It is not text.", "Save it as CSV in UTF-8, or as Parquet.", file=name)
    return text


def digest_of(path: Path) -> str:
    with reading(path), path.open("rb") as stream:
        return file_digest(stream, "sha256").hexdigest()


def combined(digests: Sequence[str]) -> str:
    """A single file's SHA-256, or else the SHA-256 of theirs."""
    return digests[0] if len(digests) == 1 else sha256("".join(digests).encode()).hexdigest()
