"""Trees, features and ensembles as expressions."""

from collections.abc import Sequence

from armor.kernel.arrays import Floats
from armor.policies.coding import Coding
from armor.policies.ensemble import Ensemble
from armor.policies.linear import Feature
from armor.policies.sql.cells import NO_NUMBER, Cells
from armor.policies.sql.steps import Value, choice, either, minus, product, spelled, total
from armor.policies.tree import Split

_DEEPEST = 8  # SQLite's parser overflows on CASEs nested much deeper


def at_leaf(cells: Cells, splits: Sequence[Split], values: Sequence[str]) -> str:
    """The value of the row's leaf."""
    below: dict[int, tuple[str, int]] = {~leaf: (value, 0) for leaf, value in enumerate(values)}
    for place, split in reversed(list(enumerate(splits))):
        (yes, left), (no, right) = below[split.yes], below[split.no]
        case = f"CASE WHEN {_holds(cells, split)} THEN {yes} ELSE {no} END"
        depth = 1 + max(left, right)
        below[place] = (cells.steps.name(case), 0) if depth > _DEEPEST else (case, depth)
    return below[0 if splits else ~0][0]


def _holds(cells: Cells, split: Split) -> str:
    if split.threshold is None:
        return cells.among(split.column, split.labels)
    number = cells.number(split.column)
    at_most = f"{number} <= {spelled(split.threshold)}"  # as a missing number is
    return at_most if split.missing_is_yes else f"{at_most} AND {number} <> {NO_NUMBER}"


def is_unseen(cells: Cells, codings: Sequence[Coding]) -> str | None:
    tests = [
        f"NOT ({cells.among(each.column, each.labels)})"
        if each.labels
        else f"{cells.number(each.column)} = {NO_NUMBER}"
        for each in codings
        if each.labels or not each.missing
    ]
    cases = " ".join(f"WHEN {test} THEN 1" for test in tests)
    return f"{cells.steps.name(f'CASE {cases} ELSE 0 END')} = 1" if tests else None


def linear_outputs(cells: Cells, features: Sequence[Feature], weights: Floats) -> list[Value]:
    values = [1.0, *(cells.steps.number(_feature(cells, each)) for each in features)]
    return [cells.steps.number(total(map(product, own, values))) for own in weights.T.tolist()]


def _feature(cells: Cells, feature: Feature) -> Value:
    if feature.label is not None:
        return either(cells.among(feature.column, [feature.label]), 1.0)
    number = cells.number(feature.column)
    value = f"{minus(number, feature.centre)} / {spelled(feature.scale)}"
    return either(f"ABS({number}) < 1e307", value)


def ensemble_outputs(cells: Cells, model: Ensemble) -> list[Value]:
    parts: list[list[Value]] = [[intercept] for intercept in model.intercept.tolist()]
    inputs = sorted({place for term in model.terms for place in term.inputs})
    codes = {place: _code(cells, model.codings[place]) for place in inputs}
    for term in model.terms:
        for output, own in enumerate(parts):
            factors = (
                choice(codes[place], {str(k): v for k, v in enumerate(table[:, output])}, 0.0)
                for place, table in zip(term.inputs, term.tables, strict=True)
            )
            own.append(product(*factors))
    for tree in model.trees:
        parts[tree.output].append(at_leaf(cells, tree.splits, list(map(spelled, tree.leaves))))
    return [cells.steps.number(total(own)) for own in parts]


def _code(cells: Cells, coding: Coding) -> str:
    if coding.labels:
        return cells.place([coding.column], [(label,) for label in coding.labels])
    number, bins = cells.number(coding.column), len(coding.edges)
    cases = [f"WHEN {number} = {NO_NUMBER} THEN {bins + 1}"]
    cases += [f"WHEN {number} <= {spelled(edge)} THEN {k}" for k, edge in enumerate(coding.edges)]
    return cells.steps.name(f"CASE {' '.join(cases)} ELSE {bins} END")
