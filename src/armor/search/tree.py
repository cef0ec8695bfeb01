"""Cells learned as the leaves of a shallow tree, which splits where the best action changes."""

from functools import partial
from math import ceil, log, log10, sqrt
from typing import Any

import numpy as np

from armor.policies.linear import Feature
from armor.policies.tree import Split, TreePolicy, leaves_of, numbers_in
from armor.search.cells import Cells
from armor.search.features import Regression
from armor.search.task import Task

_FEWEST_PER_ACTION = 10  # steps in a leaf


def state_cells(task: Task) -> Cells:
    """The logged states, or learned ones where those seldom repeat."""
    return Cells.of_states(task) if task.is_tabular else tree_cells(task, as_states=True)


def tree_cells(task: Task, *, as_states: bool = False) -> Cells:
    """With `as_states`, leaves also differ in value, and are many enough to serve as a model's."""
    splits = _grow(task, as_states) if task.log.state.names else ()
    columns = tuple(dict.fromkeys(split.column for split in splits))
    kind = partial(TreePolicy, own_columns=columns, splits=splits)
    return Cells(task, leaves_of(splits, task.log.state), len(splits) + 1, kind)


def _grow(task: Task, as_states: bool) -> tuple[Split, ...]:
    from sklearn.tree import DecisionTreeRegressor

    regression = Regression.of(task)
    features, rows, targets = regression.features, regression.rows, regression.targets
    if not features or regression.noise == 0:
        return ()
    if as_states:
        targets = np.column_stack([targets, (task.surplus + task.standing)[regression.steps]])
    # Standardised, since the tree works in single precision; a missing number stays missing.
    inputs = [
        (numbers_in(rows, feature.column) - feature.centre) / feature.scale
        if feature.label is None
        else feature.values(rows)
        for feature in features
    ]
    # The best of many splits on pure noise explains about this many variances.
    freedom, tries = np.count_nonzero(regression.shares) - 1, log(8 * len(features))
    by_chance = freedom + sqrt(freedom * tries) + 1.5 * tries
    tree = DecisionTreeRegressor(
        max_depth=7 if as_states else 4,
        max_leaf_nodes=48 if as_states else 12,
        min_samples_leaf=max(_FEWEST_PER_ACTION * (freedom + 1), rows.size // 200),
        ccp_alpha=by_chance / targets.size,
        random_state=0,
    ).fit(np.column_stack(inputs), targets / sqrt(regression.noise))
    return _splits(tree.tree_, features)


def _splits(tree: Any, features: tuple[Feature, ...]) -> tuple[Split, ...]:
    inner = tree.children_left >= 0
    place = np.where(inner, np.cumsum(inner) - 1, ~(np.cumsum(~inner) - 1)).tolist()
    splits = []
    for node in np.flatnonzero(inner):
        feature = features[tree.feature[node]]
        left, right = place[tree.children_left[node]], place[tree.children_right[node]]
        if feature.label is not None:
            splits.append(Split(feature.column, yes=right, no=left, labels=(feature.label,)))
        elif np.isinf(tree.threshold[node]):  # scikit-learn's way of sending only the missing right
            splits.append(Split(feature.column, yes=right, no=left, labels=("",)))
        else:
            threshold = feature.centre + feature.scale * float(tree.threshold[node])
            splits.append(
                Split(
                    feature.column,
                    yes=left,
                    no=right,
                    threshold=round(threshold, ceil(2.5 - log10(feature.scale))),
                    missing_is_yes=bool(tree.missing_go_to_left[node]),
                )
            )
    return tuple(splits)
