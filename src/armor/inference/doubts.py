"""What the log's other columns say against a gain.

The gain is the mean of e × r, where e is an episode's excess weight and r its return less a
forecast. If draws are independent and propensities true, one episode's e says nothing of
another's r, however episodes are grouped. Each doubt is raised only where it plainly does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import inf, sqrt

import numpy as np
from scipy.special import chdtrc

from armor.kernel.arrays import Floats, Ints, mix
from armor.logs.log import Log
from armor.logs.randomisation import is_declared_independent
from armor.logs.witnesses import Witness, witnesses

_MOST_EPISODES = 100_000
_PLAINLY = 2.8  # standard errors
_PLAINLY_CLUSTERED = 0.02  # a p-value
_STICKY = 0.3  # the correlation of excess weights within groups that may have shared a draw
_CONFOUNDED = 0.5  # beyond this correlation, a group's base rate cannot be told from the effect
_FEWEST_GROUPS = 5
_COARSENESS = 1.25  # a grouping shows only part of what varies within it


@dataclass(frozen=True)
class Doubt:
    why: str  # what may have flattered the gain, and the cure
    shift: float = 0.0  # by how much
    variance: float = 0.0  # of the gain less that shift, beyond that of independent episodes
    freedom: float = inf  # the degrees of freedom of that variance


def doubts_of(log: Log, terms: Callable[[Log], tuple[Floats, Floats]]) -> list[Doubt]:
    """`terms` gives each episode's e and r."""
    episodes = np.flatnonzero(mix(log.unit_id) <= 2.0**64 * _MOST_EPISODES / log.episodes)
    if len(episodes) < 20:
        return []
    excess, residual = terms(log if len(episodes) == log.episodes else log.take(episodes))
    if min(np.ptp(excess), np.ptp(residual)) == 0:
        return []
    unit = np.unique(log.unit_id[episodes], return_inverse=True)[1]
    found = list(_lost_rows(log, unit, excess, residual))
    excess, residual = excess - excess.mean(), residual - residual.mean()
    score, action = excess * residual, log.action[log.offsets[episodes]]
    score -= (np.bincount(action, score) / np.maximum(np.bincount(action), 1))[action]
    if log.max_cluster_size:
        found += _carried_over(Witness("cluster", unit), excess, residual)
    independent = not log.max_cluster_size and not is_declared_independent(log)
    for witness in witnesses(log, episodes):
        if witness.group.max() + 1 == len(episodes):
            continue
        sticks = _correlation(witness.group, excess)
        if witness.precedes and sticks < _CONFOUNDED:
            found += _uneven_shares(witness, excess, residual)
        if independent and witness.unit:
            found += _carried_over(witness, excess, residual)
        if independent and (witness.unit or (witness.may_share_a_draw and sticks > _STICKY)):
            found += _clustered(witness, score)
    return found


def leaked(log: Log, excess: Floats, residual: Floats) -> list[Doubt]:
    """Out of time order, a logger that learns passes test outcomes on to the training part.

    That matters as far as the policy leans on single training episodes, which shows in its mean
    weight over the whole log.
    """
    why = (
        "what a logger that learns could have passed on to the training part. Give --time and no "
        "--cluster; or, if it never changed, declare it with --logging-policy"
    )
    unit = np.unique(log.unit_id, return_inverse=True)[1]
    return [replace(each, why=why) for each in _lost_rows(log, unit, excess, residual)]


def _lost_rows(log: Log, unit: Ints, excess: Floats, residual: Floats) -> Iterator[Doubt]:
    """A sample ratio mismatch. The missing rows are taken to differ by a standard deviation."""
    assert log.propensity is not None
    if not log.one_step or not log.actions or log.weight is not None:
        return
    totals = np.bincount(unit, excess)
    if abs(totals.sum()) > _PLAINLY * sqrt(totals @ totals):
        why = (
            "actions that are taken more or less often than their propensities say. Find the "
            "missing rows, or correct the propensities"
        )
        scale = float(residual.std()) / len(excess)
        yield Doubt(why, scale * abs(totals.sum()), scale**2 * float(totals @ totals))


def _uneven_shares(witness: Witness, excess: Floats, residual: Floats) -> Iterator[Doubt]:
    group = witness.group
    terms = excess * _others(group, residual) / np.maximum(np.bincount(group) - 1, 1)[group]
    if terms.sum() > _PLAINLY * sqrt(terms @ terms):
        why = (
            f"shares and base rates that vary together by {witness.name}. Give each row the "
            "propensity that held for it"
        )
        yield Doubt(why, shift=_COARSENESS * float(terms.mean()))


def _carried_over(witness: Witness, excess: Floats, residual: Floats) -> Iterator[Doubt]:
    # Less its own action's effect, which a design balanced within units would pass off as this.
    rest = residual - excess * (excess @ residual) / (excess @ excess)
    totals = np.bincount(witness.group, excess * _others(witness.group, rest))
    if totals.sum() < -_PLAINLY * sqrt(totals @ totals) - 1e-9:
        why = (
            f"what an action takes from the same {witness.name}'s other episodes. Read all of one "
            f"{witness.name}'s rows as one episode, with --episode"
        )
        yield Doubt(why, shift=float(-totals.sum() / len(excess)))


def _clustered(witness: Witness, score: Floats) -> Iterator[Doubt]:
    """The products of scores within groups, against a χ² of the same spread."""
    group, squares = witness.group, score**2
    sizes, products = np.bincount(group), float(score @ _others(group, score))
    groups = np.count_nonzero(sizes)
    spread = 2 * float(squares @ _others(group, squares))
    if groups < _FEWEST_GROUPS or products <= 0 or spread <= 0:
        return
    freedom = 2 * (total := squares.sum()) ** 2 / spread
    if chdtrc(freedom, freedom * (1 + products / total)) < _PLAINLY_CLUSTERED:
        why = (
            f"what episodes with one {witness.name} have in common. Name their unit with "
            "--cluster; or, if they are independent, say --cluster ''"
        )
        variance = (products + total) * groups / (groups - 2) - total
        effective = sizes.sum() ** 2 / (sizes @ sizes)
        yield Doubt(why, variance=variance / len(score) ** 2, freedom=max(effective - 2, 2))


def _others(group: Ints, values: Floats) -> Floats:
    """For each episode, the sum over the rest of its group."""
    return np.bincount(group, values)[group] - values


def _correlation(group: Ints, values: Floats) -> float:
    others = (np.bincount(group) - 1)[group]
    products = values @ (_others(group, values) / np.maximum(others, 1))
    return float(products / (np.sum(values[others > 0] ** 2) + 1e-300))
