"""HTML from templates: one file, with no scripts and no network. Labels stay text."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from armor.report.text import figure, text

_JOINED = ("state", "next_state", "action")
_REPEATED = ("where", "recode", "guardrail", "policy")
_UNSAID = (("gamma", 1), ("explore", 0))


def rendered(template: str, *, whole: bool, **values: Any) -> str:
    """A whole page, or a fragment for a notebook."""
    html = _environment().get_template(template).render(whole=whole, **values)
    return text(html.encode(errors="replace").decode()).plain


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("armor.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        figure=figure,
        signed=lambda value: figure(value, signed=True),
        percent=percent,
        whole=lambda value: f"{value:,.0f}",
    )
    return environment


def percent(share: float) -> str:
    """Never rounded to 0% or 100% unless it is that."""
    if 1e-9 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1 - 1e-9:
        return ">99.9%"
    return f"{share:.1%}".replace(".0%", "%") if abs(share - 0.5) > 0.4 else f"{share:.0%}"


def command_of(job: str, record: Mapping[str, Any]) -> str:
    """The command that repeats a run, from the record that it left."""
    options = {**record.get("reading", {}), **record.get("settings", {})}
    groups = [["armor", job, record["log"]]]
    for name, value in options.items():
        if value is not None and value is not False and (name, value) not in _UNSAID:
            groups += _typed(name, value)
    return " \\\n  ".join(map(shlex.join, groups))


def _typed(name: str, value: Any) -> Iterator[list[str]]:
    option = "--" + name.replace("_", "-")
    several = isinstance(value, Sequence) and not isinstance(value, str)
    for each in value if several and (name in _REPEATED or not value) else [value]:
        if each is True:
            yield [option]
        elif isinstance(each, list | tuple):
            words = [str(word) for word in each]
            yield [option, *([",".join(words)] if name in _JOINED else words)]
        else:
            yield [f"{option}={each}"] if str(each).startswith("-") else [option, str(each)]
