"""What `audit` found, as tables on the terminal, and as a plot."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from armor.report.plots import drawing
from armor.report.result import Result, scalars
from armor.report.text import bullets, figure, grid, group, section, text

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from rich.console import RenderableType

_HEADER = ("method", "episodes", "false (95% interval)", "adopted", "mean gain", "worst 5%")
_MARKERS = "osD^vP*X"


@dataclass(frozen=True, kw_only=True)
class Tally:
    """One method at one size. Gains are exact, and a log that ends in keep gains 0."""

    domain: str
    method: str
    episodes: int
    trials: int
    false_adoptions: int
    false_share: float
    false_interval: tuple[float, float]  # 95%, by Clopper and Pearson
    adopted_share: float
    mean_gain: float
    worst_gain: float  # the mean of the worst 5% of logs
    refusals: int  # logs that got no verdict, and so count as keep
    refusal: str  # the first one's reason


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit(Result):
    _leading = ("delta", "trials", "false_adoptions")

    delta: float
    required: float  # the true gain that an adoption had to exceed
    seed: int  # of the first log; the others follow it
    tallies: tuple[Tally, ...]
    notes: tuple[str, ...] = ()

    def __rich__(self) -> RenderableType:
        opening = (
            f"Each row is {self.tallies[0].trials:,} simulated logs. An adoption is false if its "
            f"true gain is not above {self.required:g}; δ allows that in {100 * self.delta:g}% of "
            "logs."
        )
        tables = (
            section(domain, grid(map(_row, tallies), _HEADER))
            for domain, tallies in _grouped(self.tallies, lambda tally: tally.domain).items()
        )
        return group(text(opening), *tables, section("Findings", bullets(_findings(self))))

    @property
    def trials(self) -> int:
        return sum(tally.trials for tally in self.tallies)

    @property
    def false_adoptions(self) -> int:
        return sum(tally.false_adoptions for tally in self.tallies)

    def _rows(self) -> list[dict[str, Any]]:
        return [scalars(tally) for tally in self.tallies]

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """A row of panels for each domain, with a line for each method."""
        domains = _grouped(self.tallies, lambda tally: tally.domain)
        with drawing(path, 13, 0.6 + 2.6 * len(domains)) as page:
            panels = page.subplots(len(domains), 4, squeeze=False)
            for row, (domain, tallies) in zip(panels, domains.items(), strict=True):
                lines = _draw(row, tallies, self.delta)
                row[0].set_ylabel(domain, fontweight="bold")
            page.legend(lines.values(), lines, loc="outside lower center", ncols=6, frameon=False)
        return page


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
