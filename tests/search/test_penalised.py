import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog

from armor.search import RewardAdjusted, Robust
from armor.search.cells import Cells
from armor.search.penalised import radii, robust_q, worst_means
from armor.search.policy_iteration import fitted_model
from tests.search.published import WORLD, table_of, task_of


@pytest.mark.parametrize("kappa", [0, 0.003, 0.2])
def test_reward_adjustment_is_value_iteration_on_lowered_rewards(kappa):
    task = task_of(20)
    cells = Cells.of_states(task)
    model, values = fitted_model(cells), np.zeros(cells.count)
    for _ in range(600):
        q = model.backup(values) - kappa / np.sqrt(np.maximum(cells.visits, 1e-5))
        values = q.max(axis=1)
    table = table_of(RewardAdjusted(kappa=kappa), task)
    assert_allclose(np.sum(table * q, axis=1), values, atol=1e-6)


@given(st.integers(0, 10**6))
def test_the_worst_mean_solves_its_linear_programme(seed):
    rng, eye = np.random.default_rng(seed), np.eye(5)
    chances, values = rng.multinomial(6, [0.2] * 5, 4) / 6, rng.normal(size=5)
    radius = np.minimum(rng.exponential(size=4), 2)
    found = worst_means(sparse.csr_array(chances), values, radius)
    for row, reach, mean in zip(chances, radius, found, strict=True):
        best = linprog(  # over the chances, then their distances from the row
            np.append(values, np.zeros(5)),
            A_ub=np.block([[eye, -eye], [-eye, -eye], [np.zeros((1, 5)), np.ones((1, 5))]]),
            b_ub=[*row, *-row, reach],
            A_eq=[np.repeat([1, 0], 5)],
            b_eq=[1],
        )
        assert mean == pytest.approx(best.fun, abs=1e-6)


def test_robust_values_start_at_the_optimum_and_fall_with_the_radius():
    shape = WORLD.logging.shape
    q = [robust_q(WORLD.mdp, np.full(shape, radius)) for radius in (0, 0.1, 0.5, 2)]
    assert_allclose(q[0], WORLD.mdp.optimal_q(), atol=1e-6)
    assert np.all(np.diff(q, axis=0) <= 1e-9)
    assert_allclose(q[-1], WORLD.mdp.reward)


def test_radii_follow_weissman():
    expected = np.sqrt(2 / 1000 * np.log(4 * 2**3 / 0.05))
    assert_allclose(radii(np.array([[0, 1], [1000, 1000]]), 0.05), [[2, 2], [expected] * 2])


def test_the_robust_policy_must_beat_the_baselines_best_case():
    task = task_of(500)
    assert Robust()(task) == []
    (proposal,) = Robust(scale=0.02)(task)
    assert WORLD.value(proposal.policy) > WORLD.value()
