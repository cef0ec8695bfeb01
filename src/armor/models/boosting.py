"""Shallow boosted trees from LightGBM, stopped by cross-validation and kept as plain splits."""

from collections.abc import Sequence
from math import floor
from typing import Any

import numpy as np

from armor.kernel.arrays import Floats
from armor.models.coded import Coded
from armor.policies.coding import Coding
from armor.policies.ensemble import MOST_SPLITS, Tree
from armor.policies.tree import ANY_NUMBER, Split

_MOST_ROUNDS, _PATIENCE = 150, 8
_MOST_LABELS = 255  # of a column; the additive model takes those with more
_SETTINGS = {
    "objective": "l2",
    "metric": "None",
    "learning_rate": 0.12,
    "num_leaves": MOST_SPLITS,
    "max_depth": 4,
    "boost_from_average": False,
    "bin_construct_sample_cnt": 20_000,
    "feature_pre_filter": False,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


def splittable(coded: Coded) -> Coded:
    """The codings that trees use. Whole numbers count only as numbers."""
    numeric = {coding.column for coding in coded.codings if not coding.labels}
    return coded.select(
        [
            place
            for place, coding in enumerate(coded.codings)
            if not coding.labels or (coding.size <= _MOST_LABELS and coding.column not in numeric)
        ]
    )


class Boosting:
    """Rows to fit on, and perhaps others to predict, binned once for any number of targets."""

    def __init__(self, train: Coded, weight: Floats, held_out: Coded | None = None) -> None:
        import lightgbm

        leaf, self.codings = max(20, round(train.size**0.5)), train.codings
        self.settings = {**_SETTINGS, "min_data_in_leaf": leaf, "lambda_l2": leaf}
        options: dict[str, Any] = {
            "categorical_feature": [p for p, coding in enumerate(self.codings) if coding.labels],
            "params": self.settings,
        }
        self.train = lightgbm.Dataset(_matrix(train), weight, weight=weight, **options).construct()
        self.held_out = held_out and lightgbm.Dataset(
            _matrix(held_out), reference=self.train, **options
        )

    def start(self, target: Floats) -> None:
        import lightgbm

        self.booster = lightgbm.Booster(self.settings, self.train.set_label(target))
        if self.held_out:
            self.booster.add_valid(self.held_out, "held out")

    def advance(self) -> Floats:
        """Adds a tree, and returns the predictions for the held-out rows."""
        shown = [np.zeros(0)]

        def metric(predictions: Any, _: Any) -> tuple[str, float, bool]:
            shown.append(predictions)  # LightGBM keeps them up to date, and shows them only here
            return "", 0.0, False

        self.booster.update()
        self.booster.eval_valid(metric)
        return shown[-1]

    def trees(self, rounds: int, output: int, scale: float) -> list[Tree]:
        """The first `rounds` trees, grown now if need be."""
        for _ in range(self.booster.current_iteration(), rounds):
            self.advance()
        roots = (each["tree_structure"] for each in self.booster.dump_model(rounds)["tree_info"])
        return [_tree(root, self.codings, output, scale) for root in roots if "threshold" in root]


def best_rounds(folds: Sequence[Boosting], target: Floats, weight: Floats) -> tuple[int, Floats]:
    """The number of trees that best predicts all folds' held-out rows, and those predictions."""
    best, least = (0, np.zeros(len(target))), weight @ target**2
    for rounds in range(1, _MOST_ROUNDS + 1):
        predicted = np.concatenate([fold.advance() for fold in folds])
        if (loss := weight @ (target - predicted) ** 2) < least:
            best, least = (rounds, predicted), loss
        if rounds - best[0] >= _PATIENCE:
            break
    return best


def _matrix(coded: Coded) -> np.ndarray[Any, Any]:
    matrix = np.array(coded.codes, dtype=np.float32)
    for codes, coding in zip(matrix, coded.codings, strict=True):
        if coding.missing:
            codes[codes == coding.size - 1] = np.nan
    return matrix.T


def _tree(root: dict[str, Any], codings: Sequence[Coding], output: int, scale: float) -> Tree:
    nodes, splits = [root], []
    leaves: list[float] = []
    for node in nodes:
        children = []
        for child in node["left_child"], node["right_child"]:
            if "threshold" in child:
                children.append(len(nodes))
                nodes.append(child)
            else:
                children.append(~len(leaves))
                leaves.append(scale * child["leaf_value"])
        coding, (yes, no) = codings[node["split_feature"]], children
        if coding.labels:
            labels = tuple(coding.labels[int(code)] for code in str(node["threshold"]).split("||"))
            splits.append(Split(coding.column, yes, no, labels=labels))
        else:
            edges = (-ANY_NUMBER, *coding.edges, ANY_NUMBER)
            threshold = edges[min(max(floor(node["threshold"]) + 1, 0), len(edges) - 1)]
            splits.append(Split(coding.column, yes, no, threshold, (), node["default_left"]))
    return Tree(tuple(splits), tuple(leaves), output)
