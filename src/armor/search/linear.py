"""Linear softmax policies: a fit of the baseline, pushed along a ridge fit of the advantages."""

import numpy as np

from armor.models.coded import Coded
from armor.models.shrinkage import prior_count
from armor.policies.linear import LinearPolicy, design_matrix, features_of
from armor.search import tuning
from armor.search.advantages import PseudoOutcomes
from armor.search.task import Proposal, Task

_LEAST_PROBABILITY = 1e-3
_MOST_VALUES = 4_000_000  # in a matrix; beyond it, steps are thinned evenly


def linear(task: Task) -> list[Proposal]:
    pseudo, log = PseudoOutcomes.of(task), task.log
    features = features_of(pseudo.rows)
    used = np.arange(0, pseudo.rows.size, 1 + pseudo.rows.size * len(features) // _MOST_VALUES)
    rows, targets = pseudo.rows.take(used), pseudo.targets[used]
    if not targets.any():
        return []
    design = design_matrix(features, rows)
    sizes, axes = np.linalg.eigh(design.T @ design)
    sizes = np.where(sizes > 1e-9 * sizes.max(), sizes, 0)[:, None]

    sums = axes.T @ design.T @ targets
    prior = prior_count(np.broadcast_to(sizes, sums.shape), sums, float(np.mean(targets**2)))
    slopes = axes @ (sums / (sizes + prior)) @ pseudo.contrasts
    advantage = design @ slopes
    steps_per_episode = log.steps / log.episodes
    spread = np.sqrt(steps_per_episode * np.mean(advantage**2 @ pseudo.shares))
    if not spread > 0:
        return []

    baseline = pseudo.baseline(used)
    logits = np.log(np.maximum(baseline, _LEAST_PROBABILITY))
    clone = axes @ (axes.T @ design.T @ logits / (sizes + 1e-3))

    labelled = {feature.column for feature in features if feature.label}
    known = tuple(c for c in Coded.of(pseudo.rows).codings if c.labels and c.column in labelled)
    proposals = []
    for push in tuning.LINEAR_PUSHES[: task.most_proposals]:
        policy = LinearPolicy(
            action_columns=log.action_columns,
            own_keys=pseudo.keys,
            own_columns=tuple(dict.fromkeys(feature.column for feature in features)),
            features=features,
            weights=clone + push / spread * slopes,
            known=known,
            fallback=task.baseline,
            available=log.available,
        )
        change = policy.own_choices(rows)[1] - baseline
        gain = steps_per_episode * float(np.sum(change * advantage)) / len(design)
        proposals.append(Proposal(policy, gain))
    return proposals
