"""Users' text, made safe to print."""

import re

# Control characters but the newline, and the marks that reorder text.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text)
