import numpy as np
import pytest

import armor
from armor.logs.split import Units


def clustered(cluster, **more):
    ones = np.ones(len(cluster))
    columns = {"cluster": cluster, "action": ones, "reward": ones, "propensity": ones}
    return armor.read_log(columns | more, max_cluster_size=3)


@pytest.mark.parametrize("share", [0.001, 0.4, 0.999])
def test_each_cluster_falls_whole_on_one_side_and_training_holds_the_pilot(share):
    units = Units.of(clustered(np.arange(600) % 250), 0)
    train, rest, _ = units.split_at(share)
    assert train.episodes + rest.episodes == 600
    assert set(train.unit_id).isdisjoint(rest.unit_id)
    assert set(units.pilot_split().train.unit_id) <= set(train.unit_id)


def test_a_cluster_takes_its_place_from_when_it_began():
    # When it ended may depend on how it went.
    log = clustered(["a", "b", "c", "c", "b", "a"], time=np.arange(6))
    assert Units.of(log, 0).part().time.reshape(3, 2).min(axis=1).tolist() == [0, 1, 2]
