"""Figures in words, and the pieces of every result on the terminal. Users' labels stay text.

Rich is imported when a result is first printed, so that a job that prints nothing starts sooner.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from decimal import ROUND_HALF_EVEN, Context
from io import StringIO
from math import isfinite
from typing import TYPE_CHECKING

from armor.terminal import printable

if TYPE_CHECKING:
    from rich.console import RenderableType


def figure(value: float | None, *, signed: bool = False) -> str:
    if value is None:
        return "unknown"
    sign, value = "+" if signed else "", value + 0.0
    return f"{value:{sign},.0f}" if abs(value) >= 1000 else f"{value:{sign}.4g}"


def rough(value: float | None, *, signed: bool = False) -> str:
    """To three significant figures."""
    return figure(value and _rounded(value, 3, ROUND_HALF_EVEN), signed=signed)


def change(value: float | None, rounding: str = ROUND_HALF_EVEN, *, relative: bool = False) -> str:
    """With its sign: to three significant figures, or if `relative`, as a percentage to two.

    Round a bound away from the estimate, so that what is printed is still guaranteed.
    """
    if value is None or not isfinite(value):
        return "unknown" if value is None else "no bound"
    if relative:
        return figure(_rounded(100 * value, 2 + (abs(value) >= 1), rounding), signed=True) + "%"
    return figure(_rounded(value, 3, rounding), signed=True)


def _rounded(value: float, digits: int, rounding: str) -> float:
    return float(Context(digits, rounding).create_decimal(f"{value:.12g}"))


def percent(share: float) -> str:
    """Never rounded to 0% or 100% unless it is that."""
    if 1e-9 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1 - 1e-9:
        return ">99.9%"
    return f"{share:.1%}".replace(".0%", "%") if abs(share - 0.5) > 0.4 else f"{share:.0%}"


def text(words: str, style: str = "") -> RenderableType:
    from rich.text import Text

    return Text(printable(words), style=style)


def group(*parts: RenderableType) -> RenderableType:
    from rich.console import Group

    return Group(*parts)


def grid(rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> RenderableType:
    from rich.box import SIMPLE_HEAD
    from rich.table import Table

    table = Table(box=SIMPLE_HEAD if header else None, show_header=bool(header), show_edge=False)
    for name in header:
        table.add_column(text(name), overflow="fold")
    for row in rows:
        table.add_row(*map(text, row))
    return table


def section(title: str, body: RenderableType) -> RenderableType:
    return group("", text(title, "bold"), body)


def bullets(lines: Iterable[str]) -> RenderableType:
    from rich.table import Table

    table = Table.grid(padding=(0, 1), pad_edge=True)
    table.add_column()
    table.add_column(overflow="fold")
    for line in lines:
        table.add_row("-", text(line))
    return table


def plain(renderable: RenderableType) -> str:
    from rich.console import Console

    written = StringIO()
    Console(file=written, width=100, force_jupyter=False, color_system=None).print(renderable)
    return "\n".join(line.rstrip() for line in written.getvalue().splitlines())
