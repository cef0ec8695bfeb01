"""Outputs appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from armor.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str], *, optional: bool = False) -> Iterator[Path]:
    """Yield a draft path beside `path`, which replaces it if the block succeeds.

    Nest these blocks to finish every draft before any file is replaced. An `optional` draft that
    is never written removes `path`, so that no stale output stays beside new ones.
    """
    target = Path(path)
    draft = target.parent / f".{secrets.token_hex(6)}.{target.name}"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            if optional and not draft.exists():
                target.unlink(missing_ok=True)
                return
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write here: {error.strerror or error}.",
            "Choose another place for the output.",
            file=str(target),
        ) from error
