from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from armor.domains import named_domain
from armor.domains.random_mdp import random_mdp
from armor.domains.sepsis import icu_sepsis
from armor.models.counts import Counts, successors
from armor.models.mdp import greedy
from armor.models.shrinkage import prior_count


@given(st.integers(0, 1000), st.sampled_from([None, 1, 6]))
def test_planning_matches_plain_backups(seed, horizon):
    domain = random_mdp(seed, states=6, actions=2, successors=3, gamma=0.7)
    mdp, policy = replace(domain.mdp, horizon=horizon), domain.logging
    moves = mdp.transition.toarray().reshape(6, 2, 6)
    values = best = np.zeros(6)
    for _ in range(horizon or 100):
        values = np.sum(policy * (mdp.reward + 0.7 * moves @ values), axis=1)
        best = np.max(mdp.reward + 0.7 * moves @ best, axis=1)
    assert mdp.state_values(policy) == pytest.approx(values, abs=1e-9)
    assert np.sum(mdp.occupancy(policy) * mdp.reward) == pytest.approx(values[0], abs=1e-9)
    assert mdp.optimal_q().max(axis=1) == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("name", ["marketing", "random-mdp", "features"])
def test_simulated_returns_average_to_the_exact_value(name):
    domain = named_domain(name)
    returns = domain.question.returns(domain.simulate(20_000))
    assert returns.mean() == pytest.approx(domain.value(), abs=4 * returns.std() / 20_000**0.5)


def test_counts_recover_the_model():
    shop = named_domain("marketing")
    log = shop.simulate(100_000)
    state, keys = log.state.groups()
    fitted = Counts.of(log, state, successors(log, state), len(keys)).fitted(1.0)
    assert fitted.start @ fitted.optimal_q().max(axis=1) == pytest.approx(shop.best_value, abs=0.02)


def test_the_greedy_offer_is_wrong_in_the_long_run():
    shop = named_domain("marketing")
    assert shop.mdp.value(greedy(shop.mdp.reward)) < shop.value() - 0.05


def test_no_constant_offer_beats_the_logger_on_features():
    domain = named_domain("features")
    assert domain.start @ domain.mdp.reward == pytest.approx([domain.value()] * 3)


def test_sepsis_has_its_published_values(public_data):
    domain = icu_sepsis(public_data / "data/icu-sepsis/dynamics.npz")
    uniform = domain.mdp.value(np.full(domain.logging.shape, 1 / 25))
    assert (domain.value(), uniform, domain.best_value) == pytest.approx(
        (0.78184, 0.78007, 0.87514), abs=1e-5
    )


def test_shrinkage_learns_the_ratio_of_noise_to_signal():
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 60, 3000).astype(float)
    sums = counts * rng.normal(0, 0.5, 3000) + rng.normal(0, 2 * np.sqrt(counts))
    assert prior_count(counts, sums, 4.0) == pytest.approx(16, rel=0.2)
