import numpy as np
import pytest
from scipy.stats import norm

import armor
from armor.inference.claim import Claim
from armor.inference.paired import PairedTest
from armor.logs.question import Question
from armor.policies.neural import Network, NeuralController
from tests.checks import assert_rate_at_most


def normal(mean, spread):
    network = Network((np.zeros((1, 1)),), (np.array([mean]),), np.zeros((1, 1)))
    limits = {"low": -np.ones(1), "high": np.ones(1), "spread": np.array([spread])}
    return NeuralController(action_columns=("action",), features=(), network=network, **limits)


def evidence(seed, size, policy, baseline=None):
    """An action above 0 pays 1. The logger draws from a standard normal."""
    action = np.random.default_rng(seed).normal(size=size + 50)
    columns = {"action": action, "reward": action > 0, "propensity": norm.pdf(action)}
    log = armor.read_log(columns, continuous=True)
    claim = Claim(question=Question(return_range=(0, 1)), baseline=baseline or log.logger)
    return PairedTest(log.take(np.arange(50)), claim).weigh(
        policy, log.take(np.arange(50, size + 50))
    )


@pytest.mark.parametrize(("baseline", "old"), [(None, 0.5), (normal(-0.2, 0.8), norm.cdf(-0.25))])
def test_the_bound_covers_and_narrows(baseline, old):
    policy, gain = normal(0.4, 0.8), norm.cdf(0.5) - old
    bounds = [evidence(seed, 200, policy, baseline).lower_bound(0.1) for seed in range(200)]
    assert_rate_at_most(int(np.sum(np.array(bounds) > gain)), 200, 0.1)
    large = evidence(0, 20_000, policy, baseline)
    assert large.gain == pytest.approx(gain, abs=4 * large.standard_error)
    assert large.gain - large.lower_bound(0.1) < 2 * large.standard_error + 0.02 * gain


def test_a_policy_without_noise_is_counted_at_its_worst():
    assert evidence(0, 2000, normal(0.5, 0)).lower_bound(0.05) < -0.45
