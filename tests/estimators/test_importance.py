from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import armor
from armor.bounds.bootstrap import resample_counts
from armor.estimators import (
    Trace,
    UndefinedError,
    ordinary,
    per_decision,
    weighted,
    weighted_per_decision,
)
from armor.estimators.importance import per_horizon, unequal_support
from armor.estimators.long_horizon import incris, restarted
from armor.estimators.magic import blended
from armor.estimators.marginal import cross_fitted_ratios, marginal_ratios, marginal_scores
from armor.estimators.resampling import Grouped
from armor.models.cross_fit import CrossFit
from tests import small_mdp
from tests.small_mdp import FOUR, GAMMA, LOGGER, MOVES, REWARD, TARGET, VALUE

EPISODES, CHANCES = zip(*small_mdp.every_episode(), strict=True)
STATE, ACTION = np.concatenate(EPISODES).T
RAGGED = st.lists(
    st.lists(
        st.tuples(st.sampled_from([0, 0.3, 1, 2.5]), st.integers(-3, 3)), min_size=1, max_size=5
    ),
    min_size=2,
    max_size=6,
)


def trace_of(episodes, target=TARGET):
    state, action = np.concatenate(episodes).T
    ratio, lengths = (target / LOGGER)[state, action], list(map(len, episodes))
    return Trace.of(ratio, REWARD[state, action], gamma=GAMMA, lengths=lengths)


def constant_model(trace):
    return trace.with_model(np.ones(len(trace.terms)), np.ones(len(trace.terms)))


def true_model(trace):
    q = [REWARD]
    for _ in range(2):
        q.insert(0, REWARD + GAMMA * MOVES[:, :, :2] @ (TARGET * q[0]).sum(axis=1))
    q = np.array(q)[trace.layout.step, STATE]
    return trace.with_model(q[np.arange(len(q)), ACTION], (q * TARGET[STATE]).sum(axis=1))


def true_marginal(trace):
    def visits(policy):
        chain = np.einsum("sa,sat->st", policy, MOVES[:, :, :2])
        return np.array([np.linalg.matrix_power(chain, time)[0] for time in range(3)]) + 1e-300

    ratio = (visits(TARGET) / visits(LOGGER))[trace.layout.step, STATE]
    return marginal_scores(trace, ratio * trace.weights.ratio)


def ragged_trace(episodes):
    ratio, reward = np.concatenate(episodes).T
    return Trace.of(ratio, reward, gamma=GAMMA, lengths=list(map(len, episodes)))


def padded(episodes):
    longest = max(map(len, episodes))
    cube = np.array([steps + [(1, 0)] * (longest - len(steps)) for steps in episodes], dtype=float)
    return cube[..., 0], cube[..., 1] * GAMMA ** np.arange(longest)


@pytest.mark.parametrize(
    ("scores", "variance"),
    [
        (ordinary, 23.110221),
        (per_decision, 12.964292),
        (lambda trace: per_decision(constant_model(trace)), 7.050262),
        (lambda trace: per_decision(true_model(trace)), 2.842901),
        (true_marginal, 6.066420),
        (lambda trace: true_marginal(constant_model(trace)), 4.661739),
        (lambda trace: true_marginal(true_model(trace)), 2.685906),
    ],
)
def test_unbiased_by_exact_enumeration(scores, variance):
    values = scores(trace_of(EPISODES))
    assert len(values) == 42
    assert values @ CHANCES == pytest.approx(VALUE, abs=1e-7)
    assert (values - VALUE) ** 2 @ CHANCES == pytest.approx(variance, abs=1e-6)


def test_cross_fitted_dr_is_unbiased_by_exact_enumeration():
    # Whatever the other episodes are, the first one's score has the right mean.
    scores = []
    for episode in EPISODES:
        episodes = [episode, *FOUR]
        values = CrossFit(small_mdp.log_of(episodes), small_mdp.WORLD.question).values
        scores.append(per_decision(trace_of(episodes).with_model(*values(small_mdp.POLICY)))[0])
    assert np.dot(scores, CHANCES) == pytest.approx(VALUE, abs=1e-7)


def test_unequal_support_by_exact_enumeration():
    always = np.array([[0, 1], [0, 1]])
    inside = [place for place, steps in enumerate(EPISODES) if all(a for _, a in steps)]
    share = sum(CHANCES[place] for place in inside)
    kinds = [(EPISODES[place], CHANCES[place]) for place in inside] + [([(0, 0)], 1 - share)]
    values, chances = [], []
    for log in list(product(kinds, repeat=3))[:-1]:
        values.append(unequal_support(trace_of([steps for steps, _ in log], always), share))
        chances.append(np.prod([chance for _, chance in log]))
    assert share == pytest.approx(0.26425)
    assert np.average(values, weights=chances) == pytest.approx(1.548)
    assert np.cov(values, aweights=chances, ddof=0) == pytest.approx(10.679974)


def test_four_episodes():
    trace = trace_of(FOUR)
    found = [
        ordinary(trace).mean(),
        per_decision(trace).mean(),
        weighted(trace),
        weighted_per_decision(trace),
        per_decision(constant_model(trace)).mean(),
        weighted_per_decision(constant_model(trace)),
        trace.weights.effective_episodes,
    ]
    assert found == pytest.approx(
        [7.51625, 6.78125, 3.086756, 3.144992, 5.5235, 3.082937, 1.425731]
    )


def test_magic_on_four_episodes():
    returns, blend = blended(Grouped.of(constant_model(trace_of(FOUR)), np.arange(4)), 2, 3.5)
    assert returns == pytest.approx([1, 1.01, 2.434272, 3.082937])
    assert blend == pytest.approx([0, 0.403534, 0.596466, 0], abs=1e-6)
    assert returns @ blend == pytest.approx(1.859530)


@given(RAGGED)
def test_agrees_with_padded_loops(episodes):
    ratio, reward = padded(episodes)
    weight, trace = ratio.cumprod(axis=1), ragged_trace(episodes)
    totals = np.maximum(weight.sum(axis=0), 1e-300)
    assert ordinary(trace) == pytest.approx(weight[:, -1] * reward.sum(axis=1))
    assert per_decision(trace) == pytest.approx((weight * reward).sum(axis=1))
    assert weighted_per_decision(trace) == pytest.approx((weight * reward / totals).sum())


@given(RAGGED)
def test_logarithms_give_what_products_do(episodes):
    plain, logs = ragged_trace(episodes), ragged_trace(episodes)
    logs.weights.__dict__["_plain"] = None
    for name in ("running", "shares", "final_shares", "log_totals"):
        assert getattr(logs.weights, name) == pytest.approx(getattr(plain.weights, name))


@given(RAGGED)
def test_bootstrap_renormalises_each_resample(episodes):
    count = len(episodes)
    found = Grouped.of(ragged_trace(episodes), np.arange(count)).resampled(5, seed=1)
    for estimate, counts in zip(found, next(resample_counts(count, 5, 1, 1)), strict=True):
        drawn = [episodes[place] for place in np.repeat(np.arange(count), counts.astype(int))]
        assert estimate == pytest.approx(weighted_per_decision(ragged_trace(drawn)), abs=1e-9)


def test_incris_agrees_with_loops():
    rng = np.random.default_rng(0)
    episodes = [
        [(rng.uniform(0, 2), rng.normal(1)) for _ in range(rng.integers(1, 7))] for _ in range(40)
    ]
    (ratio, reward), total = padded(episodes), 0
    for time in range(ratio.shape[1]):
        options = []
        for first in range(time + 2):
            dropped = ratio[:, :first].prod(axis=1)
            kept = ratio[:, first : time + 1].prod(axis=1) * reward[:, time]
            options.append((np.cov(dropped, kept)[0, 1] ** 2 + kept.var(ddof=1) / 40, kept.mean()))
        total += min(options)[1]
    assert incris(ragged_trace(episodes)) == pytest.approx(total)


def test_restarting_drops_earlier_ratios():
    trace = Trace.of([[2, 3, 5]], [[1, 1, 1]])
    assert restarted(trace, np.array([False, False, True])) == pytest.approx([2 + 6 + 5])


def test_per_horizon_weighs_within_each_length():
    trace = Trace.of([1, 3, 9, 1], [0, 4, 1, 1], lengths=[1, 1, 2])
    assert per_horizon(trace) == pytest.approx(2 / 3 * 3 + 1 / 3 * 2)


def test_marginal_ratios_approach_the_truth():
    log = small_mdp.WORLD.simulate(40_000)
    state = log.state.groups()[0]
    ratio = (TARGET / LOGGER)[state, log.action]
    trace = Trace.of(ratio, log.reward, gamma=GAMMA, lengths=log.lengths)
    for ratios in (
        marginal_ratios(trace, state, np.ones(log.episodes, dtype=bool)),
        cross_fitted_ratios(trace, state, np.arange(log.episodes) % 2),
    ):
        scores = marginal_scores(trace, ratios)
        assert scores.mean() == pytest.approx(VALUE, abs=0.04)
        assert scores.var() == pytest.approx(6.066420, rel=0.06)


@pytest.mark.parametrize("ratio", [0.5, 2.0])
def test_ten_thousand_steps(ratio):
    ratios = np.full((3, 10_000), ratio)
    ratios[0, 0] *= 2
    trace = Trace.of(ratios, np.outer([1, 2, 3], np.ones(10_000)))
    assert weighted(trace) == pytest.approx(17_500)
    assert weighted_per_decision(trace) == pytest.approx(17_500)
    assert trace.weights.effective_episodes == pytest.approx(16 / 6)
    if ratio > 1:
        with pytest.raises(UndefinedError, match="1e3011"):
            ordinary(trace)


def test_a_zero_after_an_overflow_is_zero():
    trace = Trace.of([[1e200, 1e200, 0], [1, 1, 1]], np.ones((2, 3)))
    assert weighted(trace) == 3
    with pytest.raises(UndefinedError):
        weighted(Trace.of([[1, 0]], [[1, 1]]))


@pytest.mark.parametrize(
    ("ratio", "reward"), [([], []), ([1], [np.nan]), ([-1], [1]), ([1], [1, 2])]
)
def test_bad_arrays_are_refused(ratio, reward):
    with pytest.raises(armor.InputError):
        Trace.of(ratio, reward)


def test_tables_of_probabilities_and_values_give_the_same_trace():
    action, reward, propensity = [[0, 1], [1, 1]], [[1, 4], [0, 2]], [[0.25, 0.5], [0.5, 0.75]]
    policy = np.array([[[0.5, 0.5], [0.75, 0.25]], [[0.75, 0.25], [0.25, 0.75]]])
    q = np.array([[[3, 1], [8 / 3, 4]], [[7 / 3, 1], [6, 2]]])
    trace = Trace.logged(action, reward, propensity, policy, gamma=0.5)
    assert per_decision(trace).tolist() == [4.0, 0.5]
    modelled = trace.with_action_values(action, policy, q)
    assert per_decision(modelled) == pytest.approx([1.0, 2.25])
    with pytest.raises(armor.InputError, match="Number the actions from 0"):
        Trace.logged([[0, 2], [1, 1]], reward, propensity, policy)
