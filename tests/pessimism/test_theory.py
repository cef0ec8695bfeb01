import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from armor import pessimism as ps
from benchmarks.pessimism import (
    DELTA,
    concentrability_shares,
    learning,
    one_step,
    random_arrays,
    robust_improvement,
)
from tests.checks import assert_rate_at_most

LOGS, SIZES = 30, (30, 3000)


@pytest.fixture(scope="module")
def learned():
    return learning(LOGS, SIZES, seed=0)


def test_theorem_2_holds_from_the_threshold_to_a_thousand_times_it():
    worse, better, _ = robust_improvement(80, seed=0)
    for count in worse[1:]:
        assert_rate_at_most(count, 80, DELTA)
    assert worse[0] > worse[1:].max()  # α = 0 is planning in the fitted model
    assert better[1] > 10


def test_theorem_1_regret_falls_with_the_root_of_the_data(learned):
    few, many = learned["regret"].mean(axis=0)
    assert many < few * np.sqrt(SIZES[0] / SIZES[1])
    assert (learned["regret"] <= learned["regret bound"]).all()


def test_lemmas_6_and_7_the_truth_is_kept_and_its_rivals_are_accurate(learned):
    for failures in (learned["truth lost"], learned["error"] > learned["error bound"]):
        assert_rate_at_most(failures.sum(), failures.size, DELTA)


def test_the_constants_of_lemma_7():
    # Its proof needs exp(−3e/16) ≤ 1 − e/6.4 for every error e from 0 to 2.
    error = np.linspace(0, 2, 101)
    assert (np.exp(-3 * error / 16) <= 1 - error / 6.4).all()
    assert ps.accuracy_bound(models=1, rows=10, alpha=5, delta=np.exp(-1)) == pytest.approx(1.44)


def test_concentrability_never_exceeds_the_largest_density_ratio():
    assert 0.3 < concentrability_shares(30, seed=0).max() <= 1


def test_concentrability_heeds_only_the_pairs_where_models_differ():
    truth, rival = (ps.model([[[1], [1]]], [[0.5, pay]], gamma=0.5) for pay in (0.5, 0.9))

    def coefficient(policy, coverage):
        return ps.concentrability([truth, rival], truth, policy, coverage)

    assert coefficient([1], [[3, 1]]) == pytest.approx(4)
    assert coefficient([1], [[1, 0]]) == np.inf
    assert coefficient([0], [[0, 1]]) == 0


@given(st.integers(0, 10**6), st.sampled_from([None, 1, 4]), st.floats(0.001, 1))
def test_the_simulation_lemma(seed, horizon, distance):
    rng = np.random.default_rng(seed)
    (moves, pay), (other_moves, other_pay) = random_arrays(rng), random_arrays(rng)
    other_moves = moves + distance * (other_moves * rng.random() - moves)
    first = ps.model(moves, pay - 0.3, gamma=0.8, horizon=horizon)
    second = ps.model(other_moves, pay - 0.3 + distance * other_pay, gamma=0.8, horizon=horizon)
    policy = rng.dirichlet([1, 1], 3)
    gap = abs(first.value(policy) - second.value(policy))
    assert gap <= ps.simulation_bound(first, second, policy) + 1e-12


def test_the_simulation_lemma_is_exact_for_a_shift_of_rewards():
    assert ps.simulation_bound(one_step([0.2]), one_step([0.7]), [0]) == pytest.approx(0.5)
