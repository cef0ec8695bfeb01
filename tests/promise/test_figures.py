"""No verdict or interval is impossible, and no figure misleads."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import armor
from armor.domains import named_domain
from armor.domains.export import START, coins, two_arms

UNIT = {"return_range": (0, 1)}
SLACK = 1e-9


@st.composite
def designs(draw):
    """A log with any mix of steps, clusters, times, rounding, gaps, cuts and costs."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    episodes, longest = draw(st.sampled_from([8, 60, 600])), draw(st.sampled_from([1, 3, 8]))
    low, width = draw(st.sampled_from([(0, 1), (-5, 2), (10, 100)]))
    episode = np.repeat(np.arange(episodes), rng.integers(1, longest + 1, episodes))
    last, state = np.append(np.diff(episode) > 0, True), rng.integers(3, size=len(episode))
    chance = draw(
        st.sampled_from(
            [np.full(len(state), 0.5), 0.05 + 0.4 * state, rng.uniform(0.02, 0.98, len(state))]
        )
    )
    b = coins(rng, chance)
    columns = two_arms(rng, b, np.clip(rng.random() + draw(st.floats(-1, 1)) * b, 0, 1), chance)
    columns |= {
        "episode": episode,
        "state": state,
        "reward": last * (low + width * columns["reward"]) + 0.0,
    }
    reading = {"cost": "reward"} if draw(st.booleans()) else {}
    if draw(st.booleans()):
        columns["propensity"] = columns["propensity"].round(2)
    if draw(st.booleans()):
        columns["time"] = START + 3600 * episode
    if draw(st.booleans()):
        columns["cluster"], reading["max_cluster_size"] = episode // 3, 4
    if draw(st.booleans()):
        columns["reward"][rng.random(len(b)) < 0.05], reading["missing_reward"] = np.nan, "worst"
    if draw(st.booleans()):
        columns["truncated"] = last & (rng.random(len(b)) < 0.05)
    baseline = draw(st.sampled_from([None, "always:A", "uniform"]))
    return columns, reading, {"return_range": (low, low + width), "baseline": baseline}


def assert_ordered(*figures):
    known = [figure for figure in figures if figure is not None]
    assert np.all(np.diff(known) >= -SLACK), known


@settings(max_examples=120)
@given(designs())
def test_bounds_are_ordered_and_inside_the_range(design):
    columns, reading, options = design
    low, high = options["return_range"]
    with suppress(armor.InputError):
        log = armor.read_log(columns, **reading)
        verdict = armor.improve(log, **options)
        assert_ordered(low - high, verdict.lower_bound, verdict.gain, high - low)
        for value in (verdict.baseline_value, verdict.candidate_value):
            assert_ordered(low, value, high)
        assert not verdict.adopted or verdict.lower_bound > 0
        found = armor.evaluate(log, "always:B", **options).policies[0]
        assert_ordered(low, found.lower_bound, found.estimate, found.upper_bound, high)
        assert_ordered(low - high, found.gain_lower_bound, found.gain, high - low)
        watch = armor.monitor(log, "always:B", **options)
        assert_ordered(low - high, watch.lower_bound, watch.gain, watch.upper_bound, high - low)


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("baseline", [None, "uniform"])
def test_improve_and_evaluate_give_one_bound_on_a_gain(declared, baseline):
    shop = named_domain("marketing")
    log, gentle = shop.simulate(6000), shop.policy(np.tile([0.4, 0.4, 0.2], (9, 1)))
    if not declared:
        columns = {name: log.source.column(name) for name in log.source.names}
        log = armor.read_log(columns, state="segment,interest")
    verdict = armor.improve(log, candidate=gentle, baseline=baseline, **UNIT)
    found = armor.evaluate(log, gentle, baseline=baseline, **UNIT).policies[0]
    assert found.gain_lower_bound == verdict.lower_bound


def test_the_loggers_own_table_gains_nothing():
    shop = named_domain("marketing")
    log, table = shop.simulate(500), shop.policy(shop.logging)
    assert armor.evaluate(log, table, **UNIT).policies[0].gain == 0
    assert armor.improve(log, candidate=table, **UNIT).gain == pytest.approx(0, abs=1e-12)


def test_a_bold_candidate_is_not_chosen_on_a_sliver_of_the_best_bound():
    world = named_domain("gridworld")
    for seed in range(700, 704):
        verdict = armor.improve(world.simulate(2000, seed), **world.declared)
        assert verdict.lower_bound >= 0.15 * max(each.lower_bound for each in verdict.findings)


def power(**options):
    """Of a trial in which a one-sided z test, at the same δ, has a power of 78%."""
    adopted = 0
    for seed in range(300):
        rng = np.random.default_rng(seed)
        b = rng.integers(2, size=4000)
        harm = coins(rng, np.full(4000, 0.05))
        log = two_arms(rng, b, 0.3 + 0.0356 * b, harm=harm)
        adopted += armor.improve(log, baseline="always:A", **UNIT, **options).adopted
    return adopted / 300


def test_two_arms_with_no_state_waste_no_delta_on_a_search():
    assert power() > 0.68


def test_a_guardrail_that_plainly_holds_costs_little_power():
    assert power(candidate="always:B", guardrail=[("harm", "lower", 0, 1, 0.05)]) > 0.67
