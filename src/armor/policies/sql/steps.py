"""Named values, each computed once, laid out as the steps of a WITH clause.

The first step lists the distinct inputs in the table, and each later one adds the values that need
only earlier ones. Constants are folded, so that zeros cost nothing.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from armor.errors import InputError
from armor.policies.sql.dialects import Dialect

Value: TypeAlias = str | float  # an expression, or a constant
Item = TypeVar("Item")

MAX_COLUMNS = 1600  # in a step; PostgreSQL allows 1,664
_MOST_JOINS = 50  # in a step; MySQL allows 61
_MOST_CASES = 24  # a longer list is joined
_FAN = 8
_NAME = re.compile("\0(c[0-9]+)\0")  # no label or column's name holds a NUL


@dataclass(frozen=True)
class _Named:
    step: int
    expression: str
    join: str = ""
    table: str = ""  # the list that `join` reads


@dataclass
class Steps:
    dialect: Dialect
    _named: dict[str, _Named] = field(default_factory=dict)
    _known: dict[tuple[str, str], str] = field(default_factory=dict)
    _joins: Counter[int] = field(default_factory=Counter)

    def read(self, expression: str) -> str:
        """An input, computed from the table's row `s`. Where it is NULL, the row gets no action."""
        return self._add(_Named(0, expression))

    def name(self, expression: str) -> str:
        if _NAME.fullmatch(expression):
            return expression
        return self._add(_Named(self._step_after(expression), expression))

    def number(self, value: Value) -> Value:
        """`name`, for a double."""
        if not isinstance(value, str) or _NAME.fullmatch(value):
            return value
        return self.name(f"CAST({value} AS {self.dialect.double})")

    def look_up(
        self,
        keys: Sequence[str],
        rows: Mapping[Any, Sequence[str]],
        absent: Sequence[str],
    ) -> list[str]:
        """The values of the row that has these keys, or else `absent`."""
        if len(keys) == 1 and len(rows) * len(absent) <= _MOST_CASES:
            return [
                choice(keys[0], {key: row[place] for (key,), row in rows.items()}, other)
                for place, other in enumerate(absent)
            ]
        if not rows:
            return list(absent)
        step, name = self._step_after(*keys, *absent), f"armor_list{self._joins.total()}"
        while self._joins[step] == _MOST_JOINS:
            step += 1
        self._joins[step] += 1
        heads = [f"k{k}" for k in range(len(keys))] + [f"v{k}" for k in range(len(absent))]
        table = name + self.dialect.table_of(heads, [[*key, *row] for key, row in rows.items()])
        tests = " AND ".join(f"{name}.k{place} = {key}" for place, key in enumerate(keys))
        join = f"LEFT JOIN {name} ON {tests}"
        return [
            self._add(_Named(step, f"COALESCE({name}.v{place}, {other})", join, table))
            for place, other in enumerate(absent)
        ]

    def greatest(self, values: Sequence[Value]) -> Value:
        """A few at a time, since SQLite has no GREATEST."""
        while len(values := list(map(self.number, values))) > 1:
            values = [_greatest(list(map(spelled, part))) for part in _parts(values, _FAN)]
        return values[0]

    def running_totals(self, values: Sequence[Value]) -> list[Value]:
        """Each takes at most `_FAN` terms beside one total of earlier parts."""
        parts: list[Sequence[Value]] = _parts(values, _FAN)
        earlier: list[Value] = [0.0]
        if len(parts) > 1:
            earlier += self.running_totals([self.number(total(part)) for part in parts[:-1]])
        return [
            self.number(total([start, *part[: place + 1]]))
            for start, part in zip(earlier, parts, strict=True)
            for place in range(len(part))
        ]

    def written(self, source: str, used: Iterable[str]) -> tuple[list[str], dict[str, str]]:
        """The WITH clauses, the last of which is `armor_rule`; and each input's expression."""
        inputs = {name: each.expression for name, each in self._named.items() if each.step == 0}
        needed = {*inputs, *_NAME.findall(" ".join(used))}
        last = max((self._named[name].step for name in needed), default=0)
        tables: dict[str, None] = {}
        clauses = []
        for step in range(last, -1, -1):
            if len(needed) > MAX_COLUMNS:
                problem = f"This policy needs over {MAX_COLUMNS:,} columns, too many for SQL."
                raise InputError(problem, "Run it with `armor apply`.")
            own = {name: self._named[name] for name in needed if self._named[name].step == step}
            columns = [
                f"{own[name].expression} AS {name}" if name in own else name
                for name in sorted(needed, key=lambda name: int(name[1:]))
            ]
            joins = sorted({each.join for each in own.values()} - {""})
            tables |= dict.fromkeys(sorted({each.table for each in own.values()} - {""}))
            lines = [
                "  SELECT" + " DISTINCT" * (step == 0),
                "    " + (",\n    ".join(columns) or "1 AS one"),
                f"  FROM armor_step{step - 1}" if step else f"  FROM {source}",
                *(f"  {join}" for join in joins),
            ]
            if self.dialect.underestimates and (step == last or self._joins[step + 1]):
                nothing = ", ".join(["NULL"] * max(len(columns), 1))
                lines.append(f"  UNION ALL SELECT {nothing} FROM {source} WHERE 1 = 0")
            name = "armor_rule" if step == last else f"armor_step{step}"
            clauses.append(f"{name} {self.dialect.step.format(x=_bare(chr(10).join(lines)))}")
            read = " ".join(each.expression + each.join for each in own.values())
            needed = needed - own.keys() | {*_NAME.findall(read)}
        return [*tables, *reversed(clauses)], inputs

    def _step_after(self, *expressions: str) -> int:
        names = _NAME.findall(" ".join(expressions))
        return 1 + max((self._named[name].step for name in names), default=0)

    def _add(self, named: _Named) -> str:
        name = self._known.setdefault((named.expression, named.join), f"c{len(self._named)}")
        self._named.setdefault(name, named)
        return f"\0{name}\0"


def _greatest(values: Sequence[str]) -> str:
    cases = [
        f"WHEN {' AND '.join(f'{value} >= {later}' for later in values[place + 1 :])} THEN {value}"
        for place, value in enumerate(values[:-1])
    ]
    return f"CASE {' '.join(cases)} ELSE {values[-1]} END" if cases else values[0]


def _bare(text: str) -> str:
    return text.replace("\0", "")


def qualified(expression: str, table: str) -> str:
    """For use outside the steps, where their last is called `table`."""
    return _NAME.sub(rf"{table}.\1", expression)


def spelled(value: Value) -> str:
    """A constant has an exponent, or DuckDB would read a decimal of limited precision."""
    if isinstance(value, str):
        return value
    if abs(value) < 1e-250:  # PostgreSQL fails where a product underflows
        return "0e0"
    text = repr(max(min(float(value), 1e308), -1e308))
    text = text if "e" in text else f"{text.removesuffix('.0')}e0"
    return f"({text})" if value < 0 else text


def total(values: Iterable[Value]) -> Value:
    given = list(values)
    constant = float(sum(value for value in given if not isinstance(value, str)))
    terms = [value for value in given if isinstance(value, str)]
    if not terms:
        return constant
    terms += [spelled(constant)] if constant else []
    while len(terms) > 1:  # databases limit how deep an expression is, and a long sum is deep
        terms = [f"({' + '.join(part)})" for part in _parts(terms, 32)]
    return terms[0]


def product(*values: Value) -> Value:
    constant = 1.0
    for value in values:
        constant *= 1 if isinstance(value, str) else float(value)
    factors = [value for value in values if isinstance(value, str)]
    if not (factors and constant):
        return constant
    return " * ".join(factors if constant == 1 else [spelled(constant), *factors])


def minus(first: Value, second: Value) -> Value:
    if not isinstance(second, str):
        return total([first, -second])
    return f"({spelled(first)} - ({second}))"


def either(test: str, yes: Value, no: Value = 0.0) -> Value:
    return yes if yes == no else f"CASE WHEN {test} THEN {spelled(yes)} ELSE {spelled(no)} END"


def choice(key: str, values: Mapping[str, Value], other: Value) -> str:
    differing = ((match, spelled(value)) for match, value in values.items())
    cases = [f"WHEN {match} THEN {value}" for match, value in differing if value != spelled(other)]
    return f"CASE {key} {' '.join(cases)} ELSE {spelled(other)} END" if cases else spelled(other)


def _parts(values: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [values[start : start + size] for start in range(0, len(values), size)]
