import numpy as np
import pytest

import armor
from armor.estimators.weights import step_ratios
from armor.inference.finding import Candidate
from armor.logs.policy import as_policy
from armor.logs.question import Question
from armor.search.mixtures import mixture, mixtures
from armor.search.task import Task


def coin_flips(length, episodes=500):
    action = np.random.default_rng(0).integers(2, size=length * episodes)
    rows = {"episode": np.arange(len(action)) // length, "action": action, "reward": action}
    return armor.read_log({**rows, "propensity": np.full(len(action), 0.5)})


def names(log, spec, test_episodes=2000):
    task = Task(log, log.logger, Question(), test_episodes)
    return [each.name for each in mixtures(Candidate("mine", as_policy(log, spec)), task)]


@pytest.mark.parametrize(("baseline", "old"), [("logged", [1, 1]), ("always:0", [2, 0])])
def test_a_mixtures_ratio_is_the_mixture_of_ratios(baseline, old):
    log = coin_flips(3)
    mixed = mixture(as_policy(log, "always:1"), as_policy(log, baseline), 0.3)
    assert step_ratios(log, mixed) == pytest.approx(
        (0.3 * np.array([0, 2]) + 0.7 * np.array(old))[log.action]
    )


def test_only_a_candidate_that_is_too_far_is_mixed():
    assert names(coin_flips(1), "always:1", 10) == names(coin_flips(2), "always:1") == ["mine"]
    assert names(coin_flips(6), "always:1", 10**6) == ["mine"]
    path = names(coin_flips(20), "always:1")
    assert path[0] == "mine in 15% of decisions, and the baseline in the rest"
    assert path[-1] == "mine"


def test_a_continuous_candidate_gets_noise_only_if_it_has_none():
    dose = np.random.default_rng(0).uniform(0, 10, 5000)
    rows = {"action": dose, "reward": dose, "propensity": np.full(5000, 0.1)}
    log = armor.read_log(rows, continuous=True)
    assert names(log, "normal:3:1") == ["mine"]
    assert names(log, "always:3")[::4] == [f"mine, give or take up to {size}" for size in (3, 0.4)]
