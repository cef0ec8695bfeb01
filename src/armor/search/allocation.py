"""The logging policy under which two policies are told apart soonest, in one step.

The default test's score has the variance Σ (π − π₀)²·σ²/b over states and actions, where σ is the
root mean square residual about its forecast. That is least at b ∝ |π − π₀|·σ.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from armor.inference.power import Precision, predicted_margin
from armor.kernel.arrays import Floats, Ints, pair_up
from armor.logs.log import Log
from armor.models.encoding import has_table_states
from armor.models.shrinkage import shrunk_means
from armor.policies.base import Policy, availability
from armor.policies.table import TablePolicy, everywhere
from armor.search.mixtures import mixture

_PRIOR_STEPS = 200  # a variance from fewer leans on the wider one, since outcomes may be rare
_SHARES = np.arange(1, 20) / 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Contrast:
    """Two policies, and the returns on a scale of 0 to 1. Tables are cells × actions."""

    share: Floats  # of the episodes, by cell
    forecast: Floats  # by cell
    candidate: Floats
    baseline: Floats
    residual: Floats  # the mean, about the forecast
    square: Floats  # the residual's mean square

    def best(self, floor: Floats) -> Floats:
        """The logger of least variance."""
        need = np.abs(self.candidate - self.baseline) * np.sqrt(self.square)
        agreed = need.sum(axis=1, keepdims=True) < 1e-12
        return at_least(np.where(agreed, self.baseline, need), floor)

    def precision(self, logger: Floats, width: float, delta: float) -> Precision:
        """Of the test on one episode, in units of a return whose range is `width`."""
        excess = self.candidate - self.baseline
        ratio = excess / np.maximum(logger, 1e-100)
        second = self.share @ (ratio * excess * self.square).sum(axis=1)
        error = sqrt(max(second - self.change(self.candidate) ** 2, 0))
        moved, chance = np.abs(excess).sum(axis=1) / 2, self.forecast
        peak = max(
            np.max(chance * (ratio.max(axis=1) - moved)),
            np.max((1 - chance) * (-ratio.min(axis=1) - moved)),
        )
        margin = predicted_margin(error, 1 + 2 * peak, delta)
        return Precision.of(1, width * error, width * margin, delta)

    def change(self, policy: Floats) -> float:
        """In the mean return, from the baseline's."""
        return float(self.share @ ((policy - self.baseline) * self.residual).sum(axis=1))

    def moved(self, policy: Floats) -> float:
        """The share of decisions that are not the baseline's."""
        return float(self.share @ np.abs(policy - self.baseline).sum(axis=1) / 2)


def at_least(need: Floats, floor: Floats | float) -> Floats:
    """Rows of chances, each in proportion to its need or else at its floor."""
    free = need > 0
    while True:
        room = 1 - (floor * ~free).sum(axis=1, keepdims=True)
        total = np.maximum((need * free).sum(axis=1, keepdims=True), 1e-300)
        chances = np.where(free, need * room / total, floor)
        if not (short := chances < floor - 1e-12).any():
            return chances
        free &= ~short


@dataclass(frozen=True, eq=False)
class Allocation:
    """A contrast on a pilot log, whose cells are its states if they are few."""

    log: Log
    candidate: Policy
    baseline: Policy
    contrast: Contrast
    open: Floats  # 1 where an action is available
    columns: tuple[str, ...] | None  # those that make the cells, if they are states
    cell: Ints

    @classmethod
    def of(
        cls, log: Log, candidate: Policy, baseline: Policy, returns: Floats, forecast: Floats
    ) -> Allocation:
        """`returns` and their `forecast` are on a scale of 0 to 1."""
        new, old, actions = log.choices(candidate), log.choices(baseline), len(log.actions)
        listing, allowed = np.zeros(log.steps, np.int64), np.ones((1, actions), bool)
        if log.available:
            listing, allowed = availability(log.state, log.available, log.actions)
        read = (*candidate.columns, *baseline.columns, *filter(None, [log.available]))
        columns = tuple(dict.fromkeys(read))
        tabular = not columns or ({*columns} <= {*log.state.names} and has_table_states(log))
        if tabular:
            cell = log.state.groups(columns)[0]
        else:
            cell = pair_up(pair_up(new.cell, old.cell, len(old.table))[0], listing, len(allowed))[0]
        _, first, sizes = np.unique(cell, return_index=True, return_counts=True)
        pair, residual, shape = cell * actions + log.action, returns - forecast, (-1, actions)
        pairs, by_action = len(first) * actions, shrunk_means(log.action, residual, actions)
        within = shrunk_means(pair, residual - by_action[log.action], pairs).reshape(shape)
        # One imagined residual of 1 keeps a pilot without a success from promising certainty.
        square = (residual @ residual + 1) / (log.steps + 1)
        square = _leaning(log.action, residual**2, np.full(actions, square))
        contrast = Contrast(
            share=sizes / log.steps,
            forecast=np.clip(np.bincount(cell, forecast) / sizes, 0, 1),
            candidate=new.over(log.actions)[new.cell[first]],
            baseline=old.over(log.actions)[old.cell[first]],
            residual=by_action + within,
            square=_leaning(pair, residual**2, np.tile(square, len(first))).reshape(shape),
        )
        is_open = allowed[listing[first]].astype(np.float64)
        return cls(log, candidate, baseline, contrast, is_open, columns if tabular else None, cell)

    def logger(self, floor: float) -> tuple[Policy, Floats]:
        """The policy to run, and its table. Without a table of states, it is the best mixture."""
        log, contrast, least = self.log, self.contrast, floor * self.open
        room = 1 - least.sum(axis=1, keepdims=True)

        def mixed(share: float) -> Floats:
            return least + room * (share * contrast.candidate + (1 - share) * contrast.baseline)

        share = float(
            min(_SHARES, key=lambda s: contrast.precision(mixed(s), 1, 0.5).standard_error)
        )
        policy = mixture(self.candidate, self.baseline, share)
        if floor:
            chances = dict.fromkeys(log.actions, floor)
            policy = everywhere(
                log.action_columns, chances, fallback=policy, available=log.available
            )
        if self.columns is None:
            return policy, mixed(share)
        table = contrast.best(least)
        by_state = TablePolicy(
            action_columns=log.action_columns,
            own_keys=log.actions,
            own_columns=self.columns,
            states=log.state.groups(self.columns)[1],
            table=table,
        )
        return replace(by_state, fallback=policy if self.columns else None), table


def _leaning(group: Ints, values: Floats, prior: Floats) -> Floats:
    sums, counts = (np.bincount(group, each, len(prior)) for each in (values, None))
    return (sums + _PRIOR_STEPS * prior) / (counts + _PRIOR_STEPS)
