import json
from dataclasses import replace

import numpy as np
import pytest

import armor
from armor.api.held_out import TRAIN_SHARE
from armor.domains import named_domain
from armor.logs.split import Units
from armor.policies.file import fingerprint

SHOP = named_domain("marketing")
STATE = {"state": ["segment", "interest"]}


def columns_of(log):
    def values(column):
        codes, labels = column.labels
        return np.array(labels)[codes] if column.numbers is None else column.numbers

    return {name: values(log.source.column(name)) for name in log.source.names}


@pytest.fixture(scope="module")
def log():
    return SHOP.simulate(6000, seed=1)


def figures(verdict):
    return verdict.adopted, verdict.gain, verdict.lower_bound, fingerprint(verdict.policy)


@pytest.mark.parametrize("known", ["the logging policy", "propensities"])
@pytest.mark.parametrize(
    "options", [{}, {"approximate": True}, {"markov": True, "approximate": True}]
)
def test_it_finds_a_true_gain_and_bounds_it(log, known, options):
    log = replace(log, logging_policy=None) if known == "propensities" else log
    verdict = armor.improve(log, return_range=(0, 1), **options)
    gain = SHOP.value(verdict.policy) - SHOP.value()
    assert verdict.adopted
    assert 0 < verdict.lower_bound < gain
    assert gain > 0.07
    assert verdict.guarantee == ("approximate" if options else "finite-sample")


@pytest.mark.parametrize("markov", [False, True])
def test_approximate_tests_need_neither_range_nor_propensities(log, markov):
    bare = replace(log, logging_policy=None, propensity=None)
    verdict = armor.improve(bare, approximate=True, markov=markov)
    assert SHOP.value(verdict.policy) > SHOP.value() + 0.07
    assert "No test can check this" in verdict.assumptions[0]


def test_any_baseline_can_be_beaten(log):
    hard_sell = armor.read_policy({"action": ["hard sell"]})
    verdict = armor.improve(SHOP.simulate(30_000), baseline=hard_sell, return_range=(0, 1))
    assert 0 < verdict.lower_bound < SHOP.value(verdict.policy) - SHOP.value(hard_sell)
    assert verdict.baseline_value == pytest.approx(SHOP.value(hard_sell), abs=0.04)


def test_keep_returns_the_baseline_and_says_how_much_more_is_needed():
    verdict = armor.improve(SHOP.simulate(800, seed=500), return_range=(0, 1))
    assert not verdict.adopted
    assert np.array_equal(SHOP.table(verdict.policy), SHOP.logging)
    assert verdict.more_episodes > 800
    assert f"A new log of about {verdict.more_episodes:,} episodes" in verdict.reason


def test_shuffling_rows_changes_nothing(log):
    columns = columns_of(log)
    order = np.random.default_rng(0).permutation(log.steps)
    shuffled = {name: values[order] for name, values in columns.items()}
    first, second = (armor.read_log(rows, **STATE) for rows in (columns, shuffled))
    assert figures(armor.improve(first, return_range=(0, 1))) == figures(
        armor.improve(second, return_range=(0, 1))
    )


@pytest.mark.parametrize(
    ("scale", "shift", "step"), [(1000, 0, 0), (0.001, 0, 0), (1, -7, 0), (50, 300, -1)]
)
@pytest.mark.parametrize("horizon", [None, 4])
def test_scaling_rewards_or_shifting_returns_only_rescales_the_figures(scale, shift, step, horizon):
    log = replace(SHOP, horizon=horizon).simulate(6000)
    plain = armor.improve(log, return_range=(0, 1))
    moved = replace(log, reward=scale * log.reward + shift * np.roll(log.step == 0, step))
    verdict = armor.improve(moved, return_range=(shift, shift + scale))
    assert verdict.gain == pytest.approx(scale * plain.gain, rel=1e-5)
    assert verdict.lower_bound == pytest.approx(scale * plain.lower_bound, rel=1e-5)


def test_costs_are_rewards_turned_over(log):
    columns = columns_of(log)
    plain = armor.improve(armor.read_log(columns, **STATE), return_range=(0, 1))
    columns["loss"] = -columns.pop("reward")
    verdict = armor.improve(armor.read_log(columns, cost="loss", **STATE), return_range=(-1, 0))
    assert (verdict.gain, verdict.baseline_value) == (plain.gain, -plain.baseline_value)
    assert "Saving" in str(verdict)


def test_test_episodes_never_reach_the_search(log):
    units = Units.of(log, 0)
    is_test = ~np.isin(log.origin, units.part(0, units.first(TRAIN_SHARE)).origin)
    action = np.where(is_test, np.random.default_rng(0).permutation(log.action), log.action)
    other = replace(log, reward=log.reward * ~is_test, action=action)
    other = replace(other, propensity=np.where(action == 2, 0.4, 0.3))

    def first_searched(log):
        findings = armor.improve(log, return_range=(0, 1)).findings
        searched = (f.candidate for f in findings if not f.candidate.name.startswith("always"))
        return fingerprint(replace(next(searched).policy, chosen_by=None))

    assert first_searched(other) == first_searched(log)


def test_a_search_of_ones_own_sees_only_training_episodes(log):
    def warm_up_first(task):
        assert task.log.episodes < 0.45 * log.episodes
        return {"action": ["article", "discount", "hard sell"], "probability": [0.45, 0.4, 0.15]}

    verdict = armor.improve(log, return_range=(0, 1), search=warm_up_first)
    assert (verdict.adopted, verdict.finding.candidate.name) == (True, "warm_up_first")


def test_the_exploration_floor_is_part_of_what_is_tested(log):
    verdict = armor.improve(log, return_range=(0, 1), explore=0.3)
    assert verdict.adopted
    assert SHOP.table(verdict.policy).min() >= 0.1 - 1e-9
    assert np.array_equal(SHOP.table(verdict.policy), SHOP.table(verdict.finding.candidate.policy))


def test_the_certificate_says_that_its_baseline_is_estimated():
    bare = replace(SHOP.simulate(80_000), logging_policy=None, propensity=None)
    verdict = armor.improve(bare, markov=True, return_range=(0, 1), baseline="estimated")
    assert 0 < verdict.lower_bound < SHOP.value(verdict.policy) - SHOP.value(verdict.baseline)
    assert any("relative to the policy estimated" in line for line in verdict.assumptions)


@pytest.mark.parametrize("episodes", [2, 3, 10, 35])
@pytest.mark.parametrize(
    "options", [{}, {"approximate": True}, {"markov": True, "approximate": True}]
)
def test_tiny_logs_are_kept(episodes, options):
    verdict = armor.improve(SHOP.simulate(episodes), return_range=(0, 1), **options)
    assert not verdict.adopted
    assert json.dumps(verdict.to_dict(), allow_nan=False)


@pytest.mark.parametrize("options", [{}, {"approximate": True}])
def test_a_log_with_one_reward_or_one_action_is_kept(log, options):
    flat = replace(log, reward=0 * log.reward)
    single = {"action": ["a"] * 200, "reward": [0, 1] * 100, "propensity": [1] * 200}
    for dull in (flat, single):
        assert not armor.improve(dull, return_range=(0, 1), **options).adopted


def test_unknown_options_are_named(log):
    with pytest.raises(armor.InputError, match="Did you mean 'return_range'"):
        armor.improve(log, return_rang=(0, 1))
