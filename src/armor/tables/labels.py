"""Labels: one spelling for each value, whichever file or frame it came from."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np

Key: TypeAlias = tuple[str, ...]  # a state or an action: one label for each of its columns

MISSING = ""
PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_UNSEEN = str.maketrans("\u00a0\u202f", "  ", "\u200b\ufeff")
TRUTHS = {"true": "True", "TRUE": "True", "false": "False", "FALSE": "False"}


def label_of(value: Any) -> str:
    if isinstance(value, str):
        return value.strip() if value.isascii() else tidy(value)
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if isinstance(value, float | np.floating):
        return MISSING if np.isnan(value) else np.format_float_positional(value + 0, trim="-")
    return MISSING if value is None or str(value) in ("<NA>", "NaT") else str(value)


def tidy(text: str) -> str:
    """Without differences that nobody can see."""
    return normalize("NFC", text).translate(_UNSEEN).strip()


def shortest(label: str) -> str:
    """`1.50` as `1.5`, `2.0` as `2` and `TRUE` as `True`. Anything else, such as `007`, stays."""
    if "." in label and PLAIN_NUMBER.fullmatch(label):
        return label.rstrip("0").rstrip(".")
    return TRUTHS.get(label, label)


def in_order(keys: Iterable[Key]) -> tuple[Key, ...]:
    """Distinct keys, with numbers by size before text."""
    return tuple(sorted(set(keys), key=lambda key: [rank(label) for label in key]))


def rank(label: str) -> tuple[bool, float, str]:
    number = PLAIN_NUMBER.fullmatch(label)
    return not number, float(label) if number else 0.0, label


def native(label: str) -> int | float | str:
    """The Python value that a label stands for."""
    if PLAIN_NUMBER.fullmatch(label):
        value = float(label) if "." in label else int(label)
        if label_of(value) == label:
            return value
    return label


def describe(columns: Sequence[str], key: Key) -> str:
    parts = (f"{name} = {label or '(missing)'}" for name, label in zip(columns, key, strict=True))
    return ", ".join(parts) or "everywhere"


def folded(name: str) -> str:
    """A column's name without what people vary: case, spaces, underscores, dashes but not signs."""
    return re.sub(r"[\s\u200b_]+|(?<=[^\W_])-|-(?![\d.])", "", normalize("NFKC", name).casefold())


def gist(label: str) -> str:
    """What is left of a label when slips in typing it are ignored."""
    return re.sub(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])|\.$", "", normalize("NFKC", label).casefold())


def lookalikes(labels: Sequence[str]) -> tuple[str, str] | None:
    """Two words that are probably one, such as `Email` and `email.`. Codes may differ in case."""
    seen: dict[str, str] = {}
    for label in labels if len(labels) <= 100 else ():
        if (other := seen.setdefault(gist(label), label)) != label and not re.search(r"\d", label):
            return other, label
    return None


def is_typo(typed: str, known: str) -> bool:
    """Whether a word has letters swapped, or one more or fewer. `plan C` is no typo of `plan B`."""
    own, other = gist(typed), gist(known)
    if own.lstrip("0") == other.lstrip("0"):
        return True
    if min(len(own), len(other)) < 4 or re.search(r"\d", own + other):
        return False
    longer, shorter = sorted((own, other), key=len, reverse=True)
    slips = range(len(longer))
    dropped = (longer[:k] + longer[k + 1 :] for k in slips)
    swapped = (longer[:k] + longer[k : k + 2][::-1] + longer[k + 2 :] for k in slips)
    # A last letter, as in `offer` and `offer B`, may well tell two actions apart.
    named_variant = any(re.search(r"[\s_-]\w$|[a-z][A-Z]$", text) for text in (typed, known))
    return not named_variant and (shorter in dropped or shorter in swapped)


def find_name(name: str, names: Sequence[str]) -> str | None:
    """The name as typed, or else its only other spelling among `names`."""
    if name in names:
        return name
    wanted = folded(name)
    alike = [other for other in names if folded(other) == wanted]
    return alike[0] if len(alike) == 1 else None


class KeyIndex:
    """Finds keys as typed, or else in their shortest spelling."""

    def __init__(self, keys: Sequence[Key]) -> None:
        self._places = {tuple(map(shortest, key)): place for place, key in enumerate(keys)}
        self._places.update((key, place) for place, key in enumerate(keys))

    def find(self, key: Key) -> int:
        """The key's place, or -1."""
        place = self._places.get(key)
        return self._places.get(tuple(map(shortest, key)), -1) if place is None else place


def name_list(names: str | Sequence[str] | None) -> tuple[str, ...]:
    """Names from a list, or from one text with commas between them."""
    given = names.split(",") if isinstance(names, str) else () if names is None else names
    return tuple(dict.fromkeys(filter(None, (str(name).strip() for name in given))))
