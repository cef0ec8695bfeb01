from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import differential_evolution
from scipy.special import softmax

import armor
from armor.bounds import BOUNDS
from armor.domains.marketing import marketing
from armor.domains.random_mdp import random_mdp
from armor.estimators.weights import step_ratios
from armor.kernel.scores import episode_weights
from armor.logs.split import Units
from armor.search import Hcpi
from armor.search.cells import Cells
from armor.search.hcpi import Objective
from tests.search.published import task_of

SHOP = marketing()


def objective_of(test, size, world=SHOP, episodes=600):
    task = task_of(episodes, 1, world, test_episodes=size)
    return Objective.of(Cells.of_states(replace(task, test_name=test)))


@pytest.mark.parametrize("test", ["cut", "student-t"])
@pytest.mark.parametrize(("size", "passes"), [(50, False), (500_000, True)])
def test_f_is_the_estimate_if_the_test_would_pass_and_else_the_bound(test, size, passes):
    objective = objective_of(test, size)
    cells, table = objective.cells, objective.maximise(0.3, 3)
    if not passes:
        table = np.tile([0.4, 0.4, 0.2], (cells.count, 1))
    log, returns = cells.task.log, objective.returns
    weights = episode_weights(step_ratios(log, cells.policy(table)), log.offsets)
    assert_allclose(objective.weights(table), weights)
    bound = BOUNDS[test].predicted((weights - 1) * returns, size, floor=-1)
    estimate = np.average(returns, weights=weights) - returns.mean()
    assert (bound > 0) == passes
    assert objective.judge(weights)[0] == pytest.approx(estimate if passes else bound)


@pytest.mark.parametrize("size", [50, 500_000])
def test_the_slope_is_the_gradient_of_f(size):
    objective = objective_of("student-t", size, episodes=60)
    weights = np.exp(objective.returns + np.random.default_rng(0).normal(0, 0.5, 60))
    weights *= 1.05 * objective.returns.sum() / (weights @ objective.returns)
    value, slope = objective.judge(weights)
    nudged = [objective.judge(weights * (1 + 1e-7 * row))[0] - value for row in np.eye(60)]
    assert np.corrcoef(nudged, slope)[0, 1] > 0.999


@pytest.mark.parametrize("test", ["cut", "student-t"])
def test_it_finds_about_what_a_black_box_search_does(test):
    world = random_mdp(1, states=4, actions=2, successors=2, optimal_share=0.1, gamma=0.8)
    objective = objective_of(test, 20_000, world, episodes=300)

    def loss(logits):
        table = softmax(np.column_stack([logits, 0 * logits]), axis=1)
        return -objective.judge(objective.weights(table))[0]

    limits = [(-6, 6)] * objective.cells.count
    most = -differential_evolution(loss, limits, maxiter=25, rng=0, polish=False).fun
    assert objective.judge(objective.weights(objective.maximise(1, 25)))[0] > 0.9 * most > 0


@pytest.mark.parametrize(("folds", "test"), [(None, "cut"), (3, "cut"), (3, "student-t")])
def test_it_improves_the_shop(folds, test):
    options = {"search": Hcpi(folds=folds), "test": test, "approximate": test != "cut"}
    verdict = armor.improve(
        SHOP.simulate(100_000 if folds is None else 40_000), **options, **SHOP.declared
    )
    assert verdict.finding.episodes == pytest.approx(0.8 * verdict.episodes, rel=0.02)
    assert SHOP.value(verdict.finding.candidate.policy) > SHOP.value() + 0.02


def test_the_test_part_never_alters_the_candidate():
    log = SHOP.simulate(2000)
    units = Units.of(log, 0)
    held_out = np.isin(log.episode, units.order.episodes[units.first(0.2) :])
    tables = [
        SHOP.table(
            armor.improve(
                variant, search=Hcpi(folds=2), test="bca", approximate=True, **SHOP.declared
            ).finding.candidate.policy
        )
        for variant in (log, replace(log, reward=log.reward * ~held_out))
    ]
    assert np.array_equal(*tables)
    assert not np.allclose(tables[0], SHOP.logging)


@pytest.mark.parametrize("episodes", [2, 12, 30])
def test_a_tiny_log_ends_in_keep(episodes):
    options = {"search": "hcpi-k-fold", "test": "cut", **SHOP.declared}
    assert not armor.improve(SHOP.simulate(episodes), **options).adopted
