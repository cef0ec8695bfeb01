"""The least-variance tilt: move probability towards actions whose returns were higher.

It uses whole returns, so it needs no Markov state.
"""

import numpy as np

from armor.arrays import Floats
from armor.models.shrinkage import prior_count
from armor.search.cells import Cells
from armor.search.path import proposals, walk
from armor.search.task import Proposal


def tilt(cells: Cells) -> list[Proposal]:
    advantage = advantages(cells)
    per_episode = cells.steps / cells.task.log.episodes

    def solve(boldness: float) -> tuple[Floats, float]:
        table = tilted(cells.baseline, cells.logger, boldness * advantage)
        return table, float(np.sum(per_episode * (table - cells.baseline) * advantage))

    distance_at_one = float(np.sum(per_episode * cells.logger * advantage**2))
    return proposals(cells, walk(cells, solve, distance_at_one))


def advantages(cells: Cells) -> Floats:
    """Each action's effect everywhere plus its effect in each cell, both shrunk."""
    log, surplus = cells.task.log, cells.task.surplus
    surplus = surplus - (cells.total(surplus).sum(axis=1) / cells.steps[:, 0])[cells.index]
    if log.propensity is not None:
        # Within a cell the logger may favour an action where it does well anyway.
        surplus = surplus * np.minimum(cells.logger.ravel()[cells.pair] / log.propensity, 20)
    variance, sums = float(np.mean(surplus**2)), cells.total(surplus)
    visits, overall = cells.visits, cells.visits.sum(axis=0)
    # Centring on a mean that includes the pair's own steps hides that part of its variance.
    shared_variance = variance * (1 - overall / log.steps)
    shared = sums.sum(axis=0) / (overall + prior_count(overall, sums.sum(axis=0), shared_variance))
    sums -= visits * (shared - (visits / cells.steps) @ shared[:, None])
    own = sums / (visits + prior_count(visits, sums, variance * (1 - visits / cells.steps)))
    advantage = shared + own
    return advantage - np.sum(cells.logger * advantage, axis=1, keepdims=True)


def tilted(baseline: Floats, logger: Floats, push: Floats) -> Floats:
    """max(0, baseline + logger·(push − c)), with each row's c keeping its sum."""
    active = logger > 0
    mass = np.sum(baseline * active, axis=1, keepdims=True)
    unshifted = baseline + logger * push
    while True:
        weight = np.maximum(np.sum(logger * active, axis=1, keepdims=True), 1e-300)
        shift = (np.sum(unshifted * active, axis=1, keepdims=True) - mass) / weight
        table = unshifted - logger * shift
        if not np.any(active & (table < 0)):
            table *= active
            table *= mass / np.maximum(table.sum(axis=1, keepdims=True), 1e-300)  # against rounding
            return np.where(logger > 0, table, baseline)
        active &= table >= 0
