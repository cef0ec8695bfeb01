"""In one step: the best action in each state once actions cost more, from one fit of advantages."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.policies.base import Policy
from armor.policies.boosted import BoostedPolicy
from armor.search.advantages import Advantages
from armor.search.task import Task
from armor.search.tilt import advantages as cell_advantages
from armor.search.tree import state_cells
from armor.tables.labels import Key

_BOLDNESS = 1e9  # over the advantages' size


@dataclass(frozen=True, eq=False)
class Greedy:
    keys: tuple[Key, ...]
    policy: Callable[[Floats], Policy]  # from each key's further cost
    sample: Log
    gains: Floats  # the sample's steps × keys, over the baseline

    def gain(self, policy: Policy) -> float:
        choices = self.sample.choices(policy)
        return float(np.sum(choices.over(self.keys)[choices.cell] * self.gains)) / self.sample.steps


def greedy_for(search: str, task: Task) -> Greedy | None:
    """None for a search that acts on no advantages of its own."""
    if search == "tilt":
        return _on_cells(task)
    return _on_features(task) if search == "boosted" else None


def _on_cells(task: Task) -> Greedy:
    cells = state_cells(task)
    values, actions = cell_advantages(cells), task.log.actions
    tried = (cells.logger > 0) & [key in task.known_actions for key in actions]

    def policy(costs: Floats) -> Policy:
        best = np.where(tried, values - costs, -np.inf).argmax(axis=1)
        return cells.policy(np.eye(len(actions))[best])

    gains = values - np.sum(cells.baseline * values, axis=1, keepdims=True)
    return Greedy(actions, policy, task.log, gains[cells.index])


def _on_features(task: Task) -> Greedy:
    fitted = Advantages.of(task)
    model, contrasts = fitted.model, fitted.contrasts
    shares = None if fitted.reweighs else np.maximum(fitted.baseline.mean(axis=1), 1e-3)
    size = float(np.abs(fitted.values).mean())

    def policy(costs: Floats) -> Policy:
        # The contrasts span the keys' values but for a constant, which changes no choice.
        shift = np.linalg.solve(np.vstack([contrasts, np.ones(len(costs))]).T, costs)[:-1]
        return BoostedPolicy(
            action_columns=task.log.action_columns,
            own_keys=fitted.keys,
            own_columns=model.columns,
            model=replace(model, intercept=model.intercept - shift),
            weights=_BOLDNESS / (size or float(np.ptp(costs)) or 1) * contrasts,
            shares=shares,
            fallback=task.baseline,
            available=task.log.available,
        )

    return Greedy(fitted.keys, policy, task.log.take(fitted.steps), fitted.gains.T)
