"""What a candidate changes, and where, in the user's labels."""

import numpy as np

from armor.inference.verdict import Change
from armor.kernel.arrays import Floats, Ints, pair_up
from armor.logs.log import Log
from armor.models.counts import mean_choices
from armor.policies.base import Choices, Policy
from armor.policies.table import TablePolicy
from armor.policies.tree import TreePolicy, leaf_descriptions, leaves_of
from armor.tables.labels import describe

_MOST_CHANGES = 50
_LEAST_SHOWN = 5e-4


def changes_between(
    log: Log, baseline: Policy, candidate: Policy
) -> tuple[Change, tuple[Change, ...]]:
    """The change over all logged decisions, and the largest changes by state."""
    if log.continuous_action is not None:
        return Change(where="everywhere", share=1.0, moved=1.0, before={}, after={}), ()
    old, new = log.choices(baseline), log.choices(candidate)
    keys = tuple(dict.fromkeys(old.keys + new.keys))
    cell, own, other = pair_up(new.cell, old.cell, len(old.table))
    moved = (np.abs(new.over(keys)[own] - old.over(keys)[other]).sum(axis=1) / 2)[cell]

    group, names = _groups(log, baseline, candidate, new)
    sizes = np.bincount(group, minlength=len(names))
    total = np.bincount(group, moved, len(names))
    before, after = (mean_choices(side, group, len(names)).over(keys) for side in (old, new))

    def shown(probabilities: Floats) -> dict[str, float]:
        likeliest = np.argsort(-probabilities, kind="stable")
        return {
            " + ".join(keys[place]): float(probabilities[place])
            for place in likeliest
            if probabilities[place] >= _LEAST_SHOWN
        }

    changes = (
        Change(
            where=names[place],
            share=float(sizes[place] / log.steps),
            moved=float(total[place] / sizes[place]),
            before=shown(before[place]),
            after=shown(after[place]),
        )
        for place in np.argsort(-total, kind="stable")[:_MOST_CHANGES]
        if total[place] > _LEAST_SHOWN * sizes[place]
    )
    overall = Change(
        where="everywhere",
        share=1.0,
        moved=float(moved.mean()),
        before=shown(sizes @ before / log.steps),
        after=shown(sizes @ after / log.steps),
    )
    return overall, tuple(changes)


def _groups(log: Log, baseline: Policy, candidate: Policy, new: Choices) -> tuple[Ints, list[str]]:
    """The candidate's own states or leaves; for other kinds, the action that it favours."""
    rules = (rule for rule in candidate.rules if rule.own_columns and rule not in baseline.rules)
    rule = next(rules, None)
    if rule is None:
        return np.zeros(log.steps, dtype=np.int64), ["everywhere"]
    rows = log.rows(rule.columns)
    if isinstance(rule, TablePolicy):
        group, states = rows.groups(rule.own_columns)
        return group, [describe(rule.own_columns, state) for state in states]
    if isinstance(rule, TreePolicy):
        return leaves_of(rule.splits, rows), leaf_descriptions(rule.splits)
    names = [f"where it favours {' + '.join(key)}" for key in new.keys]
    return new.table.argmax(axis=1)[new.cell], names
