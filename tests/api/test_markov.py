from contextlib import suppress
from dataclasses import replace

import duckdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import armor
from armor import InputError, read_log
from armor.api import markov
from armor.domains.gridworld import gridworld
from armor.domains.inventory import inventory, one_run
from armor.domains.marketing import marketing
from armor.domains.random_mdp import random_mdp
from armor.domains.replay_traps import REPLAY_TRAPS, slow_losses
from armor.inference.stationarity import Stationarity
from armor.models.mdp import greedy
from armor.policies.amendment import needs_proposal
from benchmarks.replay import hostile_cases, is_refused, outcome
from benchmarks.replay_worlds import bare, frozen_lake, reads_the_step, stay_if_lucky, two_periods
from tests.checks import assert_rate_at_most
from tests.spies import calls_to

WORLD, SHOP, STORE = random_mdp(1), marketing(), inventory()
BEST = WORLD.policy(greedy(WORLD.mdp.optimal_q()))


def improve(log, domain=WORLD, **options):
    return armor.improve(log, markov=True, **domain.declared | options)


def gain(domain, verdict, baseline=None):
    return domain.value(verdict.policy) - domain.value(baseline)


def share(domain, verdict):
    return gain(domain, verdict) / (domain.best_value - domain.value())


def columns(log, **more):
    found = {name: np.array(c.labels[1])[c.labels[0]] for name, c in log.state.columns.items()}
    found |= {"action": np.array([key[0] for key in log.actions])[log.action], "reward": log.reward}
    return found | ({} if log.one_step else {"episode": log.episode, "step": log.step}) | more


@pytest.mark.parametrize("logger", ["declared", "unknown", "a baseline"])
def test_a_thousand_episodes_deliver_most_of_the_gain(logger):
    log = WORLD.simulate(1000, 3)
    options = {"baseline": WORLD.logging_policy} if logger == "a baseline" else {}
    verdict = improve(log if logger == "declared" else bare(log), **options)
    assert verdict.finding.test == "replay"
    assert share(WORLD, verdict) > 0.9
    assert needs_proposal(verdict.policy) == (logger == "unknown")
    assert verdict.gain == pytest.approx(
        gain(WORLD, verdict), abs=4 * verdict.finding.standard_error
    )


def test_the_bound_on_an_amendment_covers_and_is_tight():
    found = []
    for seed in range(40):
        verdict = improve(bare(SHOP.simulate(2000, seed)), SHOP)
        truth = SHOP.value(verdict.finding.candidate.policy) - SHOP.value()
        found.append((truth - verdict.lower_bound) / verdict.finding.standard_error)
    assert_rate_at_most(sum(gap < 0 for gap in found), 40, 0.05)
    assert np.mean(found) < 3


@pytest.mark.parametrize("name", hostile_cases())
def test_hostile_logs_are_seldom_adopted(name):
    logs = [hostile_cases()[name](600, seed) for seed in range(12)]
    assert_rate_at_most([outcome(log, **more) for log, more in logs].count("adopted"), 12, 0.05)


@pytest.mark.parametrize("name", REPLAY_TRAPS)
def test_no_policy_gains_in_a_trap(name):
    world = REPLAY_TRAPS[name]()
    bold = np.random.default_rng(0).random(len(world.start))
    assert world.mdp.value(np.column_stack([1 - bold, bold])) == pytest.approx(world.value())


@pytest.mark.parametrize(
    ("make", "problem"), [(two_periods, "changes along the log"), (reads_the_step, "earlier steps")]
)
def test_a_log_that_would_fool_replay_is_refused(monkeypatch, make, problem):
    log, options = make(3000, 0)
    with pytest.raises(InputError, match=problem):
        armor.improve(log, markov=True, **options)
    monkeypatch.setattr(Stationarity, "veto", lambda *_, **__: None)
    assert armor.improve(log, markov=True, **options).adopted


def test_states_that_forget_a_debt_are_refused():
    rng, step = np.random.default_rng(0), np.tile([0, 1], 3000)
    action = rng.integers(0, 2, 6000)
    reward = action - 2 * np.roll(action, 1) * step
    log = {"episode": np.arange(6000) // 2, "step": step, "state": step, "action": action}
    with pytest.raises(InputError, match="not a Markov state"):
        armor.improve(log | {"reward": reward}, markov=True, horizon=2, reward_range=(-2, 1))


def test_clean_logs_are_not_refused():
    for seed in range(25):
        assert not is_refused(WORLD.simulate(300, seed), WORLD.question)
        assert not is_refused(one_run(STORE, 1000, seed), STORE.question)
        assert not is_refused(stay_if_lucky(1000, seed)[0], SHOP.question, follows_logger=False)


def test_an_export_sorted_by_outcome_is_not_taken_for_drift():
    log = SHOP.simulate(4000)
    ordered = columns(log.take(np.argsort(SHOP.question.returns(log))))
    assert improve(read_log(ordered, state="segment,interest"), SHOP).adopted


def test_the_two_tests_share_delta(monkeypatch):
    calls, log = calls_to(monkeypatch, "certify", markov), SHOP.simulate(100)
    plans = calls_to(monkeypatch, "run", armor.api.replay)
    assert not improve(log, SHOP, delta=0.1).adopted
    assert [call.delta for call in calls] == [pytest.approx(0.005)]
    assert plans[0].plan.sequences[0].share.delta == pytest.approx(0.095)
    improve(bare(log), SHOP, delta=0.1)
    assert (len(calls), plans[1].plan.sequences[0].share.delta) == (1, 0.1)


def test_the_certificate_decides_where_riders_would_starve():
    world = gridworld(0)
    verdict = improve(world.simulate(10_000), world)
    assert verdict.finding.test == "certificate"
    assert share(world, verdict) > 0.9


@pytest.mark.parametrize("options", [{}, {"baseline": "estimated"}])
def test_the_reported_gain_is_not_flattered_by_the_search(options):
    found = []
    for seed in range(10):
        state, action, reward = np.random.default_rng(seed).integers(0, [[30], [3], [2]], (3, 900))
        log = {"state": state, "action": action, "reward": reward}
        found.append(armor.improve(log, markov=True, return_range=(0, 1), **options).gain)
    assert abs(np.mean(found)) < 0.05  # in the episodes that chose the policy, it is 0.13


def test_states_that_never_repeat_are_refused():
    rng = np.random.default_rng(0)
    log = {"x": rng.random(500), "action": rng.integers(0, 2, 500), "reward": rng.random(500)}
    with pytest.raises(InputError, match="states that repeat"):
        armor.improve(
            read_log(log, state="x"), markov=True, baseline="estimated", return_range=(0, 1)
        )


def test_another_baseline_and_a_given_candidate():
    baseline = WORLD.policy(np.full((50, 4), 0.25))
    verdict = improve(bare(WORLD.simulate(3000)), baseline=baseline, candidate=BEST)
    assert verdict.finding.test == "replay"
    assert 0.7 < verdict.lower_bound / gain(WORLD, verdict, baseline) < 1.05


def test_a_fixed_value_to_beat():
    log = bare(WORLD.simulate(3000))
    assert improve(log, min_value=WORLD.value() + 0.05).adopted
    assert not improve(log, min_value=WORLD.best_value + 0.05).adopted


def test_a_guardrail_steers_the_search():
    rng = np.random.default_rng(0)
    action = rng.integers(0, 3, 8000)
    reward, harm = rng.random((2, 8000)) < np.array([[0.2, 0.6, 0.7], [0.1, 0.1, 0.6]])[:, action]
    log = {"state": action * 0, "action": action, "reward": reward * 1, "harm": harm * 1}
    guardrail, chosen = [("harm", "lower", 0, 1, 0.02)], []
    for options in ({}, {"guardrail": guardrail}):
        verdict = armor.improve(log, markov=True, return_range=(0, 1), **options)
        assert verdict.adopted
        chosen.append(verdict.policy.probabilities({"state": [0]}, proposed=[0])[0].argmax())
    assert chosen == [2, 1]


def test_costs_exploration_and_unavailable_actions():
    log = WORLD.simulate(3000)
    open_ = np.where(log.state.columns["state"].values % 2, "0|1|2|3", "0|1|2|3|4")
    table = columns(log, available=open_)
    verdict = improve(
        read_log(table | {"reward": -log.reward}, cost="reward", available="available"),
        return_range=(-1, 0),
        explore=0.1,
    )
    assert verdict.adopted
    rows = {"state": [1, 1], "available": ["0|1|2|3", "0|1"]}
    usual, narrow = verdict.policy.probabilities(rows, proposed=[0, 0])[:, :4]
    assert usual.min() >= 0.025
    assert not narrow[2:].any()


def test_riders_go_on_past_the_cut():
    log = bare(WORLD.simulate(4000, cut_at=6))
    assert share(WORLD, improve(log)) > 0.9


def test_the_last_step_counts_where_the_state_holds_the_time():
    rng, step = np.random.default_rng(0), np.tile([0, 1], 1000)
    action = rng.integers(0, 2, 2000)
    log = {"episode": np.arange(2000) // 2, "step": step, "state": step, "action": action}
    verdict = armor.improve(
        log | {"reward": action * step}, markov=True, horizon=2, return_range=(0, 1)
    )
    assert 0.25 < verdict.lower_bound < 0.55


@pytest.fixture(scope="module")
def run():
    return one_run(STORE, 120_000)


def test_rows_of_one_run_and_one_long_episode(run):
    rows = improve(run, STORE)
    steps = columns(run, episode=np.zeros(run.steps, dtype=int), step=np.arange(run.steps))
    episode = improve(
        read_log(steps | {"truncated": steps["step"] == run.steps - 1}, state="stock"), STORE
    )
    for verdict in (rows, episode):
        assert verdict.finding.test == "replay"
        assert 0 < verdict.lower_bound < gain(STORE, verdict)


def test_shuffled_rows_go_to_the_certificate(run):
    rows = run.take(np.random.default_rng(0).permutation(5000))
    with pytest.raises(InputError, match="do not follow one from another"):
        improve(rows, STORE)
    verdict = improve(rows, STORE, baseline=STORE.logging_policy)
    assert (verdict.finding.test, verdict.finding.delta) == ("certificate", 0.05)


def test_a_logger_that_changes_needs_times_and_a_baseline():
    early, late = (
        WORLD.simulate(1500, 1),
        WORLD.simulate(1500, 2, policy=WORLD.policy(0.5 * WORLD.logging + 0.125)),
    )
    parts = columns(early), columns(late, episode=late.episode + 1500)
    log = {name: np.append(parts[0][name], parts[1][name]) for name in parts[0]}
    with pytest.raises(InputError, match="may have been learning"):
        improve(log)
    assert improve(log, baseline=WORLD.logging_policy).finding.test == "certificate"
    timed = improve(log | {"time": log["episode"]}, baseline=WORLD.logging_policy)
    assert timed.finding.test == "replay"
    assert share(WORLD, timed) > 0.9


def test_shards(tmp_path):
    import pandas as pd

    frame = pd.DataFrame(columns(SHOP.simulate(20_000)))  # noqa: F841 - DuckDB reads it by name
    duckdb.sql(f"copy frame to '{tmp_path / 'log.parquet'}'")
    scan = armor.scan_log(tmp_path / "log.parquet", state="segment,interest", shard_rows=6000)
    verdict = improve(scan, SHOP)
    assert verdict.episodes == 20_000
    assert verdict.finding.effective_episodes > 600  # more than one shard could carry
    assert 0.05 < verdict.lower_bound < gain(SHOP, verdict) + 0.01
    assert share(SHOP, verdict) > 0.85


def test_approximate_on_a_lake_with_a_time_limit():
    pytest.importorskip("gymnasium")
    lake = frozen_lake()
    assert share(lake, improve(lake.simulate(5000), lake, approximate=True)) > 0.85


@pytest.mark.parametrize("sign", [1, -1])
def test_an_interval_for_a_given_policy(sign):
    log = replace(bare(WORLD.simulate(3000)), is_cost=sign < 0)
    declared = WORLD.declared | {"return_range": tuple(sorted((0, sign)))}
    found = armor.evaluate(log, {"best": BEST, "logged": "logged"}, markov=True, **declared)
    for name, truth in (("best", WORLD.value(BEST)), ("logged", WORLD.value())):
        assert found[name].lower_bound < sign * truth < found[name].upper_bound
        assert found[name].upper_bound - found[name].lower_bound < 0.07
    assert 0.6 < found["best"].gain_lower_bound / (WORLD.value(BEST) - WORLD.value()) < 1
    assert found.selection.name == "best"


def test_a_waiting_rider_may_yet_do_anything():
    log = bare(slow_losses().simulate(400, cut_at=1))
    found = armor.evaluate(log, "always:bold", markov=True, return_range=(0, 1)).policies[0]
    assert found.lower_bound < 0.5
    assert found.upper_bound > 0.95


def test_a_world_that_differs_at_weekends_is_refused():
    rng, day = np.random.default_rng(0), np.arange(6000) // 50
    action = rng.integers(0, 2, 6000)
    reward = rng.random(6000) < np.where(day % 7 >= 5, 0.3, 0.3 + 0.4 * action)
    log = {"action": action, "reward": reward * 1, "time": np.datetime64("2024-01-01") + day}
    with pytest.raises(InputError, match="changes over time"):
        armor.improve(log, markov=True, return_range=(0, 1))


@given(st.integers(0, 10**6))
def test_any_small_log_gets_ordered_figures_or_a_refusal(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, rng.choice([2, 6]), rng.choice([1, 3, 8, 200]))
    episode = np.repeat(np.arange(len(lengths)), lengths)
    state, action = rng.integers(0, rng.integers(1, 5, (2, 1)), (2, len(episode)))
    log = {"state": state, "action": action, "reward": rng.random(len(state)) * (action == 0)}
    following = {"next_state": np.append(state[1:], 9)}
    last = np.append(np.diff(episode) > 0, True)
    shapes = [{"episode": episode}, following, following | {"episode": episode, "truncated": last}]
    options = [{}, {"baseline": "uniform"}, {"explore": 0.1}, {"min_value": 0.3}][rng.integers(4)]
    with suppress(InputError):
        log |= shapes[rng.integers(3)]
        verdict = armor.improve(log, markov=True, gamma=0.8, reward_range=(0, 1), **options)
        assert -5.001 <= verdict.lower_bound <= verdict.gain <= 5.001
