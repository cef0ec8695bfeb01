import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from armor import InputError, read_log


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vw")

    def from_text(text, name="log.vw"):
        (folder / name).write_text(text, encoding="utf-8")
        return read_log(folder / name)

    return from_text


def events(*records):
    return "\n".join(map(json.dumps, records))


EVENT = {
    "_label_cost": -1,
    "_label_probability": 0.7,
    "_labelIndex": 2,
    "a": [3, 1, 2],
    "p": [0.7, 0.1, 0.2],
    "c": {"user": {"age": 30, "city": "Oslo"}, "_multi": [{}, {}, {}]},
}


def test_one_line_an_event(read):
    log = read(
        "2:1.5:0.25 tag|user:2 age:30 city=Oslo |  new cost:4\n| new\n1:0:0.5 'x | time:1\n",
        "a.dat",
    )
    assert (log.reward.tolist(), log.is_cost, log.propensity.tolist()) == (
        [-1.5, 0],
        True,
        [0.25, 0.5],
    )
    assert [log.actions[code] for code in log.action] == [("2",), ("1",)]
    assert log.state.names == ("user.age", "user.city", "new", "feature.cost", "time")
    assert log.state.groups()[1] == (("0", "", "0", "0", "1"), ("60", "Oslo", "1", "4", "0"))
    assert log.time is None
    assert log.settings["notes"] == ["Events without a label are left out: 1."]


def test_listed_actions_are_available_but_an_evaluated_one_is_not(read):
    assert read("1:0:0.5 3 | a\n1 2:0:0.5 | a\n").available == "available"
    log = read("1 2:0:0.5 | a\n1 1:0:0.5 | a\n")
    assert (log.available, log.numbers("evaluated").tolist()) == (None, [1, 1])


def test_an_adf_action_is_its_lines_place(read):
    log = read("shared | s\n| a\n7:-1:0.5 | b\n\n0:0:0.25 | a\n| b\n| c")
    assert (log.action.tolist(), log.reward.tolist()) == ([1, 0], [1, 0])
    assert log.state.groups(["available"])[1] == (("0|1",), ("0|1|2",))


def test_dsjson_probabilities_follow_the_ranking(read):
    log = read(events(EVENT, EVENT | {"_skipLearn": True}, EVENT | {"pdrop": 1}), "a.json")
    choices = log.choices(log.logging_policy)
    assert choices.over(log.actions)[0] == pytest.approx([0.1, 0.2, 0.7])
    assert (log.action.tolist(), log.reward.tolist()) == ([2], [1])
    assert log.state.groups()[1] == (("30", "Oslo"),)
    assert log.settings["notes"][0].endswith("left out: 2.")


def test_mixed_drop_rates_become_weights(read):
    log = read(events(EVENT, EVENT | {"pdrop": 0.75}), "a.json")
    assert (log.weight.tolist(), log.max_weight) == ([1, 4], 4)
    assert read(events(*[EVENT | {"pdrop": 0.75}] * 2), "b.json").weight is None


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("1:0:0.5 | a\n1:0:1.5 | a", "a.vw", "row 2.*above 1"),
        ("1:0:0.5 | a\n1:0:0.5", "a.vw", "row 2.*no |"),
        ("1:x:0.5 | a", "a.vw", "'x' is not a number"),
        ("1:2 2:3 | a", "a.vw", "not a bandit's"),
        ("ccb shared | a", "a.txt", "conditional"),
        ("shared | s\n0:0:0.5 | a\nshared | s\n0:0:0.5 | a", "a.vw", "row 3.*blank line"),
        (events(EVENT, EVENT | {"pdrop": 1.5}), "a.json", "row 2.*`pdrop` is 1.5"),
        (events(EVENT, EVENT | {"p": [1]}), "a.json", "row 2.*not well-formed"),
        (events(EVENT, EVENT | {"_label_cost": None}), "a.json", "row 2.*cost is missing"),
        (events(EVENT) + '\n{"a":', "a.json", "row 2.*not a JSON object"),
    ],
)
def test_refusals(read, text, name, message):
    with pytest.raises(InputError, match=message):
        read(text, name)


def loads_or_is_refused(read, text, name):
    try:
        log = read(text, name)
    except InputError as error:
        return name in str(error) or bool(error.cure)
    return log.propensity is None or bool(((log.propensity > 0) & (log.propensity <= 1)).all())


WORDS = [
    "1:0:0.5",
    "2:1e999:1",
    "a:1:nan",
    "shared",
    "|",
    "|n:2",
    "x=",
    "x:",
    ":3",
    "'t",
    "x",
    "x=y",
    " ",
    " | ",
    "\n",
    "\n\n",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS), max_size=12).map("".join))
def test_any_text_loads_or_is_refused(read, text):
    assert loads_or_is_refused(read, f"1:0:0.5 | a\n{text}", "any.vw")


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 4) | st.floats() | st.text("a1", max_size=2),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["", "x", "_multi"]), inner)
    ),
    max_leaves=5,
)
BATCH = {
    "type": "SampleBatch",
    "eps_id": [1, 1],
    "t": [0, 1],
    "obs": [[0.5], [1.5]],
    "actions": [0, 1],
    "rewards": [1, 0],
    "dones": [False, True],
    "action_logp": [-1, -1],
}


@settings(max_examples=300)
@given(st.sampled_from([EVENT, BATCH]), st.data())
def test_any_json_record_loads_or_is_refused(read, record, data):
    changes = data.draw(st.dictionaries(st.sampled_from([*record, "pdrop"]), VALUES, max_size=2))
    assert loads_or_is_refused(
        read,
        events(record | changes, record)[: data.draw(st.none() | st.integers(150, 400))],
        "any.json",
    )


PLAIN = {"_label_Cost": -1, "_label_Probability": 0.7, "user": {"city": "Oslo"}}


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("[CHECKPOINT INFO LINE]\n" + events(EVENT), "a.dsjson"),
        (events(EVENT | {"_label_probability": 0.35, "pdrop": 0.5}), "a.dsjson"),
        (events(EVENT | {"a": [2, 0, 1]}), "a.dsjson"),
        (events(EVENT | {"_original_label_cost": -1.0}), "a.log"),
        (events(PLAIN | {"_labelIndex": 2, "_label_Action": 3, "_multi": [{}] * 3}), "a.json"),
        (events(PLAIN | {"_label_Action": 2}), "a.json"),
        (events({"user": PLAIN["user"], "_multi": [{}, {}, {"_label": "0:-1:0.7"}]}), "a.json"),
        ("shared |user city:Oslo\n| a\n| b\n0:-1:0.7 | c\n", "events.data"),
    ],
)
def test_one_event_in_each_spelling(read, text, name):
    log = read(text, name)
    assert (log.actions[log.action[0]], log.reward[0], log.propensity[0]) == (("2",), 1, 0.7)
    assert log.state.groups(["user.city"])[1] == (("Oslo",),)


def test_rewards_for_imitation_are_refused(read):
    with pytest.raises(InputError, match=r"row 2.*apprentice mode"):
        read(events(EVENT, EVENT | {"_original_label_cost": 0}), "a.dsjson")


def test_rllib_batches_of_one_agent_and_of_several(read):
    alone = {"type": "MultiAgentBatch", "policy_batches": {"default_policy": BATCH}}
    assert read(events(alone), "a.json").reward.tolist() == [1, 0]
    for batches in ({"a": BATCH, "b": BATCH}, {"a": BATCH | {"agent_index": [0, 1]}}):
        with pytest.raises(InputError, match="several agents"):
            read(events(alone | {"policy_batches": batches}), "a.json")


def test_an_rllib_buffer_written_twice_is_refused(read):
    batch = {key: values for key, values in BATCH.items() if key != "t"}
    with pytest.raises(InputError, match=r"row 3.*follows the end of its episode"):
        read(events(batch, batch), "a.json")
