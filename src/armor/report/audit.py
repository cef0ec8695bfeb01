"""An audit as tables on the terminal, and as a plot."""

from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Group

from armor.api.audit import Audit, Tally
from armor.atomic import replacing
from armor.errors import InputError
from armor.report.text import bullets, figure, grid, section, text

_HEADER = ("method", "episodes", "false (95% interval)", "adopted", "mean gain", "worst 5%")
_FORMATS = ("svg", "png", "pdf")
_MARKERS = "osD^vP*X"


def terminal(audit: Audit) -> Group:
    opening = (
        f"Each row is {audit.tallies[0].trials:,} simulated logs. An adoption is false if its true "
        f"gain is not above {audit.required:g}; δ allows that in {100 * audit.delta:g}% of logs."
    )
    tables = (
        section(domain, grid(map(_row, tallies), _HEADER))
        for domain, tallies in _grouped(audit.tallies, lambda tally: tally.domain).items()
    )
    return Group(text(opening), *tables, section("Findings", bullets(_findings(audit))))


def _row(tally: Tally) -> tuple[str, ...]:
    low, high = tally.false_interval
    return (
        tally.method,
        f"{tally.episodes:,}",
        f"{tally.false_share:.1%} ({low:.1%}–{high:.1%})",
        f"{tally.adopted_share:.0%}",
        figure(tally.mean_gain, signed=True),
        figure(tally.worst_gain, signed=True),
    )


def _findings(audit: Audit) -> list[str]:
    broken = [tally for tally in audit.tallies if tally.false_interval[0] > audit.delta]
    lines = [
        f"{method} adopted falsely more often than δ allows, on {_domains(tallies)}."
        for method, tallies in _grouped(broken, lambda tally: tally.method).items()
    ]
    rest = "No other method" if broken else "No method"
    if len(lines) < len({tally.method for tally in audit.tallies}):
        lines.append(f"{rest} has an interval that lies above δ.")
    refused = [tally for tally in audit.tallies if tally.refusals]
    lines += [
        f"{method} gave no verdict on {sum(tally.refusals for tally in tallies):,} logs of "
        f"{_domains(tallies)}, which count as keep: {tallies[0].refusal}"
        for method, tallies in _grouped(refused, lambda tally: tally.method).items()
    ]
    return [*lines, *audit.notes]


def _domains(tallies: Iterable[Tally]) -> str:
    return ", ".join(dict.fromkeys(tally.domain for tally in tallies))


def _grouped(tallies: Iterable[Tally], key: Callable[[Tally], str]) -> dict[str, list[Tally]]:
    groups: dict[str, list[Tally]] = {}
    for tally in tallies:
        groups.setdefault(key(tally), []).append(tally)
    return groups


def plot_format(path: str | PathLike[str]) -> str:
    if (kind := Path(path).suffix[1:].lower()) not in _FORMATS:
        raise InputError(
            "A plot cannot be saved as this.", "Use .svg, .png or .pdf.", file=str(path)
        )
    return kind


def save_plot(audit: Audit, path: str | PathLike[str]) -> None:
    """A row of panels for each domain, with a line for each method."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    kind, domains = plot_format(path), _grouped(audit.tallies, lambda tally: tally.domain)
    with rc_context({"text.parse_math": False, "svg.hashsalt": "armor"}):
        page = Figure(figsize=(13, 0.6 + 2.6 * len(domains)), layout="constrained")
        panels = page.subplots(len(domains), 4, squeeze=False)
        for row, (domain, tallies) in zip(panels, domains.items(), strict=True):
            lines = _draw(row, tallies, audit.delta)
            row[0].set_ylabel(domain, fontweight="bold")
        page.legend(lines.values(), lines, loc="outside lower center", ncols=6, frameon=False)
        with replacing(path) as draft:
            page.savefig(draft, format=kind, metadata={"Date": None} if kind == "svg" else None)


def _draw(panels: Any, tallies: list[Tally], delta: float) -> dict[str, Any]:
    from matplotlib.ticker import PercentFormatter

    measures = {
        "false adoptions (dashed: δ)": "false_share",
        "logs that end in adopt": "adopted_share",
        "mean true gain": "mean_gain",
        "true gain in the worst 5%": "worst_gain",
    }
    lines, sizes = {}, sorted({tally.episodes for tally in tallies})
    for place, (method, own) in enumerate(_grouped(tallies, lambda tally: tally.method).items()):
        style = {"color": f"C{place}", "marker": _MARKERS[place % len(_MARKERS)]}
        for panel, measure in zip(panels, measures.values(), strict=True):
            (lines[method],) = panel.plot(sizes, [getattr(one, measure) for one in own], **style)
        low, high = np.transpose([tally.false_interval for tally in own])
        panels[0].vlines(sizes, low, high, color=style["color"], alpha=0.4, linewidth=3)
    panels[0].axhline(delta, color="black", linestyle="--", linewidth=1)
    panels[1].set_ylim(-0.05, 1.05)
    for panel, (title, measure) in zip(panels, measures.items(), strict=True):
        panel.set(title=title, xscale="log", xlabel="episodes")
        panel.set_xticks(sizes, [f"{size:,}" for size in sizes])
        panel.minorticks_off()
        if measure.endswith("share"):
            panel.yaxis.set_major_formatter(PercentFormatter(1))
    return lines
