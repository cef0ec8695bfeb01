import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import armor
from armor.domains import named_domain
from armor.inference.claim import Claim
from armor.inference.confounding import confounded
from armor.inference.doubly_robust import DoublyRobustTest
from armor.logs.question import Question
from tests.api.test_observational import risky
from tests.large import READING, SMALL_SHARDS, mild_policy, visits, written

HIDDEN = named_domain("hidden-context")


@pytest.mark.parametrize("episodes", [300, 1500])
def test_heavy_weights_that_were_met_seldom_or_never_do_not_pass_for_a_gain(episodes):
    bold, adopted = armor.domains.hostile.always_bold(), 0
    for seed in range(400):
        log = HIDDEN.simulate(episodes, seed)
        test = DoublyRobustTest(log, Claim(question=HIDDEN.question, baseline=log.logger))
        adopted += test.weigh(bold, log).lower_bound(0.05) > 0
    assert adopted <= 0.05 * 400


def test_its_gain_and_error_are_those_of_the_plain_scores():
    """Rewards that the action fixes leave the value model nothing to miss."""
    action = np.arange(600) % 3 == 0
    columns = {"action": 1 * action, "reward": 2.0 + action, "propensity": (2 - action) / 3}
    log = armor.read_log(columns)
    test = DoublyRobustTest(log, Claim(question=Question(), baseline=log.logger))
    found = test.weigh(armor.policies.table.everywhere(["action"], {("1",): 1.0}), log)
    scores = 3 - log.reward
    assert found.gain == pytest.approx(scores.mean())
    assert found.standard_error == pytest.approx(scores.std(ddof=1) / 600**0.5)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return written(visits(), tmp_path_factory.mktemp("log"))


@pytest.mark.parametrize(
    ("reading", "options"),
    [
        ({}, {}),
        ({"propensity": ""}, {"confounding": 1.1}),
        ({"cluster": "household", "max_cluster_size": 3}, {"baseline": "uniform"}),
    ],
)
def test_shards_give_nearly_what_memory_does(folder, reading, options):
    logs = (
        armor.read_log(folder, **READING, **reading),
        armor.scan_log(folder, **READING, **reading, **SMALL_SHARDS),
    )
    whole, sharded = (
        armor.improve(log, approximate=True, candidate=mild_policy(), **options).finding
        for log in logs
    )
    assert sharded.episodes == whole.episodes
    assert sharded.standard_error == pytest.approx(whole.standard_error, rel=0.1)
    assert sharded.gain != whole.gain
    assert sharded.gain == pytest.approx(whole.gain, abs=whole.standard_error)
    assert sharded.lower_bound == pytest.approx(whole.lower_bound, abs=whole.standard_error)


def test_shards_are_adjusted_unless_too_small_to_estimate_propensities_in(tmp_path):
    folder = written(risky(size=60_000), tmp_path)
    large, small = (
        armor.improve(
            armor.scan_log(folder, state="z", adjust="risk", shard_rows=rows),
            approximate=True,
            candidate=pd.DataFrame({"z": [0, 1], "action": [0, 1]}),
        )
        for rows in (12_000, 1000)
    )
    assert large.adopted
    assert large.gain == pytest.approx(0.06, abs=0.008)
    assert not small.adopted
    assert "shard" in small.reason


def test_a_scorer_pickles_without_the_training_part():
    log = replace(HIDDEN.simulate(100_000), propensity=None)
    test = confounded(DoublyRobustTest, 2)(log, Claim(question=Question(), baseline=log.logger))
    assert len(pickle.dumps(test.scorer(armor.domains.hostile.always_bold(), 0))) < 1_000_000
