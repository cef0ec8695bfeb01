"""The promise from end to end, through the public API.

With 400 logs at δ = 5%, a true rate of 12% fails 98 times in 100, and a true 5% once in 1,000.
"""

import pytest
from scipy.stats import binom

import armor
from armor.domains.ordinary import ORDINARY
from tests.checks import assert_rate_at_most

LOGS, DELTA = 400, 0.05


def test_the_audit_would_catch_a_true_twelve_percent():
    passes = binom.isf(1e-3, LOGS, DELTA)
    assert_rate_at_most(passes, LOGS, DELTA)
    with pytest.raises(AssertionError):
        assert_rate_at_most(passes + 2, LOGS, DELTA)
    assert binom.sf(passes + 1, LOGS, 0.12) > 0.95


@pytest.mark.parametrize("name", [*ORDINARY, "no-better", "clustered", "hidden-context"])
def test_false_adoptions_stay_within_delta(name):
    sizes = () if name in ORDINARY else 400
    try:
        (tally,) = armor.audit(name, method="default", episodes=sizes, trials=LOGS).tallies
    except armor.InputError as error:
        assert "No log got a verdict" in error.cure  # noqa: PT017
        assert ORDINARY[name].lift is None
    else:
        assert_rate_at_most(tally.false_adoptions, LOGS, DELTA)
        assert tally.refusals <= 1 or ORDINARY[name].lift is None


@pytest.mark.parametrize("name", [name for name, each in ORDINARY.items() if each.lift])
def test_a_real_gain_is_still_adopted(name):
    world = ORDINARY[name]
    logs = (world.simulate(world.episodes, seed, lift=world.lift) for seed in range(10))
    assert sum(armor.improve(log, **world.declared).adopted for log in logs) >= 9
