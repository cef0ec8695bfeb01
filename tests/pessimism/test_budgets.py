"""What each ball is charged, and that the balls which bear on a bound fit within δ."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import rel_entr

import armor
from armor.logs.question import Question
from armor.pessimism import END, ConfidenceSet
from armor.pessimism.balls import Balls, betting_regret, surprise
from armor.pessimism.confidence import Recursion
from benchmarks.pessimism_sets import random_world, world


def models_of(kind, *, fitted=False):
    if kind == "one step":
        law, declared = np.array([[[0.5, 0.5], [0.3, 0.7]]]), {"horizon": 1, "return_range": (0, 1)}
        domain = world([(END, 0), (END, 1)], law, np.array([[0.5, 0.5]]), declared)
    else:
        domain = random_world(np.random.default_rng(0), kind)[2]
    log = domain.simulate(1000, 0)
    return ConfidenceSet.of(log, domain.logging_policy, domain.question, fitted_baseline=fitted)


def test_a_ball_for_one_mean_pays_the_regret_of_its_bet():
    balls = Balls.for_one_mean(np.array([0, 0, 1]), np.array([2.0, 1, 1]), 3, 4.0)
    assert balls.budget == pytest.approx(4 + np.log([16 / 5, 2, 1]))


def test_a_ball_for_every_mean_learns_nothing_from_first_sightings():
    balls = Balls.for_every_mean(np.zeros(500, int), np.ones(500), 1, 1.0)
    assert balls.lowest(np.ones(500), np.zeros(1)) == 0


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("kind", ["one step", "noisy rewards", "horizon"])
def test_the_balls_that_bear_on_a_bound_spend_no_more_than_delta(kind, fitted):
    models = models_of(kind, fitted=fitted)
    policy = np.eye(2)[np.ones(len(models.baseline), int)]

    def figures(**levels):
        own = replace(models)
        own.levels.update(levels)
        values = own.baseline_values
        parts = values.low, values.high, values.sure_moves.toarray(), own.bound(policy).by_state
        return np.concatenate([part.ravel() for part in parts])

    usual, kinds = figures(), ("baseline", "outcomes", "moves", "payments")
    used = [name for name in kinds if not np.array_equal(figures(**{name: 0.0}), usual)]
    all_of_delta = surprise(models.delta, np.count_nonzero(models.experience.visits))
    shares = {name: np.exp(all_of_delta - models.levels[name]) for name in used}
    if "baseline" in used:
        assert not fitted  # those balls hold only for values that were fixed in advance
        shares["baseline"] *= max(models.stages - 1, 1)
    assert 0.5 < sum(shares.values()) <= 0.9 + 1e-9  # the rest is for the start states


def test_a_rare_start_state_counts_at_its_least_chance():
    state = np.append(np.zeros(60, int), np.arange(1, 941))
    log = armor.read_log({"state": state, "action": 0 * state, "reward": 0.0 * state})
    question = Question(return_range=(0, 1), horizon=1)
    models = ConfidenceSet.of(log, armor.read_policy({"action": [0]}), question)
    budget = surprise(0.05 * question.delta, 941) + betting_regret(999)
    # Its first sighting only names it, which leaves 59 of 999.
    least = brentq(
        lambda p: rel_entr(59, 999 * p) + rel_entr(940, 999 * (1 - p)) - budget, 1e-9, 0.059
    )
    bound = models._over_starts(1.0 * (models.experience.starts == 60), 0.0)
    assert bound == pytest.approx(least, rel=1e-3)


def test_within_a_horizon_an_unseen_state_may_lose_as_much_as_at_any_later_stage():
    models = models_of("horizon")
    states = len(models.baseline)
    recursion = Recursion(models, models.baseline > 0, np.ones(states, bool))
    later, earlier = (recursion.anywhere(np.full(states, gain)) for gain in (-0.7, -0.2))
    assert later == earlier == -0.7


def test_a_floor_never_lifts_an_outcome_whose_doubt_is_handed_back():
    # Both actions lead to state 1, where the baseline leaves the data. They are equally good.
    law = np.array([[[1, 0]] * 2, [[0, 1]] * 2])
    logging = np.array([[0.5, 0.5], [1, 0]])
    domain = world([(1, 0.0), (END, 0.0)], law, logging, {"return_range": (0, 1)})
    models = ConfidenceSet.of(domain.simulate(2000, 0), domain.policy(np.eye(2)), domain.question)
    # As if the deduction of ranges had stopped short of state 1.
    models = replace(models, ranges=replace(models.ranges, low=np.array([[0.0, -5]])))
    assert models.baseline_values.advantage(np.eye(2)[[1, 1]], models.baseline)[0, 0] <= 1e-9
