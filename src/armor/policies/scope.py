"""A policy acts only on the kind of episode that it was tested on. Others get the baseline."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from math import isfinite, nan
from typing import Any

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Bools, Floats, Ints, compact
from armor.policies.base import Policy
from armor.policies.coding import number_of, numbers_in
from armor.policies.controller import Controller, Distribution, Normal
from armor.policies.holdout import can_draw
from armor.tables.columns import Rows, TimeColumn
from armor.tables.labels import KeyIndex, label_of

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True, kw_only=True)
class Condition:
    """One `--where`. A missing value fails a comparison, and is the label "" otherwise."""

    text: str  # for people
    column: str
    relation: str  # "=" or "!=" with `labels`; else one of the comparisons, with `limit`
    labels: tuple[str, ...] = ()
    others: tuple[str, ...] = ()  # labels that are not these, though alike: 1.10 beside 1.1
    limit: float = 0.0
    is_date: bool = False  # `limit` is then in seconds since 1970, in UTC

    def holds(self, rows: Rows) -> Bools:
        column, compare = rows.columns[self.column], COMPARISONS.get(self.relation)
        if compare and not self.is_date:
            return compare(numbers_in(rows, self.column), self.limit)
        if compare and isinstance(column, TimeColumn):
            seconds = (column.values - np.datetime64(0, "us")) / np.timedelta64(1, "s")
            return compare(seconds, self.limit)
        codes, labels = column.labels
        used, codes = compact(codes, len(labels))
        return np.array([self.holds_for(labels[code]) for code in used], dtype=bool)[codes]

    def holds_for(self, value: Any) -> bool:
        if compare := COMPARISONS.get(self.relation):
            read = _seconds if self.is_date else number_of
            return bool(compare(read(value, self.column), self.limit))
        is_listed = 0 <= self.index.find((label_of(value),)) < len(self.labels)
        return is_listed == (self.relation == "=")

    @cached_property
    def index(self) -> KeyIndex:
        return KeyIndex([(label,) for label in self.labels + self.others])


def _seconds(value: Any, column: str) -> float:
    if not (label := label_of(value)):
        return nan
    try:
        moment = datetime.fromisoformat(label)
    except ValueError:
        problem = f"The policy needs a date here, and found {label[:60]!r}."
        raise InputError(problem, "Write dates like 2024-02-01 13:45:00.", column=column) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


@dataclass(frozen=True, kw_only=True, eq=False)
class ScopedPolicy(Policy):
    """Acts as `inside` where every condition holds, and leaves other rows to the fallback."""

    conditions: tuple[Condition, ...]
    inside: Policy

    def holds(self, rows: Rows) -> Bools:
        return np.logical_and.reduce([condition.holds(rows) for condition in self.conditions])

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        within = np.flatnonzero(self.holds(rows))
        cell, nothing = np.zeros(rows.size, dtype=np.int64), np.zeros((1, len(self.own_keys)))
        if len(within) == 0:
            return cell, nothing
        choices = self.inside.choices(rows.take(within))
        cell[within] = 1 + choices.cell
        return cell, np.vstack([nothing, choices.table])

    def own_row(self, row: Mapping[str, Any]) -> Floats:
        if all(condition.holds_for(row[condition.column]) for condition in self.conditions):
            return self.inside.row_choices(row)
        return np.zeros(len(self.own_keys))

    def around(self, inside: Policy, outside: Policy | None) -> "ScopedPolicy":
        """The same scope, between other policies."""
        return replace(self, **_fields(self.conditions, inside), fallback=outside)

    def is_sound(self) -> bool:
        return (
            bool(self.conditions)
            and all(vars(self)[k] == v for k, v in _fields(self.conditions, self.inside).items())
            and all(each.relation in ("=", "!=", *COMPARISONS) for each in self.conditions)
            and all(isfinite(each.limit) for each in self.conditions)
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class ScopedController(Controller, ScopedPolicy):
    """Without a fallback that is a controller too, rows outside the scope are refused."""

    def distribution(self, rows: Rows) -> Distribution:
        within, kinds = self.holds(rows), []
        centre, spread = np.zeros((2, rows.size, len(self.action_columns)))
        for policy, chosen in ((self.inside, within), (self.fallback, ~within)):
            if chosen.any():
                if not isinstance(policy, Controller):
                    cure = "Leave such rows to the running system."
                    raise InputError(self.remark, cure, row=int(chosen.argmax()) + 1)
                part = policy.distribution(rows.take(np.flatnonzero(chosen)))
                centre[chosen], spread[chosen] = part.centre, part.spread
                kinds.append(type(part))
        if len(set(kinds)) < 2:
            return (kinds or [Normal])[0](centre, spread)
        return _Either(centre, spread, within[:, None], *(kind(centre, spread) for kind in kinds))

    def is_sound(self) -> bool:
        return ScopedPolicy.is_sound(self) and isinstance(self.inside, Controller)


@dataclass(frozen=True, eq=False)
class _Either(Distribution):
    """One kind of noise within the scope, and another outside."""

    within: Bools
    first: Distribution
    second: Distribution

    def standard_density(self, noise: Floats) -> Floats:  # type: ignore[override]
        return np.where(self.within, *(e.standard_density(noise) for e in self._both))

    def standard_cdf(self, noise: Floats) -> Floats:  # type: ignore[override]
        return np.where(self.within, *(e.standard_cdf(noise) for e in self._both))

    def standard_draw(self, rng: np.random.Generator) -> Floats:
        return np.where(self.within, *(e.standard_draw(rng) for e in self._both))

    @property
    def _both(self) -> tuple[Distribution, Distribution]:
        return self.first, self.second


def scoped(policy: Policy, baseline: Policy | None, scope: Sequence[Condition]) -> Policy:
    """`policy` where every condition holds, and `baseline` elsewhere."""
    if not scope:
        return policy
    kind = ScopedController if isinstance(policy, Controller) else ScopedPolicy
    if isinstance(policy, Controller) and not (baseline and can_draw(baseline)):
        baseline = None
    rules = " and ".join(condition.text for condition in scope)
    others = "Others get the baseline." if baseline else "It does not act on others."
    remark = f"This policy was tested only on episodes with {rules}. {others} {policy.remark}"
    return kind(
        action_columns=policy.action_columns,
        conditions=tuple(scope),
        **_fields(scope, policy),
        fallback=baseline,
        remark=remark.strip(),
        chosen_by=policy.chosen_by,
    )


def _fields(conditions: Sequence[Condition], inside: Policy) -> dict[str, Any]:
    columns = dict.fromkeys([*(condition.column for condition in conditions), *inside.columns])
    return {"inside": inside, "own_keys": inside.keys, "own_columns": tuple(columns)}
