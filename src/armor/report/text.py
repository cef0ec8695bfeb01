"""Pieces shared by every result on the terminal. Users' labels stay text throughout."""

from collections.abc import Iterable, Sequence
from io import StringIO

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from armor.terminal import printable


def text(words: str, style: str = "") -> Text:
    return Text(printable(words), style=style)


def figure(value: float | None, *, signed: bool = False) -> str:
    if value is None:
        return "unknown"
    sign = "+" if signed else ""
    return f"{value:{sign},.0f}" if abs(value) >= 1000 else f"{value:{sign}.4g}"


def grid(rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD if header else None, show_header=bool(header), show_edge=False
    )
    for name in header:
        table.add_column(text(name), overflow="fold")
    for row in rows:
        table.add_row(*map(text, row))
    return table


def section(title: str, body: RenderableType) -> Group:
    return Group("", text(title, "bold"), body)


def bullets(lines: Iterable[str]) -> Table:
    table = Table.grid(padding=(0, 1), pad_edge=True)
    table.add_column()
    table.add_column(overflow="fold")
    for line in lines:
        table.add_row("-", text(line))
    return table


def plain(renderable: RenderableType) -> str:
    written = StringIO()
    Console(file=written, width=100, force_jupyter=False, color_system=None).print(renderable)
    return "\n".join(line.rstrip() for line in written.getvalue().splitlines())
