"""What `apply` returns, and the counts that it keeps along the way."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.policies.amendment import Amendment
from armor.policies.base import Policy
from armor.policies.coding import any_unseen
from armor.policies.scope import ScopedPolicy
from armor.policies.table import TablePolicy
from armor.result import NOT_JSON, Result
from armor.tables.columns import Column, NumberColumn, Rows
from armor.tables.frames import original, values_of, with_columns
from armor.tables.labels import describe
from armor.tables.read import format_of
from armor.tables.source import Source

_MOST_NAMED = 1000  # unknown states


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Applied(Result):
    """The rows, with their actions and propensities. `applied["propensity"]` is an array."""

    view = "applied"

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


@dataclass
class Tally:
    """Counts over all batches, under the names of `Applied`'s fields."""

    totals: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    unknown_states: Counter[str] = field(default_factory=Counter)

    def count_strangers(self, policy: Policy, rows: Rows) -> None:
        """The rows that the policy leaves to its baseline, for one reason or another."""
        while isinstance(policy, ScopedPolicy):
            within = np.flatnonzero(policy.holds(rows))
            self.totals["out_of_scope"] += rows.size - len(within)
            policy, rows = policy.inside, rows.take(within)
        for rule in policy.parts:
            if known := getattr(rule, "known", ()):
                self.totals["unknown"] += int(any_unseen(known, rows).sum())
                for coding in known:
                    strange = rows.take(np.flatnonzero(coding.unseen(rows)))
                    self._name_unknown(strange, [coding.column], lambda _: -1)
                return
            if isinstance(rule, TablePolicy | Amendment) and rule.own_columns:
                self.totals["unknown"] += self._name_unknown(
                    rows, rule.own_columns, rule.index.find
                )
                return

    def _name_unknown(self, rows: Rows, columns: Any, find: Any) -> int:
        group, keys = rows.groups(columns)
        sizes = np.bincount(group, minlength=len(keys)).tolist()
        unknown = [(key, size) for key, size in zip(keys, sizes, strict=True) if find(key) < 0]
        for key, size in unknown[:_MOST_NAMED]:
            state = describe(columns, key)
            if state in self.unknown_states or len(self.unknown_states) < _MOST_NAMED:
                self.unknown_states[state] += size
        return sum(size for _, size in unknown)
