"""A fitted function of some columns: a sum of lookup tables and small trees. Needs only NumPy."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any
from weakref import WeakKeyDictionary, ref

import numpy as np

from armor.kernel.arrays import Floats
from armor.policies.coding import Coding
from armor.policies.tree import Split, is_tree, leaf_of
from armor.tables.columns import Column, Rows

MOST_SPLITS = 8  # in a tree, so that a row's answers to all of them fit in a byte

# The candidates of one search share an ensemble, and each is asked about the same columns.
_PREDICTED: WeakKeyDictionary[Column, WeakKeyDictionary[Ensemble, Any]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Term:
    """The product of `tables[i][code]` over its inputs. An unseen value makes it 0."""

    inputs: tuple[int, ...]  # places among the ensemble's codings
    tables: tuple[Floats, ...]  # each is codes × outputs

    @cached_property
    def padded(self) -> list[Floats]:
        return [np.pad(table, ((0, 1), (0, 0))) for table in self.tables]

    def values(self, codes: Any) -> Floats:
        """`codes` has an array, or one code, for each of the ensemble's codings."""
        pairs = zip(self.inputs, self.padded, strict=True)
        return reduce(np.multiply, (table.take(codes[place], axis=0) for place, table in pairs))


@dataclass(frozen=True, eq=False)
class Tree:
    """Adds the value of a row's leaf to one output."""

    splits: tuple[Split, ...]
    leaves: tuple[float, ...]
    output: int

    def values(self, rows: Rows) -> Floats:
        answers = np.zeros(rows.size, dtype=np.uint8)
        for split in reversed(self.splits):
            answers += answers
            answers += split.holds(rows).view(np.uint8)
        return self._by_answers.take(answers)

    @cached_property
    def _by_answers(self) -> Floats:
        answers = np.arange(2 ** len(self.splits))
        node = np.full(len(answers), 0 if self.splits else ~0)
        for place, split in enumerate(self.splits):
            child = np.where(answers >> place & 1, split.yes, split.no)
            node = np.where(node == place, child, node)
        return np.array(self.leaves)[~node]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """`codings` cover every column that is read, whether by a term or by a tree."""

    intercept: Floats  # by output
    codings: tuple[Coding, ...] = ()
    terms: tuple[Term, ...] = ()
    trees: tuple[Tree, ...] = ()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(coding.column for coding in self.codings))

    def predict(self, rows: Rows) -> Floats:
        """Rows × outputs. The result may be shared, so it is read-only."""
        if not self.columns:
            return np.broadcast_to(self.intercept, (rows.size, len(self.intercept)))
        asked = [ref(rows.columns[name]) for name in self.columns]
        latest = _PREDICTED.setdefault(rows.columns[self.columns[0]], WeakKeyDictionary())
        if self in latest and latest[self][0] == asked:
            return latest[self][1]
        total = np.tile(self.intercept, (rows.size, 1))
        codes = {place: self.codings[place].codes(rows) for place in self._inputs}
        for term in self.terms:
            total += term.values(codes)
        for output in {tree.output for tree in self.trees}:
            total[:, output] += sum(t.values(rows) for t in self.trees if t.output == output)
        total.flags.writeable = False
        latest[self] = asked, total
        return total

    def predict_row(self, row: Mapping[str, Any]) -> Floats:
        codes = [coding.code(row[coding.column]) for coding in self.codings]
        total = self.intercept.copy()
        for term in self.terms:
            total += term.values(codes)
        for tree in self.trees:
            total[tree.output] += tree.leaves[leaf_of(tree.splits, row)]
        return total

    @cached_property
    def _inputs(self) -> set[int]:
        return {place for term in self.terms for place in term.inputs}

    def is_sound(self) -> bool:
        outputs, sizes = self.intercept.size, [coding.size for coding in self.codings]
        numbers = [self.intercept, *(table for term in self.terms for table in term.tables)]
        return (
            self.intercept.ndim == 1
            and all(np.isfinite(part).all() for part in numbers)
            and all(np.isfinite(tree.leaves).all() for tree in self.trees)
            and all(coding.is_sound() for coding in self.codings)
            and self._inputs <= set(range(len(sizes)))
            and all(
                term.inputs
                and [table.shape for table in term.tables]
                == [(sizes[place], outputs) for place in term.inputs]
                for term in self.terms
            )
            and all(
                is_tree(tree.splits)
                and len(tree.leaves) - 1 == len(tree.splits) <= MOST_SPLITS
                and 0 <= tree.output < outputs
                and all(split.column in self.columns for split in tree.splits)
                for tree in self.trees
            )
        )
