"""Shared by the tests of the published searches."""

from armor.domains.random_mdp import random_mdp
from armor.search import Task

WORLD = random_mdp(3, states=12, actions=3, successors=3, optimal_share=0.2)


def task_of(episodes, seed=0, world=WORLD, **more):
    log = world.simulate(episodes, seed)
    return Task(log, log.logger, world.question, **more)


def table_of(search, task):
    """The search's policy on the task's logged states, in their order."""
    proposals = search(task)
    policy = proposals[0].policy if proposals else task.baseline
    states = sorted(set(task.log.state.columns["state"].numbers))
    return policy.probabilities({"state": states})[:, [policy.keys.index(k) for k in WORLD.keys]]
