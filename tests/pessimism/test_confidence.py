import numpy as np
import pytest

from armor.domains.random_mdp import random_mdp
from armor.pessimism import END, Adversary, ConfidenceSet
from armor.pessimism.proposals import proposals
from benchmarks.pessimism_sets import KINDS, PlainSet, brute_force, random_world, walks, world
from tests.checks import assert_rate_at_most


def models_of(domain, episodes, seed=0, baseline=None):
    baseline = domain.logging_policy if baseline is None else domain.policy(baseline)
    return ConfidenceSet.of(domain.simulate(episodes, seed), baseline, domain.question)


@pytest.mark.parametrize("kind", KINDS)
def test_no_model_of_the_set_gains_less_than_the_bound(kind):
    rng = np.random.default_rng(0)
    met = [pair for _ in range(3) for pair in walks(rng, kind, 300)]
    assert len(met) >= 3
    for bound, least in met:
        assert bound.gain <= least[0] + 1e-9
        assert not (bound.by_state > least + 1e-9).any()


def test_the_bound_is_below_the_brute_force_minimum_and_near_it():
    rng = np.random.default_rng(0)
    room = np.diff([brute_force(rng, 7) for _ in range(12)])
    assert room.min() >= 0
    assert np.median(room) < 0.1


@pytest.mark.parametrize("kind", KINDS)
def test_the_set_holds_the_truth(kind):
    rng, lost = np.random.default_rng(1), 0
    for seed in range(30):
        outcomes, truth, domain = random_world(rng, kind)
        log = domain.simulate(300, seed)
        models = ConfidenceSet.of(log, domain.logging_policy, domain.question)
        lost += not PlainSet(models, outcomes, domain, log).holds(truth)
    assert_rate_at_most(lost, 30, 0.05)


def test_the_shares_spend_no_more_than_delta():
    for kind, functions in (("goal", 1), ("goal with horizon", 3)):
        models = models_of(random_world(np.random.default_rng(0), kind)[2], 300)
        chance = {name: np.exp(-level) for name, level in models.levels.items()}
        pairs = functions * chance["baseline"] + chance["outcomes"] + chance["moves"]
        spent = (pairs + chance["payments"]) / (6**-0.2 - 7**-0.2)
        assert spent + chance["starts"] + chance["each start"] / (1 - 2**-0.2) == pytest.approx(
            0.05
        )


@pytest.mark.parametrize("onward", [1.0, 0.9, 0.85])
def test_an_unlogged_future_cancels_as_far_as_both_actions_share_it(onward):
    # Action 1 pays 0.2 more, but may end the episode, and the baseline's future is worth 0 to 1.
    outcomes = [(1, 0.0), (1, 0.2), (END, 0.2), (END, 0.0)]
    law = np.array([[[1, 0, 0, 0], [0, onward, 1 - onward, 0]], [[0, 0, 0, 1]] * 2])
    domain = world(outcomes, law, np.array([[0.5, 0.5], [1, 0]]), {"return_range": (0, 1.2)})
    models = models_of(domain, 20_000, baseline=np.eye(2))
    truly_least = 0.2 - (1 - onward)
    bound = models.bound(np.eye(2)[[1, 1]]).gain
    assert max(0, truly_least - 0.06) < bound < truly_least


def test_the_gap_to_the_true_gain_falls_with_the_root_of_the_data():
    domain = random_mdp(3, states=8)
    best = np.eye(4)[domain.mdp.optimal_q().argmax(axis=1)][:7]
    gain = domain.best_value - domain.value()
    gaps = [gain - models_of(domain, episodes).bound(best).gain for episodes in (3000, 48_000)]
    assert 0 < gaps[1] < gaps[0] / 3.5


@pytest.mark.parametrize("kind", KINDS)
def test_the_worst_model_lies_between_the_bound_and_the_fitted_gain(kind):
    rng = np.random.default_rng(2)
    for seed in range(4):
        models = models_of(random_world(rng, kind)[2], 2000, seed)
        adversary = Adversary(models)
        policy = proposals(models, adversary.fitted)[-1]
        worst, fitted = adversary.worst(policy), adversary.gain(policy, adversary.fitted)
        assert models.bound(policy).gain <= worst.gain < fitted
        assert worst.gain == pytest.approx(adversary.gain(policy, worst.model))
        assert worst.spent.max() <= models.levels["baseline"] + 1e-6


@pytest.mark.parametrize("alpha", [0, 1, 10])
def test_the_adversary_spends_one_budget_where_it_hurts_most(alpha):
    law = np.array([[[0.5, 0.5], [0.3, 0.7]]])
    declared = {"horizon": 1, "return_range": (0, 1)}
    domain = world([(END, 0), (END, 1)], law, np.array([[0.9, 0.1]]), declared)
    adversary = Adversary(models_of(domain, 3000, baseline=np.array([[1.0, 0]])))
    worst = adversary.worst(np.array([[0.0, 1]]), alpha)

    chance = np.linspace(0.001, 0.999, 999)
    cost = [
        n * (p * np.log(p / chance) + (1 - p) * np.log((1 - p) / (1 - chance)))
        for n, p in zip(adversary.visits, adversary.fitted.reward[0], strict=True)
    ]
    exact = (chance - chance[:, None])[cost[0][:, None] + cost[1] <= alpha + 0.003].min()
    assert worst.spent.sum() <= alpha + 1e-6
    assert worst.gain == pytest.approx(exact, abs=0.004)
    assert worst.spent[0, 1] >= worst.spent[0, 0]
