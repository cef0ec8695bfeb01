import numpy as np
import pytest

from armor import InputError, read_log, read_policy
from armor.logs.policy import as_policy

ROWS = {
    "Region": ["north", "south", "north"],
    "offer": ["email", "call", "call"],
    "reward": [0, 1, 1],
    "model": ["call", "call", "email"],
    "p_Email": [0.2, 0.5, 1],
    "p_call": [0.8, 0.5, 0],
}
LOG = read_log(ROWS, state="region", action="offer")


def chances(spec):
    choices = LOG.choices(as_policy(LOG, spec))
    return choices.over([("email",)])[choices.cell, 0].tolist()


def test_every_way_to_give_a_policy(tmp_path):
    table = {"REGION": ["south", "north"], "action": ["email", "call"]}
    read_policy(table).save(tmp_path / "policy.npz")
    for spec in (table, read_policy(table), tmp_path / "policy.npz"):
        assert chances(spec) == [0, 1, 0]
    assert chances({"offer": ["email", "letter"], "probability": ["25%", "75%"]}) == [0.25] * 3
    assert chances("uniform") == [0.5] * 3
    assert chances("uniform:call,email,letter,visit") == [0.25] * 3
    assert chances("column:model") == [0, 0, 1]
    assert chances("columns:p_") == [0.2, 0.5, 1]
    assert as_policy(LOG, "logged") is LOG.logger


@pytest.mark.parametrize("spec", ["column:model", "columns:p_"])
def test_column_policies_can_be_saved(tmp_path, spec):
    policy = as_policy(LOG, spec)
    policy.save(tmp_path / "policy.npz")
    assert (
        read_policy(tmp_path / "policy.npz").probabilities(ROWS) == policy.probabilities(ROWS)
    ).all()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (
            {"region": ["north"], "offer": ["call"]},
            "row 2, column 'region'.*region = south.*Add that state",
        ),
        ({"offer": ["e-mails"]}, "'e-mails' is not among the log's. Did you mean 'email'"),
        (
            {"offer": ["email", "call", "Call."], "probability": [0.5, 0.25, 0.25]},
            "looks like a slip",
        ),
        ({"regoin": ["north"], "offer": ["call"]}, "Did you mean 'Region'"),
        ({"reward": [0, 1], "offer": ["call", "email"]}, "not known until the action is chosen"),
        ({"choice": ["call"]}, "no column named 'offer'"),
        ("column:modle", "Did you mean 'model'"),
        ("columns:q_", "such as q_call"),
        ("columns:p_c", "row 1.*not a distribution"),
        ("unifrom", "logged, uniform"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        as_policy(LOG, spec)


def logged(propensity=None, *, repeats=10, **options):
    data = {"action": ["b", "c", "d"] * repeats, "reward": np.zeros(3 * repeats)}
    return read_log(data | ({"propensity": propensity * repeats} if propensity else {}), **options)


def test_the_logging_policy_fills_in_exact_propensities_and_its_actions():
    assert logged([0.33, None, 0.33], logging_policy="uniform").propensity.tolist() == [1 / 3] * 30
    log = logged(logging_policy="uniform:a,b,c,d", repeats=2)
    assert log.actions == (("a",), ("b",), ("c",), ("d",))
    assert log.action.tolist() == [1, 2, 3] * 2
    assert set(log.propensity) == {0.25}


@pytest.mark.parametrize(
    ("propensity", "options", "message"),
    [
        ([0.25] * 3, {"logging_policy": "uniform"}, "says 0.25.*gives 0.333.*uniform:A,B,C"),
        (None, {"logging_policy": "uniform", "repeats": 2}, "too few to show"),
        (None, {"logging_policy": "uniform:b,c"}, "row 3.*probability 0"),
        (None, {"logging_policy": "logged"}, "defers"),
    ],
)
def test_a_logging_policy_at_odds_with_the_log_is_refused(propensity, options, message):
    with pytest.raises(InputError, match=message):
        logged(propensity, **options)


@pytest.mark.parametrize("logged", [[1, 0, 1], [1, -1, 0]])
def test_a_minus_sign_in_a_header_is_part_of_the_action(logged):
    rows = {"action": logged, "reward": [0, 1, 1], "q_-1": [1] * 3, "q_0": [0] * 3}
    log = read_log(rows)
    assert as_policy(log, "columns:q_").act(rows).tolist() == [-1] * 3


def test_two_columns_for_one_action_are_refused():
    log = read_log({"action": [0, 1], "reward": [0, 1], "q_1": [0.5] * 2, "q_1.0": [0.5] * 2})
    with pytest.raises(InputError, match="the same action"):
        as_policy(log, "columns:q_")


def test_a_constant_policy():
    assert chances("always:email") == [1] * 3
    assert chances("always: call") == [0] * 3
    with pytest.raises(InputError, match="Did you mean 'email'"):
        as_policy(LOG, "always:emial")
    with pytest.raises(InputError, match="always:email takes"):
        as_policy(LOG, "email")


def test_a_constant_defers_where_its_action_is_not_open():
    rows = {"action": ["a", "b"], "reward": [0, 1], "open": ["a|b", "b"]}
    policy = as_policy(read_log(rows, available="open"), "always:a")
    assert policy.act(rows).tolist() == ["a", "(defer)"]
