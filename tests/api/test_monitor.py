import json
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import armor
from armor.domains.marketing import marketing
from armor.policies.table import everywhere, running_system
from tests.checks import assert_rate_at_most
from tests.deployed import deployed

UNIT = {"return_range": (0, 1)}
SHOP = marketing()


def mixing(**chances):
    return everywhere(["action"], {(name.replace("_", " "),): p for name, p in chances.items()})


OLD = mixing(a=0.5, b=0.5)
NEW = mixing(a=1).tested_against(OLD)


def one_step(rows, seed=0, means=(0.3, 0.3), holdout=0.2):
    episode = seed * 10**6 + np.arange(rows)
    log = pd.DataFrame(dict(armor.apply(NEW, {"episode": episode}, holdout=holdout, seed=seed)))
    chance = np.where(log.action == "a", *means)
    return log.assign(reward=1.0 * (np.random.default_rng(seed).random(rows) < chance))


def watch(frame, policy=NEW, reading=None, **options):
    return armor.monitor(armor.read_log(frame, **reading or {}), policy, **UNIT | options)


@pytest.mark.parametrize(
    ("means", "status"),
    [((0.5, 0.3), "better"), ((0.3, 0.5), "worse"), ((0.3, 0.3), "not yet known")],
)
@pytest.mark.parametrize("dropped", [[], ["holdout_share", "held_out"]])
def test_the_three_answers(means, status, dropped):
    result = watch(one_step(30_000, means=means).drop(columns=dropped))
    assert result.status == status
    assert result.lower_bound < (means[0] - means[1]) / 2 < result.upper_bound
    assert result.gain == pytest.approx((means[0] - means[1]) / 2, abs=0.02)


@pytest.mark.parametrize("dropped", [[], ["holdout_share"]])
def test_the_bounds_hold_over_many_looks_when_losses_are_rare(dropped):
    wrong = 0
    for seed in range(40):
        log = armor.read_log(one_step(1024, seed, (0.98, 0.99)).drop(columns=dropped))
        looks = (log.take(np.arange(4**power)) for power in range(2, 6))
        results = (armor.monitor(part, NEW, delta=0.2, **UNIT) for part in looks)
        wrong += any(not each.lower_bound <= -0.005 <= each.upper_bound for each in results)
    assert_rate_at_most(wrong, 40, 0.2)


def test_the_order_of_the_rows_cannot_matter():
    log = one_step(3000)
    plain = watch(log)
    for other in (log.sort_values("reward"), log.sort_values("reward").drop(columns="episode")):
        assert watch(other).lower_bound == pytest.approx(plain.lower_bound)


def test_a_declared_holdout_stands_in_for_its_columns():
    log = one_step(3000)
    bare = log.drop(columns=["held_out", "holdout_share", "propensity"])
    assert watch(bare, holdout=0.2).upper_bound == watch(log).upper_bound
    with pytest.raises(armor.InputError, match="not the --holdout"):
        watch(log, holdout=0.5)


def test_costs_and_units():
    log = one_step(5000, means=(0.6, 0.2))
    costs = watch(
        log.assign(spend=50 - 10 * log.reward), reading={"cost": "spend"}, return_range=(40, 50)
    )
    assert costs.status == "better"
    assert costs.lower_bound == pytest.approx(10 * watch(log).lower_bound)


@pytest.mark.parametrize("baseline", [SHOP.logging_policy, running_system(["action"])])
def test_a_sequential_deployment_with_a_holdout(baseline):
    policy = replace(mixing(hard_sell=0.8), fallback=baseline).tested_against(baseline)
    result = watch(deployed(SHOP, policy, 6000, holdout=0.3), policy)
    assert result.status == "worse"
    assert result.lower_bound < SHOP.value(policy) - SHOP.value() < result.upper_bound


def test_a_policy_can_be_watched_on_the_old_policys_log():
    policy = mixing(article=0.45, discount=0.45, hard_sell=0.1)
    result = armor.monitor(SHOP.simulate(20_000), policy, **UNIT)
    assert result.status == "better"
    assert result.lower_bound < SHOP.value(policy) - SHOP.value() < result.upper_bound


def test_a_log_without_the_baseline_proves_nothing_and_says_why():
    result = watch(one_step(5000, means=(0.9, 0.0), holdout=0))
    assert result.status == "not yet known"
    assert "--holdout" in result.notes[0]


def test_a_deferring_policys_own_log_is_not_taken_for_the_old_systems():
    system = running_system(["action"])
    for share, dropped in ((0.5, []), (1.0, ["p_(defer)"])):
        table = np.where(np.arange(9)[:, None] < 4, [share, 0, 0], 0)
        policy = replace(SHOP.policy(table), fallback=system).tested_against(system)
        with pytest.raises(armor.InputError, match="itself made this log"):
            watch(deployed(SHOP, policy, 200).drop(columns=dropped), policy)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda log: log[log.held_out == 0].drop(columns="propensity"), "0 of .* are held out"),
        (lambda log: log.assign(held_out=1 - log.held_out), "never takes this action"),
        (lambda log: log.assign(holdout_share=0.22), "do not give this propensity"),
        (lambda log: log.assign(holdout_share=20), "not a share"),
    ],
)
def test_a_log_at_odds_with_its_holdout_is_refused(spoil, message):
    with pytest.raises(armor.InputError, match=message):
        watch(spoil(one_step(2000)))


def slow_rewards(rows):
    """Both actions pay 1: `a` at once, and `b` after 1,000 ticks. One episode starts each tick."""
    first = one_step(rows, holdout=0.5).assign(step=0, time=np.arange(rows))
    first["reward"] = 1.0 * (first.action == "a")
    late = first[(first.action == "b") & (first.time < rows - 1000)]
    first["truncated"] = 1 * ((first.action == "b") & (first.time >= rows - 1000))
    last = late.assign(step=1, time=late.time + 1000, reward=1.0, truncated=0)
    return pd.concat([first, last]).drop(columns="propensity")


def test_unfinished_episodes_wait():
    log = slow_rewards(2000)
    unmarked = log.drop(columns="truncated")
    assert watch(unmarked, wait=0).status == "better"  # the mistake
    for result in (watch(log), watch(unmarked), watch(unmarked, wait=1000)):
        assert result.status == "not yet known"
        assert 980 < result.waiting < 1010
    nothing = watch(unmarked, wait=10**6)
    assert (nothing.episodes, nothing.gain, nothing.lower_bound) == (0, None, -1)


def test_clusters_that_keep_growing_are_not_taken_for_independent_rows():
    reading, wrong, naive = {"cluster": "home", "max_cluster_size": 12}, 0, 0
    for seed in range(15):
        homes = one_step(150, seed, (0.5, 0.5), holdout=0.5).rename(columns={"episode": "home"})
        for size in (4, 12):
            log = armor.read_log(pd.concat([homes] * size), **reading)
            options = {"delta": 0.2, **UNIT}
            wrong += armor.monitor(log, NEW, **options).status != "not yet known"
        alone = replace(log, unit_id=log.episode_id, max_cluster_size=None)
        with suppress(armor.InputError):
            naive += armor.monitor(alone, NEW, **options).status != "not yet known"
    assert wrong <= 1 < naive
    strong = one_step(4000, means=(0.9, 0.1)).assign(home=np.arange(4000) // 12)
    assert watch(strong, reading=reading).status == "better"


def test_the_command(command, tmp_path):
    NEW.save(tmp_path / "policy.npz")
    one_step(3000, means=(0.7, 0.2)).to_csv(tmp_path / "log.csv", index=False)
    arguments = ("monitor", tmp_path / "log.csv", "--policy", tmp_path / "policy.npz")
    assert "--return-range" in command(*arguments).err
    assert "BETTER" in command(*arguments, "--return-range", 0, 1).out
    assert json.loads(command(*arguments, "--return-range", 0, 1, "--json").out)["episodes"] == 3000


def test_single_steps_whose_rewards_are_pending_wait():
    log = one_step(2000).assign(truncated=1 * (np.arange(2000) >= 1200))
    watch = armor.monitor(armor.read_log(log, episode=""), NEW, **UNIT)
    assert (watch.episodes, watch.waiting) == (1200, 800)
