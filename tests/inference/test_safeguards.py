"""Floors, offsets and cluster sizes, in the cases where a slip would flatter a policy."""

from dataclasses import replace
from functools import partial
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import norm

import armor
from armor.bounds import BOUNDS
from armor.inference import paired
from armor.inference.claim import Claim
from armor.inference.paired import PairedTest
from armor.inference.published import ImportanceTest
from armor.inference.scoring import LoggerModel, Scorer
from armor.inference.watch import Comparison
from armor.logs.policy import as_policy
from armor.logs.question import Question
from armor.logs.split import Units
from armor.policies.table import running_system
from tests.evaluation.test_risk import risk_of
from tests.inference.test_paired import World, sparse_rows, table_policy
from tests.spies import calls_to

risk = import_module("armor.evaluation.risk")

UNIT = Question(return_range=(0, 1))
CutTest = partial(ImportanceTest, BOUNDS["cut"])
SECOND = {"action": [1]}


def alternating(rewards, size=1200, **more):
    """Two equally likely actions, each with a sure reward."""
    action = np.arange(size) % 2
    return {"action": action, "reward": np.take(rewards, action), "propensity": [0.5] * size} | more


def in_pairs(rewards, declared):
    columns = alternating(rewards, cluster=np.arange(1200) // 2)
    return armor.read_log(columns, max_cluster_size=declared)


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("kept", [1, 0.6], ids=["wrong", "partial"])
def test_a_mistaken_guess_at_the_logger_neither_lifts_the_mean_nor_breaks_the_floor(steps, kept):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        world, ours = World(rng, steps, declared=False), sparse_rows(rng)
        guess = np.where(rng.random((2, 3)) < 0.5, world.logger, sparse_rows(rng) / 2)
        guess *= rng.random((2, 3)) < kept
        aim = Claim(question=replace(UNIT, horizon=steps), baseline=world.log.logger)
        logger = table_policy(guess, fallback=running_system(["action"]))
        scorer = replace(Scorer.of(world.log, aim), logger=LoggerModel(logger))
        pair = scorer.pair(table_policy(ours), world.log)
        for cap in (0.3, 1, 4, 100):
            scores = pair.scores(cap)
            assert world.mean(scores) <= world.value(ours) - world.value(world.logger) + 1e-9
            assert scores.min() >= pair.floor(cap)


def test_in_one_step_a_surprise_can_take_a_score_below_minus_one():
    train = armor.read_log(alternating([1.0, 1.0]))
    # The propensity is not the one guessed, so the control variate is at its largest.
    surprising = replace(train, propensity=np.full(1200, 0.6))
    test = PairedTest(train, Claim(question=UNIT, baseline=train.logger))
    pair = test.score.pair(armor.read_policy(SECOND), surprising)
    assert pair.floor(1) <= pair.scores(1).min() < -1.9


def test_in_one_step_all_that_the_baseline_does_differently_counts():
    log = armor.read_log(
        {"action": [0, 1, 2], "reward": [0.2, 0.6, 0.9], "propensity": [1 / 3] * 3}
    )
    baseline = armor.read_policy({"action": [0, 1], "probability": [0.5, 0.5]})
    test = PairedTest(log, Claim(question=UNIT, baseline=baseline))
    assert test.weigh(armor.read_policy({"action": [2]}), log).gain == pytest.approx(0.5)


@pytest.mark.parametrize("test", [PairedTest, CutTest])
def test_a_required_value_is_measured_from_the_bottom_of_the_range(test):
    log = armor.read_log(alternating([-2.0, 1.0]))
    aim = Claim(question=Question(return_range=(-3, 2)), baseline=log.logger, benchmark=0.5)
    assert test(log, aim).weigh(armor.read_policy(SECOND), log).gain == pytest.approx(0.5)


def test_so_is_a_required_value_with_continuous_actions():
    action = np.random.default_rng(0).normal(size=50)
    columns = {"action": action, "reward": np.ones(50), "propensity": norm.pdf(action)}
    log = armor.read_log(columns, continuous=True)
    aim = Claim(question=Question(return_range=(-3, 2)), baseline=log.logger, benchmark=0.5)
    assert PairedTest(log, aim).weigh(as_policy(log, "normal:0:1"), log).gain == pytest.approx(
        0.5, abs=1e-5
    )


def test_the_test_episodes_set_neither_the_cap_nor_the_first_stake(monkeypatch):
    bets = calls_to(monkeypatch, "betting_lower_bound", paired)
    train = armor.read_log(alternating([0.2, 0.7]))
    for log in (replace(train, reward=1 - train.reward), replace(train, reward=0 * train.reward)):
        test = PairedTest(train, Claim(question=UNIT, baseline=train.logger))
        test.weigh(armor.read_policy(SECOND), log).lower_bound(0.05)
    first, second = bets
    assert (first.floor, first.spread, first.aim) == (second.floor, second.spread, second.aim)


@pytest.mark.parametrize("test", [PairedTest, CutTest])
def test_a_loss_is_not_diluted_by_the_empty_places_in_clusters(test):
    log = Units.of(in_pairs([0.9, 0.1], declared=8), 0).part()
    evidence = test(log, Claim(question=UNIT, baseline=log.logger)).weigh(
        armor.read_policy(SECOND), log
    )
    assert evidence.gain == pytest.approx(-0.4)
    assert evidence.lower_bound(0.05) < -0.4


@pytest.mark.parametrize("rewards", [(0.1, 0.9), (0.9, 0.1)], ids=["gain", "loss"])
def test_doubt_about_the_size_of_clusters_lowers_the_bound(monkeypatch, rewards):
    bets = calls_to(monkeypatch, "betting_lower_bound", paired)
    verdict = armor.improve(in_pairs(rewards, declared=4), candidate=SECOND, return_range=(0, 1))
    per_slot = bets[0].returned
    assert 2 * per_slot - 0.05 < verdict.lower_bound < 2 * per_slot


def test_so_it_does_with_a_named_bound():
    result = armor.evaluate(in_pairs([0.1, 0.9], 4), SECOND, bound="anderson", return_range=(0, 1))
    # Each cluster's scores sum to 1.8, and it is half full.
    per_slot = BOUNDS["anderson"].lower(np.full(600, 1.8 / 4), floor=0, delta=0.95 * 0.025)
    fullness = BOUNDS["betting"].upper(np.full(600, 0.5), floor=1 / 4, ceiling=1, delta=0.00125)
    assert fullness > 0.5
    assert result.policies[0].lower_bound == pytest.approx(per_slot / fullness, rel=1e-3)


@pytest.mark.parametrize("target", [0.1, 0.9])
def test_so_it_does_in_a_bound_on_risk(target):
    part = risk._Part(np.zeros(400), np.ones(400), None, np.arange(401), 2)

    def bound(*fullness):
        return risk._Bet(part, 0.5, 0, 1.0, 0.05, fullness).lower(np.full(400, target))

    assert bound(0.4, 0.6) == min(bound(0.4, 0.4), bound(0.6, 0.6))


def test_a_coarser_search_can_only_raise_the_upper_bound_on_the_tail(monkeypatch):
    fine = risk_of(2000, 0).tail_mean.upper_bound
    monkeypatch.setattr(risk, "_STRETCHES", 1)
    assert risk_of(2000, 0).tail_mean.upper_bound > fine


def test_the_ceiling_of_a_gains_score_allows_for_both_weights():
    log = armor.read_log(alternating([0.1, 0.9]), logging_policy="uniform")
    result = armor.evaluate(log, SECOND, bound="hoeffding", return_range=(0, 1))
    width = (2 + 1) * np.sqrt(np.log(20) / 2400)
    assert result.policies[0].gain_lower_bound == pytest.approx(0.4 - width)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_episode_that_ends_early_earns_nothing_even_outside_the_reward_range(sign):
    columns = {"episode": np.arange(400), "action": [1] * 400, "reward": [1.5 * sign] * 400}
    log = armor.read_log(columns | {"propensity": [1] * 400})
    options = {"reward_range": sorted((sign, 2 * sign)), "horizon": 3, "bound_on": "pdis"}
    found = armor.evaluate(log, SECOND, bound="anderson", **options).policies[0]
    assert found.lower_bound < 1.5 * sign < found.upper_bound


def test_with_a_holdout_each_floor_is_the_least_possible_score():
    weights = np.array([1 / 0.8, 1 / 0.8, 0, 0]), np.array([0, 0, 1 / 0.2, 1 / 0.2])
    deployment = SimpleNamespace(weights=lambda: weights, share=np.full(4, 0.2))
    comparison = Comparison.by_holdout(deployment, np.array([0, 1, 0, 1]))
    for bet in (*comparison.for_gain, *comparison.for_loss):
        assert bet.scores.min(axis=1) == pytest.approx(bet.floors)


def test_the_floor_allows_for_both_control_variates_at_their_cap():
    columns = {"episode": np.arange(800) // 2, "action": np.tile([0, 0, 0, 1, 1, 0, 1, 1], 100)}
    log = armor.read_log(columns | {"reward": [0, 0.5] * 400}, logging_policy="uniform")
    test = PairedTest(log, Claim(question=UNIT, baseline=armor.read_policy(SECOND)))
    # Both take the first step and are stopped there, and then both weights fall to 0.
    pair = test.score.pair(armor.read_policy(SECOND), log)
    assert pair.floor(0.6) <= pair.scores(0.6).min() < -1.9
