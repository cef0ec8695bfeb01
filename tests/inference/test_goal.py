import numpy as np
import pytest

import armor
from tests.checks import refused


@pytest.fixture(scope="module")
def trial():
    """The drug raises recovery by 0.2 for all, and bleeding by 0.3 for the old alone."""
    rng = np.random.default_rng(0)
    old, drug = rng.integers(0, 2, (2, 12_000))
    columns = {
        "state": np.where(old, "old", "young"),
        "action": drug,
        "reward": 1.0 * (rng.random(12_000) < 0.4 + 0.2 * drug),
        "bleeding": 1.0 * (rng.random(12_000) < 0.05 + 0.3 * drug * old),
    }
    return armor.read_log(columns, logging_policy={"action": [0, 1], "probability": [0.5, 0.5]})


def improve(log, **options):
    return armor.improve(log, return_range=(0, 1), **options)


def drug_shares(verdict):
    policy = verdict.policy
    return policy.probabilities({"state": ["old", "young"]})[:, policy.actions.index(1)]


def test_a_margin_must_be_cleared(trial):
    assert improve(trial, margin=0.05).lower_bound > 0.05
    assert not improve(trial, margin=0.11).adopted


def test_a_tolerated_loss_admits_a_slightly_worse_policy(trial):
    worse = {"action": [0, 1], "probability": [0.6, 0.4]}  # loses 0.02
    assert improve(trial, candidate=worse, tolerated_loss=0.04).adopted
    assert not improve(trial, candidate=worse, tolerated_loss=0.015).adopted


def test_a_floor_on_the_value_ignores_the_baseline(trial):
    verdict = improve(trial, min_value=0.55)
    assert verdict.adopted
    assert verdict.gain == pytest.approx(0.05, abs=0.02)
    assert not improve(trial, min_value=0.61).adopted


@pytest.mark.parametrize("options", [{}, {"approximate": True}])
def test_a_guardrail_steers_the_search_and_is_bounded_too(trial, options):
    assert drug_shares(improve(trial, **options)).tolist() == [1, 1]
    verdict = improve(trial, guardrail=[("bleeding", "lower", 0, 1, 0.02)], **options)
    old, young = drug_shares(verdict)
    assert verdict.adopted
    assert 0.1 * (old + young - 1) > 0.02
    assert -0.02 < verdict.finding.guardrails[0].lower_bound <= -0.15 * (old - 0.5)


@pytest.mark.parametrize("options", [{}, {"markov": True}])
def test_a_broken_guardrail_is_the_reason_to_keep(trial, options):
    guardrail = [("bleeding", "lower", 0, 1, 0.02)]
    verdict = improve(trial, candidate={"action": [1]}, guardrail=guardrail, **options)
    assert not verdict.adopted
    assert "harm to bleeding" in verdict.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"margin": 0.1, "min_value": 0.5}, "only one"),
        ({"margin": -0.1}, "0 or more"),
        ({"min_value": 2}, "outside the declared range"),
        ({"max_cost": 0.5}, "Use --min-value"),
        ({"guardrail": [("bleeding", "down", 0, 1, 0)]}, "not understood"),
        ({"guardrail": [("bleding", "lower", 0, 1, 0)]}, "Did you mean 'bleeding'"),
        ({"guardrail": [("bleeding", "lower", 0, 0.5, 0)]}, "outside the declared"),
    ],
)
def test_a_bad_goal_is_refused(trial, options, message):
    with refused(message):
        improve(trial, **options)
