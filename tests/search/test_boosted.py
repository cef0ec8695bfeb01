"""The default search on features, on worlds whose best policy is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge

import armor
from armor.errors import InputError
from armor.logs.policy import as_policy
from armor.logs.question import Question
from armor.models.coded import Coded
from armor.policies.boosted import BoostedPolicy
from armor.policies.tree import TreePolicy, leaf_descriptions, leaves_of
from armor.search.boosted import boosted
from armor.search.leaves import grow, merged
from armor.search.task import Task
from armor.tables.columns import Rows


def log_of(rng, columns, means, chances=None, **reading):
    chances = np.full(means.shape, 1 / means.shape[1]) if chances is None else chances
    action = (chances.cumsum(axis=1) < rng.random((len(means), 1))).sum(axis=1)
    taken = np.arange(len(means)), action
    logged = {"action": action, "reward": 1 * (rng.random(len(means)) < means[taken])}
    reading = {"state": list(columns), "propensity": "p"} | reading
    declared = {f"b_{place}": each for place, each in enumerate(chances.T)}
    return armor.read_log(columns | logged | declared | {"p": chances[taken]}, **reading)


def boldest(log, baseline="always:0", **question):
    return boosted(Task(log, as_policy(log, baseline), Question(**question)))[-1].policy


def chance_of(policy, action, rows):
    return policy.probabilities(rows)[:, policy.actions.index(action)]


def lifted(lift):
    return 0.4 + np.column_stack([np.zeros(len(lift)), lift])


def test_a_simple_truth_gives_a_plainly_worded_tree():
    rng = np.random.default_rng(0)
    columns = {"member": rng.integers(2, size=8000), "age": rng.uniform(20, 80, 8000)}
    helps = (columns["member"] == 1) & (columns["age"] > 50)
    log = log_of(rng, columns, lifted(np.where(helps, 0.4, -0.3)))
    verdict = armor.improve(log, baseline="always:0", return_range=(0, 1))
    assert isinstance(verdict.policy, TreePolicy)
    (change,) = verdict.changes
    age, member = sorted(change.where.split("; "))
    assert member == "member is 1"
    assert float(age.removeprefix("age > ")) == pytest.approx(50, abs=1.5)
    rows = {"member": [1, 2, 1], "age": [70, 70, np.nan]}
    assert chance_of(verdict.policy, 1, rows).tolist() == [1, 0, 0]


def test_an_ensemble_is_saved_and_leaves_a_new_label_to_the_baseline(tmp_path):
    rng = np.random.default_rng(0)
    x, shop = rng.normal(size=(3, 8000)), rng.integers(100, size=8000)
    lift = 0.3 * np.tanh(x.sum(axis=0) + np.sin(shop))
    columns = dict(zip("uvw", x, strict=True)) | {"shop": np.char.add("s", shop.astype(str))}
    boldest(log_of(rng, columns, lifted(lift))).save(tmp_path / "policy.npz")
    policy = armor.load_policy(tmp_path / "policy.npz")
    assert isinstance(policy, BoostedPolicy)
    assert chance_of(policy, 1, columns) @ lift > 0.9 * np.maximum(lift, 0).sum()
    rows = {"u": [3, 3], "v": [3, 3], "w": [3, 3], "shop": ["s1", "new"]}
    assert chance_of(policy, 1, rows).tolist() == [1, 0]


def test_rare_rewards_are_pooled_over_neighbouring_values():
    rng = np.random.default_rng(0)
    x = rng.random(200_000).round(2)
    means = 0.003 + np.column_stack([0 * x, np.where(x > 0.5, 0.004, -0.002)])
    verdict = armor.improve(log_of(rng, {"x": x}, means), baseline="always:0", return_range=(0, 1))
    assert chance_of(verdict.policy, 1, {"x": [0.1, 0.3, 0.7, 0.9]}).tolist() == [0, 0, 1, 1]


def test_the_best_of_very_many_actions_is_found():
    rng = np.random.default_rng(0)
    x, means = rng.normal(size=20_000), np.full((20_000, 80), 0.1)
    means[x > 0, 17], means[x < 0, 63] = 0.9, 0.9
    policy = boldest(log_of(rng, {"x": x}, means))
    assert policy.act({"x": [1.0, -1.0]}).tolist() == [17, 63]


@pytest.mark.parametrize("baseline", ["always:0", "logged"])
@pytest.mark.parametrize("reading", [{}, {"propensity": None, "logging_policy": "columns:b_"}])
def test_an_action_is_not_proposed_where_the_logger_never_takes_it(baseline, reading):
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    tries = np.where(x < 0.5, 0.5, 0)
    log = log_of(rng, {"x": x}, lifted(0.3 + 0 * x), np.column_stack([1 - tries, tries]), **reading)
    rows = {"x": x, "b_0": 1 - tries, "b_1": tries}
    chances = chance_of(boldest(log, baseline), 1, rows)
    assert chances[x < 0.4].mean() > 0.98
    assert chances[x > 0.6].mean() < 0.02


def test_an_effect_that_the_next_state_does_not_show_is_still_learned():
    rng = np.random.default_rng(0)
    x, action = rng.normal(size=(3000, 3)), rng.integers(2, size=(3000, 3))
    reward = np.zeros((3000, 3))
    reward[:, 2] = rng.random(3000) < 0.5 + 0.3 * np.sign(x[:, 0]) * (action[:, 0] - 0.5)
    columns = {"x": x, "action": action, "reward": reward}
    columns |= dict(zip(("episode", "step"), np.indices(x.shape), strict=True))
    flat = {name: values.ravel() for name, values in columns.items()}
    log = armor.read_log(flat, state="x", logging_policy="uniform")
    assert boldest(log, "logged").act({"x": [-1.0, 1.0]}).tolist() == [0, 1]


def test_the_users_learner_decides_what_is_learned():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    log = log_of(rng, {"x": x}, lifted(np.where(x > -0.8, 0.3, -0.3)))
    for learner, expected in (Ridge(), [0, 1]), (DummyRegressor(), [1, 1]):
        verdict = armor.improve(
            log, baseline="always:0", return_range=(0, 1), search="boosted", learner=learner
        )
        assert chance_of(verdict.policy, 1, {"x": [-2.5, 1.0]}).tolist() == expected
    for wrong in LogisticRegression(), Ridge, "ridge":
        with pytest.raises(InputError, match="regressor"):
            armor.improve(log, return_range=(0, 1), learner=wrong)


@pytest.mark.parametrize("size", [2, 5, 40, 700])
@pytest.mark.parametrize("chance", [0.0, 0.5])
def test_a_tiny_or_flat_log_is_kept(size, chance):
    rng = np.random.default_rng(size)
    log = log_of(rng, {"x": rng.normal(size=size)}, np.full((size, 2), chance))
    assert not armor.improve(log, return_range=(0, 1), search="boosted").adopted


@settings(max_examples=30, deadline=None)
@given(st.integers(0, 10_000))
def test_merging_leaves_keeps_every_decision(seed):
    rng = np.random.default_rng(seed)
    gappy = np.where(rng.random(300) < 0.3, np.nan, rng.normal(size=300))
    rows = Rows.of({"x": gappy, "kind": rng.choice(list("abcdef"), 300)}, ["x", "kind"])
    coded = Coded.of(rows)
    values = sum(
        rng.normal(size=100)[codes // 6 if codes.max() > 9 else codes] for codes in coded.codes
    )
    splits, leaf = grow(coded, values[None], 12, deciding=False)
    assert np.array_equal(leaves_of(splits, rows), leaf)
    table = rng.integers(2, size=(len(splits) + 1, 1)).astype(float)
    fewer, shorter = merged(splits, table)
    assert np.array_equal(shorter[leaves_of(fewer, rows)], table[leaf])
    for words in leaf_descriptions(fewer, coded.codings):
        assert words.count("x") <= 1 >= words.count("kind")
