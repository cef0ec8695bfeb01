import numpy as np
import pytest

import armor
from armor.domains import named_domain
from armor.domains.domain import numbered_states
from armor.domains.fitted import fitted_domain
from armor.logs.question import Question


def fitted(log, question, logging=None):
    state, keys = log.state.groups()
    uniform = np.full((len(keys), len(log.actions)), 1 / len(log.actions))
    logging = uniform if logging is None else logging
    return fitted_domain(log, question, state, numbered_states(len(keys)), logging)


@pytest.mark.parametrize("name", ["model-win", "minus-one", "long-horizon"])
def test_a_large_log_gives_back_its_domain(name):
    world = named_domain(name)
    model = fitted(world.simulate(5000), world.question, world.logging)
    assert model.value() == pytest.approx(world.value(), rel=0.1)
    model.question.check(model.simulate(1000))


def test_an_untried_action_does_as_its_state_did():
    rows = {"state": [0, 0, 0, 1, 1], "action": list("aabaa"), "reward": [1, 3, 8, 2, 4]}
    model = fitted(armor.read_log(rows), Question())
    assert model.mdp.reward.tolist() == [[2, 8], [3, 3]]
    assert (model.start.tolist(), model.return_range) == ([0.6, 0.4], (1, 8))


def test_the_range_covers_chains_that_no_episode_showed():
    rows = {"episode": [1, 1, 2, 2], "state": [0, 1, 0, 1], "action": list("abba")}
    log = armor.read_log({**rows, "step": [0, 1, 0, 1], "reward": [1, 0, 0, 1]})
    assert fitted(log, Question(return_range=(0, 1))).return_range == (0, 2)


def test_a_log_of_one_return_is_refused():
    log = armor.read_log({"state": [0, 0], "action": ["a", "b"], "reward": [1, 1]})
    with pytest.raises(armor.InputError, match="same return"):
        fitted(log, Question())
