"""A row's cells as labels, numbers and dates, read as `armor apply` reads them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from unicodedata import normalize

from armor.policies.sql.steps import Steps, spelled
from armor.tables.labels import ABSENT, PLAIN_NUMBER, Key, KeyIndex, loosest, shortest

NO_NUMBER = spelled(-1.2345e307)  # stands for a missing number, since NULL joins with nothing
_ABSENT = sorted({*ABSENT, "-nan"})
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_UNSEEN = {"\u00a0": " ", "\u202f": " ", "\u200b": "", "\ufeff": ""}
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?: (\d\d:\d\d:\d\d)(\.\d+)?)?")


@dataclass
class Cells:
    steps: Steps
    columns: dict[str, None] = field(default_factory=dict)  # those that are read

    def raw(self, column: str) -> str:
        self.columns[column] = None
        return f"s.{self.steps.dialect.name(column)}"

    def text(self, column: str) -> str:
        """Tidied, and "" if missing."""
        cell = self.steps.dialect.text.format(x=self.raw(column))
        return self.steps.name(self.tidied(self.steps.read(f"COALESCE({cell}, '')")))

    def tidied(self, text: str) -> str:
        dialect = self.steps.dialect
        text = dialect.composed.format(x=text)
        for mark, plain in _UNSEEN.items():
            text = f"REPLACE({text}, {dialect.characters(mark)}, '{plain}')"
        return dialect.trim.format(x=text, characters=dialect.characters(_SPACES))

    def number(self, column: str) -> str:
        """`NO_NUMBER` if missing."""
        dialect, cell = self.steps.dialect, self.raw(column)
        text = f"LOWER(TRIM(COALESCE({dialect.text.format(x=cell)}, '')))"
        absent = ", ".join(map(dialect.literal, _ABSENT))
        number = dialect.number.format(x=cell)
        return self.steps.read(f"CASE WHEN {text} IN ({absent}) THEN {NO_NUMBER} ELSE {number} END")

    def seconds(self, column: str) -> str:
        """NULL if missing."""
        text = self.steps.name(f"NULLIF({self.text(column)}, '')")
        return self.steps.name(self.steps.dialect.seconds.format(x=text))

    def place(self, columns: Sequence[str], keys: Sequence[Key]) -> str:
        """`KeyIndex(keys).find` of the row's labels."""
        if not columns:
            return "0" if keys else "-1"
        loose = {tuple(map(shortest, key)): place for place, key in enumerate(keys)}
        found = self._found(columns, loose, "-1", exact=False)
        if len(loose) < len(keys):  # such as 1.1 beside 1.10
            counts = Counter(tuple(map(shortest, key)) for key in keys)
            alike = {key: k for k, key in enumerate(keys) if counts[tuple(map(shortest, key))] > 1}
            found = self._found(columns, alike, found, exact=True)
        return self.steps.name(found)

    def among(self, column: str, labels: Sequence[str]) -> str:
        """Whether the row's label is one of these."""
        short = list(dict.fromkeys(map(shortest, labels)))
        listed = map(self.steps.dialect.literal, [*short, *_respellings(short)])
        return f"{self._shortened(column, short)} IN ({', '.join(listed)})" if short else "1 = 0"

    def allows(self, column: str, keys: Sequence[Key]) -> list[str]:
        """Whether the row's listing, as "a|b|c", allows each action."""
        steps, dialect = self.steps, self.steps.dialect
        cell = steps.read(f"COALESCE({dialect.listing.format(x=self.raw(column))}, '')")
        text = steps.name(self.tidied(cell))
        listing = dialect.joined("'|'", text, "'|'")
        gaps = [(dialect.characters("\t"), " ")] + [
            (f"'{spaced}'", mark)
            for mark in "|" + "+" * any(len(key) > 1 for key in keys)
            for width in (4, 2, 1)
            for spaced in (" " * width + mark, mark + " " * width)
        ]
        for place, (old, new) in enumerate(gaps):
            listing = f"REPLACE({listing}, {old}, '{new}')"
            listing = steps.name(listing) if place % 6 == 0 and place else listing

        def listed(key: Key) -> Iterator[str]:
            item = "+".join(key).replace("\t", " ")
            forms = {item, shortest(item), *_respellings([shortest(item)])}
            forms |= {f"{item}.0"} if re.fullmatch("-?[0-9]+", item) else set()
            for form in sorted(forms):
                yield dialect.contains.format(x=listing, part=dialect.literal(f"|{form}|"))

        return [f"({text} = '' OR {' OR '.join(listed(key))})" for key in keys]

    def _found(
        self, columns: Sequence[str], places: dict[Key, int], other: str, exact: bool
    ) -> str:
        literal, cells = self.steps.dialect.literal, []
        for column, given in zip(columns, zip(*places, strict=True), strict=False):
            labels = list(dict.fromkeys(given))
            cell = self._shortened(column, labels)
            if exact:
                whole = f"{cell} NOT LIKE '%.%'"
                cell = self.steps.name(
                    f"CASE WHEN {whole} THEN {cell} ELSE {self.text(column)} END"
                )
            odd = _respellings(labels).items()
            rows = {(literal(form),): [literal(label)] for form, label in odd}
            cells.append(self.steps.name(self.steps.look_up([cell], rows, [cell])[0]))
        rows_by_key = {tuple(map(literal, key)): [str(place)] for key, place in places.items()}
        return self.steps.look_up(cells, rows_by_key, [other])[0]

    def _shortened(self, column: str, labels: Sequence[str]) -> str:
        text = self.text(column)
        if not any(PLAIN_NUMBER.fullmatch(loosest(label)) for label in labels):
            return text
        return self.steps.name(self.steps.dialect.shortened.format(x=text))


def _respellings(labels: Sequence[str]) -> dict[str, str]:
    """Other texts that stand for these labels, since each type and database prints its own way."""
    forms = {form: label for label in labels for form in _printed(label, loosest(label))}
    index = KeyIndex([(label,) for label in labels])
    for word in _ABSENT:
        for form in (word, word.upper(), word.title(), "NaN"):
            if (place := index.find((form,))) >= 0:
                forms[form] = labels[place]
    known = set(labels)
    if "" in known and all(map(PLAIN_NUMBER.fullmatch, known - {"", "inf", "-inf"})):
        forms |= dict.fromkeys(("nan", "-nan", "NaN"), "")  # the column may hold floats
    return {form: label for form, label in forms.items() if form not in known}


def _printed(written: str, label: str) -> Iterator[str]:
    yield from (normalize("NFD", written), label)
    if label in ("True", "False"):
        yield from (label.lower(), label.upper(), str(int(label == "True")))
    elif label in ("inf", "-inf"):
        yield from (label.replace("inf", word) for word in ("Inf", "Infinity"))
    elif label == "0":
        yield "-0"
    elif _UUID.fullmatch(label):
        yield label.upper()
    elif moment := _MOMENT.fullmatch(label):
        day, clock, fraction = moment[1], moment[2] or "00:00:00", moment[3] or ""
        yield from (f"{day}T{clock}{fraction}{zone}" for zone in ("", "Z"))
        brief = fraction.rstrip("0")
        for digits in (brief, (brief or ".").ljust(4, "0"), (brief or ".").ljust(7, "0")):
            yield from (f"{day} {clock}{digits}{zone}" for zone in ("", "+00", "+00:00", " Z"))
    elif PLAIN_NUMBER.fullmatch(label) and not 1e-3 <= abs(float(label)) < 1e7:
        digits, _, power = f"{Decimal(label).normalize():e}".partition("e")
        pointed, exponent = digits if "." in digits else f"{digits}.0", int(power)
        if "." in label or label.endswith("000"):  # and not an id, which is never a float
            yield from (f"{digits}e{exponent:+03}", f"{pointed}e{exponent:+03}")
            yield from (f"{digits}e{exponent}", f"{pointed}E{exponent}")
