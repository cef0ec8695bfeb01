"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable, Sequence
from unicodedata import normalize

import numpy as np

from armor.kernel.arrays import Floats, Ints
from armor.tables.columns import Column, NumberColumn, TextColumn, labels_of
from armor.tables.labels import tidy

# A bare `12e3` may be an id, so an exponent needs a sign or a fraction before it.
NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+(?:[eE][-+]?[0-9]{1,3})?|[eE][-+][0-9]{1,3})?"
NUMBER_PATTERN = re.compile(NUMBER)
ABSENT = {"", "na", "n/a", "#n/a", "#na", "nan", "null", "<na>", "\\n"}
_WORDS = dict.fromkeys(["yes", "y", "true", "t"], 1.0) | dict.fromkeys(
    ["no", "n", "false", "f"], 0.0
)
_DRESSED = re.compile(
    r"([-+(]?)[$€£¥]? ?(-?)([0-9.,' ]*[0-9.](?:e[-+]?[0-9]+)?) ?([$€£¥%]?)([-)]?)"
)
_FITS = {
    ".": re.compile(r"(?:[0-9]*|[1-9][0-9]{0,2}(?:[, '][0-9]{3})+)(?:\.[0-9]*)?(?:e.*)?"),
    ",": re.compile(r"(?:[0-9]*|[1-9][0-9]{0,2}(?:[. '][0-9]{3})+)(?:,[0-9]+)?(?:e.*)?"),
}
_PLAIN_MARKS = str.maketrans("−’", "-'")  # noqa: RUF001
_FORMULA = re.compile(r"'*[-+=@\t\r]")


class NotANumberError(ValueError):
    def __init__(self, places: Sequence[int], problem: str, cure: str) -> None:
        self.places, self.problem, self.cure = places, problem, cure


def spelled_numbers(texts: Sequence[str]) -> Floats:
    """Reads yes and no, percentages, amounts of money, and either decimal mark."""
    plain = list(map(_plain, texts))
    values = np.array([_WORDS.get(text, np.nan) for text in plain])
    dressed = {
        place: _DRESSED.fullmatch(text)
        for place, text in enumerate(plain)
        if text not in _WORDS and text not in ABSENT
    }
    digits = {place: found[3] for place, found in dressed.items() if found}
    marks = decimal_marks(digits.values())
    mark = marks[0] if marks else "."
    if wrong := [
        place
        for place, found in dressed.items()
        if not (found and _FITS[mark].fullmatch(found[3]) and found[3].partition("e")[0] != ".")
        or (found[1] == "(") != (found[5] == ")")
    ]:
        raise NotANumberError(wrong, "is not a number.", "Write a number like 1234.5 there.")
    if len(marks) == 2 and (unclear := [place for place in digits if "," in digits[place]]):
        problem = "is ambiguous: its comma may mark decimals or thousands."
        raise NotANumberError(unclear, problem, "Write numbers like 1234.5, with no commas.")
    for place, found in dressed.items():
        assert found
        sign = -1 if {found[1], found[2], found[5]} & {"-", "("} else 1
        values[place] = sign * float(_pointed(found[3], mark)) / (100 if found[4] == "%" else 1)
    percent = [place for place, found in dressed.items() if found and found[4] == "%"]
    if percent and (bare := [p for p in dressed.keys() - percent if abs(values[p]) > 1]):
        raise NotANumberError(bare, "has no % sign, but other rows do.", "Write all rows alike.")
    return values


def decimal_marks(numbers: Iterable[str]) -> list[str]:
    """The decimal marks under which all of these are well formed."""
    distinct = set(numbers)
    return [mark for mark, fits in _FITS.items() if all(map(fits.fullmatch, distinct))]


def evident_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, if some cell is a number only with it, and none only with the other."""
    numbers = (tidy(cell).strip(" -%$€£") for cell in set(cells) if "." in cell or "," in cell)
    fits = [decimal_marks([number]) for number in numbers if number[-1:].isdigit()]
    evident = {marks[0] for marks in fits if len(marks) == 1}
    return evident.pop() if len(evident) == 1 else None


def _pointed(number: str, mark: str) -> str:
    return re.sub(r"[ ',]" if mark == "." else r"[ '.]", "", number).replace(",", ".")


def typed_column(codes: Ints, cells: Sequence[str], mark: str | None = None) -> Column:
    """A column from distinct cells of a text file: numbers, if nothing is lost by that.

    Where the file's decimal `mark` is known, digits may be grouped in thousands.
    """
    texts = labels_of(cells)
    if "'" in "".join(texts):
        texts = list(map(unguarded, texts))
    if mark and all(_absent(text) or _is_local_number(text, mark) for text in texts):
        texts = [text if _absent(text) else _pointed(_plain(text), mark) for text in texts]
    if not all(NUMBER_PATTERN.fullmatch(text) or _absent(text) for text in texts):
        return TextColumn.of(codes, texts)
    texts = [text if text[-1:].isdigit() else "" for text in texts]
    try:
        return NumberColumn(np.array(list(map(int, texts)), dtype=np.int64)[codes])
    except (ValueError, OverflowError):
        values = np.array([float(text or "nan") for text in texts])
    fractions = {
        text: value for text, value in zip(texts, values.tolist(), strict=True) if value % 1 > 0
    }
    long_ids = any(text.lstrip("-").isdigit() for text in texts if len(text) > 15)
    if long_ids or len(set(fractions.values())) < len(fractions):
        return TextColumn.of(codes, texts)
    return NumberColumn(values[codes])


def _is_local_number(text: str, mark: str) -> bool:
    plain = _plain(text)
    fits = _FITS[mark].fullmatch(plain.removeprefix("-"))
    return bool(fits and NUMBER_PATTERN.fullmatch(_pointed(plain, mark)))


def _plain(text: str) -> str:
    return normalize("NFKC", text).casefold().translate(_PLAIN_MARKS)


def _absent(text: str) -> bool:
    return text.casefold() in ABSENT


def guarded(label: str) -> str:
    """With an apostrophe in front, if a spreadsheet would run it as a formula."""
    return f"'{label}" if _FORMULA.match(label) and not NUMBER_PATTERN.fullmatch(label) else label


def unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and guarded(cell[1:]) == cell else cell


def rounding_of(values: Floats) -> float:
    """Half a unit in the last decimal place that any value uses, from the second to the sixth."""
    for places in range(2, 7):
        if all(
            (np.abs(part - part.round(places)) <= 2e-7 * part).all()
            for part in (values[:99], values)
        ):
            return 0.5 * 10.0**-places
    return 5e-7
