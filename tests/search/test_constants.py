import numpy as np
import pytest

import armor
from armor.logs.question import Question
from armor.search.constants import constants
from armor.search.task import Task


@pytest.mark.parametrize(("actions", "tested"), [(20, 20), (10_000, 0)])
def test_an_action_met_once_is_no_likelier_than_its_propensity(actions, tested):
    taken = np.arange(20)
    log = armor.read_log(
        {"action": taken, "reward": taken % 2, "propensity": np.linspace(1, 0.99, 20) / actions}
    )
    task = Task(log, log.logger, Question(return_range=(0, 1)), 2000)
    assert len(constants(task)) == tested
