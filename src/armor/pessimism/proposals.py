"""Policies worth certifying. Any heuristic will do here, since the bound holds for all at once."""

import numpy as np

from armor.kernel.arrays import Bools, Floats
from armor.models.mdp import MDP
from armor.pessimism.confidence import ConfidenceSet, Recursion

_DOUBTS = (0.5, 0.25, 0.1)  # the share of each interval's width that a proposal heeds
_DARES = (0, 0.25, 1)  # the share of that width by which a proposal lowers the bar


def proposals(models: ConfidenceSet, fitted: MDP) -> list[Floats]:
    """Distinct policies, from timid to bold, that each leave the baseline somewhere."""
    found = [models.baseline]
    for policy in trades(models, fitted):
        if not any(np.array_equal(policy, other) for other in found):
            found.append(policy)
    return found[1:]


def trades(models: ConfidenceSet, fitted: MDP) -> list[Floats]:
    """One policy for each rule of trading the baseline's actions for better ones."""
    baseline, seen = models.baseline, models.experience.visits > 0
    values = models.baseline_values
    low, high = (_typical(models, q) for q in (values.low, values.high))
    centre = np.clip(fitted.backup(fitted.state_values(baseline)), low, high)
    offered, asked = _best_case(models)
    best = np.where(seen, low, -np.inf).argmax(axis=1)
    on_arrival = np.roll(values.doubt, 1, axis=0)[..., None]
    bar = high - values.shared_with(best, _typical(models, on_arrival).ravel())
    # Where the baseline leaves the data there is no estimate to be bold about.
    hope, width = np.where(seen, centre, bar), (high - low) * seen
    rules = [
        (low, bar),  # gains from every state, so no doubt about the start can block it
        *((centre + doubt * (low - centre), hope + doubt * (bar - hope)) for doubt in _DOUBTS),
        *((offered, asked - dare * width) for dare in _DARES),
    ]
    return [_shift(baseline, seen, *rule) for rule in rules]


def _best_case(models: ConfidenceSet) -> tuple[Floats, Floats]:
    """Maximise the certificate state by state: action values, and what each must beat."""
    data, seen = models.experience, models.experience.visits > 0
    recursion = Recursion(models, seen, np.zeros(len(data.keys), dtype=bool))
    offered, asked = np.empty((2, models.stages, *data.shape))

    def backup(stage: int, value: Floats, gain: Floats) -> tuple[Floats, Floats]:
        q, excess = recursion.pairs(stage, value, gain)
        offered[stage], asked[stage] = q, models.baseline_values.high[stage] + excess
        policy = _shift(models.baseline, seen, q, asked[stage])
        return q.max(axis=1), recursion.gain(stage, policy, q, excess)

    models.sweep(backup, recursion.first()[0], np.zeros(len(data.keys)))
    return _typical(models, offered), _typical(models, asked)


def _shift(baseline: Floats, seen: Bools, offered: Floats, asked: Floats) -> Floats:
    """Move to each state's best offer the probability of every action that asks less."""
    offered = np.where(seen, offered, -np.inf)
    states, best = np.arange(len(baseline)), offered.argmax(axis=1)
    moved = baseline * (asked < offered[states, best, None])
    moved[states, best] = 0
    policy = baseline - moved
    policy[states, best] += moved.sum(axis=1)
    return policy


def _typical(models: ConfidenceSet, staged: Floats) -> Floats:
    """The mean over the stages at which each state was logged."""
    presence = models.experience.presence
    share = presence / np.maximum(presence.sum(axis=0), 1)
    return np.einsum("ts,tsa->sa", share, np.nan_to_num(staged))
