"""The default search on features: ever bolder use of the fitted advantages."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from armor.estimators.weights import step_ratios
from armor.kernel.arrays import Floats
from armor.models.basis import Basis
from armor.models.forecast import one_step_residuals
from armor.models.lstd import Equations, SingularError
from armor.models.propensities import with_propensities
from armor.policies.base import Policy
from armor.policies.boosted import BoostedPolicy, leading, tilted
from armor.policies.tree import TreePolicy, asked_of
from armor.search import tuning
from armor.search.advantages import Advantages
from armor.search.leaves import grow, merged
from armor.search.path import waypoints
from armor.search.task import Proposal, Task

_GREEDY = 1e9  # times the boldness that moves a typical state about all the way


def boosted(task: Task) -> list[Proposal]:
    """The ensemble's candidates, or a small tree's if that loses almost nothing."""
    if task.markov and task.log.steps > task.log.episodes and not task.is_tabular:
        advantages = _iterated(task)
    else:
        advantages = Advantages.of(task)
    full, (simple, strength) = _ensemble_path(advantages), _tree_path(advantages)
    if not (full[0] and simple):
        return full[0]
    keeps = (simple[-1].expected_gain or 0) / (full[0][-1].expected_gain or np.inf)
    # Over several steps the test may pass only mild candidates, so those must be as good too.
    mild = task.log.steps == task.log.episodes or strength >= tuning.TREE_KEEPS**3 * full[1]
    return simple if keeps >= tuning.TREE_KEEPS and mild else full[0]


def tree(task: Task) -> list[Proposal]:
    """A small tree that imitates the ensemble, however much that loses."""
    return _tree_path(Advantages.of(task))[0]


def _iterated(task: Task) -> Advantages:
    """One round of policy iteration: advantages over the values of a policy part way along.

    A test that assumes Markov states can pass bold policies, which the logger's values mislead.
    """
    log, gamma = task.log, task.question.gamma
    first = Advantages.of(task, task.forecast.residuals(log))
    path = _ensemble_path(first)[0]
    if not path or log.episodes < tuning.FEWEST_ITERATED:
        return first
    aim = tuning.PART_WAY * (path[-1].expected_gain or 0)
    policy = min(path, key=lambda proposal: abs((proposal.expected_gain or 0) - aim)).policy
    functions, _ = Basis.of(log, task.forecast, [first.model]).functions(log)
    known = with_propensities(log, task.question.seed)
    for ratio in step_ratios(known, policy), np.ones(log.steps):
        with suppress(SingularError):
            equations = Equations.of(log, gamma, functions, ratio, ratio * log.reward)
            if (solution := equations.solve(functions.shape[1])).is_supported:
                return Advantages.of(task, one_step_residuals(log, gamma, solution.values))
    return first


def _ensemble_path(advantages: Advantages) -> tuple[list[Proposal], float]:
    task, values, baseline = advantages.task, advantages.values, advantages.baseline
    shares = None if advantages.reweighs else np.maximum(baseline.mean(axis=1), 1e-3)

    def table(boldness: float) -> Floats:
        if shares is None:
            return tilted(boldness * values, baseline)
        return leading(boldness * values, advantages.open * shares[:, None])

    def policy(boldness: float) -> Policy:
        return BoostedPolicy(
            action_columns=task.log.action_columns,
            own_keys=advantages.keys,
            own_columns=advantages.model.columns,
            model=advantages.model,
            weights=boldness * advantages.contrasts,
            shares=shares,
            fallback=task.baseline,
            available=task.log.available,
        )

    return _path(advantages, table, policy)


def _tree_path(advantages: Advantages) -> tuple[list[Proposal], float]:
    """In each leaf, the action that gains most over the baseline there."""
    task, known = advantages.task, advantages.model.codings
    coded = advantages.coded.only(known)
    gains = np.where(advantages.logger > 0, advantages.gains, -np.abs(advantages.gains).max())
    gains = np.where(advantages.baseline < 1, gains * advantages.open, 0)
    splits, leaf = grow(coded, gains, tuning.MOST_LEAVES, deciding=True)
    means = np.array([np.bincount(leaf, each) for each in gains]).T / np.bincount(leaf)[:, None]
    best = np.maximum(means, 0) * np.eye(len(advantages.keys))[means.argmax(axis=1)]

    def table(boldness: float) -> Floats:
        return np.minimum(boldness * best, 1).T[:, leaf] * advantages.open

    def policy(boldness: float) -> Policy:
        own_splits, own = merged(splits, np.minimum(boldness * best, 1))
        return TreePolicy(
            action_columns=task.log.action_columns,
            own_keys=advantages.keys,
            own_columns=tuple(dict.fromkeys(split.column for split in own_splits)),
            splits=own_splits,
            table=own,
            known=asked_of(known, own_splits),
            fallback=task.baseline,
            available=task.log.available,
        )

    return _path(advantages, table, policy)


def _path(
    advantages: Advantages, table: Callable[[float], Floats], policy: Callable[[float], Policy]
) -> tuple[list[Proposal], float]:
    """Proposals that end with the greedy one, and the mildest's gain over its root distance."""
    if not (spread := float(np.abs(advantages.gains).mean())) > 0:
        return [], 0.0
    slight = 1e-3 / spread
    distance = advantages.distance(table(slight))

    def solve(boldness: float) -> tuple[Floats, float]:
        chances = table(boldness)
        return chances, advantages.gain(chances)

    found = [(b, gain) for b, (_, gain) in waypoints(advantages, solve, distance / slight**2)]
    if not found:
        return [], 0.0
    if len(found) != advantages.task.most_proposals:
        most = solve(_GREEDY / spread)[1]
        milder = [each for each in found if each[1] * tuning.WORTH_A_CANDIDATE < most]
        found = [*milder, (_GREEDY / spread, most)] if most >= found[-1][1] * 0.999 else found
    strength = solve(slight)[1] / distance**0.5
    return [Proposal(policy(boldness), gain) for boldness, gain in found], strength
