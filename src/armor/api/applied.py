"""The counts that `apply` keeps along the way."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from armor.policies.amendment import Amendment
from armor.policies.base import Policy
from armor.policies.coding import any_unseen
from armor.policies.scope import ScopedPolicy
from armor.policies.table import TablePolicy
from armor.tables.columns import Rows
from armor.tables.labels import describe

_MOST_NAMED = 1000  # unknown states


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
