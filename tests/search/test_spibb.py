import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import armor
from armor.search import SoftSpibb, Spibb
from armor.search.cells import Cells
from armor.search.policy_iteration import fitted_model
from armor.search.spibb import budgeted_step, copying_step, lowering_step
from tests.search.published import WORLD, table_of, task_of

seeds = st.integers(0, 10**6)


def rows(seed):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.full(5, 0.5), 4), rng.integers(0, 4, (4, 5)), rng.normal(size=(4, 5))


@given(seeds)
def test_steps_solve_their_linear_programmes(seed):
    baseline, counts, q = rows(seed)
    rare = counts < 3
    for step, least in ((copying_step, baseline * rare), (lowering_step, 0 * baseline)):
        for state, row in enumerate(step(baseline, rare, q)):
            limits = np.column_stack([least[state], np.where(rare, baseline, 1)[state]])
            best = linprog(-q[state], A_eq=np.ones((1, 5)), b_eq=[1], bounds=limits)
            assert_allclose(row, best.x, atol=1e-6)


@given(seeds, st.sampled_from([0, 0.05, 0.4, 5]))
def test_the_soft_step_solves_its_linear_programme(seed, budget):
    baseline, counts, q = rows(seed)
    counts[0] = 0
    finite = np.maximum(counts, 1) ** -0.5
    table = budgeted_step(baseline, np.where(counts > 0, finite, np.inf), budget, q)
    for state, row in enumerate(table):
        seen = counts[state] > 0
        best = linprog(  # over what each action gains, then what each loses
            np.concatenate([-q[state], q[state]]),
            A_ub=[np.tile(finite[state], 2)],
            b_ub=[budget],
            A_eq=[np.repeat([1, -1], 5)],
            b_eq=[0],
            bounds=[(0, most) for most in [*seen * 1.0, *seen * baseline[state]]],
        )
        assert (row - baseline[state]) @ q[state] == pytest.approx(-best.fun, abs=1e-6)
        assert finite[state] @ np.abs(row - baseline[state]) <= budget + 1e-9
        assert_allclose(row[~seen], baseline[state, ~seen])
        assert row.min() >= 0
        assert row.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "search",
    [Spibb(min_count=np.inf), Spibb(min_count=np.inf, may_lower=True), SoftSpibb(epsilon=0)],
)
def test_the_most_cautious_setting_proposes_nothing(search):
    assert search(task_of(50)) == []


@pytest.mark.parametrize("may_lower", [False, True])
def test_without_a_count_it_is_the_fitted_optimum(may_lower):
    task = task_of(30)
    model = fitted_model(Cells.of_states(task))
    table = table_of(Spibb(min_count=0, may_lower=may_lower), task)
    assert_allclose(model.state_values(table), model.optimal_q().max(axis=1), atol=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_each_freedom_is_worth_more_in_the_fitted_model(seed):
    task = task_of(15, seed)
    cells = Cells.of_states(task)
    copying, lowering = table_of(Spibb(), task), table_of(Spibb(may_lower=True), task)
    values = [fitted_model(cells).value(table) for table in (cells.baseline, copying, lowering)]
    assert np.all(np.diff(values) >= -1e-9)
    rare = cells.visits < 10
    assert_allclose(copying[rare], cells.baseline[rare])
    assert np.all(lowering[rare] <= cells.baseline[rare] + 1e-12)


@pytest.mark.parametrize("name", ["spibb", "spibb-leq", "soft-spibb", "ramdp"])
def test_each_is_adopted_on_an_ample_log(name):
    verdict = armor.improve(WORLD.simulate(3000), search=name, markov=True, **WORLD.declared)
    assert verdict.adopted
    assert WORLD.value(verdict.policy) - WORLD.value() > 0.9 * (WORLD.best_value - WORLD.value())


def test_bad_settings_are_refused():
    with pytest.raises(armor.InputError, match="epsilon"):
        SoftSpibb(epsilon=-1)
