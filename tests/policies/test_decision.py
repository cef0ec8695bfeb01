import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chisquare

from armor import InputError
from armor.policies.base import Policy
from armor.policies.layered import laid_over
from armor.policies.table import everywhere
from tests.policies.examples import BASELINE, EACH_ROW, LINEAR, POLICIES, ROWS, TABLE, TREE


@pytest.mark.parametrize("policy", POLICIES.values(), ids=POLICIES)
def test_one_row_gets_what_a_batch_gets(policy):
    decisions = [policy.decide(row) for row in EACH_ROW]
    one_by_one = [list(decision.probabilities.values()) for decision in decisions]
    assert_allclose(one_by_one, policy.probabilities(ROWS), atol=1e-12)
    assert all(decision.probabilities[decision.action] > 0 for decision in decisions)
    for row in EACH_ROW:
        assert_allclose(policy.own_row(row), Policy.own_row(policy, row))


def test_actions_are_drawn_with_the_propensity_given():
    rng = np.random.default_rng(0)
    decisions = [TABLE.decide({"region": 7.0, "age": "41.50"}, rng) for _ in range(3000)]
    counts = Counter((decision.action, decision.propensity) for decision in decisions)
    drawn = [counts["none", 0.1], counts["o'clock", 0.2], counts[10, 0.7]]
    assert chisquare(drawn, [300, 600, 2100]).pvalue > 1e-3


def test_draws_do_not_repeat_when_a_service_seeds_its_own_generators():
    def first_action():
        random.seed(0)
        return BASELINE.decide({}).action

    assert len({first_action() for _ in range(200)}) == 3


def test_an_unseen_state_gets_the_fallback_or_a_refusal():
    row = pd.Series({"region": "unseen", "age": 30})
    assert TABLE.decide(row).probabilities == {"none": 0.5, "o'clock": 0.3, 10: 0.2}
    with pytest.raises(InputError, match="region = unseen, age = 30"):
        replace(TABLE, fallback=None).decide(row)


def test_a_row_that_cannot_be_read_is_refused():
    with pytest.raises(InputError, match=r"'age'.*Did you mean 'Age'"):
        TABLE.decide({"region": "north", "Age": 30})
    with pytest.raises(InputError, match=r"'age'.*found text"):
        LINEAR.decide({"region": "north", "age": "old"})


def test_a_policy_that_may_defer_needs_the_running_systems_probability():
    row = {"region": "north", "age": 30}
    decision = TREE.decide(row)
    assert decision.propensity is None
    assert decision.deferred == (decision.action == "(defer)")
    assert decision.propensity_with("o'clock", 0.3) == pytest.approx(0.4 + 0.6 * 0.3)
    assert decision.propensity_with("none", 0.5) == pytest.approx(0.6 * 0.5)
    whole = laid_over(TREE, BASELINE).decide(row).probabilities
    assert whole == pytest.approx({"o'clock": 0.58, "none": 0.3, 10: 0.12})
    assert TREE.decide({"region": "north", "age": 60}).propensity == 1


def test_an_action_spelled_another_way_in_the_fallback_is_the_same_action():
    policy = everywhere(["dose"], {("1.0",): 0.5}, fallback=everywhere(["dose"], {("1",): 1}))
    assert policy.probabilities({}).tolist() == [[1]]
    assert policy.decide({}).propensity == 1
