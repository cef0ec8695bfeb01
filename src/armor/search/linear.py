"""Linear softmax policies: a fit of the baseline, pushed along a ridge fit of the advantages."""

import numpy as np

from armor.models.shrinkage import prior_count
from armor.policies.linear import LinearPolicy, design_matrix
from armor.search.features import Regression
from armor.search.task import Proposal, Task

_PUSHES = (0.4, 0.8, 1.6, 4, 40)  # the spread of the added logits, over a whole episode
_LEAST_PROBABILITY = 1e-3


def linear(task: Task) -> list[Proposal]:
    regression, log = Regression.of(task), task.log
    tried = np.flatnonzero(regression.shares)
    shares, design = regression.shares[tried], design_matrix(regression.features, regression.rows)
    sizes, axes = np.linalg.eigh(design.T @ design)
    sizes = np.where(sizes > 1e-9 * sizes.max(), sizes, 0)[:, None]

    sums = axes.T @ design.T @ regression.targets[:, tried]
    prior = prior_count(np.broadcast_to(sizes, sums.shape), sums, regression.noise * (1 - shares))
    slopes = axes @ (sums / (sizes + prior)) / np.sqrt(shares)
    advantage = design @ slopes
    steps_per_episode = log.steps / log.episodes
    spread = np.sqrt(steps_per_episode * np.mean(advantage**2 @ shares))
    if not spread > 0:
        return []

    choices, keys = log.choices(task.baseline), tuple(log.actions[action] for action in tried)
    baseline = (choices.over(keys) + choices.defer[:, None] * shares)[
        choices.cell[regression.steps]
    ]
    logits = np.log(np.maximum(baseline, _LEAST_PROBABILITY))
    clone = axes @ (axes.T @ design.T @ logits / (sizes + 1e-3))

    proposals = []
    for push in _PUSHES[: task.most_rungs]:
        policy = LinearPolicy(
            action_columns=log.action_columns,
            own_keys=keys,
            own_columns=tuple(dict.fromkeys(feature.column for feature in regression.features)),
            features=regression.features,
            weights=clone + push / spread * slopes,
            fallback=task.baseline,
            available=log.available,
        )
        change = policy.own_choices(regression.rows)[1] - baseline
        gain = steps_per_episode * float(np.sum(change * advantage)) / len(design)
        proposals.append(Proposal(policy, gain))
    return proposals
