"""What a candidate changes, and where, in the user's labels."""

from itertools import pairwise
from math import floor, log10

import numpy as np

from armor.estimators.weights import is_testable, step_ratios
from armor.inference.verdict import Change
from armor.kernel.arrays import Floats, Ints, pair_up
from armor.logs.log import Log
from armor.models.counts import mean_choices
from armor.policies.amendment import Amendment
from armor.policies.base import Choices, Policy
from armor.policies.continuous import DensityColumn, LinearController, TreeController
from armor.policies.controller import Controller
from armor.policies.layered import LayeredPolicy
from armor.policies.scope import ScopedPolicy
from armor.policies.table import TablePolicy
from armor.policies.tree import TreePolicy, leaves_of
from armor.tables.labels import Key, describe

_MOST_CHANGES = 50
_LEAST_SHOWN = 5e-4


def changes_between(
    log: Log, baseline: Policy, candidate: Policy
) -> tuple[Change, tuple[Change, ...]]:
    """The change over all logged decisions, and the largest changes by state."""
    old, new = (_choices(log, policy) for policy in (baseline, candidate))
    keys = log.with_actions(old.keys).with_actions(new.keys).actions
    moved = _moved(log, baseline, candidate, old, new)
    group, names = _groups(log, baseline, candidate, new)
    sizes = np.bincount(group, minlength=len(names))
    total = np.bincount(group, moved, len(names))
    before, after = (_mean(log, side, keys, group, sizes) for side in (old, new))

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
            moved=min(float(total[place] / sizes[place]), 1.0),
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


def _moved(log: Log, baseline: Policy, candidate: Policy, old: Choices, new: Choices) -> Floats:
    """The probability that moves to other actions at each step, or an estimate with that mean."""
    exact = bool(log.actions) and not (old.defer.any() or new.defer.any())
    if not exact and log.propensity is not None and is_testable(log, baseline):
        lost = np.maximum(step_ratios(log, baseline) - step_ratios(log, candidate), 0)
        return lost / max(lost.mean(), 1)
    if not log.actions:
        return np.full(log.steps, float(candidate is not baseline))
    if old.defer.min() > 1 - 1e-9:  # the baseline takes the logged action
        return 1 - new.defer[new.cell] - new.over(log.actions)[new.cell, log.action]
    keys = tuple(dict.fromkeys(old.keys + new.keys))
    cell, own, other = pair_up(new.cell, old.cell, len(old.table))
    return (np.abs(new.over(keys)[own] - old.over(keys)[other]).sum(axis=1) / 2)[cell]


def _mean(log: Log, side: Choices, keys: tuple[Key, ...], group: Ints, sizes: Ints) -> Floats:
    """Groups × `keys`, which begin with the log's actions. To defer is to take the logged one."""
    mean = mean_choices(side, group, len(sizes)).over(keys)
    deferred = np.bincount(group * len(keys) + log.action, side.defer[side.cell], mean.size)
    return mean + deferred.reshape(mean.shape) / np.maximum(sizes, 1)[:, None]


def _choices(log: Log, policy: Policy) -> Choices:
    """For continuous actions, the chance of each fifth of the first column's logged values."""
    if (actions := log.continuous_action) is None:
        return log.choices(policy)
    values, steps = actions[:, 0], np.arange(log.steps)
    digits = 1 - floor(log10(values.std() or 1))
    edges = np.unique(np.quantile(values, [0.2, 0.4, 0.6, 0.8]).round(digits))
    words = [f"{edge:.10g}" for edge in edges]
    names = [f"up to {words[0]}", *map(" to ".join, pairwise(words)), f"over {words[-1]}"]
    prefix = f"{log.action_columns[0]} " * (len(log.action_columns) > 1)
    keys = tuple((prefix + name,) for name in names)
    if isinstance(policy, Controller) and not isinstance(policy, DensityColumn):
        own = policy.distribution(log.rows(policy.columns))
        spread = np.maximum(np.broadcast_to(own.spread, own.centre.shape)[:, :1], 1e-100)
        below = own.standard_cdf((edges - own.centre[:, :1]) / spread)
        return Choices(steps, np.diff(below, prepend=0, append=1), keys)
    logged = np.eye(len(keys))[np.searchsorted(edges, values)]
    return Choices(steps, logged * step_ratios(log, policy)[:, None], keys)


def _groups(log: Log, baseline: Policy, candidate: Policy, new: Choices) -> tuple[Ints, list[str]]:
    """The candidate's own states or leaves; for other kinds, the action that it favours."""
    wrappers = (LayeredPolicy, ScopedPolicy)
    rules = (rule for rule in candidate.parts if rule.own_columns or isinstance(rule, Controller))
    own = (rule for rule in rules if rule not in baseline.parts and not isinstance(rule, wrappers))
    whole = np.zeros(log.steps, dtype=np.int64)
    if (rule := next(own, None)) is None:
        return whole, ["everywhere"]
    rows = log.rows(rule.columns)
    if isinstance(rule, TablePolicy | Amendment):
        group, states = rows.groups(rule.own_columns)
        return group, [describe(rule.own_columns, state) for state in states]
    if isinstance(rule, TreePolicy):
        return rule.own_choices(rows)[0], rule.descriptions()
    if isinstance(rule, TreeController):
        return leaves_of(rule.splits, rows), rule.descriptions()
    if isinstance(rule, Controller):
        return whole, [rule.formula if isinstance(rule, LinearController) else "everywhere"]
    names = [f"where it favours {' + '.join(key)}" for key in new.keys]
    return new.table.argmax(axis=1)[new.cell], names
