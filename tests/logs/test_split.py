import pickle
from dataclasses import replace

import numpy as np
import pytest

import armor
from armor.logs.log import Design
from armor.logs.split import Units


def clustered(cluster, **more):
    ones = np.ones(len(cluster))
    columns = {"cluster": cluster, "action": ones, "reward": ones, "propensity": ones}
    return armor.read_log(columns | more, max_cluster_size=3)


@pytest.mark.parametrize("share", [0.001, 0.4, 0.999])
def test_each_cluster_falls_whole_on_one_side_and_training_holds_the_pilot(share):
    units = Units.of(clustered(np.arange(600) % 250), 0)
    train, rest, _ = units.split(share)
    assert train.episodes + rest.episodes == 600
    assert set(train.unit_id).isdisjoint(rest.unit_id)
    assert set(units.split(0).train.unit_id) <= set(train.unit_id)


def test_a_time_column_alone_leaves_the_order_as_it_was():
    ids = np.arange(600) % 250
    timed, plain = (Units.of(clustered(ids, **more), 0) for more in ({"time": np.arange(600)}, {}))
    assert timed.order.episodes.tolist() == plain.order.episodes.tolist()


def in_time_order(times, **more):
    ones = np.ones(len(times))
    log = armor.read_log({"time": times, "action": ones, "reward": ones} | more)
    return Units.of(replace(log, design=Design(in_time_order=True)), 0)


def test_in_time_order_no_moment_lies_on_both_sides():
    train, rest, _ = in_time_order(np.arange(1000) % 7).split(0.4)
    assert (set(train.time), set(rest.time)) == ({0, 1, 2}, {3, 4, 5, 6})


def test_in_time_order_no_training_episode_is_still_running_when_the_test_begins():
    times = np.repeat(np.arange(500), 2) + np.tile([0, 40], 500)
    train, rest, _ = in_time_order(times, episode=np.arange(1000) // 2).split(0.4)
    assert (train.episodes, train.end_time.max(), rest.time.min()) == (160, 199, 200)


def test_nothing_in_the_training_part_leads_back_to_the_rest():
    names = [f"person {row}" for row in range(400)]
    columns = {"state": names, "note": names, "action": [0, 1] * 200, "reward": np.arange(400.0)}
    train, rest, _ = Units.of(armor.read_log(columns), 0).split(0.5, columns=["note"])
    held = pickle.dumps(train)
    assert train.source.size == train.steps
    assert not any(f"person {row}".encode() + b"\x94" in held for row in rest.origin)
    assert all(f"person {row:.0f}".encode() + b"\x94" in held for row in train.reward)
