"""The least-variance tilt: move probability towards actions whose returns were higher.

It uses whole returns, so it needs no Markov state.
"""

from functools import partial

import numpy as np

from armor.kernel.arrays import Floats, Ints
from armor.logs.log import Log
from armor.models.forecast import Forecast
from armor.models.propensities import with_propensities
from armor.models.shrinkage import prior_count
from armor.search import tuning
from armor.search.cells import Cells
from armor.search.path import proposals, walk
from armor.search.task import Proposal


def tilt(cells: Cells) -> list[Proposal]:
    advantage = advantages(cells)
    per_episode = cells.steps / cells.episodes

    def solve(boldness: float) -> tuple[Floats, float]:
        table = tilted(cells.baseline, cells.logger, boldness * advantage)
        return table, float(np.sum(per_episode * (table - cells.baseline) * advantage))

    distance_at_one = float(np.sum(per_episode * cells.logger * advantage**2))
    return proposals(cells, walk(cells, solve, distance_at_one))


def advantages(cells: Cells) -> Floats:
    """Each action's effect everywhere plus its effect in each cell, both shrunk."""
    visits, overall = cells.visits, cells.visits.sum(axis=0)
    moments = cells.summed(partial(_moments, cells.task.forecast, cells.logger))
    plain, factors, sums, factor_squares, products, squares = moments
    mean = plain.sum(axis=1, keepdims=True) / cells.steps
    sums -= mean * factors
    scatter = np.sum(squares - 2 * mean * products + mean**2 * factor_squares)
    variance = max(float(scatter / overall.sum()), 0)
    # Centring on a mean that includes the pair's own steps hides that part of its variance.
    shared_variance = variance * (1 - overall / overall.sum())
    shared = sums.sum(axis=0) / (overall + prior_count(overall, sums.sum(axis=0), shared_variance))
    sums -= visits * (shared - (visits / cells.steps) @ shared[:, None])
    own = sums / (visits + prior_count(visits, sums, variance * (1 - visits / cells.steps)))
    advantage = shared + own
    return advantage - np.sum(cells.logger * advantage, axis=1, keepdims=True)


def _moments(forecast: Forecast, logger: Floats, log: Log, index: Ints) -> Floats:
    """For each pair, the sums of s, c, cs, c², c²s and c²s², with s the surplus and c a factor."""
    log = with_propensities(log, forecast.question.seed) if log.adjust else log
    pair = np.where(index < 0, logger.size, index * len(log.actions) + log.action)
    surplus, factor = forecast.surplus(log), np.ones(log.steps)
    if log.propensity is not None:
        # Within a cell the logger may favour an action where it does well anyway.
        factor = np.minimum(np.append(logger, 0)[pair] / log.propensity, tuning.LARGEST_CORRECTION)
    scaled = factor * surplus
    terms = (surplus, factor, scaled, factor**2, factor * scaled, scaled**2)
    sums = [np.bincount(pair, term, logger.size + 1)[:-1] for term in terms]
    return np.reshape(sums, (-1, *logger.shape)).astype(np.float64)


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
