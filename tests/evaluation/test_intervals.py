import numpy as np
import pytest

import armor
from armor.bounds import BOUNDS
from armor.domains.model_traps import model_fail, swapped
from tests.checks import assert_rate_at_most, refused
from tests.small_mdp import POLICY, VALUE, WORLD, simulated_columns

GAIN = VALUE - 1.4339165
PAIRINGS = [
    (None, None),
    *((name, None) for name in BOUNDS),
    *(("gaffke", "pdis"), ("hoeffding", "pdis"), ("student-t", "drl"), ("bca", "is")),
    *(("percentile", "wis"), ("percentile", "cwpdis")),
    *(("wdr-bootstrap", None), ("model-bootstrap", None)),
]


def one(log, policy, **options):
    return armor.evaluate(log, policy, **options).policies[0]


@pytest.mark.parametrize(("bound", "on"), PAIRINGS)
def test_every_pairing_brackets_the_truth(bound, on):
    options = {"bound": bound, "bound_on": on, "delta": 0.01, **WORLD.declared}
    result = armor.evaluate(WORLD.simulate(2000), POLICY, **options)
    found = result.policies[0]
    assert found.lower_bound < VALUE < found.upper_bound
    assert found.gain_lower_bound < GAIN
    if bound not in ("hoeffding", "bernstein", "anderson"):
        assert found.upper_bound - found.lower_bound < 2
    guaranteed = bound is None or (bound in BOUNDS and BOUNDS[bound].guaranteed)
    assert result.guarantee == ("finite-sample" if guaranteed else "approximate")


@pytest.mark.parametrize(
    ("bound", "on"), [("cut", "wis"), ("gaffke", "dr"), ("bca", "wdr"), ("student-t", "magic")]
)
def test_invalid_pairings_are_refused(bound, on):
    with pytest.raises(armor.InputError, match="bound_on"):
        one(WORLD.simulate(20), POLICY, bound=bound, bound_on=on, **WORLD.declared)


def test_hoeffding_uses_the_largest_possible_weight():
    log = WORLD.simulate(50_000)
    found = one(log, POLICY, bound="hoeffding", **WORLD.declared)
    width = 2.25**3 * 5.42 * np.sqrt(np.log(40) / 100_000)
    assert found.lower_bound == pytest.approx(found.estimates["is"] - width)
    unknown = armor.read_log(simulated_columns(WORLD, 50))
    for ratio, words in ((None, "Add --max-ratio"), (2, "Raise --max-ratio")):
        with refused(words):
            one(unknown, POLICY, bound="hoeffding", max_ratio=ratio, **WORLD.declared)


def test_default_keeps_its_coverage_on_rare_losses():
    rng, misses = np.random.default_rng(0), np.zeros(2)
    for _ in range(50):
        action = 1 * (rng.random(60) < 0.3)
        reward = -1.0 * (rng.random(60) < 0.05 * action)
        columns = {"action": action, "reward": reward, "propensity": np.where(action, 0.3, 0.7)}
        found = one(armor.read_log(columns), {"action": [1]}, return_range=(-1, 0), delta=0.1)
        misses += (
            not found.lower_bound <= -0.05 <= found.upper_bound,
            found.gain_lower_bound > -0.035,
        )
    assert_rate_at_most(misses.max(), 50, 0.1)


def test_default_narrows_as_the_root_of_the_size():
    def width(episodes):
        found = one(WORLD.simulate(episodes), POLICY, **WORLD.declared)
        return found.upper_bound - found.lower_bound

    assert width(16_000) < 0.3 * width(1000)


@pytest.mark.parametrize("bound", [None, "gaffke"])
def test_bounds_allow_anything_where_the_logger_never_went(bound):
    reward = np.random.default_rng(0).random(4000) < 0.5
    log = armor.read_log(
        {"action": ["a", "b"] * 2000, "reward": reward, "propensity": [0.5] * 4000}
    )
    policy = {"action": ["a", "c"], "probability": [0.6, 0.4]}
    found = one(log, policy, return_range=(0, 1), bound=bound)
    assert 0.25 < found.lower_bound < 0.3
    assert 0.7 < found.upper_bound < 0.75
    assert found.diagnostics.unsupported == pytest.approx(0.4)
    assert found.estimate is None
    assert one(log, policy, approximate=True).upper_bound is None


@pytest.mark.parametrize("options", [{}, {"bound": "gaffke"}, {"approximate": True}])
def test_clusters_count_once_and_by_their_size(options):
    # Large clusters succeed and small ones fail, so the mean of cluster means is far too low.
    large = np.random.default_rng(0).random(600) < 0.5
    sizes = np.where(large, 9, 1)
    columns = {"cluster": np.repeat(np.arange(600), sizes), "reward": np.repeat(large, sizes)}
    columns |= dict.fromkeys(("action", "propensity"), np.ones(sizes.sum()))
    log = armor.read_log(columns, max_cluster_size=9)
    found = one(log, {"action": [1]}, return_range=(0, 1), risk=0.3, delta=0.01, **options)
    assert 0.65 < found.lower_bound < found.estimate - 0.01
    assert found.lower_bound < 0.9 < found.upper_bound
    assert found.risk.quantile.lower_bound == 1
    assert 0.3 < found.risk.tail_mean.lower_bound < 2 / 3 < found.risk.tail_mean.upper_bound


def test_the_model_bootstrap_misses_where_the_model_is_wrong():
    domain = model_fail()
    log, truth = domain.simulate(3000), domain.value(swapped(domain))
    assert one(log, swapped(domain), bound="model-bootstrap").lower_bound > truth
    robust = one(log, swapped(domain), bound="wdr-bootstrap", delta=0.01)
    assert robust.lower_bound < truth < robust.upper_bound


@pytest.mark.parametrize("bound", [None, "bca", "wdr-bootstrap"])
def test_no_large_sample_bound_on_a_log_without_losses(bound):
    log = armor.read_log({"action": [0, 1] * 50, "reward": [1] * 100}, logging_policy="uniform")
    found = one(log, {"action": [1]}, approximate=True, bound=bound)
    assert found.lower_bound is None
    assert found.undefined["interval"]
