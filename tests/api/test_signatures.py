"""The signatures agree with the options that the command line fills, and mypy reads them."""

import doctest
import inspect
from dataclasses import fields
from importlib import import_module

import pandas as pd
import pytest

import armor
from armor.api.method import Method
from armor.estimators.settings import Methods
from armor.inference.certificate import Markov
from armor.inference.goal import Conditions, Goal
from armor.logs.keywords import ReadingKeywords, ScanKeywords
from armor.logs.options import Reading, Sharding
from armor.logs.question import Question
from armor.search.neural import Neural

IMPROVING = (Question, Method, Goal, Markov, Neural)


def defaults(*kinds):
    return {part.name: part.default for kind in kinds for part in fields(kind)}


@pytest.mark.parametrize(
    ("job", "kinds", "others"),
    [
        (armor.improve, IMPROVING, {"executor": None}),
        (armor.next_round, IMPROVING, {"all_new": False}),
        (
            armor.evaluate,
            (Question, Methods, Conditions, Markov),
            {"baseline": None, "executor": None},
        ),
        (armor.inspect, (Question,), {}),
    ],
)
def test_each_option_is_a_keyword_with_its_default(job, kinds, others):
    parameters = inspect.signature(job).parameters.values()
    named = {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}
    assert named == defaults(*kinds) | others


def test_each_reading_option_is_typed():
    assert ReadingKeywords.__annotations__.keys() == defaults(Reading).keys()
    assert ScanKeywords.__annotations__.keys() == defaults(Reading, Sharding).keys()


def test_every_public_name_is_listed_and_loads():
    assert set(dir(armor)) == set(armor.__all__)
    assert all(getattr(armor, name) for name in armor.__all__)
    with pytest.raises(AttributeError):
        _ = armor.imporve


@pytest.mark.parametrize("job", ["improve", "evaluate", "inspect", "audit"])
def test_the_docstrings_examples_run(job):
    found = doctest.testmod(import_module(f"armor.api.{job}"))
    assert (found.failed, found.attempted > 0) == (0, True)


def test_a_job_takes_a_frame_with_the_reading_keywords():
    frame = pd.DataFrame({"x": [0, 0, 1, 1] * 300, "arm": [0, 1] * 600, "won": [1, 0, 0, 1] * 300})
    options = {"state": "x", "action": "arm", "reward": "won", "logging_policy": "uniform"}
    verdict = armor.improve(frame, return_range=(0, 1), **options)
    assert verdict.policy.act({"x": [0, 1]}, seed=0).tolist() == [0, 1]
    assert armor.evaluate(frame, "always:1", **options).policies[0].estimate == pytest.approx(
        0.5, abs=0.02
    )
    with pytest.raises(armor.InputError, match="Did you mean 'delta'"):
        armor.improve(frame, detla=0.1)
