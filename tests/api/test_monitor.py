import html
import json
import re
import shlex
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import armor
from armor.domains.marketing import marketing
from armor.inference.watcher import Watcher
from armor.policies.table import everywhere, running_system
from tests.checks import assert_rate_at_most, refused
from tests.deployed import deployed
from tests.spies import calls_to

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
    with pytest.raises(armor.InputError, match="not the `holdout`"):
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
    with refused(message):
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


def with_complaints(log, rates, seed=0):
    chance = np.where(log.action == "a", *rates)
    return log.assign(complaint=1 * (np.random.default_rng([seed, 1]).random(len(log)) < chance))


@pytest.mark.parametrize(
    ("rates", "guardrail", "status"),
    [
        ((0.1, 0.1), "holds", "better"),
        ((0.4, 0.1), "broken", "worse"),
        ((0.2, 0.1), "not yet known", "not yet known"),
    ],
)
@pytest.mark.parametrize("dropped", [[], ["holdout_share", "held_out"]])
def test_a_gain_is_better_only_while_its_guardrail_holds(rates, guardrail, status, dropped):
    log = with_complaints(one_step(20_000, means=(0.6, 0.3)), rates).drop(columns=dropped)
    result = watch(log, guardrail=[("complaint", "lower", 0, 1, 0.05)])
    (own,) = result.guardrails
    assert result.lower_bound > 0
    assert (own.status, result.status) == (guardrail, status)
    assert own.lower_bound < (rates[1] - rates[0]) / 2 < own.upper_bound
    assert [share["delta"] for share in result.to_dict()["plan"]] == [0.0125] * 4


def test_all_bounds_hold_together_along_the_path_with_a_rare_harm():
    wrong, options = 0, {"delta": 0.3, "guardrail": [("complaint", "lower", 0, 1, 0)]}
    for seed in range(40):
        result = watch(with_complaints(one_step(600, seed), (0.01, 0), seed), **options)
        (own,), path = result.guardrails, result.path()
        missed = any(not lower <= 0 <= upper for *_, lower, upper in path)
        wrong += missed or not own.lower_bound <= -0.005 <= own.upper_bound
    assert_rate_at_most(wrong, 40, 0.3)
    assert path[-1] == (600, result.gain, result.lower_bound, result.upper_bound)


def test_the_path_is_what_earlier_runs_said():
    log = one_step(2400)
    episodes, *figures = watch(log).path()[5]
    earlier = watch(log[:episodes])
    assert figures == pytest.approx([earlier.gain, earlier.lower_bound, earlier.upper_bound])


def clustered():
    homes = one_step(2000, means=(0.6, 0.3)).rename(columns={"episode": "home"})
    return pd.concat([homes, homes[:1500], homes[:900], homes[1400:]])


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda: one_step(5000, means=(0.6, 0.3)), {"price": "a=0.1"}),
        (lambda: one_step(5000, means=(0.9, 0.1)).drop(columns=["holdout_share", "held_out"]), {}),
        (lambda: one_step(5000).assign(truncated=1 * (np.arange(5000) == 3333)), {"episode": ""}),
        (lambda: slow_rewards(4000), {}),
        (lambda: slow_rewards(4000).drop(columns="truncated"), {}),
        (lambda: slow_rewards(4000).drop(columns="truncated"), {"wait": 1000}),
        (lambda: slow_rewards(4000).drop(columns="truncated"), {"wait": 10**6}),
        (clustered, {"cluster": "home", "max_cluster_size": 4}),
    ],
)
def test_shards_give_the_answer_of_the_whole_log(make, options, tmp_path, monkeypatch):
    with_complaints(make(), (0.1, 0.1)).to_parquet(path := tmp_path / "log.parquet", index=False)
    options = {**options, **UNIT, "guardrail": [("complaint", "lower", 0, 2, 0.3)]}
    whole = armor.monitor(path, NEW, **options)
    shards = calls_to(monkeypatch, "_shard", Watcher)
    parts = armor.monitor(path, NEW, shard_rows=1000, **options)
    assert len(shards) > 4
    assert (parts.status, parts.episodes, parts.waiting) == (
        whole.status,
        whole.episodes,
        whole.waiting,
    )
    slack = 1e-9 if "holdout_share" in make() else 1e-3  # a veto centres on the first shard
    pd.testing.assert_frame_equal(parts.to_frame(), whole.to_frame(), atol=slack)


@pytest.mark.parametrize(("centre", "status"), [(0.5, "better"), (-0.5, "worse")])
def test_continuous_actions(centre, status):
    rng = np.random.default_rng(0)
    dose = rng.normal(size=8000)
    log = {"action": dose, "reward": 1 * (dose > 0), "propensity": norm.pdf(dose)}
    result = armor.monitor(log, f"normal:{centre}:1", continuous=True, **UNIT)
    assert result.status == status
    assert result.lower_bound < norm.cdf(centre) - 0.5 < result.upper_bound
    assert result.upper_bound - result.lower_bound < 0.1
    with pytest.raises(armor.InputError, match="adds no noise"):
        armor.monitor(log, "point:1", continuous=True, **UNIT)


def test_the_saved_page_prints_the_command_that_repeats_it(command, tmp_path):
    NEW.save(policy := tmp_path / "policy.npz")
    with_complaints(one_step(3000), (0.9, 0.1)).to_csv(log := tmp_path / "log.csv", index=False)
    options = ("--guardrail", "complaint", "lower", 0, 1, 0.01, "--return-range", 0, 1)
    assert "WORSE" in command("monitor", log, "--policy", policy, *options, "--out", tmp_path).out
    page = html.unescape((tmp_path / "monitor.html").read_text("utf-8"))
    assert "The policy breaks your limit on complaint." in page
    words = shlex.split(re.search(r"<pre>(.*)</pre>", page, re.S)[1].replace("\\\n", ""))
    saved = json.loads((tmp_path / "monitor.json").read_text())
    assert json.loads(command(*words[1:], "--json").out) == saved
    (tmp_path / "monitor.json").unlink()
    assert "would be replaced" in command(*words[1:], "--out", tmp_path).err
