"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import takewhile

import numpy as np

from armor.kernel.arrays import Floats, Ints
from armor.tables.columns import FORMS, Column, NumberColumn, TextColumn
from armor.tables.labels import (
    ABSENT,
    DECIMAL_MARKS,
    PLAIN_NUMBER,
    SCIENTIFIC,
    is_absent,
    label_of,
    labels_of,
    plain,
    pointed,
    tidy,
)

NUMBER = re.compile(f"{PLAIN_NUMBER.pattern}|{SCIENTIFIC}")
_WORDS = dict.fromkeys(["yes", "y", "true", "t"], 1.0) | dict.fromkeys(
    ["no", "n", "false", "f"], 0.0
)
_DRESSED = re.compile(
    r"([-+(]?)[$€£¥]? ?(-?)([0-9.,' ]*[0-9.](?:e[-+]?[0-9]+)?) ?([$€£¥%]?)([-)]?)"
)
_FORMULA = re.compile(r"'*[-+=@\t\r]")


class NotANumberError(ValueError):
    def __init__(self, places: Sequence[int], problem: str, cure: str) -> None:
        self.places, self.problem, self.cure = places, problem, cure


def spelled_numbers(texts: Sequence[str]) -> Floats:
    """Reads yes and no, percentages, amounts of money, and either decimal mark."""
    texts = list(map(plain, texts))
    values = np.array([_WORDS.get(text, np.nan) for text in texts])
    dressed = {
        place: _DRESSED.fullmatch(text)
        for place, text in enumerate(texts)
        if text not in _WORDS and text not in ABSENT
    }
    digits = {place: found[3] for place, found in dressed.items() if found}
    marks = decimal_marks(digits.values())
    mark = marks[0] if marks else "."
    if wrong := [
        place
        for place, found in dressed.items()
        if not (
            found and DECIMAL_MARKS[mark].fullmatch(found[3]) and found[3].partition("e")[0] != "."
        )
        or (found[1] == "(") != (found[5] == ")")
    ]:
        raise NotANumberError(wrong, "is not a number.", "Write a number like 1234.5 there.")
    if len(marks) == 2 and (unclear := [place for place in digits if "," in digits[place]]):
        problem = "is ambiguous: its comma may mark decimals or thousands."
        raise NotANumberError(unclear, problem, "Write numbers like 1234.5, with no commas.")
    for place, found in dressed.items():
        assert found
        sign = -1 if {found[1], found[2], found[5]} & {"-", "("} else 1
        number = re.sub(r"[ ',]" if mark == "." else r"[ '.]", "", found[3]).replace(",", ".")
        values[place] = sign * float(number) / (100 if found[4] == "%" else 1)
    percent = [place for place, found in dressed.items() if found and found[4] == "%"]
    if percent and (bare := [p for p in dressed.keys() - percent if abs(values[p]) > 1]):
        raise NotANumberError(bare, "has no % sign, but other rows do.", "Write all rows alike.")
    return values


def decimal_marks(numbers: Iterable[str]) -> list[str]:
    """The decimal marks under which all of these are well formed."""
    distinct = set(numbers)
    return [mark for mark, fits in DECIMAL_MARKS.items() if all(map(fits.fullmatch, distinct))]


def evident_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, if some cell is a number only with it, and none only with the other."""
    numbers = (tidy(cell).strip(" -%$€£") for cell in set(cells) if "." in cell or "," in cell)
    fits = [decimal_marks([number]) for number in numbers if number[-1:].isdigit()]
    evident = {marks[0] for marks in fits if len(marks) == 1}
    return evident.pop() if len(evident) == 1 else None


def typed_column(codes: Ints, cells: Sequence[str], mark: str | None = None) -> Column:
    """A column from its distinct cells: held as numbers, if those can give every label back.

    Where the decimal `mark` is known, labels such as `1,234.5` have numbers too.
    """
    labels = labels_of(cells)
    forms = list(takewhile(lambda form: form >= 0, map(_form, labels)))
    if len(forms) < len(labels):
        local = mark and all(is_absent(label) or pointed(label, mark) for label in labels)
        return TextColumn.of(codes, labels, mark if local else None)
    with suppress(ValueError, OverflowError):
        return NumberColumn(np.array(list(map(int, labels)), dtype=np.int64)[codes])
    values = np.array([np.nan if is_absent(label) else float(label) for label in labels])
    if any(label_of(float(label)) != label for label in labels if len(label) > 15):
        return TextColumn.of(codes, labels)
    return NumberColumn(values[codes], np.array(forms, np.int8)[codes] if any(forms) else None)


def _form(label: str) -> int:
    """The label's place in FORMS, or -1."""
    if not PLAIN_NUMBER.fullmatch(label):
        return FORMS.index(label) if is_absent(label) and label in FORMS else -1
    return len(label.partition(".")[2]) if label[-1] == "0" else 0


def guarded(label: str) -> str:
    """With an apostrophe in front, if a spreadsheet would run it as a formula."""
    return f"'{label}" if _FORMULA.match(label) and not NUMBER.fullmatch(label) else label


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
