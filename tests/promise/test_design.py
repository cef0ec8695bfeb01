"""What a log shows of how it was made is noticed, and the cure leads to a right verdict."""

import numpy as np
import pandas as pd
import pytest

import armor
from armor.domains import named_domain
from armor.domains.export import DAY, START, coins, two_arms
from armor.domains.ordinary import ORDINARY
from armor.logs.design import settle
from armor.logs.question import Question
from tests.checks import refused

UNIT = {"return_range": (0, 1)}
ALWAYS_B = {"candidate": "always:B", **UNIT}


def trial(seed=0, size=4000, lift=0.0, **more):
    rng = np.random.default_rng(seed)
    b = rng.integers(2, size=size)
    return pd.DataFrame(two_arms(rng, b, 0.3 + lift * b, **more))


def one_draw_each(unit, lift=0.0, **more):
    rng = np.random.default_rng(0)
    b = rng.integers(2, size=unit.max() + 1)[unit]
    habit = rng.uniform(0, 0.8, unit.max() + 1)[unit]
    return pd.DataFrame(two_arms(rng, b, habit + lift * b, **more))


def jobs(log, folder, **reading):
    log = armor.read_log(log, **reading)
    return {
        "improve": lambda: armor.improve(log, **UNIT),
        "evaluate": lambda: armor.evaluate(log, "always:B", **UNIT),
        "monitor": lambda: armor.monitor(log, "always:B", **UNIT),
        "round": lambda: armor.next_round(log, folder, **UNIT),
    }


@pytest.mark.parametrize("job", ["improve", "evaluate", "monitor", "round"])
@pytest.mark.parametrize("name", ["user_id", "hh", "Gerät"])
def test_one_draw_for_each_id_is_refused_under_any_name(job, name, tmp_path):
    unit = np.arange(3000) % 1000
    frame = one_draw_each(unit, **{name: [f"u{each}" for each in unit]})
    with pytest.raises(armor.InputError, match=f"cluster.*{name}"):
        jobs(frame, tmp_path / "rounds")[job]()


def test_naming_the_clusters_cures_it():
    unit = np.arange(6000) % 2000
    log = armor.read_log(one_draw_each(unit, 0.15, who=unit), cluster="who", max_cluster_size=3)
    assert armor.improve(log, **UNIT).adopted


def test_a_coarser_unit_than_the_cluster_is_found():
    user = np.arange(6000) // 2
    frame = one_draw_each(user // 10, user=user, store=user // 10)
    with pytest.raises(armor.InputError, match="share a store"):
        armor.improve(armor.read_log(frame, cluster="user", max_cluster_size=2), **UNIT)


def test_a_column_that_the_action_sets_can_be_declared_harmless():
    frame = trial(lift=0.1)
    frame["layout"] = np.arange(4000) % 20 + 20 * (frame.action == "B")
    assert armor.improve(frame, **UNIT).adopted
    frame["reward"] *= frame.layout % 4 > 0
    with pytest.raises(armor.InputError, match="follows from the action"):
        armor.improve(frame, **UNIT)
    assert armor.improve(armor.read_log(frame, cluster=""), **UNIT).adopted
    assert armor.improve(frame.rename(columns={"layout": "creative_id"}), **UNIT).adopted


def test_one_draw_for_each_stretch_of_time_is_refused():
    second = np.arange(8000)
    with pytest.raises(armor.InputError, match="stretch of time"):
        armor.improve(one_draw_each(second // 5, time=START + second), **UNIT)


@pytest.mark.parametrize("column", ["time", "event_date"])
def test_shares_that_follow_the_week_are_refused_with_their_values(column):
    rng = np.random.default_rng(0)
    day = rng.integers(700, size=30_000)
    b = coins(rng, np.where(day % 7 < 2, 0.75, 0.4))
    frame = two_arms(rng, b, np.full(len(b), 0.3), **{column: (20_000 + day) * DAY})
    with pytest.raises(armor.InputError, match=r"By weekday, it is Thu: \d\d%, Fri"):
        armor.read_log(frame)


def test_a_slight_ramp_in_the_shares_does_not_pass_for_a_gain():
    def adopted(seed):
        rng, late = np.random.default_rng(seed), np.arange(20_000) >= 10_000
        b = coins(rng, np.where(late, 0.515, 0.485))
        frame = two_arms(rng, b, np.where(late, 0.95, 0.05), time=START + np.arange(20_000))
        return armor.improve(frame, baseline="always:A", **ALWAYS_B).adopted

    assert sum(map(adopted, range(30))) <= 3


def test_a_time_column_does_not_move_the_verdict_of_a_steady_logger():
    plain = trial(lift=0.05)
    timed = plain.assign(time=START + 600 * np.arange(len(plain)))
    assert armor.improve(timed, **UNIT).lower_bound == armor.improve(plain, **UNIT).lower_bound


def test_a_logger_that_learns_in_each_state_is_noticed_without_times():
    columns = ORDINARY["bandit"].export()
    del columns["time"]
    log = settle(armor.read_log(columns), Question(), averaged=True)
    assert (log.design.logger, log.design.in_time_order) == ("changed", True)


def test_an_outcome_copied_to_every_step_is_refused():
    rng, episode = np.random.default_rng(0), np.arange(12_000) // 2
    b = rng.integers(2, size=12_000)
    won = coins(rng, 0.2 + 0.4 * b[1::2])[episode]
    with pytest.raises(armor.InputError, match="recorded later"):
        armor.improve(
            two_arms(rng, b, 0.0 * b, episode=episode) | {"reward": won}, return_range=(0, 2)
        )


def running_episodes(lift=0.0):
    """A pays on the fifth day and B on the first. The export is made on the tenth."""
    rng = np.random.default_rng(0)
    episode, step = np.divmod(np.arange(30_000), 5)
    b, day = rng.integers(2, size=6000)[episode], rng.integers(10, size=6000)[episode] + step
    mean = np.where(b, (0.5 + lift) * (step == 0), 0.6 * (step == 4))
    columns = two_arms(rng, b * (step == 0), mean, 0.5 * (step == 0), episode=episode, step=step)
    return pd.DataFrame(columns | {"state": step, "time": START + DAY * day})[day < 10]


FIRST_B = {"candidate": {"state": range(5), "action": list("BAAAA")}, **UNIT}


def test_episodes_still_running_are_noticed_without_a_mark():
    with pytest.raises(armor.InputError, match="still running"):
        armor.improve(running_episodes(), **FIRST_B)
    waited = [armor.read_log(running_episodes(lift), wait="4d") for lift in (0, 0.2)]
    assert [armor.improve(log, **FIRST_B).adopted for log in waited] == [False, True]
    assert set(waited[0].lengths) == {5}


def test_a_done_column_shows_which_episodes_were_cut_off():
    frame = running_episodes().drop(columns="time")
    verdict = armor.improve(frame.assign(done=frame.step == 4), **FIRST_B)
    assert not verdict.adopted
    assert "were cut off" in verdict.reason


def test_a_cut_at_the_horizon_is_an_end():
    log = named_domain("marketing").simulate(8000, cut_at=3)
    assert "add --horizon 3" in armor.improve(log, **UNIT).reason
    assert armor.improve(log, horizon=3, **UNIT).adopted


@pytest.mark.parametrize("wait", ["7d", "1 week", "168h", 7 * DAY, "604800"])
def test_waiting_leaves_out_late_episodes_and_their_gaps(wait):
    day = np.arange(1400) % 14
    frame = trial(size=1400, time=pd.Timestamp("2026-03-01") + pd.to_timedelta(day, "D"))
    log = armor.read_log(frame.assign(reward=frame.reward.where(day < 7)), wait=wait)
    assert (log.episodes, log.waiting) == (700, 700)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wait": "soon", "time": "day"}, "such as 7d"),
        ({"wait": 3}, "name a column"),
        ({"wait": "7d", "time": "day"}, "bare number"),
        ({"wait": 99, "time": "day"}, "No episode began"),
        ({"min_propensity": 0.6}, "at once"),
        ({"missing_reward": "best"}, "worst, or a finite"),
    ],
)
def test_bad_options_name_their_cure(options, message):
    with refused(message):
        armor.read_log(trial(day=np.arange(4000) // 400), **options)


def test_options_on_a_log_that_was_read_are_applied_or_refused():
    log = armor.read_log(trial(time=np.arange(4000) // 400, age=np.arange(4000) % 90))
    assert armor.read_log(log, wait=5, time="time").episodes == 2000
    with pytest.raises(armor.InputError, match="has been read"):
        armor.read_log(log, where="age>=65")


def hidden_greedy(seed, size, lift, exploring=0.2):
    rng = np.random.default_rng(seed)
    chance = rng.uniform(exploring, 1 - exploring, size)
    b = coins(rng, chance)
    return two_arms(rng, b, 0.85 + lift * b, chance)


def test_a_least_propensity_tightens_the_bound_and_is_checked():
    frame = hidden_greedy(0, 6000, 0.06)
    plain, tight = (
        armor.improve(armor.read_log(frame, min_propensity=least), **ALWAYS_B)
        for least in (None, 0.2)
    )
    assert tight.finding.standard_error < 0.5 * plain.finding.standard_error
    assert 0 < tight.lower_bound < 0.03
    with pytest.raises(armor.InputError, match="below the"):
        armor.read_log(frame, min_propensity=0.3)
    state = 1 * (np.arange(6000) < 300) * (frame["action"] == "A")
    with pytest.raises(armor.InputError, match="'B' has a share of 0"):
        armor.read_log(
            frame | {"state": state, "propensity": np.where(state, 1, frame["propensity"])},
            min_propensity=0.2,
        )


def test_weights_that_average_more_than_one_are_refused():
    rng, episode = np.random.default_rng(0), np.arange(200_000) // 50
    b = coins(rng, np.full(len(episode), 0.508))
    frame = two_arms(rng, b, 0.9 * (np.arange(len(b)) % 50 == 49), episode=episode)
    frame["propensity"] = frame["propensity"] - 0.004 + 1e-4 * rng.random(len(b))
    leaning = {"action": ["A", "B"], "probability": [0.48, 0.52]}
    with pytest.raises(armor.InputError, match="weights average"):
        armor.improve(frame, candidate=leaning, **UNIT)


def test_logarithms_of_propensities_are_read():
    frame = hidden_greedy(0, 500, 0)
    log = armor.read_log(frame | {"propensity": np.log(frame["propensity"])})
    assert log.propensity == pytest.approx(frame["propensity"])


def test_clean_logs_are_not_refused():
    for seed in range(150):
        rng = np.random.default_rng(seed)
        size, kind = int(rng.integers(50, 3000)), seed % 3
        chance = (0.5, 0.1, rng.uniform(0.05, 0.95, size))[kind]
        b = coins(rng, np.broadcast_to(chance, size))
        more = {"user_id": rng.integers(size // 3, size=size), "state": rng.integers(9, size=size)}
        frame = two_arms(
            rng, b, 0.3 + 0.4 * b, chance, time=START + rng.uniform(0, 3e6, size), **more
        )
        frame = pd.DataFrame(frame).assign(seconds=rng.integers(99, size=size) + 9 * b)
        log = armor.read_log(frame.sort_values(["action", "reward"][: seed % 3]))
        assert settle(log, Question()).design.logger == ("fixed", "may have changed")[kind == 2]


def test_shards_notice_the_same_and_may_test_in_time_order(tmp_path):
    def scanned(columns, **reading):
        pd.DataFrame(columns).to_parquet(tmp_path / "log.parquet", index=False)
        return armor.scan_log(tmp_path / "log.parquet", shard_rows=2000, **reading)

    with pytest.raises(armor.InputError, match="share a user_id"):
        armor.improve(scanned(ORDINARY["unnamed-users"].export(20_000)), **UNIT)
    with pytest.raises(armor.InputError, match="changes over time"):
        armor.improve(scanned(ORDINARY["pooled-shares"].export()), **UNIT)
    ramp = ORDINARY["ramp"].export(lift=0.1)
    sharded = armor.improve(scanned(ramp, wait="2d"), baseline="always:A", **ALWAYS_B)
    whole = armor.improve(armor.read_log(ramp, wait="2d"), baseline="always:A", **ALWAYS_B)
    assert (sharded.episodes, sharded.finding.episodes) == (whole.episodes, whole.finding.episodes)
    assert sharded.lower_bound == pytest.approx(whole.lower_bound, abs=0.003)
    assert any("test period" in line for line in sharded.assumptions)
