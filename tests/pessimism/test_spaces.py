from dataclasses import replace

import numpy as np
import pytest

from armor import InputError, read_log
from armor import pessimism as ps
from benchmarks.pessimism import one_step, random_space

LOOP = ps.model([[[0.5, 0.25]], [[0, 1]]], [[0.25], [1]], gamma=0.5)


def test_the_score_is_log_likelihood_less_squared_error():
    rows = ps.Transitions([0, 0, 0, 1], [0] * 4, [0, 1, 0.25, 1], [0, 1, ps.END, 1])
    assert ps.score(LOOP, rows) == pytest.approx(np.log(0.5 * 0.25 * 0.25) - 0.25**2 - 0.75**2)
    assert ps.score(LOOP, replace(rows, next_state=[0, 1, 0, 0])) == -np.inf
    scaled = ps.score(
        replace(LOOP, reward=LOOP.reward * 4),
        replace(rows, reward=[0, 4, 1, 4]),
        reward_range=(0, 4),
    )
    assert scaled == pytest.approx(ps.score(LOOP, rows))


def test_episodes_and_rows_score_alike():
    steps = {"state": [0, 0, 0, 1], "action": [0] * 4, "reward": [0, 1, 0.25, 1]}
    expected = ps.score(LOOP, ps.Transitions(*steps.values(), [0, ps.END, 1, 1]))
    rows = read_log(steps | {"next_state": [0, None, 1, 1]})
    order = {"episode": [0, 0, 1, 1], "step": [0, 1, 0, 1]}
    cut = read_log(steps | order | {"next_state": [0, None, 1, 1], "truncated": [0, 0, 0, 1]})
    assert [ps.score(LOOP, rows), ps.score(LOOP, cut)] == pytest.approx([expected] * 2)


def test_the_version_space_keeps_the_models_within_alpha_of_the_best():
    models = [one_step([mean]) for mean in (0.0, 0.5, 0.9, 1.0)]
    rows = ps.Transitions([0] * 10, [0] * 10, [1] * 10, [ps.END] * 10)  # scores −10, −2.5, −0.1, 0
    kept = [ps.version_space(models, rows, alpha=alpha).kept for alpha in (0, 1, 2.5, np.inf)]
    assert kept == [(3,), (2, 3), (1, 2, 3), (0, 1, 2, 3)]
    assert ps.version_space(models, rows, delta=0.1).alpha == pytest.approx(2 * np.log(40))
    assert ps.version_space(models, rows, independent=True).alpha == pytest.approx(np.log(80))


def test_values_solved_together_match_those_solved_alone():
    rng = np.random.default_rng(0)
    space, policy = random_space(rng), rng.dirichlet([1, 1], 3)
    assert space.values(policy) == pytest.approx([model.value(policy) for model in space.models])


def test_sampled_rows_follow_the_model():
    rows = ps.sample(LOOP, [[1], [0]], 20_000)
    assert np.bincount(rows.next_state + 1) / 20_000 == pytest.approx([0.25, 0.5, 0.25], abs=0.015)
    assert rows.reward.mean() == pytest.approx(0.25, abs=0.015)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ps.model([[[0.6, 0.6]], [[0, 1]]], [[0], [0]], gamma=0.5), "not probabilities"),
        (lambda: ps.model([[0.5]], [[0]], gamma=0.5), "make no model"),
        (lambda: ps.model([[[0.5]]], [[0]], gamma=2), "gamma is 2"),
        (lambda: ps.model([[[0.5]]], [[0]], gamma=0.5, start=1), "start is not"),
        (lambda: ps.VersionSpace([]), "no models"),
        (lambda: ps.VersionSpace([LOOP, one_step([1])]), "differ in size"),
        (lambda: ps.VersionSpace([LOOP]).values([0, 1]), "policy is not"),
        (lambda: ps.score(LOOP, ps.Transitions([2], [0], [0], [0])), "models lack"),
        (lambda: ps.score(LOOP, ps.Transitions([0], [0], [5], [0])), "reward_range"),
        (lambda: ps.score(LOOP, ps.Transitions([0], [0, 0], [0], [0])), "differ in length"),
        (lambda: ps.version_space([LOOP], ps.Transitions([1], [0], [0], [0])), "Every model"),
        (lambda: ps.deterministic_policies(1000, 4), "pass the limit"),
        (lambda: ps.sample(LOOP, [1, 1], 5), "coverage"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
