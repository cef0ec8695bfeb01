"""The doubts, against plain twins and on clean logs."""

from itertools import permutations

import numpy as np
import pytest

import armor
from armor.domains.export import DAY, START, two_arms
from armor.inference.doubts import doubts_of
from armor.inference.staleness import Stretches
from armor.logs.identities import is_named_as_unit
from armor.logs.periods import is_sorted, seconds_of
from tests.checks import assert_rate_at_most


def terms(log):
    return 4.0 * log.action - 2, log.reward - 0.3


def centred_terms(log):
    return (each - each.mean() for each in terms(log))


def test_uneven_shares_are_the_products_between_episodes_of_a_group():
    rng = np.random.default_rng(0)
    app = np.arange(400) % 2
    b = rng.random(400) < 0.25 + 0.5 * app
    log = armor.read_log(two_arms(rng, b, 0.1 + 0.6 * app, platform=app))
    excess, residual = centred_terms(log)
    pairs = (pair for pair in permutations(range(400), 2) if app[pair[0]] == app[pair[1]])
    plain = sum(excess[i] * residual[j] / 199 for i, j in pairs) / 400
    (doubt,) = (each for each in doubts_of(log, terms) if "platform" in each.why)
    assert doubt.shift == pytest.approx(1.25 * plain)


def test_clusters_add_the_sandwich_variance():
    rng = np.random.default_rng(0)
    market = rng.permutation(1000) % 10
    log = armor.read_log(two_arms(rng, market % 2, 0.1 * market, market=market))
    excess, residual = centred_terms(log)
    score = excess * residual
    score -= [score[log.action == action].mean() for action in log.action]
    sandwich = sum(score[market == each].sum() ** 2 for each in range(10)) * 10 / 8
    (doubt,) = (each for each in doubts_of(log, terms) if "market" in each.why)
    assert (doubt.variance, doubt.freedom) == pytest.approx(((sandwich - score @ score) / 1e6, 8))


def test_clean_logs_with_many_columns_are_seldom_doubted():
    def is_doubted(seed):
        rng = np.random.default_rng(seed)
        user, country = rng.integers(400, size=2000), rng.integers(12, size=2000)
        more = {"user": user, "country": country, "date": START + DAY * rng.integers(28, size=2000)}
        log = armor.read_log(two_arms(rng, rng.integers(2, size=2000), 0.1 + user / 1000, **more))
        error = 2 * 0.46 / 2000**0.5
        return any(max(d.shift, d.variance**0.5) > error / 2 for d in doubts_of(log, terms))

    assert_rate_at_most(sum(map(is_doubted, range(200))), 200, 0.03)


@pytest.mark.parametrize("by", [None, "action", "reward"])
def test_sorted_rows_are_recognised(by):
    rng = np.random.default_rng(0)
    columns = two_arms(rng, rng.integers(2, size=1000), np.full(1000, 0.3))
    rows = np.argsort(columns[by], kind="stable") if by else np.arange(1000)
    log = armor.read_log({name: values[rows] for name, values in columns.items()})
    assert is_sorted(log) == bool(by)


@pytest.mark.parametrize("unit", [1, 1e3, 1e6, 1e9])
def test_dates_may_be_counted_in_any_unit(unit):
    assert seconds_of(unit * np.array([START, START + DAY])).tolist() == [START, START + DAY]


def test_units_are_told_from_other_ids():
    assert all(map(is_named_as_unit, ["user", "patientId", "device_id", "email", "id"]))
    assert not any(map(is_named_as_unit, ["banner_id", "user_age", "device", ""]))


@pytest.mark.parametrize("timed", [False, True])
def test_a_steady_gain_in_skewed_scores_is_seldom_called_stale(timed):
    def is_stale(seed):
        scores, returns = np.random.default_rng(seed).exponential(size=(2, 64, 30)) ** 2
        terms = np.ones_like(scores), scores - 1.3, (scores - 1.3) ** 2, returns, returns**2
        return bool(Stretches(np.sum(terms, axis=2), 1, 0, 0.05).stale(timed=timed))

    assert_rate_at_most(sum(map(is_stale, range(500))), 500, 0.02)
