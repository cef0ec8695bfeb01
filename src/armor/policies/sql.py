"""Table and tree policies, with their fallbacks, as one query for DuckDB or SQLite.

Each rule becomes a list of values, joined on the row's labels or leaf. An action's probability is
the sum over rules of (the share that reaches the rule) × (the rule's own probability).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from math import isinf

from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.policies.base import DEFER, ROUNDING, Policy
from armor.policies.layered import LayeredPolicy
from armor.policies.table import TablePolicy
from armor.policies.tree import Split, TreePolicy
from armor.tables.labels import PLAIN_NUMBER, Key, shortest

MAX_ACTIONS = 500  # the draw is a sum over them, and SQLite nests at most 1,000 deep
MAX_RULES = 60  # SQLite joins at most 64 tables

_QUERY = """\
-- Each row of the table, with a drawn action, its propensity, and every action's probability.
WITH
{lists},
armor_chances AS MATERIALIZED (
  SELECT
    {sums},
    -- random() gives fractions in DuckDB and 64-bit integers in SQLite.
    CASE WHEN random() BETWEEN 0 AND 1 THEN random()
      ELSE (random() / 2048) / 9007199254740992e0 + 0.5 END AS draw,
    s.*
  FROM {table} AS s
  {joins}
)
SELECT
  {drawn},
  *
FROM armor_chances;
"""


def policy_sql(policy: Policy, table: str = "states") -> str:
    """A query that adds a drawn action, its propensity and p_<action> columns to `table`."""
    if not all(table.split(".")):
        raise InputError(f"--table is {table!r}.", "Give a name, such as visits or shop.visits.")
    query = _Query()
    terms = query.add(policy, "")
    if len(terms) > MAX_ACTIONS or len(query.lists) > MAX_RULES:
        problem = f"SQL holds at most {MAX_ACTIONS} actions and {MAX_RULES} rules."
        raise InputError(problem, "Run this policy with `armor apply`.")
    names = {key: _name("p_" + "+".join(key)) for key in terms}
    if len({name.lower() for name in names.values()}) < len(names):
        raise InputError("SQL cannot tell apart actions that differ only in case.", "Rename one.")
    totals = list(accumulate(names.values(), lambda total, name: f"{total} + {name}"))

    def drawn(values: Iterable[str]) -> str:
        cases = (f"WHEN draw < {a} THEN {b}" for a, b in zip(totals, values, strict=True))
        return "CASE\n    " + "\n    ".join(cases) + "\n  END"

    columns = [
        drawn(_text(key[0] if key == DEFER else key[place]) for key in names) + f" AS {_name(name)}"
        for place, name in enumerate(policy.action_columns)
    ]
    propensity = drawn(names.values())
    if DEFER in names:
        propensity = f"CASE WHEN {names[DEFER]} = 0 THEN {propensity} END"
    sums = [f"{' + '.join(parts)} AS {names[key]}" for key, parts in terms.items()]
    remark = f"-- {' '.join(policy.remark.split())}\n" if policy.remark else ""
    return remark + _QUERY.format(
        lists=",\n".join(query.lists),
        sums=",\n    ".join(sums),
        table=".".join(map(_name, table.split("."))),
        joins="\n  ".join(query.joins),
        drawn=",\n  ".join([*columns, f"{propensity} AS propensity"]),
    )


@dataclass
class _Query:
    lists: list[str] = field(default_factory=list)
    joins: list[str] = field(default_factory=list)

    def add(self, policy: Policy, reach: str) -> dict[Key, list[str]]:
        """Each action's terms. `reach` is a product that ends in " * ", or empty for 1."""
        terms: dict[Key, list[str]] = {key: [] for key in policy.keys}
        spelled = {tuple(map(shortest, key)): key for key in reversed(policy.keys)}
        for rule in policy.rules:
            if isinstance(rule, LayeredPolicy):
                own = self.add(rule.override, reach)
                reach = f"({' + '.join(own.pop(DEFER))}) * "
            else:
                shares, left_over = self._join(rule)
                own = {key: [reach + share] for key, share in shares.items()}
                reach += f"{left_over} * "
            for key, parts in own.items():
                terms[key if key in terms else spelled[tuple(map(shortest, key))]] += parts
        return terms

    def _join(self, rule: Policy) -> tuple[dict[Key, str], str]:
        """Add the rule's values. Return its probabilities, and what it leaves to its fallback."""
        matches, cases, table = _cases(rule)
        name = f"armor_rule{len(self.lists)}"
        chances = [f"p{place}" for place in range(len(rule.own_keys))]
        heads = [*(f"k{place}" for place in range(len(matches))), *chances, "rest"]
        rests = [rest if rest > ROUNDING else 0 for rest in (1 - table.sum(axis=1)).tolist()]
        values = [
            ", ".join([*case, *map(_number, [*row, rest])])
            for case, row, rest in zip(cases, table.tolist(), rests, strict=True)
        ] or [", ".join(["''"] * len(matches) + ["0"] * len(chances) + ["1"])]
        listed = ",\n".join(f"  ({row})" for row in values)
        self.lists.append(f"{name}({', '.join(heads)}) AS (VALUES\n{listed}\n)")
        tests = [f"{name}.k{place} = {match}" for place, match in enumerate(matches)]
        self.joins.append(f"LEFT JOIN {name} ON " + ("\n    AND ".join(tests) or "1 = 1"))
        shares = {
            key: f"COALESCE({name}.{chance}, 0)"
            for key, chance in zip(rule.own_keys, chances, strict=True)
        }
        left_over = [f"COALESCE({name}.rest, 1)"]
        for key, share in shares.items():
            if rule.available and key != DEFER:
                listed = _is_listed(key, rule.available)
                shares[key] = f"CASE WHEN {listed} THEN {share} ELSE 0 END"
                left_over.append(f"CASE WHEN {listed} THEN 0 ELSE {share} END")
        return shares, f"({' + '.join(left_over)})"


def _cases(rule: Policy) -> tuple[list[str], Sequence[Sequence[str]], Floats]:
    """What to compute from a row, the values that it may match, and their probabilities."""
    if isinstance(rule, TreePolicy):
        leaves = [[str(leaf)] for leaf in range(len(rule.table))]
        return [_leaf(rule.splits, 0 if rule.splits else ~0)], leaves, rule.table
    if not isinstance(rule, TablePolicy):
        raise InputError(
            f"This policy holds a {type(rule).__name__}, and only tables and trees export as SQL.",
            "Run it with `armor apply`, or search for another kind with --search.",
        )
    columns = [
        _label(name, [state[place] for state in rule.states])
        for place, name in enumerate(rule.own_columns)
    ]
    cases = [[labels[row] for _, labels in columns] for row in range(len(rule.states))]
    return [match for match, _ in columns], cases, rule.table


def _leaf(splits: Sequence[Split], node: int) -> str:
    if node < 0:
        return str(~node)
    split = splits[node]
    if split.threshold is None:
        label, labels = _label(split.column, split.labels)
        holds = f"{label} IN ({', '.join(labels) or 'NULL'})"
    else:
        holds = (
            f"CASE WHEN {_cell(split.column)} IN ('', 'nan') THEN {int(split.missing_is_yes)} = 1 "
            f"ELSE CAST(s.{_name(split.column)} AS DOUBLE) <= {_number(split.threshold)} END"
        )
    yes, no = _leaf(splits, split.yes), _leaf(splits, split.no)
    return f"CASE WHEN {holds}\n    THEN {yes} ELSE {no} END"


def _label(column: str, labels: Sequence[str]) -> tuple[str, list[str]]:
    """The row's label and these labels, spelled alike whatever the column's type."""
    cell, short = _cell(column), [shortest(label) for label in labels]
    if len(set(short)) < len(set(labels)):
        return cell, list(map(_text, labels))
    cases = []
    if any(map(PLAIN_NUMBER.fullmatch, short)):
        fraction = f"RTRIM(LTRIM({cell}, '-0123456789'), '0123456789') = '.'"
        cases += [
            f"WHEN {cell} = 'nan' THEN ''",
            f"WHEN {fraction} AND {cell} NOT LIKE '0_%.%' THEN RTRIM(RTRIM({cell}, '0'), '.')",
        ]
    for truth, stored in (("True", "1"), ("False", "0")):
        if truth in short:
            spellings = [truth.lower(), truth.upper(), *([] if stored in short else [stored])]
            cases.append(f"WHEN {cell} IN ({', '.join(map(_text, spellings))}) THEN '{truth}'")
    return " ".join(["CASE", *cases, f"ELSE {cell} END"]) if cases else cell, [*map(_text, short)]


def _is_listed(key: Key, column: str) -> str:
    listing = f"'|' || REPLACE(REPLACE({_cell(column)}, ' |', '|'), '| ', '|') || '|'"
    return f"({_cell(column)} = '' OR INSTR({listing}, {_text('|' + '+'.join(key) + '|')}) > 0)"


def _cell(column: str) -> str:
    return f"TRIM(COALESCE(CAST(s.{_name(column)} AS VARCHAR), ''))"


def _number(value: float) -> str:
    """With an exponent, or DuckDB would read a decimal of limited precision."""
    if isinf(value):
        return "1e999" if value > 0 else "-1e999"
    spelled = repr(float(value))
    return spelled if "e" in spelled else f"{spelled.removesuffix('.0')}e0"


def _text(label: str, quote: str = "'") -> str:
    if "\0" in label:
        raise InputError(f"SQL cannot hold the label {label!r}.", "Remove its NUL character.")
    return quote + label.replace(quote, quote * 2) + quote


def _name(name: str) -> str:
    return _text(name, '"')
