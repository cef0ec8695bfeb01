import numpy as np
import pytest

import armor
from armor.domains.hostile import HOSTILE, always_bold, clustered
from tests.checks import assert_rate_at_most


@pytest.mark.parametrize("name", HOSTILE)
def test_the_bold_action_gains_nothing_and_logs_fit_what_is_declared(name):
    world = HOSTILE[name]()
    gain = world.value(always_bold()) - world.value()
    assert gain == pytest.approx(-8 / 270 if name == "missing-support" else 0, abs=1e-12)
    log = world.simulate(20_000)
    world.question.check(log)
    returns = world.question.returns(log)
    assert returns.mean() == pytest.approx(world.value(), abs=0.07 * returns.std())


@pytest.mark.parametrize("name", sorted(set(HOSTILE) - {"missing-support"}))
def test_no_policy_gains_anything(name):
    world = HOSTILE[name]()
    for seed in range(5):
        table = np.random.default_rng(seed).dirichlet([1, 1], len(world.start))
        assert world.value(world.policy(table)) == pytest.approx(world.value(), abs=1e-9)


@pytest.mark.parametrize("name", HOSTILE)
def test_a_naive_method_breaks_the_promise_and_the_default_keeps_it(name):
    foil = "spibb-alone" if name in ("no-better", "aliased", "hidden-context") else "naive-t"
    size = 2000 if name == "missing-support" else 200
    (naive,) = armor.audit(name, method=foil, episodes=size, trials=60).tallies
    assert naive.false_interval[0] > 0.05
    options = {"episodes": 200, "trials": 40, "candidate": always_bold(), "propensities_only": True}
    (ours,) = armor.audit(name, method="default", **options).tallies
    assert ours.refusals == 0
    assert_rate_at_most(ours.false_adoptions, 40, 0.05)


def test_a_cluster_shares_its_fate_and_hides_its_size():
    log = clustered().simulate(5000)
    ids, first, cluster, sizes = np.unique(
        log.numbers("cluster"), return_index=True, return_inverse=True, return_counts=True
    )
    assert set(sizes) == {1, log.max_cluster_size}
    assert np.mean(sizes[cluster] == 1) == pytest.approx(0.5, abs=0.05)
    assert len(set(log.unit_id)) == len(ids)
    assert np.array_equal(log.action, log.action[first][cluster])
    assert np.array_equal(log.reward, log.reward[first][cluster])
    assert log.state.names == ("state",)
    assert "size" not in log.logger.columns
