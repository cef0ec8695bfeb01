from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest, ks_2samp

from armor import InputError
from armor.kernel.arrays import mix
from armor.policies.holdout import Holdout, Sides, position_of
from armor.policies.table import everywhere
from armor.tables.columns import Rows
from tests.policies.examples import BASELINE, OFFER, TREE

POLICY = everywhere(OFFER, {("none",): 0.1, ("10",): 0.9}).tested_against(BASELINE)
HOLDOUT = Holdout(POLICY, 0.2)
PINNED = [0, 1, 9, 15, 17]  # among ids 0 to 19; a new hash would move running episodes


def test_ids_are_held_out_by_a_fixed_hash():
    held = HOLDOUT.holds(range(20_000))
    assert binomtest(held.sum(), len(held), 0.2).pvalue > 1e-3
    assert np.flatnonzero(held[:20]).tolist() == PINNED
    assert (HOLDOUT.holds(f"{number}.0" for number in range(99)) == held[:99]).all()
    assert Holdout(POLICY, 0.3).holds(range(20_000))[held].all()
    split = mix(np.arange(20_000, dtype=np.uint64)) / 2.0**64
    assert ks_2samp(split[held], split[~held]).pvalue > 1e-3


def test_propensities_multiply_to_the_chance_of_the_whole_episode():
    sides = Sides.of(POLICY, BASELINE, Rows({}, 3))
    policy, baseline = sides.policy[0], sides.baseline[0]
    for actions in map(np.array, product(range(3), repeat=3)):
        before, after = sides.chances(actions, np.ones(3, bool), np.array([0, 3]), np.array([0.2]))
        held, whole = 0.2 * baseline[actions].prod(), 0.8 * policy[actions].prod()
        assert_allclose(sides.mixed(before, actions).prod(), held + whole)
        assert_allclose(after[-1], held / (held + whole))


def test_deciding_step_by_step_gives_the_same_product():
    for episode in range(50):
        chance, logged, either = None, 1.0, np.array([0.8, 0.2])
        for step in range(4):
            decision = HOLDOUT.decide({}, episode=episode, step=step, chance=chance)
            chance, logged = decision.next_held_out_chance, logged * decision.propensity
            either *= [
                p.decide({}).probabilities.get(decision.action, 0) for p in (POLICY, BASELINE)
            ]
        assert logged == pytest.approx(either.sum())


def test_without_its_history_a_later_step_logs_its_own_sides_probability():
    for episode in range(30):
        decision = HOLDOUT.decide({}, episode=episode, step=1)
        side = BASELINE if decision.held_out else POLICY
        assert decision.propensity == pytest.approx(side.decide({}).probabilities[decision.action])


def test_deferring_gives_the_side_away_only_where_the_two_differ():
    holdout = Holdout(TREE.tested_against(TREE.fallback), 0.2)
    decision = holdout.decide({"age": 30, "region": "north"}, episode=1)
    assert decision.probabilities == pytest.approx({"o'clock": 0.32, "(defer)": 0.68})
    assert decision.next_held_out_chance == decision.held_out
    same = Holdout(TREE.tested_against(TREE), 0.2).decide({"age": 30, "region": "x"}, episode=1)
    assert same.next_held_out_chance == 0.2


def test_refusals():
    with pytest.raises(InputError, match="baseline"):
        Holdout(BASELINE, 0.1)
    with pytest.raises(InputError, match="`holdout` is 10"):
        Holdout(POLICY, 10)
    with pytest.raises(InputError, match="id is missing"):
        HOLDOUT.decide({}, episode=None)
    with pytest.raises(InputError, match="cannot have been held out"):
        HOLDOUT.decide({}, episode=PINNED[0], step=1, chance=0.0)


def test_ids_keep_the_sides_that_the_first_release_gave_them():
    ids = [17, "order-17", "1.50", "東京"]
    positions = [0.04291488277889677, 0.8163676706507468, 0.413077502224227, 0.4951986646060642]
    assert list(map(position_of, ids)) == positions
    for share in (*positions, 0.999):
        assert list(Holdout(POLICY.tested_against(BASELINE), share).holds(ids)) == [
            p < share for p in positions
        ]
