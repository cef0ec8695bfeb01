from dataclasses import replace

import numpy as np
import pytest

from armor.domains import named_domain
from armor.errors import InputError
from armor.inference.claim import Claim
from armor.inference.doubly_robust import DoublyRobustTest
from armor.inference.held_out_model import HeldOutModelTest
from armor.models.mdp import greedy

SHOP = named_domain("marketing")
BETTER = SHOP.policy((greedy(SHOP.mdp.optimal_q()) + 2 * SHOP.logging) / 3)


def weigh(test, domain, log):
    return test(log, Claim(question=domain.question, baseline=log.logger)).weigh(BETTER, log)


@pytest.mark.parametrize("test", [HeldOutModelTest, DoublyRobustTest])
@pytest.mark.parametrize("horizon", [None, 3])
@pytest.mark.parametrize("known", [True, False])
def test_the_standard_error_matches_the_spread_over_logs(test, horizon, known):
    domain = replace(SHOP, horizon=horizon, gamma=0.95)
    truth, errors = domain.value(BETTER) - domain.value(), []
    for seed in range(60):
        log = domain.simulate(800, seed)
        evidence = weigh(
            test, domain, log if known else replace(log, logging_policy=None, propensity=None)
        )
        errors.append((evidence.gain - truth) / evidence.standard_error)
    assert abs(np.mean(errors)) < 0.5
    assert 0.65 < np.std(errors) < 1.3


@pytest.mark.parametrize("next_state", [True, False])
def test_cut_off_episodes_do_not_bias_the_model(next_state):
    log = SHOP.simulate(100_000, cut_at=3)
    evidence = weigh(HeldOutModelTest, SHOP, log if next_state else replace(log, next_state=None))
    assert evidence.gain == pytest.approx(SHOP.value(BETTER) - SHOP.value(), abs=0.005)


def test_cuts_at_different_steps_need_the_next_state():
    log = SHOP.simulate(500)
    with pytest.raises(InputError, match="next_state"):
        weigh(HeldOutModelTest, SHOP, replace(log, truncated=np.arange(500) % 2 == 0))
