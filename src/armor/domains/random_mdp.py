"""Random sparse MDPs with one goal."""

from dataclasses import replace

import numpy as np

from armor.domains.domain import Domain, Outcomes, numbered_actions, numbered_states
from armor.models.counts import END
from armor.models.mdp import greedy


def random_mdp(
    seed: int = 0,
    *,
    states: int = 50,
    actions: int = 4,
    successors: int = 4,
    gamma: float = 0.95,
    optimal_share: float = 0.5,
    goal: int = -1,
) -> Domain:
    """Each pair leads to a few random states. Entering the goal pays 1 and ends the episode.

    Episodes start in state 0. The logger takes the optimal action with `optimal_share`, and
    otherwise a uniform one.
    """
    rng = np.random.default_rng(seed)
    pairs = states * actions
    targets = np.concatenate([rng.choice(states, successors, replace=False) for _ in range(pairs)])
    reached = targets == goal % states
    uniform = np.full((states, actions), 1 / actions)
    domain = Domain(
        name="random-mdp",
        outcomes=Outcomes(
            pair=np.repeat(np.arange(pairs), successors),
            probability=rng.dirichlet(np.ones(successors), pairs).ravel(),
            next_state=np.where(reached, END, targets),
            reward=reached.astype(np.float64),
        ),
        start=np.eye(1, states)[0],
        observed=numbered_states(states),
        actions=numbered_actions(actions),
        logging=uniform,
        gamma=gamma,
        return_range=(0, 1),
    )
    optimal = greedy(domain.mdp.optimal_q())
    return replace(domain, logging=optimal_share * optimal + (1 - optimal_share) * uniform)
