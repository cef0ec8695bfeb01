from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import armor
from armor.inference.changes import changes_between
from armor.logs.question import Question
from armor.search.continuous import best_rule, linear_rule, tree_rule
from armor.search.task import Task


def patients(seed, best, size=2000, uniform=False):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"x": rng.normal(size=size), "idle": rng.normal(size=size)})
    rows["ward"] = rng.choice(["a", "b", "c"], size)
    dose = rng.uniform(1, 9, size) if uniform else rng.normal(5 + 0.5 * rows.x, 1.5)
    density = 1 / 8 if uniform else norm.pdf(dose, 5 + 0.5 * rows.x, 1.5)
    reward = np.exp(-((0.6 * (dose - best(rows)) + 0.3 * rng.normal(size=size)) ** 2))
    return rows.assign(action=dose, reward=reward, propensity=density)


def task_of(rows, **options):
    log = armor.read_log(rows, **{"state": "x,idle,ward", "continuous": True, **options})
    return Task(log, log.logger, Question(return_range=(0, 1)))


def sloped(rows):
    return 5 - rows.x + (rows.ward == "b")


def stepped(rows):
    return np.where(rows.x > 0.5, 7.0, np.where(rows.ward == "c", 5.0, 3.0))


@pytest.mark.parametrize(("search", "best"), [(linear_rule, sloped), (tree_rule, stepped)])
def test_the_rule_is_found_saved_and_kept_within_the_logged_range(search, best, tmp_path):
    rows, fresh = patients(0, best, uniform=True), patients(1, best)
    path = [proposal.policy for proposal in search(task_of(rows))]
    errors = [np.abs(policy.act(fresh, seed=0)[:, 0] - best(fresh)).mean() for policy in path]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.3
    assert "idle" not in path[-1].columns
    for policy in path:
        doses = policy.act(fresh.assign(x=100 * fresh.x), seed=0)
        assert rows.action.min() < doses.min() < doses.max() < rows.action.max()
    path[-1].save(tmp_path / "policy.npz")
    loaded = armor.load_policy(tmp_path / "policy.npz")
    assert loaded.act(fresh, seed=1).tolist() == path[-1].act(fresh, seed=1).tolist()
    assert loaded.decide(fresh.iloc[0].to_dict()).propensity == pytest.approx(
        0.5 / loaded.spread[0]
    )


@pytest.mark.parametrize("search", [linear_rule, tree_rule])
def test_two_action_columns_in_any_units(search):
    rng = np.random.default_rng(0)
    x, first, second = rng.choice([-1, 1], 4000), *rng.normal(size=(2, 4000))
    reward = np.exp(-((first - 0.8 * x) ** 2) - (second - 0.5) ** 2)
    rows = {"x": x, "a": 1e4 * first, "b": 7 + 1e-3 * second, "reward": reward}
    rows["propensity"] = norm.pdf(first) * norm.pdf(second) / 10
    policy = search(task_of(rows, state="x", action="a,b"))[-1].policy
    found = (policy.act({"x": [-1, 1]}, seed=0) - [0, 7]) / [1e4, 1e-3]
    assert found == pytest.approx(np.array([[-0.8, 0.5], [0.8, 0.5]]), abs=0.3)


def test_the_kind_of_rule_follows_the_world():
    rules = [best_rule(task_of(patients(0, best, uniform=True)))[-1] for best in (sloped, stepped)]
    assert [type(rule.policy).__name__ for rule in rules] == ["LinearController", "TreeController"]


@pytest.mark.parametrize("search", [best_rule, tree_rule])
@pytest.mark.parametrize("odd", [{"reward": 0.0}, {"x": np.nan}, {"action": 2.0}])
def test_logs_with_nothing_to_learn(search, odd):
    for size in (3, 200):
        rows = patients(0, sloped, size).assign(**odd)
        assert all(proposal.policy.is_sound() for proposal in search(task_of(rows)))


def test_on_rounded_actions_the_noise_spans_whole_steps():
    rows = patients(0, sloped, uniform=True)
    for proposal in linear_rule(task_of(rows.assign(action=(2 * rows.action).round() / 2))):
        assert 2 * proposal.policy.spread[0] % 0.5 == 0


def test_what_changes_is_told_in_the_logs_units():
    task = task_of(patients(0, stepped, 20_000, uniform=True))
    rule = linear_rule(task)[-1].policy
    x, mean = rule.features[0], task.log.state.columns["x"].numbers.mean()
    weights = np.array([[6 + 0.1 * mean], [0.1 * x.scale]])
    rule = replace(rule, features=(x,), weights=weights, spread=np.array([1.0]))
    overall, (change,) = changes_between(task.log, task.baseline, rule)
    assert change.where == "action = 6 + 0.1 × x, give or take up to 1"
    assert overall.moved == pytest.approx(1 - 2 / 8, abs=0.01)
    assert list(change.before.values()) == pytest.approx([0.2] * 5, abs=0.01)
    assert change.after["5.8 to 7.4"] == pytest.approx(0.6, abs=0.01)
    changes = changes_between(task.log, task.baseline, tree_rule(task)[-1].policy)[1]
    assert any(
        change.where.startswith("x > 0.") and "action = " in change.where for change in changes
    )
