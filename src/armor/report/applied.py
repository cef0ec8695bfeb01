"""What `apply` returns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from armor.errors import InputError
from armor.report.charts import Chart, Interval
from armor.report.result import Result
from armor.report.text import bullets, grid, group, text
from armor.result import NOT_JSON
from armor.tables.columns import Column, NumberColumn
from armor.tables.frames import original, values_of, with_columns
from armor.tables.read import format_of
from armor.tables.source import Source

if TYPE_CHECKING:
    from rich.console import RenderableType

_MOST_ACTIONS = 12


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Applied(Result):
    """The rows, with their actions and propensities. `applied["propensity"]` is an array."""

    rows: int
    counts: dict[str, int]  # of each action drawn
    held_out: int  # rows
    without_propensity: int  # rows in which the running system has a say
    out_of_scope: int  # rows unlike those that the policy was tested on, which got the baseline
    unknown: int  # rows in states that the policy does not know, which got its fallback
    unknown_states: dict[str, int]  # the first thousand of those states, with their rows
    renamed: dict[str, str]  # columns of the input that had the names of new ones
    remark: str  # the policy's
    table: Source | None = field(metadata=NOT_JSON)  # None if the rows went to a file
    added: Mapping[str, Column] = field(metadata=NOT_JSON)

    def __repr__(self) -> str:
        commonest = dict(Counter(self.counts).most_common(5))
        counts = repr(commonest)[:-1] + ", ..." * (len(self.counts) > 5) + "}"
        held_out = f", held_out={self.held_out}" * bool(self.held_out)
        return f"Applied(rows={self.rows}{f', counts={counts}' * bool(commonest)}{held_out})"

    def to_frame(self) -> Any:
        """The input with the new columns, as the same kind of data frame if it was one."""
        return with_columns(self._table(), self.added, self.renamed)

    def keys(self) -> list[str]:
        return [*self._inputs(), *self.added]

    def __getitem__(self, name: str) -> np.ndarray[Any, Any]:
        if name in self.added:
            return values_of(self.added[name])
        table, name = self._table(), self._inputs()[name]
        is_text = name and table.files and format_of(table.files[0]) == "csv"  # so it has no type
        if is_text and isinstance(column := table.load(name), NumberColumn):
            return column.values
        return original(table, name)

    def _inputs(self) -> dict[str, str]:
        return {self.renamed.get(name, name): name for name in self._table().original_names}

    def _table(self) -> Source:
        if self.table is None:
            raise InputError("The rows went to a file.", "Read it, or leave out --out.")
        return self.table

    def __rich__(self) -> RenderableType:
        commonest = sorted(self.counts.items(), key=lambda item: -item[1])
        counts = [(action, f"{count:,}") for action, count in commonest[:_MOST_ACTIONS]]
        if rest := commonest[_MOST_ACTIONS:]:
            counts.append((f"{len(rest):,} others", f"{sum(count for _, count in rest):,}"))
        held_out = f", of which {self.held_out:,} stay on the baseline" if self.held_out else ""
        return group(
            text(f"Chose actions for {self.rows:,} rows{held_out}.", "bold"),
            grid(counts),
            bullets(notes(self)),
        )

    def _chart(self) -> Chart:
        counts = [Interval(*each) for each in Counter(self.counts).most_common(_MOST_ACTIONS)]
        return Chart.of(counts, 0.0, "rows")


def notes(applied: Applied) -> list[str]:
    lines = [applied.remark] if applied.remark else []
    renamings = [
        f"The input's column {old!r} is now {new!r}." for old, new in applied.renamed.items()
    ]
    if applied.out_of_scope:
        lines.append(f"{applied.out_of_scope:,} of the rows are outside that scope.")
    if unknown := applied.unknown_states:
        lines.append(
            f"{applied.unknown:,} of the rows are in states that the policy does not know, "
            f"such as {max(unknown, key=unknown.__getitem__)}. They get its fallback."
        )
    if applied.without_propensity:
        lines.append(
            f"The running system has a say in {applied.without_propensity:,} of the rows, so their "
            "propensity is empty. Where the action is (defer), let that system choose. Log the "
            "action taken, with p_<action> + p_(defer) × that system's own probability of it. "
            "Or give its choices with --proposed, or the system itself with --running-system."
        )
    return lines + renamings
