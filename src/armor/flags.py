"""Messages are written with the command's flags. In Python, they name keywords."""

import re

_SWITCHES = {"markov", "approximate", "continuous", "probabilities", "all-new"}
_WORDS = "worst|logged|estimated|auto|none|neural"
_NUMBER = r"-?\d[\d.,]*(?:e-?\d+)?(?<![.,])"
_VALUE = rf"{_NUMBER}(?![\w%])|[A-Z]+\b|'[^']*'|(?:{_WORDS})\b|\w+[_:=]\w+(?:[:=,]\w+)*|\w+(?= --)"
_PROSE = {"and", "or", "with", "needs", "as", "to", "by", "in", "not", "for", "of", "nor", "but"}
_OPTION = re.compile(
    rf"`armor [^`]*`|(?<![\w'/-])--([a-z][a-z-]*[a-z])"
    rf"((?: (?!(?:{'|'.join(_PROSE)})\b)(?:{_VALUE}))*)( (?=--))?"
)


def with_keywords(message: str) -> str:
    """Whole commands, in backticks, stay as they are.

    >>> with_keywords("Add --cluster user --max-cluster-size N, or --return-range 0 1.")
    "Add cluster='user', max_cluster_size=N, or return_range=(0, 1)."
    >>> with_keywords("--wait is -1. Say --markov, or run `armor plan --delta 0.1`.")
    '`wait` is -1. Say markov=True, or run `armor plan --delta 0.1`.'
    """
    return _OPTION.sub(_keyword, message)


def _keyword(option: re.Match[str]) -> str:
    flag, given, followed = option.groups()
    if flag is None:
        return option[0]
    name, values = flag.replace("-", "_"), list(map(_literal, re.findall(r"'[^']*'|\S+", given)))
    if len(values) > 1:
        values = [f"({', '.join(values)})"]
    value = values[0] if values else "True" * (flag in _SWITCHES)
    return (f"{name}={value}" if value else f"`{name}`") + ", " * bool(followed)


def _literal(value: str) -> str:
    return value if re.fullmatch(rf"{_NUMBER}|[A-Z]+|'.*'", value) else repr(value)
