"""How much of a policy's gain a hidden confounder could account for, in a model of the log.

Whenever a policy takes the logged action, the log shows what followed. Only the rest is in doubt.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from armor.inference.cell_model import CellModel
from armor.inference.sensitivity import Process
from armor.kernel.arrays import Floats, Ints
from armor.policies.base import DEFER, Policy

_NEGLIGIBLE = 1e-3
_FEWEST_EPISODES = 30


class Bias(NamedTuple):
    """The gain as the log shows it, less the gain in the worst case."""

    size: float
    error: float

    def at_most(self, delta: float) -> float:
        """Taken off a bound at the same δ, this leaves it valid however their errors correlate."""
        return self.size - NormalDist().inv_cdf(delta) * self.error


class HiddenBias:
    """The bias of one policy's gain over a rival, or of its value, as a function of Γ.

    Against a rival that is not the running system, the two act together for as long as they can,
    so that what they share cancels. After they part, each meets its own worst case.
    """

    def __init__(
        self, steps: CellModel, policy: Policy, rival: Policy | None, sign: int = 1
    ) -> None:
        self.steps, self.branches = steps, list(_branches(steps, policy, rival, sign))
        start = np.zeros(len(steps.visits) * (1 + max(each.target for each in self.branches)))
        np.add.at(start, steps.cell[steps.first], 1 / steps.first.sum())
        parts = [each.parts(place, len(start)) for place, each in enumerate(self.branches)]
        arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        self.process = Process(start=start, gamma=steps.gamma, horizon=steps.horizon, **arrays)
        self.nominal = self.process.worst(1.0)

    def at(self, strength: float) -> Bias:
        steps = self.steps
        pairs = zip(self.nominal, self.process.worst(strength), strict=True)
        size, by_start, *changes = (own - worst for own, worst in pairs)  # type: ignore[operator]
        by_branch = zip(*(np.split(each, len(self.branches)) for each in changes), strict=True)
        pull = sum(each.pull(*own) for each, own in zip(self.branches, by_branch, strict=True))
        pull = pull - (np.bincount(steps.cell, pull) / steps.visits)[steps.cell]
        pull += steps.first * (by_start[steps.cell] - size) / steps.first.sum()
        by_unit = np.bincount(self._unit, pull)
        return Bias(max(float(size), 0.0), float(np.linalg.norm(by_unit)))

    @cached_property
    def _unit(self) -> Ints:
        """Among few episodes, the steps of a Markov process stand in for them."""
        log = self.steps.log
        if log.episodes < _FEWEST_EPISODES:
            return np.arange(log.steps)
        return np.unique(log.unit_id, return_inverse=True)[1][log.episode]


class _Branch:
    """Steps × actions of chances that lead from one copy of the cells to another.

    Its groups of outcomes are the pairs, and then the whole cells. A cell stands in for actions
    that it never saw, and for those seen too seldom to show any spread.
    """

    def __init__(
        self, steps: CellModel, table: Floats, source: int, target: int, sign: int
    ) -> None:
        self.steps, self.table = steps, table
        self.source, self.target, self.sign = source, target, sign
        (pair, _, _), log = steps.pairs, steps.log
        self.kept, usable = table[np.arange(log.steps), log.action], steps.usable + 1e-9
        # A step speaks for the like ones in which another action was taken.
        odds = 1 if log.propensity is None else 1 / log.propensity - 1 + 1e-9
        weight = usable * (self.kept + _NEGLIGIBLE) * odds
        self.shares = [
            own / np.bincount(group, own)[group]
            for group, own in ((pair, weight), (steps.cell, usable))
        ]

    def parts(self, place: int, end: int) -> dict[str, Any]:
        """Its part of a `Process`'s arrays."""
        steps, cells = self.steps, len(self.steps.visits)
        (pair, cell, action), (outcome, example) = steps.pairs, steps.outcomes
        wanted = np.column_stack([np.bincount(steps.cell, each) for each in self.table.T])
        mass = wanted[cell, action] / steps.visits[cell]
        doubt = mass - np.bincount(pair, self.kept) / steps.visits[cell]
        squares = [
            np.bincount(g, each**2) for g, each in zip((pair, steps.cell), self.shares, strict=True)
        ]
        mass, doubt = mass - doubt * squares[0] ** 2, doubt * (1 - squares[0] ** 2)
        unseen = wanted.sum(axis=1) / steps.visits - np.bincount(cell, mass)
        following = steps.following[example]
        groups = np.concatenate([pair[example], len(cell) + steps.cell[example]])
        reward = np.bincount(outcome, steps.reward) / np.bincount(outcome)
        return {
            "state": self.source * cells + np.concatenate([cell, np.arange(cells)]),
            "mass": np.concatenate([mass, unseen]),
            "doubt": np.concatenate([doubt, unseen]),
            "count": 1 / np.concatenate(squares),
            "group": place * (len(cell) + cells) + groups,
            "share": np.concatenate([np.bincount(outcome, each) for each in self.shares]),
            "reward": np.tile(self.sign * reward, 2),
            "following": np.tile(np.where(following < 0, end, self.target * cells + following), 2),
        }

    def pull(self, by_mass: Floats, by_doubt: Floats, by_share: Floats) -> Floats:
        """Each step's influence, through what it shows of its pair and through its own chances."""
        steps, (pair, cell, action) = self.steps, self.steps.pairs
        shown = sum(
            share * change[steps.outcomes[0]]
            for share, change in zip(self.shares, np.split(by_share, 2), strict=True)
        )
        whole = by_mass + by_doubt
        worth = np.repeat(whole[len(cell) :, None], self.table.shape[1], axis=1)
        worth[cell, action] = whole[: len(cell)]
        chosen = np.einsum("ij,ij->i", self.table, worth[steps.cell]) - self.kept * by_doubt[pair]
        return shown + chosen / steps.visits[steps.cell]


def _branches(
    steps: CellModel, policy: Policy, rival: Policy | None, sign: int
) -> Iterator[_Branch]:
    new = steps.chances(policy)
    if rival is None or rival.keys == (DEFER,):  # whose value the log shows
        yield _Branch(steps, new, 0, 0, sign)
        return
    old = steps.chances(rival)
    shared = np.minimum(new, old)
    yield _Branch(steps, new - shared, 0, 1, sign)
    yield _Branch(steps, old - shared, 0, 2, -sign)
    if steps.horizon > 1:
        yield _Branch(steps, shared, 0, 0, 0)
        yield _Branch(steps, new, 1, 1, sign)
        yield _Branch(steps, old, 2, 2, -sign)
