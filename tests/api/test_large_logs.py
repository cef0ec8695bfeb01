"""A log in shards gives what the same log gives in memory."""

import json

import numpy as np
import pandas as pd
import pytest

import armor
from armor.logs.large import open_in_shards
from armor.logs.question import Question
from armor.logs.split import Units
from armor.search.armor import Game
from armor.search.cells import Cells
from armor.search.task import Task
from armor.search.tilt import advantages
from tests.checks import refused
from tests.large import READING, SMALL_SHARDS, UNIT, mild_policy, visits, written


@pytest.fixture(scope="module")
def frame():
    return visits()


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    return written(frame, tmp_path_factory.mktemp("log"))


def both(job, source, *arguments, reading=READING, **options):
    logs = armor.read_log(source, **reading), armor.scan_log(source, **reading, **SMALL_SHARDS)
    return [job(log, *arguments, **UNIT, **options) for log in logs]


def figures(finding):
    names = ("gain", "lower_bound", "episodes", "standard_error", "effective_episodes")
    return [getattr(finding, name) for name in (*names, "largest_weight")]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"baseline": "uniform"},
        {"min_value": 0.25},
        {"guardrail": [("complaint", "lower", 0, 10, 0.5)]},
    ],
)
def test_a_candidate_gets_the_same_bound(folder, options):
    whole, sharded = both(armor.improve, folder, candidate=mild_policy(), **options)
    assert figures(sharded.finding) == pytest.approx(figures(whole.finding))
    assert sharded.episodes == whole.episodes
    assert sharded.record["checksum"] == whole.record["checksum"]
    for own, other in zip(sharded.finding.guardrails, whole.finding.guardrails, strict=True):
        assert own.lower_bound == pytest.approx(other.lower_bound)


@pytest.mark.parametrize(
    "reading",
    [
        {"cluster": "household", "max_cluster_size": 3},
        {"episode": "", "step": ""},
        {"episode": "name"},
        {"episode": "uuid"},
        {"where": ["region=north,rare"], "missing_reward": 0},
        {"action": "code", "recode": ["code:0=article,1=discount,2=hard sell"]},
    ],
    ids=lambda reading: "-".join(map(str, reading.values())),
)
def test_every_kind_of_unit_falls_on_the_same_side(folder, reading):
    whole, sharded = both(armor.improve, folder, candidate=mild_policy(), reading=READING | reading)
    assert figures(sharded.finding) == pytest.approx(figures(whole.finding))
    assert sharded.episodes == whole.episodes


def test_a_loss_in_clusters_gets_the_same_bound(folder):
    reading = READING | {"cluster": "household", "max_cluster_size": 3}
    whole, sharded = both(armor.improve, folder, reading=reading, candidate="uniform:hard sell")
    assert whole.lower_bound < 0
    assert sharded.lower_bound == pytest.approx(whole.lower_bound)


def test_the_search_counts_every_training_shard(folder):
    question = Question(**UNIT)
    scan = armor.scan_log(folder, **READING, **SMALL_SHARDS)
    with open_in_shards(scan, question, None, shardable=True, policies=[]) as (head, sharded):
        train, rest, more = sharded.split(0.4)
        counted = Cells.of_states(Task(train, head.logger, question, more=more))
        game, advantage = Game(counted), advantages(counted)
    log = armor.read_log(folder, **READING)
    early, late = Units.of(log, 0).split(0.4)[:2]
    whole = Cells.of_states(Task(early, log.logger, question))
    assert len(more.parts) > 1
    assert (counted.episodes, rest.episodes) == (early.episodes, late.episodes)
    assert np.array_equal(counted.visits, whole.visits)
    assert game.advantage == pytest.approx(Game(whole).advantage)
    assert advantage == pytest.approx(advantages(whole), abs=0.01)  # its forecast saw one shard


def test_the_verdict_is_a_true_gain(folder):
    shop = armor.domains.named_domain("marketing")
    whole, sharded = both(armor.improve, folder)
    gains = [shop.value(verdict.policy) - shop.value() for verdict in (whole, sharded)]
    assert sharded.adopted
    assert 0 < sharded.lower_bound < gains[1]
    assert gains[1] > 0.8 * gains[0]


def test_evaluation_agrees(folder):
    policies = {"mild": mild_policy(), "uniform": "uniform", "logged": "logged"}
    whole, sharded = both(armor.evaluate, folder, policies)
    assert (sharded.episodes, sharded.steps) == (whole.episodes, whole.steps)
    assert sharded.baseline_value == pytest.approx(whole.baseline_value)
    assert sharded.selection == whole.selection
    for own, other in zip(sharded.policies, whole.policies, strict=True):
        assert vars(own.diagnostics) == pytest.approx(vars(other.diagnostics))
        for name, value in other.estimates.items():
            # Models are cross-fitted within each shard.
            exact = name in ("is", "pdis", "wis", "cwpdis")
            assert own.estimates[name] == pytest.approx(value, abs=1e-12 if exact else 0.02)
        width = other.upper_bound - other.lower_bound
        assert own.lower_bound == pytest.approx(other.lower_bound, abs=width / 3)
        assert own.upper_bound == pytest.approx(other.upper_bound, abs=width / 3)
        assert own.gain_lower_bound == pytest.approx(other.gain_lower_bound, abs=width / 3)


def test_a_policy_may_be_a_column(folder):
    whole, sharded = both(armor.evaluate, folder, "column:rule", baseline="uniform")
    assert sharded.policies[0].estimates["pdis"] == pytest.approx(
        whole.policies[0].estimates["pdis"]
    )


@pytest.mark.parametrize(
    ("column", "value"), [("propensity", 0.0), ("reward", 7.0), ("step", 99), ("action", None)]
)
def test_a_bad_row_is_found_by_file_and_row(frame, tmp_path, column, value):
    spoiled = frame.copy()
    spoiled.loc[spoiled.index[spoiled["step"] == 9][-1], column] = value
    folder, errors = written(spoiled, tmp_path / "log"), []
    for read in (armor.read_log, armor.scan_log):
        options = SMALL_SHARDS | {"scratch": tmp_path} if read is armor.scan_log else {}
        with pytest.raises(armor.InputError) as caught:
            armor.improve(read(folder, **READING, **options), **UNIT)
        errors.append(str(caught.value).replace("at least ", ""))
    assert errors[0] == errors[1]
    assert ".parquet, row" in errors[1]
    assert [path.name for path in tmp_path.iterdir()] == ["log"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"where": ["region=nrth"]}, "Did you mean 'north'"),
        ({"where": ["code>5"], "action": "action"}, "No episode has"),
        ({"scratch": "no/such/folder"}, "--scratch"),
    ],
)
def test_refusals_name_the_cure(folder, options, words):
    with refused(words):
        armor.improve(armor.scan_log(folder, **READING | options, **SMALL_SHARDS), **UNIT)


def test_one_file_is_read_in_stretches(folder, tmp_path, command):
    pd.read_parquet(folder).to_parquet(tmp_path / "one.parquet", row_group_size=5000)
    options = ["--state", "segment,interest", "--return-range", 0, 1, "--json"]
    verdicts = [
        json.loads(command("improve", log, *options, "--shard-rows", 3500).out)
        for log in (folder, tmp_path / "one.parquet")
    ]
    assert verdicts[0]["adopted"]
    assert verdicts[0]["findings"] == verdicts[1]["findings"]
