"""Policies over continuous actions, as expressions."""

from collections.abc import Sequence
from math import pi, sqrt
from typing import TypeAlias

from armor.policies.base import Policy
from armor.policies.continuous import (
    ColumnController,
    JitteredController,
    LinearController,
    NoisyController,
    TreeController,
)
from armor.policies.holdout import can_draw
from armor.policies.scope import ScopedController
from armor.policies.sql.cells import NO_NUMBER
from armor.policies.sql.learned import at_leaf, linear_outputs
from armor.policies.sql.rules import Rules, not_exported
from armor.policies.sql.steps import Value, either, spelled

Noisy: TypeAlias = tuple[Value, Value, Value]  # the centre, the spread, and 1 if noise is normal


def drawn_amounts(
    rules: Rules, policy: Policy, baseline: Policy, side: str, draws: Sequence[str]
) -> tuple[list[str], str]:
    """Each action column's amount, from two uniform draws each, and the density of them all."""
    columns = _either(rules, f"{side} = 0", policy, baseline) if side else _parts(rules, policy)
    amounts, densities = [], []
    for parts, first, second in zip(columns, draws[::2], draws[1::2], strict=True):
        centre, spread, is_normal = (spelled(rules.cells.steps.number(part)) for part in parts)
        normal = f"(SQRT(-2 * LN(1 - {first})) * COS({spelled(2 * pi)} * {second}))"
        noise = either(f"{is_normal} = 1", normal, f"2 * {first} - 1")
        bell = f"EXP(-POWER({normal}, 2) / 2) / {spelled(sqrt(2 * pi))}"
        amounts.append(f"{centre} + {spread} * {noise}")
        densities.append(f"{either(f'{is_normal} = 1', bell, 0.5)} / NULLIF({spread}, 0)")
    return amounts, " * ".join(densities)


def _either(rules: Rules, test: str, yes: Policy, no: Policy | None) -> list[Noisy]:
    first = _parts(rules, yes)
    nothing: list[Noisy] = [("NULL", "NULL", 0.0)] * len(first)
    second = _parts(rules, no) if no and can_draw(no) else nothing
    return [
        (either(test, a[0], b[0]), either(test, a[1], b[1]), either(test, a[2], b[2]))
        for a, b in zip(first, second, strict=True)
    ]


def _parts(rules: Rules, rule: Policy) -> list[Noisy]:
    if type(rule) is ScopedController:
        return _either(rules, rules.within(rule), rule.inside, rule.fallback)
    if type(rule) is ColumnController:

        def value(item: str) -> Value:
            if item in rule.own_columns:
                return f"NULLIF({rules.cells.number(item)}, {NO_NUMBER})"
            return float(item)

        return [(value(a), value(b), 1.0) for a, b in zip(rule.centre, rule.spread, strict=True)]
    if not isinstance(rule, NoisyController):
        raise not_exported(rule)
    parts: list[Noisy] = []
    for place, centre in enumerate(_centres(rules, rule)):
        x = spelled(rules.cells.steps.number(centre))
        low, high = spelled(rule.low[place]), spelled(rule.high[place])
        held = f"CASE WHEN {x} < {low} THEN {low} WHEN {x} > {high} THEN {high} ELSE {x} END"
        parts.append((held, float(rule.spread[place]), float(rule.noise == "normal")))
    return parts


def _centres(rules: Rules, rule: Policy) -> Sequence[Value]:
    if type(rule) is LinearController:
        return linear_outputs(rules.cells, rule.features, rule.weights)
    if type(rule) is TreeController:
        return [at_leaf(rules.cells, rule.splits, [*map(spelled, own)]) for own in rule.table.T]
    if type(rule) is JitteredController:
        return [centre for centre, *_ in _parts(rules, rule.rule)]
    raise not_exported(rule)
