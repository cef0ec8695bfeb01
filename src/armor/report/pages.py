"""HTML from templates: one file, with no scripts and no network. Labels stay text."""

import shlex
from collections.abc import Iterator, Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR
from functools import cache, partial
from typing import Any

from armor.report.text import change, figure, percent, rough
from armor.terminal import printable

_USUAL = {"explore": 0}
_JOINED = ("state", "next_state", "action")


def rendered(template: str, *, whole: bool, **values: Any) -> str:
    """A whole page, or a fragment for a notebook."""
    html = _environment().get_template(template).render(whole=whole, **values)
    return printable(html.encode(errors="replace").decode())


@cache
def _environment() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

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
        rough=rough,
        change=change,
        least=partial(change, rounding=ROUND_FLOOR),
        most=partial(change, rounding=ROUND_CEILING),
        bare=lambda signed: signed.lstrip("+-"),
        risk=lambda delta: f"{100 * delta:.3g}%",
        whole=lambda value: f"{value:,.0f}",
    )
    return environment


def command_of(job: str, record: Mapping[str, Any], usual: object = None) -> str:
    """The command that repeats a run, from its record. What `usual` holds goes without saying."""
    options = {**record.get("reading", {}), **record.get("settings", {})}
    groups = [["armor", job, "FILE" if record["log"] == "the data frame" else record["log"]]]
    for name, value in options.items():
        if (
            value is not None
            and value is not False
            and value != getattr(usual, name, _USUAL.get(name))
        ):
            groups += _typed(name, value)
    return " \\\n  ".join(map(shlex.join, groups))


def _typed(name: str, value: Any) -> Iterator[list[str]]:
    option = "--" + name.replace("_", "-")
    if name in _JOINED and isinstance(value, list):
        value = ",".join(value)
    for each in value if isinstance(value, list) and not name.endswith("_range") else [value]:
        if each is True:
            yield [option]
        elif isinstance(each, list):
            yield [option, *map(str, each)]
        else:
            yield [f"{option}={each}"] if str(each).startswith("-") else [option, str(each)]
