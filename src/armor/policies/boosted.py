"""Policies that act on an ensemble's score for each action."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from armor.kernel.arrays import Floats, Ints
from armor.policies.base import Policy, allowed_by, availability
from armor.policies.coding import Coding, any_unseen, has_unseen
from armor.policies.ensemble import Ensemble
from armor.tables.columns import Rows
from armor.tables.labels import label_of


@dataclass(frozen=True, kw_only=True, eq=False)
class BoostedPolicy(Policy):
    """Scores are `model`'s outputs times `weights`, so larger weights make a bolder policy.

    The available action with the highest score gets its lead over the available actions' mean
    score under `shares`, up to 1, and the fallback gets the rest. Without `shares`, the policy is
    the fallback's probabilities times exp(score), rescaled. An unseen value makes all
    scores 0, which leaves the row to the fallback.
    """

    model: Ensemble
    weights: Floats  # the model's outputs × own_keys
    shares: Floats | None = None  # by own key, all above 0

    @property
    def known(self) -> tuple[Coding, ...]:
        return self.model.codings

    def own_choices(self, rows: Rows) -> tuple[Ints, Floats]:
        scores = self.weights.T @ self.model.predict(rows).T
        scores[:, any_unseen(self.known, rows)] = 0
        if self.shares is None:
            assert self.fallback
            choices = self.fallback.choices(rows)
            table = tilted(scores, choices.over(self.own_keys).T[:, choices.cell])
        elif self.available:
            listing, allowed = availability(rows, self.available, self.own_keys)
            table = leading(scores, (allowed * self.shares).T[:, listing])
        else:
            table = leading(scores, self.shares[:, None])
        # Rows that are sure of the same action share a cell, which spares much work later.
        cell = (np.arange(1.0, len(table) + 1) @ (table >= 1)).astype(np.int64) - 1
        unsure = np.flatnonzero(cell < 0)
        cell[unsure] = len(table) + np.arange(len(unsure))
        return cell, np.vstack([np.eye(len(table)), table.take(unsure, axis=1).T])

    def own_row(self, row: Mapping[str, Any]) -> Floats:
        scores = self.model.predict_row(row) @ self.weights * (not has_unseen(self.known, row))
        if self.shares is None:
            assert self.fallback
            chances = np.zeros(len(self.keys))
            chances[self.fallback_places] = self.fallback.row_choices(row)
            return tilted(scores[:, None], chances[: len(scores), None])[:, 0]
        allowed = allowed_by(label_of(row[self.available]), self.own_keys) if self.available else 1
        return leading(scores[:, None], (allowed * self.shares)[:, None])[:, 0]

    def is_sound(self) -> bool:
        shares, count = self.shares, len(self.own_keys)
        return (
            super().is_sound()
            and self.model.is_sound()
            and set(self.model.columns) <= set(self.own_columns)
            and self.weights.shape == (self.model.intercept.size, count)
            and bool(np.isfinite(self.weights).all())
            and (
                self.fallback is not None
                if shares is None
                else shares.shape == (count,) and bool(np.all((shares > 0) & (shares <= 1)))
            )
        )


# These take and give actions × rows, since NumPy reduces a long axis far faster than a short one.


def tilted(scores: Floats, chances: Floats) -> Floats:
    best = np.where(chances > 0, scores, -np.inf).max(axis=0)
    odds = chances * np.exp(np.minimum(scores - best, 0))
    odds[odds < 1e-14 * odds.sum(axis=0)] = 0  # so that a row can be sure of its action
    return odds * (chances.sum(axis=0) / np.maximum(odds.sum(axis=0), 1e-300))


def leading(scores: Floats, shares: Floats) -> Floats:
    open_scores = np.where(shares > 0, scores, -1e300)
    best = open_scores.max(axis=0)
    lead = (shares * (best - open_scores)).sum(axis=0) / np.maximum(shares.sum(axis=0), 1e-300)
    table, left = np.empty_like(scores), np.minimum(lead, 1)
    for own, score in zip(table, open_scores, strict=True):
        np.multiply(left, score == best, out=own)
        left -= own  # the first of equals takes it all
    return table
