"""From paths to bytes and text."""

import bz2
import glob
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import file_digest, sha256
from io import BufferedIOBase
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import IO

from armor.errors import InputError, suggest

MAX_UNPACKED_BYTES = 4 * 2**30
PACKED = (".gz", ".bz2", ".xz", ".zip")


def files_of(location: str) -> list[Path]:
    """The file, the files in a folder or the matches of a glob, in natural order."""
    path = Path(location).expanduser()
    if path.is_dir():
        found = [file for file in path.rglob("*") if _holds_data(file.relative_to(path))]
    elif path.exists():
        return [path]
    else:
        found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if files := [file for file in found if file.is_file()]:
        return sorted(files, key=_natural)
    if path.is_dir():
        raise InputError("This folder holds no files.", "Name a file.", file=location)
    beside = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    cure = suggest(path.name, beside) if beside else "Check the path."
    raise InputError("There is no such file.", cure, file=location)


def _holds_data(file: Path) -> bool:
    """Not hidden, a marker such as Spark's `_SUCCESS`, or Excel's lock."""
    return not any(part.startswith((".", "_", "~$")) for part in file.parts)


def _natural(file: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(file))]


def is_path(source: object) -> bool:
    return isinstance(source, str | PathLike)


def is_parquet(path: Path) -> bool:
    return kind_of(path) == ".parquet" or read_bytes(path, 8).startswith(b"PAR1\x15")


def kind_of(path: Path) -> str:
    """The extension, under any compression."""
    return (path.with_suffix("") if path.suffix.lower() in PACKED else path).suffix.lower()


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        problem = f"Cannot read it: {getattr(error, 'strerror', None) or error}."
        raise InputError(problem, "Check the file, or export it again.", file=str(path)) from error


def read_bytes(path: Path, limit: int | None = None) -> bytes:
    """The file's content, unpacked; with a limit, only its start."""
    with reading(path), _opened(path) as stream:
        if limit is not None:
            return stream.read(limit)
        chunks = list(
            islice(iter(lambda: stream.read(2**24), b""), MAX_UNPACKED_BYTES // 2**24 + 1)
        )
    if len(chunks) > MAX_UNPACKED_BYTES // 2**24:
        raise InputError("It holds over 4 GiB of text.", "Save it as Parquet.", file=str(path))
    return b"".join(chunks)


def _opened(path: Path) -> IO[bytes] | BufferedIOBase:
    match path.suffix.lower():
        case ".gz":
            return gzip.open(path)
        case ".bz2":
            return bz2.open(path)
        case ".xz":
            return lzma.open(path)
        case ".zip":
            archive = zipfile.ZipFile(path)
            members = [
                name for name in archive.namelist() if _holds_data(Path(name)) and name[-1] != "/"
            ]
            if len(members) != 1:
                problem = f"This archive holds {len(members)} files."
                raise InputError(
                    problem, "Unpack it, and name a file or the folder.", file=str(path)
                )
            return archive.open(members[0])
    return path.open("rb")


def decoded(content: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if best is None or "\0" in (text := str(best)):
        raise InputError("It is not text.", "Save it as CSV in UTF-8, or as Parquet.", file=name)
    return text.removeprefix("\ufeff")


def digest_of(path: Path) -> str:
    with reading(path), path.open("rb") as stream:
        return file_digest(stream, "sha256").hexdigest()


def combined(digests: Sequence[str]) -> str:
    """A single file's SHA-256, or else the SHA-256 of theirs."""
    return digests[0] if len(digests) == 1 else sha256("".join(digests).encode()).hexdigest()
