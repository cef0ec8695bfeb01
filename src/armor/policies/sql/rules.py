"""Each kind of rule's probabilities, as expressions. They mirror the kinds' own `choices`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.policies.amendment import Amendment
from armor.policies.base import DEFER, ROUNDING, Policy, no_proposal
from armor.policies.boosted import BoostedPolicy
from armor.policies.columns import (
    SUM_TOLERANCE,
    ActionColumnPolicy,
    ProbabilityColumnsPolicy,
    UniformAvailablePolicy,
)
from armor.policies.layered import LayeredPolicy
from armor.policies.linear import LinearPolicy
from armor.policies.scope import ScopedPolicy
from armor.policies.sql.cells import NO_NUMBER, Cells
from armor.policies.sql.learned import at_leaf, ensemble_outputs, is_unseen, linear_outputs
from armor.policies.sql.steps import Value, either, minus, product, spelled, total
from armor.policies.table import TablePolicy
from armor.policies.tree import TreePolicy

_LOWEST = -1e300


def not_exported(rule: Policy) -> InputError:
    problem = f"This policy holds a {type(rule).__name__}, which does not export as SQL."
    return InputError(problem, "Run it with `armor apply`, or choose another kind with --search.")


@dataclass
class Rules:
    cells: Cells
    proposed: Sequence[str] = ()  # the columns of the running system's own action
    _done: dict[Policy, list[Value]] = field(default_factory=dict)

    def chances(self, rule: Policy) -> list[Value]:
        """Over `rule.keys`. They fall short of 1 where no rule says what to do."""
        if rule not in self._done:
            chances = self._amended(rule) if type(rule) is Amendment else self._chained(rule)
            self._done[rule] = self._named(chances)
        return self._done[rule]

    def _chained(self, rule: Policy) -> list[Value]:
        own = self._named(self._if_allowed(rule, self._own(rule)))
        left = self.cells.steps.number(minus(1.0, total(own)))
        if isinstance(left, str):
            left = self.cells.steps.number(either(f"{left} > {spelled(ROUNDING)}", left))
        elif left <= ROUNDING:
            left = 0.0
        own += [0.0] * (len(rule.keys) - len(own))
        inherited = self._inherited(rule) if left else [0.0] * len(own)
        return [total([a, product(left, b)]) for a, b in zip(own, inherited, strict=True)]

    def _inherited(self, rule: Policy) -> list[Value]:
        chances: list[Value] = [0.0] * len(rule.keys)
        if rule.fallback:
            for place, chance in zip(
                rule.fallback_places, self.chances(rule.fallback), strict=True
            ):
                chances[place] = total([chances[place], chance])
        return chances

    def _own(self, rule: Policy) -> list[Value]:
        cells, count = self.cells, len(rule.own_keys)
        if type(rule) is TablePolicy:
            return self.rows_of(rule.table, cells.place(rule.own_columns, rule.states))
        if type(rule) is TreePolicy:
            leaf = at_leaf(cells, rule.splits, list(map(str, range(len(rule.table)))))
            if unseen := is_unseen(cells, rule.known):
                leaf = spelled(either(unseen, "-1", leaf))
            return self.rows_of(rule.table, cells.steps.name(leaf))
        if type(rule) is LinearPolicy:
            scores = linear_outputs(cells, rule.features, rule.weights)
            own, unseen = self._tilted([1.0] * count, scores, 1), is_unseen(cells, rule.known)
            return [either(unseen, 0.0, chance) for chance in own] if unseen else own
        if type(rule) is BoostedPolicy:
            return self._boosted(rule)
        if type(rule) is LayeredPolicy:
            pairs = zip(rule.override.keys, self.chances(rule.override), strict=True)
            return [chance for key, chance in pairs if key != DEFER]
        if type(rule) is ScopedPolicy:
            within = self.within(rule)
            return [either(within, chance) for chance in self.chances(rule.inside)]
        return self._from_columns(rule)

    def _from_columns(self, rule: Policy) -> list[Value]:
        cells, count = self.cells, len(rule.own_keys)
        if type(rule) is ActionColumnPolicy:
            place = cells.place(rule.own_columns, rule.own_keys)
            return [either(f"{place} = {k}", 1.0) for k in range(count)]
        if type(rule) is UniformAvailablePolicy:
            tests = cells.allows(rule.own_columns[0], rule.own_keys)
            return self._scaled([either(test, 1.0) for test in tests], 1.0)
        if type(rule) is ProbabilityColumnsPolicy:
            numbers = map(cells.number, rule.own_columns)
            given = self._named([either(f"{x} BETWEEN 0 AND 2", x, 9.0) for x in numbers])
            sound = either(f"ABS({minus(total(given), 1.0)}) <= {spelled(SUM_TOLERANCE)}", 1.0)
            return self._scaled(given, sound)
        raise not_exported(rule)

    def rows_of(self, table: Floats, place: str) -> list[Value]:
        """The table's row at `place`, or zeros. A sparse table lists only what is not 0."""
        if place in ("0", "-1"):
            return list(table[0].tolist()) if place == "0" else [0.0] * table.shape[1]
        used = [bool(column.any()) for column in table.T]
        width = int(np.count_nonzero(table, axis=1).max(initial=0))
        filled = np.flatnonzero(table.any(axis=1))
        is_sparse = 4 * width < sum(used)
        columns = np.argsort(table == 0, kind="stable")[:, :width] if is_sparse else None
        values = table[:, used] if columns is None else np.take_along_axis(table, columns, 1)
        rows = {(str(row),): [*map(spelled, values[row].tolist())] for row in filled}
        if columns is None:
            found = iter(self.cells.steps.look_up([place], rows, ["0e0"] * sum(used)))
            return [self.cells.steps.number(next(found)) if is_used else 0.0 for is_used in used]
        for row in filled:
            rows[str(row),] += map(str, columns[row].tolist())
        listed = self.cells.steps.look_up([place], rows, ["0e0"] * width + ["-1"] * width)
        named = list(map(self.cells.steps.name, listed))
        pairs = list(zip(named[:width], named[width:], strict=True))
        return [
            total(either(f"{where} = {k}", value) for value, where in pairs) if is_used else 0.0
            for k, is_used in enumerate(used)
        ]

    def within(self, rule: ScopedPolicy) -> str:
        tests = []
        for each in rule.conditions:
            limit = spelled(each.limit)
            if each.relation in ("=", "!="):
                place = self.cells.place([each.column], [(x,) for x in each.labels + each.others])
                negation = "NOT " * (each.relation == "!=")
                tests.append(f"{place} {negation}BETWEEN 0 AND {len(each.labels) - 1}")
            elif each.is_date:
                tests.append(f"{self.cells.seconds(each.column)} {each.relation} {limit}")
            else:
                number = self.cells.number(each.column)
                tests.append(f"{number} {each.relation} {limit} AND {number} <> {NO_NUMBER}")
        return self.cells.steps.name(f"CASE WHEN {' AND '.join(tests)} THEN 1 ELSE 0 END") + " = 1"

    def _amended(self, rule: Amendment) -> list[Value]:
        steps, chances = self.cells.steps, self._inherited(rule)
        state = self.cells.place(rule.own_columns, rule.states)
        change = self.rows_of(1.0 - rule.keep, state)
        instead = self._named(self._if_allowed(rule, self.rows_of(rule.instead, state)))
        taken = [product(*pair) for pair in zip(chances, change, strict=False)]
        taken += [0.0] * (len(chances) - len(taken))
        if DEFER in rule.keys:
            if not self.proposed:
                raise no_proposal()
            place, defer = self.cells.place(self.proposed, rule.own_keys), rule.keys.index(DEFER)
            its = total(either(f"{place} = {k}", chance) for k, chance in enumerate(change))
            taken[defer] = steps.number(product(chances[defer], its))
        moved, reach = steps.number(total(taken)), steps.number(total(instead))
        instead += [0.0] * (len(chances) - len(instead))
        amended = self._named(
            [
                total([minus(chance, product(lost, reach)), product(moved, share)])
                for chance, lost, share in zip(chances, taken, instead, strict=True)
            ]
        )
        return [either(f"{x} > 1e-13", x) if isinstance(x, str) else max(x, 0) for x in amended]

    def _boosted(self, rule: BoostedPolicy) -> list[Value]:
        steps, outputs = self.cells.steps, ensemble_outputs(self.cells, rule.model)
        scores = [total(map(product, own, outputs)) for own in rule.weights.T.tolist()]
        if unseen := is_unseen(self.cells, rule.known):
            scores = [either(unseen, 0.0, score) for score in scores]
        scores = self._named(scores)
        if rule.shares is None:
            chances = self._inherited(rule)[: len(scores)]
            return self._tilted(chances, scores, total(chances))
        shares = self._scaled(self._if_allowed(rule, rule.shares.tolist()), 1.0)
        best = self._best(shares, scores)
        lead = steps.number(total(map(product, shares, (minus(best, x) for x in scores))))
        firsts = (
            f"WHEN {spelled(share)} > 0 AND {spelled(score)} = {spelled(best)} THEN {place}"
            for place, (share, score) in enumerate(zip(shares, scores, strict=True))
        )
        first = steps.name(f"CASE {' '.join(firsts)} ELSE -1 END")
        lead = steps.number(either(f"{spelled(lead)} < 1", lead, 1.0))
        return [either(f"{first} = {place}", lead) for place in range(len(scores))]

    def _tilted(self, chances: list[Value], scores: list[Value], whole: Value) -> list[Value]:
        """`chances` times exp(score), rescaled to sum to `whole`."""
        best = self._best(chances, scores)
        gaps = (spelled(minus(score, best)) for score in scores)
        odds = [either(f"{gap} BETWEEN -100 AND 0", f"EXP({gap})") for gap in gaps]
        return self._scaled(list(map(product, chances, odds)), whole)

    def _best(self, chances: list[Value], scores: list[Value]) -> Value:
        """The highest score of an action that has some chance."""
        return self.cells.steps.greatest(
            [
                either(f"{chance} > 0", score, _LOWEST)
                if isinstance(chance, str)
                else (score if chance else _LOWEST)
                for chance, score in zip(chances, scores, strict=True)
            ]
        )

    def _scaled(self, values: list[Value], whole: Value) -> list[Value]:
        values = self._named(values)
        both = spelled(self.cells.steps.number(total(values)))
        factor = self.cells.steps.number(f"COALESCE(({spelled(whole)}) / NULLIF({both}, 0), 0e0)")
        return self._named([product(value, factor) for value in values])

    def _if_allowed(self, rule: Policy, values: list[Value]) -> list[Value]:
        if not rule.available:
            return values
        tests = self.cells.allows(rule.available, rule.own_keys)
        triples = zip(rule.own_keys, tests, values, strict=True)
        return [value if key == DEFER else either(test, value) for key, test, value in triples]

    def _named(self, values: Sequence[Value]) -> list[Value]:
        return list(map(self.cells.steps.number, values))
