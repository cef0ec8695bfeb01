from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import armor
from armor.policies.amendment import amendment, needs_proposal
from armor.policies.layered import laid_over
from armor.policies.scope import Condition, scoped
from armor.policies.table import everywhere, running_system
from armor.tables.labels import label_of
from tests.policies.examples import AMENDMENT, BASELINE, EACH_ROW, KEYS, OFFER, ROWS, TABLE

NAMES = [key[0] for key in KEYS]


def plain(rule, row, proposed):
    """The chance of each action, straight from the definition."""
    state = rule.index.find((label_of(row["region"]),))
    chances = dict.fromkeys([*NAMES, proposed], 0.0)
    if state < 0 or proposed not in NAMES:
        return chances | {proposed: 1.0}
    change = 1 - rule.keep[state, NAMES.index(proposed)]
    chances[proposed] += 1 - change
    for name, chance in zip(NAMES, rule.instead[state], strict=True):
        is_open = not (rule.available and row["stock"]) or name in row["stock"]
        chances[name if is_open else proposed] += change * chance
    return chances


@pytest.mark.parametrize(("proposed", "available"), [*product([*NAMES, "new"], [None, "stock"])])
def test_it_follows_its_definition(proposed, available):
    rule = replace(AMENDMENT, available=available)
    together = rule.probabilities(ROWS, proposed=[proposed] * len(EACH_ROW))
    for row, chances in zip(EACH_ROW, together, strict=True):
        expected, decision = plain(rule, row, proposed), rule.decide(row, proposed=proposed)
        assert {str(k): p for k, p in decision.probabilities.items()} == pytest.approx(expected)
        assert decision.propensity == pytest.approx(expected[str(decision.action)])
        assert_allclose(chances, [*map(expected.get, NAMES), expected.get("new", 0)], atol=1e-12)


def test_over_a_known_system_it_gives_the_marginal_chances():
    each = [AMENDMENT.probabilities(ROWS, proposed=[name] * len(EACH_ROW)) for name in NAMES]
    expected = np.einsum("rx,xra->ra", TABLE.probabilities(ROWS), each)[:, :3]
    policy = laid_over(AMENDMENT, TABLE)
    assert (needs_proposal(AMENDMENT), needs_proposal(policy)) == (True, False)
    assert_allclose(policy.probabilities(ROWS), expected, atol=1e-12)
    assert_allclose([policy.row_probabilities(row) for row in EACH_ROW], expected, atol=1e-12)


def test_an_amendment_of_an_amendment_applies_both_in_turn():
    twice = laid_over(AMENDMENT, AMENDMENT)
    for row, proposed in product(EACH_ROW[::12], NAMES):
        first = plain(AMENDMENT, row, proposed)
        expected = [sum(first[x] * plain(AMENDMENT, row, x)[y] for x in NAMES) for y in NAMES]
        chances = twice.decide(row, proposed=proposed).probabilities
        assert list(chances.values()) == pytest.approx(expected)


def test_it_amends_the_system_from_within_a_scope_and_behind_a_floor():
    adults = Condition(text="age>=35", column="age", relation=">=", limit=35)
    floored = everywhere(OFFER, {KEYS[0]: 0.1}, fallback=AMENDMENT)
    policy = scoped(floored, running_system(OFFER), [adults])
    each = [policy.probabilities(ROWS, proposed=[name] * len(EACH_ROW)) for name in NAMES]
    expected = np.tensordot(BASELINE.table[0], each, 1)[:, :3]
    assert_allclose(laid_over(policy, BASELINE).probabilities(ROWS), expected, atol=1e-12)


def test_it_refuses_to_act_without_a_proposal():
    for act in (
        lambda: AMENDMENT.decide(EACH_ROW[0]),
        lambda: AMENDMENT.probabilities(ROWS),
        lambda: armor.apply(AMENDMENT, ROWS),
    ):
        with pytest.raises(armor.InputError, match="must be told"):
            act()
    with pytest.raises(armor.InputError, match="proposed action is"):
        AMENDMENT.decide(EACH_ROW[0], proposed=float("nan"))


def test_actions_of_several_columns():
    rule = amendment(
        action_columns=["fluid", "drug"],
        actions=[("0", "a"), ("1", "b")],
        state_columns=[],
        states=[()],
        keep=np.array([[0.0, 1.0]]),
        instead=np.array([[0.0, 1.0]]),
    )
    assert rule.decide({}, proposed=(0, "a")).action == (1, "b")
    assert rule.decide({}, proposed=(2, "c")).action == (2, "c")
    assert list(rule.act({"x": [1, 2]}, proposed=[(0, "a"), (2, "c")])) == [(1, "b"), (2, "c")]


def test_a_holdout_keeps_the_proposal():
    holdout, row = armor.Holdout(AMENDMENT, 0.2), {"region": "north"}
    for episode in range(40):
        decision = holdout.decide(row, episode=episode, proposed="none")
        assert decision.action == "none" or not decision.held_out
        assert decision.probabilities == pytest.approx({"none": 0.4, "o'clock": 0.6, 10: 0})
        assert decision.next_held_out_chance == pytest.approx(0.5 * (decision.action == "none"))
