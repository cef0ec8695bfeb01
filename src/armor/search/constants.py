"""Policies that always take one action. Needing no training, they face nearly the whole log."""

import numpy as np

from armor.inference.finding import Candidate
from armor.kernel.arrays import Floats, run_sums
from armor.models.encoding import has_measurements
from armor.policies.base import index_of
from armor.policies.table import everywhere
from armor.search import tuning
from armor.search.task import Task

_FEWEST_TO_COUNT = 5  # uses of an action


def delta_share(pilot: Task) -> float:
    """The share of δ that the constants take from the search."""
    on_features = has_measurements(pilot.log)
    return tuning.CONSTANTS_SHARE_ON_FEATURES if on_features else tuning.CONSTANTS_SHARE


def suffice(found: list[Candidate], task: Task) -> bool:
    """Whether a search could only repeat these, as it would with no state and one step."""
    log = task.log
    stateless = not log.state.names and log.steps == log.episodes and not task.baseline.columns
    alone = len(task.baseline.keys) == 1 and task.baseline.keys[0] in task.known_actions
    return stateless and 0 < len(task.known_actions) - alone <= len(found) <= tuning.FEW_CONSTANTS


def constants(task: Task) -> list[Candidate]:
    """Those that differ from the baseline and whose weights are not hopeless."""
    ample = tuning.AMPLE_TRAINING if has_measurements(task.log) else tuning.AMPLE_FOR_CONSTANTS
    if task.test_episodes > ample or not task.log.actions:
        return []
    log = task.log
    logger, baseline = log.choices(task.logger), log.choices(task.baseline)
    observed = np.bincount(log.action, minlength=len(log.actions)) / log.steps
    if log.propensity is not None:  # among many actions, the few that were met look too common
        most, is_rare = np.zeros(len(observed)), observed * log.steps < _FEWEST_TO_COUNT
        np.maximum.at(most, log.action, log.propensity)
        observed = np.where(is_rare, np.minimum(observed, most), observed)
    chances = logger.over(log.actions) + logger.defer[:, None] * observed
    place, candidates = index_of(log.actions).find, []

    def has_hope(chance: Floats) -> bool:
        log_weights = -run_sums(np.log(np.maximum(chance, 1e-300)), log.offsets)
        mean_square = np.mean(np.exp(np.minimum(log_weights, 100)))
        return bool(task.test_episodes / mean_square >= tuning.FEWEST_EFFECTIVE)

    for key in task.known_actions:
        chance = chances[logger.cell, place(key)]
        if not (log.available or has_hope(chance)):  # before a policy over all actions is built
            continue
        policy = everywhere(
            log.action_columns,
            {other: float(other == key) for other in task.known_actions},
            fallback=task.baseline if log.available else None,
            available=log.available,
        )
        choices = log.choices(policy)
        applies = choices.over([key])[choices.cell, 0] == 1
        is_baseline = np.all(baseline.over([key])[baseline.cell[applies], 0] == 1)
        if not is_baseline and has_hope(np.where(applies, chance, 1)):
            candidates.append(Candidate(f"always {' + '.join(key)}", policy))
    return candidates
