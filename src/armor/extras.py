"""Packages that only some features need."""

from importlib.util import find_spec

from armor.errors import InputError


def require(extra: str, purpose: str, *packages: str, file: str | None = None) -> None:
    if missing := [name for name in packages if not find_spec(name)]:
        cure = f"Install the extra: pip install 'armor-rl[{extra}]'"
        raise InputError(f"{purpose} needs {' and '.join(missing)}.", cure, file=file)
