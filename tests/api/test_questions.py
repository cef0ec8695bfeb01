"""Ordinary questions about money, groups and populations get their right answers."""

import numpy as np
import pandas as pd
import pytest

import armor
from armor.errors import DesignError, InputError
from tests.large import READING, SMALL_SHARDS, mild_policy, visits, written

UNIT = {"return_range": (0, 1)}
B_OVER_A = {"candidate": "always:B", "baseline": "always:A"}


def coin(rng, chance):
    return 1 * (rng.random(np.shape(chance)) < chance)


def trial(rng, b, mean, **columns):
    action = np.where(b, "B", "A")
    return pd.DataFrame({"action": action, "propensity": 0.5, "reward": coin(rng, mean), **columns})


def chance_of(policy, action, **columns):
    return policy.probabilities(columns) @ [each == action for each in policy.actions]


def sampled(size=8000):
    """B gains 0.3 where the weight is 1, and loses 0.1 where it is 9."""
    rng = np.random.default_rng(0)
    light, b = rng.integers(2, size=(2, size))
    return trial(rng, b, 0.4 + b * np.where(light, 0.3, -0.1), w=np.where(light, 1, 9), x=light)


def counted(people=5000):
    rows = [
        (segment, arm, bought, round(people * (rate if bought else 1 - rate)))
        for segment in "uv"
        for arm, rate in (("A", 0.10), ("B", 0.13))
        for bought in (0, 1)
    ]
    return pd.DataFrame(rows, columns=["segment", "action", "reward", "people"])


def priced(size=60_000):
    """A sale brings 20. A call adds 1 and costs 2; a discount adds 4 and costs 8 times `value`."""
    rng = np.random.default_rng(0)
    value, action = rng.random(size).round(2), rng.integers(3, size=size)
    columns = {
        "value": value,
        "action": np.array(["none", "call", "discount"])[action],
        "revenue": 20 * coin(rng, 0.3 + np.choose(action, [0, 0.05, 0.2])),
        "spend": np.choose(action, [0, 2, 8 * value]),
    }
    return armor.read_log(columns, state="value", reward="revenue", logging_policy="uniform")


def regions(size=12_000):
    """B gains 0.2 in the north and the south, loses 0.1 in the east, and ruins a tiny isle."""
    rng = np.random.default_rng(0)
    region = rng.choice(4, size, p=[0.4, 0.4, 0.2, 0])
    region[-3:], b = 3, rng.integers(2, size=size)
    mean = 0.4 + b * np.choose(region, [0.2, 0.2, -0.1, -0.4])
    return trial(rng, b, mean, region=np.array(["north", "south", "east", "isle"])[region])


def test_weights_reverse_a_sampled_log():
    assert armor.improve(armor.read_log(sampled()), **B_OVER_A, **UNIT).adopted
    log = armor.read_log(sampled(), weight="w", max_weight=9)
    for method in ({}, {"approximate": True}, {"test": "cut"}):
        verdict = armor.improve(log, **B_OVER_A, **UNIT, **method)
        assert (verdict.adopted, verdict.gain) == (False, pytest.approx(-0.06, abs=0.03))
    (value,) = armor.evaluate(log, "always:B", baseline="always:A", **UNIT).policies
    b = sampled().query("action == 'B'")
    assert value.estimate == pytest.approx(np.average(b.reward, weights=b.w))
    assert value.lower_bound < 0.34 < value.upper_bound < value.lower_bound + 0.05


def test_a_search_follows_the_weights():
    """In one state the light episodes favour B and the heavy ones A, and in the other, B."""
    frame = pd.concat([sampled().assign(s=0), sampled().query("x == 1").assign(s=1, w=9)])
    log = armor.read_log(frame, state="s", weight="w", max_weight=9)
    policy = armor.improve(log, search="tilt", **UNIT).policy
    assert chance_of(policy, "B", s=[0, 1]) == pytest.approx([0, 1], abs=0.3)


def test_weights_undo_sampling_by_outcome():
    rng = np.random.default_rng(0)
    b = rng.integers(2, size=200_000)
    frame = trial(rng, b, 0.02 + 0.02 * b).assign(w=lambda f: np.where(f.reward, 1, 50))
    frame = frame[rng.random(len(frame)) * frame.w < 1]
    with pytest.raises(InputError, match="propensities imply"):
        armor.read_log(frame)
    verdict = armor.improve(armor.read_log(frame, weight="w", max_weight=50), **B_OVER_A, **UNIT)
    assert (verdict.adopted, verdict.gain) == (True, pytest.approx(0.02, abs=0.004))


@pytest.mark.parametrize("where", [(), ("segment=v",)])
def test_counts_give_the_result_of_their_rows(where):
    frame = pd.concat([counted(), counted().head(1).assign(action="C", people=0)]).sort_index()
    rows = frame.iloc[np.repeat(np.arange(len(frame)), frame.people)].drop(columns="people")
    reading = {"state": "segment", "logging_policy": "uniform", "where": where}
    short, long = (
        armor.improve(log, **UNIT)
        for log in (
            armor.read_log(frame, count="people", **reading),
            armor.read_log(rows, **reading),
        )
    )
    assert (short.gain, short.lower_bound) == (long.gain, long.lower_bound)
    assert (short.adopted, short.episodes) == (True, 10_000 if where else 20_000)


def test_a_file_of_large_counts_is_read_in_shards(tmp_path):
    counted().to_csv(path := tmp_path / "counts.csv", index=False)
    reading = {"count": "people", "state": "segment", "logging_policy": "uniform"}
    whole, sharded = (
        armor.improve(armor.scan_log(path, **reading, shard_rows=rows), **B_OVER_A, **UNIT)
        for rows in (10**6, 4000)
    )
    assert (sharded.episodes, sharded.gain) == (20_000, pytest.approx(whole.gain, abs=0.005))
    assert sharded.lower_bound == pytest.approx(whole.lower_bound, abs=0.005)
    scan = armor.scan_log(path, **reading, where=["segment=u"], shard_rows=4000)
    with pytest.raises(InputError, match=r"row [35]\b.*outside"):
        armor.improve(scan, return_range=(0, 0.5))


def test_counted_episodes_keep_their_steps_and_get_ids_of_their_own():
    columns = {"episode": [7, 7, 8], "action": [0, 1, 1], "reward": [1, 2, 4], "n": [3, 3, 2]}
    log = armor.read_log(columns, count="n")
    assert (log.reward.tolist(), len(set(log.unit_id))) == ([1, 2, 1, 2, 1, 2, 4, 4], 5)


def test_a_discount_goes_where_it_pays():
    options = {"price": "spend", "return_range": (0, 20), "baseline": "always:none"}
    verdict, value = armor.improve(priced(), **options), np.linspace(0, 1, 101).round(2)
    discounts, calls = (chance_of(verdict.policy, a, value=value) for a in ("discount", "call"))
    assert np.mean(discounts * (4 - 8 * value) - calls) > 0.9
    assert verdict.gain == pytest.approx(1.0, abs=0.35)
    spend = np.mean(8 * value * discounts + 2 * calls)
    assert (verdict.finding.spend, verdict.finding.baseline_spend) == pytest.approx((spend, 0), 0.1)

    frugal = armor.improve(priced(), **options, budget=[("price", 0.25)])
    discounts = chance_of(frugal.policy, "discount", value=value)
    assert np.mean(8 * value * discounts) < frugal.finding.budgets[0].upper_bound <= 0.25
    assert np.mean(discounts * (4 - 8 * value)) > 0.6  # of a possible 0.75


def test_a_cap_tames_a_heavy_tail():
    rng = np.random.default_rng(0)
    b = rng.integers(2, size=30_000)
    frame = trial(rng, b, 0.1 + 0.03 * b)
    frame["reward"] *= rng.lognormal(3, 1.3, len(b))
    log, wide = armor.read_log(frame), {"return_range": (0, 100_000), **B_OVER_A}
    assert not armor.improve(log, **wide).adopted
    verdict = armor.improve(log, **wide, cap=100)
    plain, capped = (
        each.groupby(frame.action).mean().diff()["B"]
        for each in (frame.reward, frame.reward.clip(upper=100))
    )
    assert (verdict.adopted, verdict.gain) == (True, pytest.approx(capped, abs=0.07))
    assert verdict.finding.uncapped_gain == pytest.approx(plain, abs=0.15)  # less the pilot
    whole = armor.evaluate(log, "always:B", baseline="always:A", cap=100).policies[0]
    assert whole.uncapped_gain == pytest.approx(plain)
    narrow = armor.improve(log, **B_OVER_A, return_range=(0, 100), cap=100)
    assert narrow.lower_bound == verdict.lower_bound


def test_waiting_for_slow_buyers():
    """B converts 28% at once, and A 30% within six days."""
    rng = np.random.default_rng(0)
    day, b = np.sort(rng.integers(14, size=40_000)), rng.integers(2, size=40_000)
    arrived = day + np.where(b, 0, rng.integers(7, size=len(b))) < 14
    time = pd.Timestamp("2026-03-01") + pd.to_timedelta(day, "D")
    frame = trial(rng, b, arrived * np.where(b, 0.28, 0.30), time=time)
    verdict = armor.improve(armor.read_log(frame, wait="6d"), **B_OVER_A, **UNIT)
    assert (verdict.adopted, verdict.gain) == (False, pytest.approx(-0.02, abs=0.012))


@pytest.mark.parametrize("levels", [10, 10_000])
def test_a_budget_is_spent_where_it_earns_most(levels):
    rng = np.random.default_rng(0)
    x, b = rng.integers(levels, size=12_000) / levels, rng.integers(2, size=12_000)
    log = armor.read_log(trial(rng, b, 0.1 + 0.8 * b * x, x=x), state="x")
    verdict = armor.improve(log, baseline="always:A", budget=[("B", 0.25)], **UNIT)
    treated = chance_of(verdict.policy, "B", x=(x := np.arange(levels) / levels))
    best = np.mean(x * np.clip(np.arange(1, levels + 1) - 0.75 * levels, 0, 1))
    assert 0.21 < treated.mean() <= 0.25
    assert np.mean(treated * x) > 0.85 * best


def test_two_budgets_and_an_exploration_floor_hold_at_once():
    rng = np.random.default_rng(0)
    action = rng.integers(3, size=9000)
    columns = {"action": np.array([*"ABC"])[action], "reward": coin(rng, 0.2 + 0.3 * action)}
    log = armor.read_log(columns, logging_policy="uniform")
    budget = [("C", 0.2), (["B", "C"], 0.5)]
    verdict = armor.improve(log, baseline="always:A", budget=budget, explore=0.06, **UNIT)
    chances = dict(
        zip(verdict.policy.actions, verdict.policy.probabilities({"x": [0]})[0], strict=True)
    )
    assert [chances[each] for each in "ABC"] == pytest.approx([0.5, 0.3, 0.2], abs=0.01)
    assert [each.holds for each in verdict.finding.budgets] == [True, True]


def test_groups_get_intervals_and_leave_the_candidate_alone():
    verdict = armor.improve(armor.read_log(regions()), by="region", **B_OVER_A, **UNIT)
    truth = {"east": -0.1, "isle": -0.4, "north": 0.2, "south": 0.2}
    assert verdict.adopted
    assert [each.label for each in verdict.finding.groups] == list(truth)
    for each in verdict.finding.groups:
        assert each.lower_bound < truth[each.label] < each.upper_bound
        assert each.label == "isle" or each.upper_bound - each.lower_bound < 0.16


def test_protection_leaves_harmed_small_and_unseen_groups_to_the_baseline(tmp_path):
    log = armor.read_log(regions(), state="region")
    verdict = armor.improve(log, baseline="always:A", protect=[("REGION", 0)], **UNIT)
    verdict.policy.save(tmp_path / "policy.npz")
    labels = ["north", "south", "east", "isle", "moon"]
    chances = chance_of(armor.load_policy(tmp_path / "policy.npz"), "B", region=labels)
    assert chances.tolist() == [1, 1, 0, 0, 0]
    assert {g.label for g in verdict.finding.groups if not g.unchanged} == {"north", "south"}


def test_a_group_that_training_never_saw_is_protected():
    frame, options = regions().query("region != 'east'"), {**B_OVER_A, **UNIT}
    verdict = armor.improve(armor.read_log(frame), protect=[("region", 0.05)], **options)
    assert (verdict.adopted, verdict.finding.guardrails[0].group) == (False, "isle")
    mainland = armor.read_log(frame.query("region != 'isle'"))
    assert armor.improve(mainland, protect=[("region", 0.05)], **options).adopted


def test_a_search_spares_a_group_that_it_may_not_read():
    """Where x is 1, B helps on the whole and harms the few. Where it is 0, it helps all."""
    rng = np.random.default_rng(0)
    x, b = rng.integers(2, size=(2, 20_000))
    few = rng.random(len(b)) < np.where(x, 0.3, 0.05)
    log = armor.read_log(
        trial(rng, b, 0.4 + b * np.where(few & x, -0.3, 0.3), x=x, few=few), state="x"
    )
    options = {"baseline": "always:A", **UNIT}
    assert chance_of(armor.improve(log, **options).policy, "B", x=[1]) == 1
    policy = armor.improve(log, protect=[("few", 0.03)], **options).policy
    safe, harmful = chance_of(policy, "B", x=[0, 1])
    assert safe > 0.9
    assert 0.3 * (0.05 * safe - 0.3 * harmful) / 0.35 > -0.03


def test_shards_give_what_memory_gives(tmp_path):
    frame = visits().query("region != 'rare'")
    frame = frame.assign(w=1 + frame.household % 3, fee=0.01 * frame.code)
    folder, reading = written(frame, tmp_path / "log"), {**READING, "weight": "w", "max_weight": 3}
    reading |= {"cluster": "household", "max_cluster_size": 3}
    options = {"price": "fee", "cap": 0.9, "budget": [("price", 0.5)], "protect": [("region", 0.1)]}
    whole, sharded = (
        armor.improve(scan, candidate=mild_policy(), **options, **UNIT).finding
        for scan in (
            armor.scan_log(folder, **reading),
            armor.scan_log(folder, **reading, **SMALL_SHARDS),
        )
    )
    figures = [
        [
            *(f.gain, f.lower_bound, f.spend, f.uncapped_gain, f.budgets[0].upper_bound),
            *(g.lower_bound for g in (*f.guardrails, *f.groups)),
            *(g.upper_bound for g in f.groups),
        ]
        for f in (whole, sharded)
    ]
    assert len(figures[0]) == 11
    assert figures[1] == pytest.approx(figures[0], rel=2e-3, abs=1e-4)


def test_evaluate_shows_spend_budgets_and_groups():
    options = {"price": {"B": 0.05}, "budget": [("price", 0.04)], "protect": [("region", 0.05)]}
    log = armor.read_log(regions().query("region != 'isle'"))
    policies = ["always:B", "uniform"]
    always, half = armor.evaluate(log, policies, baseline="always:A", **options, **UNIT).policies
    assert (always.spend, half.spend, half.baseline_spend) == pytest.approx((0.05, 0.025, 0))
    assert (always.budgets[0].holds, half.budgets[0].holds) == (False, True)
    assert always.gain == pytest.approx(0.14 - 0.05, abs=0.02)
    assert always.protected[0].group == always.groups[0].label == "east"
    assert always.groups[0].upper_bound < -0.05


def test_the_monitor_weighs_episodes():
    watch = armor.monitor(
        sampled(), "always:B", baseline="always:A", weight="w", max_weight=9, **UNIT
    )
    a, b = (np.average(own.reward, weights=own.w) for _, own in sampled().groupby("action"))
    assert watch.gain == pytest.approx(b - a)
    assert -0.15 < watch.lower_bound < -0.06 < watch.upper_bound < 0.03


@pytest.mark.parametrize("price", ["B=0.05", "fee"])
def test_the_monitor_watches_budgets_and_groups(tmp_path, price):
    frame = regions().query("region != 'isle'").assign(fee=lambda f: 0.05 * (f.action == "B"))
    frame.to_parquet(path := tmp_path / "log.parquet")
    options = {"baseline": "always:A", "price": price, "max_price": 0.1, **UNIT}
    limits = {"budget": [("price", 0.06), ("B", 0.9)], "protect": [("region", 0.01)]}
    watch, sharded = (
        armor.monitor(path, "always:B", **options, **limits, shard_rows=rows)
        for rows in (10**6, 2500)
    )
    assert watch.status == "worse"
    assert [each.status for each in watch.guardrails] == ["holds", "broken", "broken"]
    assert watch.guardrails[0].lower_bound <= -0.05 < watch.guardrails[0].upper_bound
    for each, other, truth in zip(watch.groups, sharded.groups, (-0.15, 0.15, 0.15), strict=True):
        assert each.lower_bound < truth < each.upper_bound < each.lower_bound + 0.25
        assert other.lower_bound == pytest.approx(each.lower_bound)
    watch.save(tmp_path)
    page = (tmp_path / "monitor.html").read_text("utf-8")
    assert all(each in page for each in ("worst group by region", "Spend is between", "Who gains"))


def test_a_deployed_policy_keeps_its_budget_and_spares_its_groups(tmp_path):
    limits = {"budget": [("B", 0.9)], "protect": [("region", 0)], **UNIT}
    log = armor.read_log(regions(), state="region")
    armor.improve(log, baseline="always:A", **limits).save(tmp_path)
    rng, policy = np.random.default_rng(1), tmp_path / "policy.npz"
    people = {"id": range(8000), "region": rng.choice(["north", "east", "moon"], 8000)}
    armor.apply(
        policy, pd.DataFrame(people), out=tmp_path / "run.csv", holdout=0.3, episode="id", seed=0
    )
    run = pd.read_csv(tmp_path / "run.csv")
    run["reward"] = coin(rng, 0.4 + 0.3 * (run.action == "B"))
    watch = armor.monitor(run, policy, **limits)
    assert watch.status == "better"
    assert [each.unchanged for each in watch.groups] == [True, True, False]
    assert (
        -0.39 < watch.guardrails[0].lower_bound < -1 / 3 < watch.guardrails[0].upper_bound < -0.28
    )


@pytest.mark.parametrize(
    "change", [{"price": "B=0.02"}, {"cap": None}, {"budget": ()}, {"protect": [("region", 0.5)]}]
)
def test_rounds_keep_their_terms(tmp_path, change):
    terms = {"price": "B=0.01", "cap": 1, "budget": [("B", 0.9)], "protect": [("region", 0.9)]}
    armor.next_round(regions(300), tmp_path, **terms, **UNIT)
    with pytest.raises(InputError, match=f"first round had .*{next(iter(change))}"):
        armor.next_round(regions(400), tmp_path, all_new=True, **terms | change, **UNIT)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"price": "B=-1"}, "0 or more"),
        ({"price": "B=x"}, "0 or more"),
        ({"price": "B=1,B=2"}, "one price"),
        ({"price": 3}, "Name a column"),
        ({"price": "Z=1"}, "no action of the log"),
        ({"price": "nothing"}, "no such column"),
        ({"price": "x"}, "known before its action"),
        ({"price": "gap"}, "row 1.*price is missing"),
        ({"price": "w"}, "allows for 1.*max.price"),
        ({"max_price": 1}, "given alone"),
        ({"price": "w", "max_price": 0}, "above 0"),
        ({"price": "B=1", "markov": True, "value_range": (0, 1)}, "still to be spent"),
        ({"cap": 0}, "above the least"),
        ({"cap": float("nan")}, "finite"),
        ({"cap": 0.5, "markov": True}, "Markov state leaves out"),
        ({"budget": [("price", 1)]}, "needs prices"),
        ({"budget": [("B", 0)]}, "limit above 0"),
        ({"budget": 0.3}, "not understood"),
        ({"budget": [("Z", 1)]}, "no action of the log"),
        ({"budget": [("B", 1)], "markov": True}, "cannot be bounded"),
        ({"by": "x", "search": "neural"}, "cannot be bounded"),
        ({"by": "reward"}, "not known until"),
        ({"by": "row"}, "over 100 groups"),
        ({"by": "nothing"}, "no such column"),
        ({"protect": [("x", -1)]}, "0 or more"),
        ({"protect": "x"}, "not understood"),
    ],
)
def test_bad_questions_are_refused(options, message):
    frame = sampled(200).assign(gap=np.nan, row=np.arange(200))
    with pytest.raises(InputError, match=message):
        armor.improve(armor.read_log(frame, state="x"), **options, **UNIT)


@pytest.mark.parametrize(
    ("reading", "message"),
    [
        ({"weight": "w"}, "largest here is 9"),
        ({"weight": "w", "max_weight": 5}, "over the declared 5"),
        ({"weight": "w", "max_weight": -1}, "above 0"),
        ({"max_weight": 5}, "given alone"),
        ({"weight": "gap", "max_weight": 5}, "weight is missing"),
        ({"weight": "none", "max_weight": 5}, "Every weight is 0"),
        ({"weight": "w", "max_weight": 9, "episode": "pair"}, "changes within the episode"),
        ({"count": "propensity"}, "not whole"),
        ({"count": "many"}, "may stand for 50,000,000"),
        ({"count": "w", "cluster": "pair", "max_cluster_size": 2}, "those of a cluster"),
        ({"count": "w", "state": "w"}, "cannot look at a count"),
        ({"adjust": "reward"}, "no confounder"),
        ({"adjust": "x", "state": "x"}, "in both"),
    ],
)
def test_bad_populations_are_refused(reading, message):
    frame = sampled(200).assign(gap=np.nan, none=0, many=10**6, pair=np.arange(200) // 2)
    with pytest.raises(InputError, match=message):
        armor.read_log(frame, **reading)


def test_a_group_that_the_action_moves_is_refused():
    frame, rng = sampled(), np.random.default_rng(1)
    frame["opened"] = coin(rng, np.where(frame.action == "B", 0.6, 0.3))
    with pytest.raises(DesignError, match="the action seems to move it"):
        armor.improve(armor.read_log(frame), by="opened", **UNIT)


@pytest.mark.parametrize("test", [None, "cut"])
def test_a_group_is_not_protected_by_its_own_wrong_propensities(test):
    """Among the few, B loses 0.02, and is taken a tenth more often than the log says."""
    rng = np.random.default_rng(0)
    few = np.arange(24_000) < 4000
    b = coin(rng, np.where(few, 0.55, 0.5))
    log = armor.read_log(trial(rng, b, np.where(few, 0.95 - 0.02 * b, 0.3 + 0.3 * b), few=few))
    verdict = armor.improve(log, protect=[("few", 0.01)], test=test, **B_OVER_A, **UNIT)
    assert (verdict.adopted, "weights that average" in verdict.finding.veto) == (False, True)


def test_a_search_gets_adjusting_columns_and_its_policy_does_not():
    seen = []

    def search(task):
        seen.append((task.log.adjust.names, task.log.source.has("w")))
        return "always:B"

    armor.improve(armor.read_log(sampled(200), state="x", adjust="W"), search=search, **UNIT)
    assert seen == [(("W",), False)]
