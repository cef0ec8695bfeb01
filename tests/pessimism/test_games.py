from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from armor import InputError
from armor import pessimism as ps
from armor.pessimism.relaxation import Relaxation
from benchmarks.pessimism import (
    POLICIES,
    fixed_points,
    off_the_data,
    one_step,
    random_space,
    six_arms,
)

PENNIES = ps.VersionSpace([one_step([1, 0]), one_step([0, 3])])
ARMS = ps.deterministic_policies(1, 2)


def test_mixing_and_randomising_beat_every_deterministic_policy():
    assert ps.absolute_pessimism(PENNIES, policies=ARMS).value == 0
    mixed = ps.absolute_pessimism(PENNIES, policies=ARMS, mix=True)
    assert (mixed.value, mixed.gap) == pytest.approx((0.75, 0))
    assert mixed.policy.weights == pytest.approx([0.75, 0.25])
    markov = ps.absolute_pessimism(PENNIES)
    assert markov.policy[0] == pytest.approx([0.75, 0.25])
    assert markov.gap < 1e-6


def test_the_baseline_joins_the_class_and_wins_ties():
    found = ps.relative_pessimism(PENNIES, [[0.5, 0.5]], policies=ARMS)
    assert (found.value, found.policy.tolist()) == (0, [[0.5, 0.5]])
    same = ps.VersionSpace([one_step([1, 1])])
    for policy_class in ({"policies": ARMS}, {"policies": ARMS, "mix": True}, {}):
        assert ps.relative_pessimism(same, [1], **policy_class).policy.tolist() == [[0, 1]]


@pytest.mark.parametrize(("seed", "horizon"), [(0, None), (1, None), (2, None), (3, 3), (4, 3)])
def test_the_markov_solution_matches_a_grid_and_its_bound_is_above_it(seed, horizon):
    rng = np.random.default_rng(seed)
    arrays = [(rng.dirichlet([1, 1], (2, 2)), rng.random((2, 2))) for _ in range(3)]
    space = ps.VersionSpace([ps.model(*pair, gamma=0.8, horizon=horizon) for pair in arrays])
    psi = -space.values(np.full((2, 2), 0.5))
    grid = [[[p, 1 - p], [q, 1 - q]] for p, q in product(np.linspace(0, 1, 11), repeat=2)]
    found = ps.maximin(space, psi)
    assert found.upper_bound >= found.value >= ps.maximin(space, psi, policies=grid).value - 1e-6
    assert found.value == pytest.approx((space.values(found.policy) + psi).min())
    assert horizon or found.gap < 1e-4


@pytest.mark.parametrize("seed", range(5))
def test_no_policy_in_a_box_passes_its_relaxation(seed):
    rng = np.random.default_rng(seed)
    space, psi, centre = random_space(rng), rng.normal(0, 0.1, 4), rng.dirichlet([1, 1], 3)
    for width in (1, 0.1, 0.001):
        low = (1 - width) * centre
        bound = Relaxation(space, psi).solve(low, low + width)[0]
        inside = [low + width * rng.dirichlet([0.2, 0.2], 3) for _ in range(100)]
        assert 0 <= bound - ps.maximin(space, psi, policies=inside).value + 1e-7 < 3 * width


def test_models_that_may_loop_for_ever_keep_the_simple_bound():
    loops = [ps.model([[[1], [0], [0]]], [[0, *pay]], gamma=1) for pay in ([1, 0], [0, 1])]
    found = ps.absolute_pessimism(ps.VersionSpace(loops))
    assert (found.value, found.upper_bound) == pytest.approx((0.5, 1))


@pytest.mark.parametrize("mix", [False, True])
def test_lemma_3_and_corollary_4_in_a_finite_class(mix):
    rng = np.random.default_rng(0)
    for _ in range(20):
        assert set(fixed_points(rng, policies=POLICIES, mix=mix).values()) == {True}


def test_armor_cannot_improve_on_itself_over_all_markov_policies():
    space = random_space(np.random.default_rng(1), 2)
    assert ps.is_fixed_point(space, np.full((3, 2), 0.5)) is False
    found = ps.relative_pessimism(space, np.full((3, 2), 0.5))
    assert ps.is_fixed_point(space, found.policy, tolerance=1e-4)


def test_the_fixed_points_are_the_undominated_policies():
    rng, answers = np.random.default_rng(1), set()
    for _ in range(10):
        space = random_space(rng, 2)
        values = np.array([space.values(policy) for policy in POLICIES])
        for policy, own in zip(POLICIES, values, strict=True):
            answers.add(fixed := ps.is_fixed_point(space, policy, policies=POLICIES))
            assert fixed == (not (values > own + 1e-6).all(axis=1).any())
            solved = ps.maximin(space, -own, policies=POLICIES)
            assert fixed == (solved.value <= 1e-6)
    assert answers == {True, False}


def test_a_fixed_point_that_cannot_be_settled_is_not_claimed():
    staged = ps.VersionSpace([replace(model, horizon=2) for model in PENNIES.models])
    assert ps.is_fixed_point(staged, [[0.5, 0.5]]) is None


def test_every_solution_concept_takes_another_arm():
    assert list(six_arms()[1].values()) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("seed", range(3))
def test_only_armor_keeps_a_baseline_that_leaves_the_data(seed):
    assert off_the_data(seed) == {
        "baseline": ([0, 1], pytest.approx(1.2)),
        "fitted model": ([1, 0], pytest.approx(0.9)),
        "absolute pessimism": ([1, 0], pytest.approx(0.9)),
        "ARMOR": ([1, 1], pytest.approx(1.5)),
    }


@pytest.mark.parametrize("options", [{"psi": [1, 2, 3]}, {"mix": True}, {"policies": []}])
def test_a_game_that_makes_no_sense_is_refused(options):
    with pytest.raises(InputError):
        ps.maximin(PENNIES, **options)
