"""A chart as a picture."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from armor.atomic import replacing
from armor.errors import InputError
from armor.report.charts import Chart
from armor.terminal import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = ("svg", "png", "pdf")
_MOST_ROWS = 30
_LONGEST_LABEL = 40


def plot_format(path: str | PathLike[str]) -> str:
    if (kind := Path(path).suffix[1:].lower()) not in _FORMATS:
        cure = "Use .svg, .png or .pdf."
        raise InputError("A plot cannot be saved as this.", cure, file=str(path))
    return kind


@contextmanager
def drawing(path: str | PathLike[str] | None, width: float, height: float) -> Iterator[Figure]:
    """A figure on which labels stay text. It is saved at `path`, or else left to pyplot."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False, "svg.hashsalt": "armor"}):
        if path is None:
            from matplotlib import pyplot

            yield pyplot.figure(figsize=(width, height), layout="constrained")
            return
        kind, figure = plot_format(path), Figure((width, height), layout="constrained")
        yield figure
        with replacing(path) as draft:
            figure.savefig(draft, format=kind, metadata={"Date": None} if kind == "svg" else None)


def plotted(chart: Chart, path: str | PathLike[str] | None) -> Figure:
    """A dot for each estimate, an upright bar for each bound, and the reference dashed."""
    intervals = chart.intervals[:_MOST_ROWS]
    with drawing(path, 7, 1.2 + 0.35 * len(intervals)) as figure:
        axes = figure.subplots()
        for row, each in enumerate(intervals):
            colour = "#17703f" if each.good else "#27568f"
            ends = [end for end in (each.lower, each.upper) if end is not None and isfinite(end)]
            dot = [] if each.estimate is None else [each.estimate]
            axes.plot([*ends, *dot], [row] * len([*ends, *dot]), color=colour, linewidth=2)
            axes.plot(ends, [row] * len(ends), "|", color=colour, markersize=14, mew=2)
            axes.plot(dot, [row] * len(dot), "o", color=colour)
        if chart.reference is not None:
            axes.axvline(chart.reference, color="black", linestyle="--", linewidth=1)
        labels = [printable(each.label)[:_LONGEST_LABEL] for each in intervals]
        axes.set_yticks(range(len(labels)), labels)
        room = 0.05 * (chart.ticks[-1] - chart.ticks[0])
        axes.set_xlim(chart.ticks[0] - room, chart.ticks[-1] + room)
        axes.set(ylim=(max(len(labels), 1) - 0.5, -0.5), xlabel=printable(chart.unit))
        axes.spines[["top", "right"]].set_visible(False)
    return figure
