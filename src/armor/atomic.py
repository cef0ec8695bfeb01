"""Outputs appear whole or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from armor.errors import InputError

DRAFTS = ".armor-drafts"  # within a folder that is being replaced


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path beside `path`, which replaces it if the block succeeds."""
    target = Path(path)
    draft = target.parent / f".{secrets.token_hex(6)}.{target.name}"
    with _writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            _flush(draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def replacing_together(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yield a folder for drafts, which replace the files `names` in `folder` as one set.

    A name without a draft is removed. Runs take turns, and even a killed one never leaves files of
    two runs side by side. The first name, which a service may be reading, is never absent.
    """
    drafts = folder / DRAFTS
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder):
            shutil.rmtree(drafts, ignore_errors=True)
            try:
                drafts.mkdir()
                yield drafts
                written = [name for name in names if (drafts / name).exists()]
                for name in written:
                    _flush(drafts / name)
                try:
                    _move(drafts, names, written)
                except BaseException:  # such as a signal: the old set is gone, so finish the new
                    _move(drafts, names, written)
                    raise
            finally:
                shutil.rmtree(drafts, ignore_errors=True)


def _move(drafts: Path, names: Sequence[str], written: Sequence[str]) -> None:
    """Safe to repeat. Every other old file goes before any new one comes."""
    waiting = [name for name in written if (drafts / name).exists()]
    for name in reversed(names):
        if name not in written or (name in waiting and name != names[0]):
            (drafts.parent / name).unlink(missing_ok=True)
    for name in waiting:
        (drafts / name).replace(drafts.parent / name)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems cannot lock a folder
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _flush(path: Path) -> None:
    with path.open("r+b") as written:
        os.fsync(written.fileno())


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        problem = f"Cannot write here: {error.strerror or error}."
        raise InputError(
            problem, "Choose another place for the output.", file=str(target)
        ) from error
