"""The monitor's answer."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from armor.atomic import DRAFTS, replacing_together
from armor.errors import InputError
from armor.inference.finding import GroupGain, Kind, Share
from armor.report import accounts
from armor.report.charts import Chart, Interval
from armor.report.pages import command_of, rendered
from armor.report.phrases import outcome_of
from armor.report.result import Result, scalars
from armor.report.text import bullets, figure, grid, group, section, text
from armor.result import NOT_JSON

if TYPE_CHECKING:
    from rich.console import RenderableType

_STYLES = {"better": "bold green", "worse": "bold red", "not yet known": "bold yellow"}
_TITLES = {"guardrail": "Guardrail", "budget": "Budget", "protect": "Protected"}
_FILES = ("monitor.json", "monitor.html")


@dataclass(frozen=True, kw_only=True)
class WatchedGuardrail:
    """The gain on another outcome, signed so that more is better.

    A budget's is minus the spend, and a protected column's is that of its worst group.
    """

    column: str
    kind: Kind = "guardrail"
    status: Literal["holds", "broken", "not yet known"]
    gain: float | None
    lower_bound: float
    upper_bound: float
    required: float

    @property
    def subject(self) -> str:
        kinds = {
            "budget": "spend" if self.column == "price" else "uses of {}",
            "protect": "the worst group by {}",
        }
        return kinds.get(self.kind, "{}").format(self.column)

    @property
    def shown(self) -> tuple[float | None, float, float, float]:
        """The estimate, the bounds and the limit, as a spend for a budget."""
        if self.kind != "budget":
            return self.gain, self.lower_bound, self.upper_bound, round(self.required, 200)
        spend = None if self.gain is None else 0.0 - self.gain
        return spend, max(0.0, -self.upper_bound), 0.0 - self.lower_bound, 0.0 - self.required


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Watch(Result):
    """The mean gain over the episodes so far, in the log's units; a saving, for costs."""

    _leading = ("status", "gain", "lower_bound", "upper_bound", "episodes")

    # Better needs every guardrail to hold, and one that is broken makes it worse.
    status: Literal["better", "worse", "not yet known"]
    gain: float | None  # an estimate; None where the log shows nothing of one policy
    lower_bound: float
    upper_bound: float
    delta: float  # for all bounds and all runs together
    plan: tuple[Share, ...]  # how δ is shared
    guardrails: tuple[WatchedGuardrail, ...]
    groups: tuple[GroupGain, ...]
    episodes: int
    waiting: int  # episodes that may be unfinished, and those that began after them
    outcome: str
    is_cost: bool
    baseline_name: str
    baseline_value: float | None  # an estimate
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]
    guarantee: str = "finite-sample"
    record: Mapping[str, Any]  # data, settings and version
    # The episodes, the estimate and the two bounds, at some earlier moments and now.
    path: Callable[[], Sequence[tuple[int, float | None, float, float]]] = field(metadata=NOT_JSON)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write monitor.json and monitor.html."""
        facts, page = (Path(folder, name) for name in _FILES)
        if page.exists() and not (facts.exists() or Path(folder, DRAFTS).exists()):
            problem = "This file is not from an earlier monitor, and would be replaced."
            raise InputError(problem, "Choose another folder for --out.", file=str(page))
        with replacing_together(Path(folder), _FILES) as drafts:
            (drafts / facts.name).write_text(json.dumps(self.to_dict(), indent=2) + "\n", "utf-8")
            (drafts / page.name).write_text(self._repr_html_(whole=True), "utf-8")

    @property
    def _outcome(self) -> str:
        return outcome_of(self.outcome, self.is_cost, self.record)

    def _sentence(self, rival: str) -> str:
        if broken := [each.subject for each in self.guardrails if each.status == "broken"]:
            return f"The policy breaks your limit on {' and '.join(broken)}."
        if self.status != "not yet known":
            held = ", and every limit holds" if self.status == "better" and self.guardrails else ""
            return f"The policy is {self.status} than {rival}{held}."
        if self.lower_bound > 0:
            return f"The policy beats {rival} on {self.outcome}, but a limit is still in doubt."
        return f"The log does not yet tell the policy from {rival}."

    def __rich__(self) -> RenderableType:
        note = f"{self._outcome} per episode, over {self.episodes:,} episodes"
        figures = [
            ("Saving" if self.is_cost else "Gain", figure(self.gain, signed=True), note),
            (
                "Bounds",
                _between(self.lower_bound, self.upper_bound),
                f"δ = {self.delta:g}, however often you look",
            ),
        ]
        for each in self.guardrails:
            (_, lower, upper, limit), title = each.shown, _TITLES[each.kind]
            what = "the improvement in " * (each.kind != "budget")
            words = f"{what}{each.subject}; the limit of {limit:g}"
            state = {"holds": "holds", "broken": "is broken"}.get(each.status, "is in doubt")
            figures.append((title, _between(lower, upper), f"{words} {state}"))
        return group(
            text(self.status.upper(), _STYLES[self.status]),
            text(self._sentence(self.baseline_name)),
            "",
            grid(figures),
            *([accounts.groups(self.groups)] if self.groups else []),
            *([section("Notes", bullets(self.notes))] if self.notes else []),
            section("This assumes that", bullets(self.assumptions)),
        )

    def _repr_html_(self, *, whole: bool = False) -> str:
        path, value = self.path(), self.baseline_value
        late = [end for step in path[len(path) // 6 :] for end in step[1:]]  # early ones are wide
        return rendered(
            "watch.html",
            whole=whole,
            watch=self,
            outcome=self._outcome,
            sentence=self._sentence("the baseline"),
            word="saving" if self.is_cost else "gain",
            # A percentage of a baseline that is itself in doubt would mislead.
            base=value if value and value > 2 * (self.upper_bound - self.lower_bound) else None,
            chart=Chart.of(self._chart().intervals[:1], 0.0),
            groups=accounts.groups_chart(self.groups) if self.groups else None,
            path=path,
            across=Chart.axis([0, self.episodes]),
            up=Chart.axis([0, *late]),
            command=command_of("monitor", self.record),
        )

    def _rows(self) -> list[dict[str, Any]]:
        bounds = {"lower_bound": self.lower_bound, "upper_bound": self.upper_bound}
        own = {"column": self.outcome, "status": self.status, "gain": self.gain, **bounds}
        return [own | {"required": 0.0}, *map(scalars, self.guardrails)]

    def _chart(self) -> Chart:
        """The guardrails have units of their own, and are left out."""
        own = Interval(
            self._outcome, self.gain, self.lower_bound, self.upper_bound, self.lower_bound > 0
        )
        groups = accounts.groups_chart(self.groups).intervals
        return Chart.of([own, *groups], 0.0, "improvement per episode")


def _between(lower: float, upper: float) -> str:
    return f"{accounts.bound(lower)} to {accounts.bound(upper)}"
