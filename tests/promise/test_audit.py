"""The promise from end to end, through the public API.

With 400 logs at δ = 5%, a true rate of 12% fails 98 times in 100, and a true 5% once in 1,000.
"""

from contextlib import suppress

import pytest
from scipy.stats import binom

import armor
from armor.domains.awkward import AWKWARD
from armor.domains.innocent import INNOCENT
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


# No log shows that its team stopped when it looked good; docs/guarantees.md lists that limit.
@pytest.mark.parametrize("name", sorted(AWKWARD.keys() - {"stopped-early"}))
def test_faults_in_unlikely_places_cause_no_false_adoptions(name):
    world, wrong, logs = AWKWARD[name], 0, 100 if "bandit" in name else 30
    for seed in range(logs):
        with suppress(armor.InputError):
            verdict = armor.improve(world.simulate(world.episodes, seed), **world.declared)
            wrong += verdict.adopted and world.value(verdict.policy) <= 0
    assert_rate_at_most(wrong, logs, DELTA)


@pytest.mark.parametrize("name", INNOCENT)
def test_a_clean_log_that_looks_faulty_gets_its_gain_adopted(name):
    world = INNOCENT[name]
    logs = (world.simulate(world.episodes, seed, lift=world.lift) for seed in range(20))
    assert sum(armor.improve(log, **world.declared).adopted for log in logs) >= 13


@pytest.mark.parametrize(
    ("name", "column", "other"),
    [
        ("by-platform", "platform", "is_mobile"),
        ("ramp-by-order-date", "impression_date", "ds"),
        ("pulled-forward", "user_id", "subscriber_id"),
    ],
)
def test_a_veto_names_the_column_whatever_it_is_called(name, column, other):
    world = AWKWARD[name]
    columns = world.export(seed=1)
    columns[other] = columns.pop(column)
    verdict = armor.improve(columns, **world.declared)
    assert not verdict.adopted
    assert other in " ".join(str(verdict).split())
