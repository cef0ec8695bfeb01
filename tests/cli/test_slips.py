"""The mistakes that a new user makes get an answer that names the cure."""

import json
import shlex

import pytest

import armor
from armor.tables.labels import is_typo
from tests.checks import refused

USUAL = ["log.csv", "--state", "segment,interest", "--return-range", 0, 1]


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    armor.simulate("marketing", "log.csv", episodes=3000)


def shares(last):
    return {"action": ["article", "discount", last], "probability": [0.3, 0.3, 0.4]}


def improved(**options):
    log = armor.read_log("log.csv", state="segment,interest", where=options.pop("where", ()))
    return armor.improve(log, return_range=(0, 1), **options)


@pytest.mark.parametrize("typed", ["hard sel", "hrad sell", "Hard-sell", "hard selll"])
def test_a_misspelt_action_is_refused(typed):
    with pytest.raises(armor.InputError, match="Did you mean 'hard sell'"):
        improved(baseline=shares(typed))


@pytest.mark.parametrize(
    "pair", [("plan C", "plan B"), ("dose 21", "dose 12"), ("offer B", "offer")]
)
def test_a_new_action_is_no_typo(pair):
    assert not is_typo(*pair)


def test_an_action_never_logged_is_named_and_asks_for_no_more_data():
    verdict = improved(baseline=shares("letter"))
    assert any(line.endswith("nothing is known: letter.") for line in verdict.assumptions)
    assert (verdict.adopted, verdict.more_episodes, verdict.candidate_value) == (False, None, None)


def test_a_policy_says_where_it_was_tested_and_what_it_does_not_know(command, tmp_path):
    improved(where="segment=enthusiast,bargain hunter").save("out")
    (tmp_path / "rows.csv").write_text("segment,interest\nenthusiast,cold\nEnthusiast,cold\n")
    notes = command("apply", "out", "rows.csv").err
    assert "tested only on episodes with segment=enthusiast,bargain hunter" in notes
    assert "Others get the baseline.\n1 of the rows" in notes
    assert command("export", "out").out.startswith("-- This policy was tested only")


def test_the_command_for_a_log_without_propensities_runs(command):
    found = json.loads(command("inspect", "log.csv", "--propensity", "", "--json").out)
    assert "--approximate" in found["command"]
    assert command(*shlex.split(found["command"])[1:]).code == 0


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        (["log.csv", "--range", 0, 1], "--return-range?"),
        ([*USUAL, "--policy", "uniform"], "use --candidate"),
        (["log.csv", "--state", "segment", "interest"], "commas"),
        (["log.csv", "--return-range", "0,1"], "as in 0 1"),
        ([*USUAL, "--delta", 0.95], "0.05"),
        ([*USUAL, "--candidate", "article"], "always:article"),
    ],
)
def test_slips_on_the_command_line(command, words, cure):
    run = command("improve", *words)
    assert (run.code, cure in run.err) == (2, True), run.err


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ({"return_range": 1}, "two finite numbers"),
        ({"return_range": (0, 1), "guardrail": ("reward", "lower", 0, 1, 0.1)}, "not understood"),
    ],
)
def test_slips_in_python(options, cure):
    with refused(cure):
        armor.improve("log.csv", **options)
