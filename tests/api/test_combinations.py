"""Features that were built apart, used together."""

import numpy as np
import pytest

import armor
from armor.domains.export import two_arms

RANGE = {"return_range": (0, 60), "baseline": "always:A"}


def sends(lift=0.1, size=6000):
    """Each row has an id and a propensity of its own."""
    rng = np.random.default_rng(0)
    b = rng.random(size) < (chance := rng.uniform(0.3, 0.7, size))
    columns = two_arms(rng, b, 0.3 + lift * b, chance, send=np.arange(size))
    return columns | {"reward": 50.0 * columns["reward"]}


def test_a_fixed_price_is_estimated_exactly_where_episodes_have_ids():
    money = {"price": {"B": 0.1}, "budget": [("price", 0.3)]}
    verdict = armor.improve(sends(), episode="send", candidate="always:B", **money, **RANGE)
    assert verdict.finding.spend == pytest.approx(0.1)
    assert "--horizon 1" in verdict.reason
    cured = armor.improve(
        sends(), episode="send", horizon=1, candidate="always:B", **money, **RANGE
    )
    assert cured.adopted


def test_a_loss_is_named_before_a_budget():
    money = {"price": {"B": 0.1}, "budget": [("price", 0.3)]}
    verdict = armor.improve(sends(-0.1), episode="send", candidate="always:B", **money, **RANGE)
    assert verdict.reason.startswith("There is no sign")


def test_no_uncapped_gain_is_given_where_outcomes_are_missing():
    columns = sends()
    columns["reward"][::50] = np.nan
    verdict = armor.improve(columns, missing_reward="worst", cap=55, candidate="always:B", **RANGE)
    assert verdict.finding.uncapped_gain is None


def test_steps_after_a_holdout_shows_itself_do_not_count_as_unsupported():
    ran = np.repeat(np.random.default_rng(0).random(2000) < 0.7, 2)
    episode, step = np.divmod(np.arange(4000), 2)
    columns = {"episode": episode, "step": step, "action": np.where(ran, "B", "A")}
    columns |= {"propensity": np.where(step, 1, np.where(ran, 0.7, 0.3)), "reward": 0.5 * ran}
    (found,) = armor.evaluate(columns, "always:B", return_range=(0, 1)).policies
    assert found.diagnostics.unsupported == 0


def test_a_better_candidate_that_missed_a_guardrail_is_mentioned():
    rng = np.random.default_rng(0)
    action = rng.integers(3, size=30_000)
    columns = {"action": action, "reward": 1 * (rng.random(30_000) < 0.2 + 0.15 * action)}
    columns["harm"] = 1 * (rng.random(30_000) < 0.02 + 0.045 * (action == 2))
    options = {"logging_policy": "uniform", "baseline": "always:0", "return_range": (0, 1)}
    verdict = armor.improve(columns, guardrail=[("harm", "lower", 0, 1, 0.045)], **options)
    assert verdict.adopted
    assert "but may do too much harm to harm" in verdict.reason


def test_inspect_points_out_a_column_of_counts():
    counts = {"action": list("AABB"), "reward": [0, 1, 0, 1], "n": [900, 100, 850, 150]}
    assert any("--count n" in note for note in armor.inspect(counts).notes)


def test_counted_rows_may_have_ids_and_dates():
    day, cell = np.divmod(np.arange(120), 4)
    counts = {"id": np.arange(120), "date": 1.7e9 + 86_400 * day, "action": cell // 2}
    counts |= {"reward": cell % 2, "n": np.array([70, 30, 60, 40])[cell]}
    options = {"count": "n", "logging_policy": "uniform", "return_range": (0, 1)}
    assert armor.improve(counts, **options).adopted
