"""`--markov --approximate` on feature states."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import armor
from armor.domains.features import HOSTILE_FEATURES
from armor.errors import InputError
from armor.inference.claim import Claim
from armor.inference.feature_model import FeatureModelTest
from armor.logs.policy import as_policy
from armor.models.lstd import Equations
from armor.policies.table import everywhere

MARKOV = {"markov": True, "approximate": True}


@cache
def domain(name):
    return HOSTILE_FEATURES[f"feature-{name}"]()


def pushing(chance):
    return everywhere(["action"], {("rest",): 1 - chance, ("push",): chance})


def small_log(episodes=60):
    """Three steps among two states, with indicators of step and state as the basis."""
    rng = np.random.default_rng(0)
    state, reward = rng.integers(2, size=(episodes, 3)), rng.normal(size=(episodes, 3))
    episode, step = np.indices(state.shape)
    columns = {"episode": episode, "step": step, "s": state, "action": state, "reward": reward}
    log = armor.read_log({name: values.ravel() for name, values in columns.items()}, state="s")
    cell = 2 * log.step + log.numbers("s").astype(int)
    return log, cell, (np.eye(6) * np.sqrt(6))[cell].astype("f4"), rng.uniform(0.2, 2, log.steps)


def by_backups(log, cell, ratio, gamma, counts):
    """The value in the table of weighted means, from the last step back."""
    weight, target = ratio * counts[log.episode], np.zeros(log.episodes)
    for step in 2, 1, 0:
        at = log.step == step
        sums = np.bincount(cell[at], weight[at] * (log.reward[at] + gamma * target))
        target = sums[cell[at]] / np.bincount(cell[at], weight[at])[cell[at]]
    return np.average(target, weights=counts)


def test_scores_are_the_tables_value_and_its_derivatives():
    log, cell, functions, ratio = small_log()
    scores = Equations.of(log, 0.9, functions, ratio, ratio * log.reward).solve(6).scores
    value = by_backups(log, cell, ratio, 0.9, np.ones(60))
    assert scores.mean() == pytest.approx(value, abs=1e-5)
    nudged = [by_backups(log, cell, ratio, 0.9, 1 + 1e-6 * one) for one in np.eye(60)]
    assert scores - value == pytest.approx(60e6 * (np.array(nudged) - value), abs=1e-3)


def test_missed_effects_are_later_residuals_weighed_by_earlier_changes():
    log, _, functions, ratio = small_log()
    solution = Equations.of(log, 0.9, functions, np.ones(log.steps), log.reward).solve(6)
    residual, excess = solution.residual.reshape(-1, 3), (ratio - 1).reshape(-1, 3)
    pairs = [(0, 1, 0.9), (1, 2, 0.9), (0, 2, 0.81 * 0.5)]
    total = sum(weight * excess[:, early] @ residual[:, late] for early, late, weight in pairs)
    assert solution.missed(ratio - 1, 0.5).sum() == pytest.approx(total, abs=1e-3)


@pytest.mark.parametrize("known", [True, False])
def test_the_estimate_and_its_error_fit_the_truth(known):
    world, policy = domain("cliff"), pushing(0.5)
    truth, errors, bounds = world.value(policy) - world.value(), [], []
    train = world.simulate(500, seed=99)
    test = FeatureModelTest(train, Claim(question=world.question, baseline=pushing(0.3)))
    for seed in range(12 if known else 3):
        log = world.simulate(600, seed)
        log = log if known else replace(log, propensity=None, logging_policy=None)
        evidence = test.weigh(policy, log)
        errors.append((evidence.gain - truth) / evidence.standard_error)
        bounds.append(evidence.lower_bound(0.05))
    assert np.mean(np.square(errors)) < 3
    assert 0 < np.mean(bounds) < truth


@pytest.mark.parametrize(
    ("name", "reason"),
    [("fatigue", "seldom shows"), ("cliff", "seldom shows"), ("scrambled", "disagree")],
)
def test_a_lure_that_the_basis_cannot_judge_is_declined(name, reason):
    world = domain(name)
    assert world.value(pushing(1.0)) < world.value()
    log = world.simulate(3000)
    verdict = armor.improve(log, candidate="always:push", **MARKOV, **world.declared)
    assert not verdict.adopted
    assert reason in verdict.reason


def test_the_search_finds_a_gain_that_this_test_passes():
    world = domain("cliff")
    verdict = armor.improve(world.simulate(2000), **MARKOV, **world.declared)
    assert verdict.guarantee == "approximate"
    assert 0 < verdict.lower_bound < world.value(verdict.policy) - world.value()


def test_an_action_that_the_logger_shuns_is_not_judged():
    world = domain("cliff")
    shunned = world.observed.columns["age"].numbers > 50
    logger = world.policy(np.where(shunned[:, None], [1.0, 0.0], world.logging))
    train, log = (
        replace(world.simulate(500, seed, policy=logger), logging_policy=None) for seed in (0, 1)
    )
    claim = Claim(question=world.question, baseline=as_policy(log, "logged"))
    assert "lacks actions" in FeatureModelTest(train, claim).weigh(pushing(0.6), log).caveat


def test_episodes_that_were_cut_short_are_refused():
    world = domain("cliff")
    with pytest.raises(InputError, match="cut off"):
        armor.improve(world.simulate(500, cut_at=4), **MARKOV, **world.declared)


def test_a_neural_candidate_can_face_it():
    world = domain("cliff")
    neural = {"search": "neural", "training_steps": 300}
    verdict = armor.improve(world.simulate(1500), **neural, **MARKOV, **world.declared)
    assert any("Smooth functions" in line for line in verdict.assumptions)
    truth = world.value(verdict.finding.candidate.policy) - world.value()
    assert abs(verdict.gain - truth) < 3 * verdict.finding.standard_error
