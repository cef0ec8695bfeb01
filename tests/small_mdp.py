"""A two-state world small enough to list every episode, and logs made of chosen episodes."""

import numpy as np

import armor
from armor.domains.domain import Domain, Outcomes, numbered_actions, numbered_states
from armor.models.counts import END

MOVES = np.array([[[0.6, 0.3, 0.1], [0.1, 0.5, 0.4]], [[0.3, 0.3, 0.4], [0.2, 0.7, 0.1]]])
REWARD = np.array([[1, 0], [0.5, 2]])
LOGGER = np.array([[0.5, 0.5], [0.6, 0.4]])
TARGET = np.array([[0.2, 0.8], [0.1, 0.9]])
GAMMA, HORIZON, VALUE = 0.9, 3, 1.6168358

WORLD = Domain(
    name="small",
    outcomes=Outcomes.listed(
        [
            (2 * state + action, MOVES[state, action, place], following, REWARD[state, action])
            for state, action in np.ndindex(2, 2)
            for place, following in enumerate((0, 1, END))
        ]
    ),
    start=np.array([1.0, 0]),
    observed=numbered_states(2),
    actions=numbered_actions(2),
    logging=LOGGER,
    gamma=GAMMA,
    horizon=HORIZON,
    reward_range=(0, 2),
)
POLICY = WORLD.policy(TARGET)
FOUR = [[(0, 1), (1, 1), (1, 0)], [(0, 0), (0, 1)], [(0, 0)], [(0, 1), (1, 1), (1, 1)]]


def every_episode(state=0, steps=HORIZON):
    """Each possible list of (state, action), with the logger's chance of it."""
    for action in range(2):
        chance = LOGGER[state, action]
        yield [(state, action)], chance * (1 if steps == 1 else MOVES[state, action, 2])
        for following in range(2 if steps > 1 else 0):
            for rest, later in every_episode(following, steps - 1):
                yield [(state, action), *rest], chance * MOVES[state, action, following] * later


def columns_of(episodes):
    state, action = np.concatenate(episodes).T
    return {
        "episode": np.repeat(np.arange(len(episodes)), list(map(len, episodes))),
        "state": state,
        "action": action,
        "reward": REWARD[state, action],
        "propensity": LOGGER[state, action],
    }


def log_of(episodes):
    return armor.read_log(columns_of(episodes))


def simulated_columns(domain, episodes, seed=0, **options):
    log = domain.simulate(episodes, seed, **options)
    return {name: log.numbers(name) for name in log.source.names}
