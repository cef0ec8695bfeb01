"""The one error that bad input raises."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from armor.flags import with_keywords


class InputError(ValueError):
    """Input that cannot be used: where it is, what is wrong, and the cure."""

    def __init__(
        self,
        problem: str,
        cure: str = "",
        *,
        file: str | None = None,
        row: int | None = None,
        column: str | None = None,
    ) -> None:
        self.problem, self.cure = problem, cure
        self.file, self.row, self.column = file, row, column
        place = [file, None if row is None else f"row {row}", column and f"column {column!r}"]
        where = ", ".join(part for part in place if part)
        self.message = f"{where}{': ' if where else ''}{problem} {cure}".strip()  # with flags
        super().__init__(self.message)

    def __str__(self) -> str:
        return with_keywords(self.message)


class DesignError(InputError):
    """A log that contradicts the way in which it was read. `fix` holds options that may cure it."""

    def __init__(
        self, problem: str, cure: str = "", *, fix: Mapping[str, Any] | None = None, **place: Any
    ) -> None:
        super().__init__(problem, cure, **place)
        self.fix = fix or {}


def suggest(name: str, known: Iterable[str]) -> str:
    """A cure for an unknown name: the nearest known one, or else the list."""
    by_folded = {choice.casefold(): choice for choice in known}
    if near := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[near[0]]!r}?"
    choices = list(by_folded.values())
    more = f" and {len(choices) - 20} more" if len(choices) > 20 else ""
    return f"Choose from: {', '.join(choices[:20])}{more}."
