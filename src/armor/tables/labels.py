"""Labels: one spelling for each value, whichever file or frame it came from."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import compress, repeat
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np

from armor.kernel.arrays import Ints

Key: TypeAlias = tuple[str, ...]  # a state or an action: one label for each of its columns

MISSING = ""
PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
# A bare `12e3` may be an id, so an exponent needs a sign or a fraction before it.
SCIENTIFIC = r"-?[0-9](?:\.[0-9]+[eE][-+]?|[eE][-+])[0-9]{1,3}"
TRUTHS = {"true": "True", "TRUE": "True", "false": "False", "FALSE": "False"}
ABSENT = {"", "na", "n/a", "#n/a", "#na", "nan", "null", "<na>", "\\n"}
DECIMAL_MARKS = {
    ".": re.compile(r"-?(?:[0-9]*|[1-9][0-9]{0,2}(?:[, '][0-9]{3})+)(?:\.[0-9]*)?(?:e.*)?"),
    ",": re.compile(r"-?(?:[0-9]*|[1-9][0-9]{0,2}(?:[. '][0-9]{3})+)(?:,[0-9]+)?(?:e.*)?"),
}
_UNSEEN = str.maketrans("\u00a0\u202f", "  ", "\u200b\ufeff")
_WIDE = {0xFEE0 + ord(mark): mark for mark in "-.0123456789"} | {ord("−"): "-"}
_PLAIN_MARKS = str.maketrans("−’", "-'")  # noqa: RUF001
# Past 15 characters, a small number's last digits tell only how a float was printed.
_LONG = r"(?=.{16})-?(?:0|[1-9][0-9]{0,7})[.,][0-9]+|-?[0-9],[0-9]+[eE][-+]?[0-9]{1,3}"
_GROUPED = r"-?[1-9][0-9]{0,2}(?:,[0-9]{3})+\.[0-9]+"
_RESPELLED = re.compile(
    "|".join([r"(-?(?:0|[1-9][0-9]*))\.0+", "-0(?:,0+)?", SCIENTIFIC, _LONG, _GROUPED, *TRUTHS])
)
_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|0|[1-9][0-9]{0,14}")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_CLOCK = re.compile(r"([0-9-]{10}[ T])?([0-9]{1,2}):([0-9]{2})(:[0-9]{2})?(?:Z|\+00:00)?")


def label_of(value: Any) -> str:
    """From the value alone. `2.0` is `2` and `1e-3` is `0.001`, but `1.10`, `007` and `NA` stay."""
    if isinstance(value, str):
        text = value.strip() if value.isascii() else _narrow(tidy(value))
        return _respelled(found) if (found := _RESPELLED.fullmatch(text)) else text
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if isinstance(value, float | np.floating):
        return MISSING if np.isnan(value) else np.format_float_positional(value + 0, trim="-")
    if value is None or (text := str(value)) in ("<NA>", "NaT", "NaN"):
        return MISSING
    if isinstance(value, Decimal):
        return label_of(shortest(f"{value:f}"))
    if isinstance(value, datetime) and value.tzinfo:
        return label_of(value.astimezone(UTC).replace(tzinfo=None))
    if isinstance(value, datetime | np.datetime64):
        text = str(np.array(value, "datetime64[us]")).replace("T", " ")
        return text.removesuffix(".000000").removesuffix(" 00:00:00")
    return text


def _respelled(found: re.Match[str]) -> str:
    text, whole = found[0], found[1]
    if whole and whole != "-0":
        return whole
    if len(text) < 16 and text.rstrip("0") == "-0,":
        return text[1:]
    if "," in text:
        return label_of(text.replace(",", "" if "." in text else "."))
    return TRUTHS.get(text) or label_of(float(text))


def _narrow(text: str) -> str:
    """A number in full-width digits, or with a typeset minus, in ASCII."""
    return narrow if PLAIN_NUMBER.fullmatch(narrow := text.translate(_WIDE)) else text


def labels_of(values: Sequence[Any]) -> list[str]:
    """`label_of` each, sooner."""
    try:
        is_ascii = "".join(values).isascii()
    except TypeError:
        is_ascii = False
    if not is_ascii:
        return list(map(label_of, values))
    texts = list(map(str.strip, values))
    changes = {text: label_of(text) for text in filter(_RESPELLED.fullmatch, texts)}
    return [changes.get(text, text) for text in texts] if changes else texts


def is_absent(label: str) -> bool:
    """Whether the label would mean "missing" among numbers."""
    return label.casefold() in ABSENT


def plain(text: str) -> str:
    return normalize("NFKC", text).casefold().translate(_PLAIN_MARKS)


def pointed(text: str, mark: str) -> str | None:
    """A number that has this decimal mark, and perhaps grouped digits, written like 1234.5."""
    if not DECIMAL_MARKS[mark].fullmatch(text := plain(text)):
        return None
    text = re.sub(r"[ ',]" if mark == "." else r"[ '.]", "", text).replace(",", ".")
    return text if PLAIN_NUMBER.fullmatch(text) or re.fullmatch(SCIENTIFIC, text) else None


def tidy(text: str) -> str:
    """Without differences that nobody can see."""
    return normalize("NFC", text).translate(_UNSEEN).strip()


def shortest(label: str) -> str:
    """`1.50` as `1.5`, `2.0` as `2` and `TRUE` as `True`. Anything else, such as `007`, stays."""
    if "." in label and PLAIN_NUMBER.fullmatch(label):
        return label.rstrip("0").rstrip(".")
    return TRUTHS.get(label, label)


def loosest(label: str, marks: str = ".,") -> str:
    """What other programs' spellings of one value share: `1,50` and `1.5`, `9:30` and `09:30:00`.

    The first of the decimal `marks` that fits is taken.
    """
    if _UUID.fullmatch(label):
        return label.lower()
    if clock := _CLOCK.fullmatch(label):
        day, hour, minute, second = clock.groups("")
        text = f"{day.replace('T', ' ')}{hour:0>2}:{minute}{second or ':00'}"
        return text.removesuffix(" 00:00:00")
    if label[-1:].isdigit() and not PLAIN_NUMBER.fullmatch(label):
        label = label_of(pointed(label, marks[0]) or pointed(label, marks[1]) or label)
    return shortest(label_of(label))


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


@lru_cache(maxsize=2**14)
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


@lru_cache(maxsize=2**17)
def _is_settled(key: Key) -> bool:
    """Whether these are bare words and whole numbers, which no rule spells another way."""
    return all(_WORD.fullmatch(each) and not (each in TRUTHS or is_absent(each)) for each in key)


class KeyIndex:
    """Finds keys as typed, or else in their shortest spelling, or else in their loosest.

    Where the keys hold numbers, `NA` and its kin match missing. Only the keys decide that, so a
    row is found alike in any batch.
    """

    def __init__(self, keys: Sequence[Key]) -> None:
        self._keys = keys
        self._places = dict(zip(keys, range(len(keys)), strict=True))

    @cached_property
    def _short_places(self) -> dict[Key, int]:
        own = {tuple(map(shortest, key)): place for place, key in enumerate(self._keys)}
        return own | self._places

    @cached_property
    def numeric(self) -> tuple[bool, ...]:
        """For each column, whether its labels are numbers, with or without gaps."""
        given = (
            [label for label in set(labels) if not is_absent(label)]
            for labels in zip(*self._keys, strict=False)
        )
        return tuple(bool(labels) and all(map(PLAIN_NUMBER.fullmatch, labels)) for labels in given)

    @cached_property
    def _loose_places(self) -> dict[Key, int]:
        loose = (key if _is_settled(key) else self._loose(key, ".,") for key in self._keys)
        return {key: place for place, key in enumerate(loose)}

    def _loose(self, key: Key, marks: str) -> Key:
        return tuple(
            MISSING
            if is_absent(label) and self.numeric[place : place + 1] == (True,)
            else loosest(label, marks)
            for place, label in enumerate(key)
        )

    def find(self, key: Key) -> int:
        """The key's place, or -1."""
        place = self._places.get(key)
        if place is None:
            if _is_settled(key):
                return self._settled_places.get(key, -1)
            place = self._short_places.get(key)
        if place is None:
            place = self._short_places.get(tuple(map(shortest, key)))
        if place is None:
            place = self._loose_places.get(self._loose(key, ".,"))
        if place is None and "," in "".join(key):
            place = self._loose_places.get(self._loose(key, ",."))
        return -1 if place is None else place

    def find_all(self, keys: Iterable[Key]) -> Ints:
        """`find` each, sooner."""
        keys = list(keys)
        places = np.fromiter(map(self._places.get, keys, repeat(-1)), np.int64, len(keys))
        if len(lost := np.flatnonzero(places < 0)):
            keys, known = list(compress(keys, (places < 0).tolist())), self._settled_places
            places[lost] = list(map(known.get, keys, repeat(-1)))
            for place in np.flatnonzero(np.logical_not(list(map(_is_settled, keys)))).tolist():
                places[lost[place]] = self.find(keys[place])
        return places

    @cached_property
    def _settled_places(self) -> dict[Key, int]:
        return self._loose_places | self._short_places


def name_list(names: str | Sequence[str] | None) -> tuple[str, ...]:
    """Names from a list, or from one text with commas between them."""
    given = names.split(",") if isinstance(names, str) else () if names is None else names
    return tuple(dict.fromkeys(filter(None, (str(name).strip() for name in given))))
