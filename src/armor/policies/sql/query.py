"""The query: probabilities for each distinct input, joined to the rows, each with its own draw."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from armor.errors import InputError, suggest
from armor.policies.base import DEFER, Policy
from armor.policies.controller import Controller
from armor.policies.decision import names_beside
from armor.policies.holdout import COUNTED_STEP, HELD_OUT, SHARE, Holdout, joined
from armor.policies.layered import proposal_columns
from armor.policies.read import read_policy
from armor.policies.sql.cells import Cells
from armor.policies.sql.controllers import drawn_amounts
from armor.policies.sql.dialects import DIALECTS, DUCKDB_OR_SQLITE, DialectName
from armor.policies.sql.rules import Rules
from armor.policies.sql.steps import Steps, Value, either, product, qualified, spelled, total
from armor.tables.labels import Key, KeyIndex, folded, name_list

MAX_ACTIONS = 500  # each takes up to three columns of a step
_SIDE = "armor_sides.side"


def policy_sql(
    policy: Any,
    table: str = "states",
    *,
    dialect: DialectName | None = None,
    holdout: float = 0.0,
    episode: str | None = None,
    step: str | None = None,
    first_step: int = 0,
    proposed: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
) -> str:
    """A query that adds a drawn action, its propensity and p_<action> columns to `table`.

    The keywords are the options of `armor export`.

    >>> query = policy_sql({"region": ["north"], "action": ["call"]}, "visits", dialect="postgres")
    """
    policy = read_policy(policy)
    if dialect is not None and dialect not in DIALECTS:
        raise InputError(f"--dialect is {dialect!r}.", suggest(dialect, DIALECTS))
    if not all(table.split(".")):
        raise InputError(f"--table is {table!r}.", "Give a name, such as visits or shop.visits.")
    if (episode and not holdout) or (step and not episode):
        raise InputError("--episode goes with --holdout, and --step with both.", "Add them.")
    rules = Rules(
        Cells(Steps(DIALECTS[dialect] if dialect else DUCKDB_OR_SQLITE)), name_list(proposed)
    )
    query = _Query(rules, name_list(columns))
    if isinstance(policy, Controller):
        if proposed:
            raise InputError("--proposed needs discrete actions.", "Leave it out.")
        if holdout:
            baseline = Holdout(policy, holdout).baseline
            query.draw_amounts(policy, baseline, query.side(holdout, episode))
        else:
            query.draw_amounts(policy, policy, "")
    elif holdout:
        baseline = Holdout(policy, holdout).baseline
        side = query.side(holdout, episode)
        chance = query.chance(holdout, side, step, first_step) if episode else holdout
        query.draw_action(policy, baseline, side, chance)
    else:
        query.draw_action(policy, policy, 0.0, 0.0)
    remark = " ".join(policy.remark.replace("${", "$ {").split())
    return f"-- {remark}\n" * bool(remark) + query.written(table)


@dataclass
class _Query:
    rules: Rules
    passed: tuple[str, ...]  # the table's columns to pass on; by default, all
    drawn: dict[str, str] = field(default_factory=dict)  # once for each row
    added: list[tuple[str, str]] = field(default_factory=list)

    @property
    def steps(self) -> Steps:
        return self.rules.cells.steps

    def per_row(self, name: str, expression: str) -> str:
        """A column that is output as `name`. Among the table's own, it must go by that name too."""
        self.drawn[name] = expression
        return f"s.{self._inner(name)}"

    def _inner(self, name: str) -> str:
        return f"armor_{name}" if self.passed else name

    def side(self, share: float, episode: str | None) -> str:
        """1 if the row is held out."""
        cells, dialect = self.rules.cells, self.steps.dialect
        held_out = f"CASE WHEN {{}} < {spelled(share)} THEN 1 ELSE 0 END".format
        if episode:
            label = f"TRIM({dialect.text.format(x=cells.raw(episode))})"
            by_id = held_out(dialect.position.format(x=label))
            self.per_row(HELD_OUT, f"CASE WHEN {label} <> '' THEN {by_id} END")
        else:
            self.per_row(HELD_OUT, held_out(dialect.uniform))
        self.added.append((SHARE, f"CAST({spelled(share)} AS {dialect.double})"))
        return self.steps.read(_SIDE)

    def chance(self, share: float, side: str, step: str | None, first_step: int) -> Value:
        """Of being held out. Earlier actions are unknown, so later steps give the side away."""
        if not step:
            self.added.append((COUNTED_STEP, "0"))
            return share
        number = self.rules.cells.number(step)
        first = f"WHEN {number} = {first_step:d} THEN {spelled(share)}"
        return self.steps.number(f"CASE {first} WHEN {number} > {first_step:d} THEN {side} END")

    def draw_action(self, policy: Policy, baseline: Policy, side: Value, chance: Value) -> None:
        steps, literal = self.steps, self.steps.dialect.literal
        keys = joined(policy.keys, baseline.keys)
        if len(keys) - 1 > MAX_ACTIONS:
            problem = f"SQL holds at most {MAX_ACTIONS} actions."
            raise InputError(problem, "Run this policy with `armor apply`.")
        own, other = self._over(policy, keys), self._over(baseline, keys)
        labels = [[literal(part) for part in key] for key in keys[:-1]]
        labels.append(self._proposal(policy) or [literal(DEFER[0])] * len(policy.action_columns))
        if DEFER not in policy.keys + baseline.keys:
            keys, own, other, labels = keys[:-1], own[:-1], other[:-1], labels[:-1]

        def mixed(share: Value) -> list[Value]:
            rest = f"(1 - {share})" if isinstance(share, str) else 1 - share
            sums = (
                total([product(rest, a), product(share, b)])
                for a, b in zip(own, other, strict=True)
            )
            return list(map(steps.number, sums))

        chances = [spelled(each) for each in mixed(chance)]
        totals = [spelled(each) for each in steps.running_totals(mixed(side))]
        draw = self.per_row("draw", steps.dialect.uniform)
        whole = f"{totals[-1]} > 0.999999 AND {chances[0]} IS NOT NULL"

        def of_drawn(values: Sequence[str]) -> str:
            pairs = zip(totals, values, strict=True)
            cases = "".join(f"\n    WHEN {draw} * {totals[-1]} < {a} THEN {b}" for a, b in pairs)
            return f"CASE WHEN {whole} THEN CASE{cases}\n  END END"

        propensity = of_drawn(chances)
        shown = list(zip(keys, chances, strict=True))
        if keys[-1] == DEFER and self.rules.proposed:
            shown.pop()
        elif keys[-1] == DEFER:
            propensity = f"CASE WHEN {chances[-1]} = 0 THEN {propensity} END"
        double = f"CAST({{}} AS {steps.dialect.double})".format
        self.added[:0] = [
            *zip(policy.action_columns, map(of_drawn, zip(*labels, strict=True)), strict=True),
            ("propensity", double(propensity)),
            *(("p_" + "+".join(key), double(each)) for key, each in shown),
        ]

    def _over(self, policy: Policy, keys: Sequence[Key]) -> list[Value]:
        """Its chances of `keys`. With proposals, "(defer)" is left only for one not among them."""
        chances, index = [*self.rules.chances(policy), 0.0], KeyIndex(policy.keys)
        *own, defer = (chances[index.find(key)] for key in keys)
        if not (names := self.rules.proposed):
            return [*own, defer]
        cells = self.rules.cells
        place, given = cells.place(names, keys[:-1]), [f"{cells.text(x)} <> ''" for x in names]
        own = [total([a, either(f"{place} = {k}", defer)]) for k, a in enumerate(own)]
        return [*own, either(" AND ".join([f"{place} < 0", *given]), defer)]

    def _proposal(self, policy: Policy) -> list[str]:
        given, names = self.rules.proposed, proposal_columns(policy.action_columns)
        if given and len(given) != len(names):
            cure = f"Name one column for each of: {', '.join(policy.action_columns)}."
            raise InputError("--proposed does not match the policy's actions.", cure)
        texts = list(map(self.rules.cells.text, given))
        for name, column, text in zip(names, given, texts, strict=False):
            if self.passed or folded(column) != folded(name):
                self.added.append((name, text))
        return texts

    def draw_amounts(self, policy: Controller, baseline: Policy, side: str) -> None:
        names = [f"draw_{place}" for place in range(2 * len(policy.action_columns))]
        draws = [self.per_row(name, self.steps.dialect.uniform) for name in names]
        amounts, density = drawn_amounts(self.rules, policy, baseline, side, draws)
        self.added[:0] = [
            *zip(policy.action_columns, amounts, strict=True),
            ("propensity", density),
        ]

    def written(self, table: str) -> str:
        dialect = self.steps.dialect
        source = ".".join(map(dialect.name, table.split("."))) + " AS s"
        sides = " CROSS JOIN (SELECT 0 AS side UNION ALL SELECT 1) AS armor_sides"
        clauses, inputs = self.steps.written(
            source + sides * (HELD_OUT in self.drawn), (value for _, value in self.added)
        )
        drawn = "".join(f"    {x} AS {self._inner(name)},\n" for name, x in self.drawn.items())
        rows = dialect.step.format(x=f"  SELECT\n{drawn}    s.*\n  FROM {source}")
        tests = [
            f"r.{name} = {f's.{self._inner(HELD_OUT)}' if value == _SIDE else value}"
            for name, value in inputs.items()
        ]
        return _QUERY.format(
            clauses=",\n".join([*clauses, f"armor_rows {rows}"]),
            columns=",\n  ".join(self._selected()),
            tests="\n  AND ".join(tests) or "r.one = 1",
        )

    def _selected(self) -> list[str]:
        dialect, added = self.steps.dialect, [(name, qualified(x, "r")) for name, x in self.added]
        taken = [name for name, _ in added] + [*self.drawn]
        if len({dialect.new_name(name).lower() for name in taken}) < len(taken):
            raise InputError("SQL cannot tell two actions' columns apart.", "Rename an action.")
        if not self.passed:
            if clash := [x for x in self.rules.cells.columns if x.lower() in map(str.lower, taken)]:
                problem = f"The table's column {clash[0]!r} has the name of a new one."
                raise InputError(problem, "List those to pass on with --columns, which renames it.")
            return [*(f"{value} AS {dialect.new_name(name)}" for name, value in added), "s.*"]
        added += [(name, f"s.{self._inner(name)}") for name in self.drawn]
        for column, name in zip(self.passed, names_beside(self.passed, taken), strict=True):
            added.append((name, f"s.{dialect.name(column)}"))
        return [f"{value} AS {dialect.new_name(name)}" for name, value in added]


_QUERY = """\
-- Each row of the table, with a drawn action and its propensity.
WITH
{clauses}
SELECT
  {columns}
FROM armor_rows AS s
LEFT JOIN armor_rule AS r ON {tests};
"""
