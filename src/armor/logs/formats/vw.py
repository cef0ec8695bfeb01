"""Vowpal Wabbit's text formats: one line an event (cb), or one line an action (cb_adf)."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from armor.errors import InputError
from armor.logs.formats.converted import Converted, numbered_lines
from armor.logs.formats.events import Events, unsupported

LOOKS_LIKE = re.compile(
    r"^(shared *|(ccb|slates|ca) [^|\n]*|(\S+ +)*?\w+:[-+.\w]+:[-+.\w]+ [^|\n]*)\|", re.MULTILINE
)
_OTHER_LABELS = {"ccb": "conditional (ccb)", "slates": "slates", "ca": "continuous (cats)"}


class _Line(NamedTuple):
    file: str
    number: int
    label: list[str]  # its words, without the tag
    features: str

    def error(self, problem: str, cure: str) -> InputError:
        return InputError(problem, cure, file=self.file, row=self.number)


def read(name: str, files: list[Path]) -> Converted:
    blocks = list(_blocks(files))
    events = Events(name)
    if _has_a_line_for_each_action(blocks, len(files)):
        for block in blocks:
            _add_block(events, block)
        return events.converted("VW cb_adf")
    lines = [line for block in blocks for line in block]
    # With --eval, every label starts with the evaluated policy's action.
    evaluated = all(
        len(line.label) == 2 and ":" not in line.label[0] for line in lines if line.label
    )
    for line in lines:
        _add_line(events, line, evaluated)
    return events.converted("VW cb")


def _blocks(files: list[Path]) -> Iterator[list[_Line]]:
    for filled, lines in groupby(numbered_lines(files), key=lambda line: bool(line[2])):
        if filled:
            yield [_split(*line) for line in lines]


def _split(file: str, number: int, text: str) -> _Line:
    head, bar, features = text.partition("|")
    words = head.split()
    # A tag starts with an apostrophe or touches the bar.
    if (
        words
        and words != ["shared"]
        and (words[-1][0] == "'" or (not head[-1].isspace() and ":" not in words[-1]))
    ):
        words.pop()
    if words and words[0] in _OTHER_LABELS:
        raise unsupported(_OTHER_LABELS[words[0]], file, number)
    line = _Line(file, number, [word for word in words if word[0] != "'"], features)
    if not bar:
        raise line.error("This line has no | before its features.", "Complete or remove it.")
    return line


def _has_a_line_for_each_action(blocks: list[list[_Line]], files: int) -> bool:
    labelled = [sum(any(":" in word for word in line.label) for line in block) for block in blocks]
    if any(block[0].label == ["shared"] for block in blocks):
        return True
    return len(blocks) > files and max(labelled) == 1 and max(map(len, blocks)) > 1


def _add_line(events: Events, line: _Line, evaluated: bool) -> None:
    words = line.label[1:] if evaluated else line.label
    if (observed := _observed(line, words)) is None:
        events.left_out["without a label"] += 1
        return
    labels = dict(zip(("action", "cost", "propensity"), observed, strict=True))
    if evaluated:
        labels["evaluated"] = line.label[0]
    elif len(words) > 1:
        labels["available"] = "|".join(sorted(word.partition(":")[0] for word in words))
    events.add(line.file, line.number, labels, _features(line))


def _add_block(events: Events, block: list[_Line]) -> None:
    """The action is the labelled line's place among the actions; the label's id means nothing."""
    shared = block[0].label == ["shared"]
    actions = block[shared:]
    chosen = [
        (place, seen) for place, line in enumerate(actions) if (seen := _observed(line, line.label))
    ]
    late = [line for line in actions if any(map(str.isalpha, line.label))]
    if late or len(chosen) > 1:
        line = late[0] if late else actions[chosen[1][0]]
        cure = "Put a blank line between events, and `shared` only on an event's first line."
        raise line.error("A second event seems to start here.", cure)
    if not chosen:
        events.left_out["without a label"] += 1
        return
    place, (_, cost, propensity) = chosen[0]
    listing = "|".join(map(str, range(len(actions))))
    labels = {"action": float(place), "cost": cost, "propensity": propensity, "available": listing}
    line = actions[place]
    events.add(line.file, line.number, labels, _features(block[0]) if shared else {})


def _observed(line: _Line, words: list[str]) -> tuple[str, float, float] | None:
    """The action that has a probability, with its cost and that probability."""
    whole = [word.split(":") for word in words if word.count(":") >= 2]
    if not whole and not any(":" in word for word in words):
        return None
    if len(whole) != 1 or len(whole[0]) != 3:
        cure = "Label the action taken, and no other, as action:cost:probability."
        raise line.error(f"The label {' '.join(words)[:60]!r} is not a bandit's.", cure)
    action, cost, propensity = whole[0]
    return action, _number(line, cost), _number(line, propensity)


def _features(line: _Line) -> dict[str, float | str]:
    """`name:2` is a number, `name:text` or `name=text` a label, and a bare name is 1."""
    features: dict[str, float | str] = {}
    for part in line.features.split("|"):
        words = part.split()
        space, _, scale = words.pop(0).partition(":") if part[:1].strip() else ("", "", "")
        prefix, factor = space and f"{space}.", _number(line, scale) if scale else 1.0
        for place, word in enumerate(words):
            name, colon, value = word.partition(":")
            if value and not _is_number(value):
                name, colon = f"{name}={value}", ""
            stem, equals, label = name.partition("=")
            if equals and not colon and prefix + stem not in features:
                features[prefix + stem] = label
            else:
                key = prefix + (name or str(place))
                earlier = features.get(key)
                amount = factor * (_number(line, value) if colon else 1.0)
                features[key] = amount + (earlier if isinstance(earlier, float) else 0.0)
    return features


def _is_number(text: str) -> bool:
    return re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan", text, re.IGNORECASE) is not None


def _number(line: _Line, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise line.error(
            f"{text[:60]!r} is not a number.", "Put a number after each colon."
        ) from None
