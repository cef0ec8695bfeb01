"""Prices, caps, budgets, groups and weights, against exact values and plain twins."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import armor
from armor.domains.questions import WORLDS, faults
from armor.inference.budgets import Budget
from armor.inference.claim import Claim
from armor.inference.groups import Protection
from armor.inference.paired import PairedTest
from armor.inference.tuning import fit_tests
from armor.inference.weighted import per_weight_bound
from armor.kernel.blocks import CompressedScores
from armor.logs.money import netted
from armor.logs.policy import as_policy
from armor.logs.population import representative
from armor.logs.question import Question
from armor.policies.table import everywhere

QUESTION = Question(return_range=(0, 1))
STEPS = st.lists(st.tuples(st.sampled_from("AB"), st.floats(-2, 5)), min_size=1, max_size=4)


@given(st.lists(STEPS, min_size=1, max_size=5), st.floats(-1, 12), st.sampled_from([1, 0.5]))
@pytest.mark.parametrize("role", ["reward", "cost"])
def test_net_returns_match_a_plain_twin_and_their_range(role, episodes, cap, gamma):
    rows = [(k, *step) for k, steps in enumerate(episodes) for step in steps]
    columns = dict(zip(("episode", "action", "amount"), zip(*rows, strict=True), strict=True))
    question = Question(reward_range=(-2, 5), horizon=4, gamma=gamma, cap=cap, price="B=3")
    log = netted(
        armor.read_log({k: list(v) for k, v in columns.items()}, **{role: "amount"}), question
    )
    sign, expected = 1 if role == "reward" else -1, []
    for steps in episodes:
        gross = sum(gamma**t * amount for t, (_, amount) in enumerate(steps))
        spend = sum(gamma**t * 3 for t, (action, _) in enumerate(steps) if action == "B")
        expected.append(sign * min(gross, cap) - spend)
    question.check(log)
    low, high = question.required_limits(log)
    assert question.returns(log) == pytest.approx(expected, abs=1e-9)
    assert low - 1e-9 <= min(expected) <= max(expected) <= high + 1e-9


def every_case(**reading):
    """Each kind, action and sale, as often as its chance. B's chance is 1/4 for x = 0, else 1/2."""
    sales = {(0, "A"): 1, (0, "B"): 4, (1, "A"): 3, (1, "B"): 2}  # in 5
    rows = [
        (x, action, share / 4, int(k < sales[x, action]), 1 + 2 * x, (1 + x) * (action == "B") / 4)
        for x, action, k in product((0, 1), "AB", range(5))
        for share in [(3, 1, 2, 2)[2 * x + (action == "B")]]
        for _ in range(share)
    ]
    names = ("x", "action", "propensity", "reward", "w", "fee")
    columns = {name: list(own) for name, own in zip(names, zip(*rows, strict=True), strict=True)}
    return armor.read_log(columns, state="x", **reading)


def evidence_of(claim, log, policy):
    return fit_tests(PairedTest, [claim], log)[0].weigh(policy, log)


@pytest.mark.parametrize(
    ("reading", "shares"), [({}, (0.5, 0.5)), ({"weight": "w", "max_weight": 7}, (0.25, 0.75))]
)
def test_every_claim_is_exact_over_all_cases(reading, shares):
    question = Question(return_range=(0, 1), price="fee")
    log = netted(every_case(**reading), question)
    policy = as_policy(log, {"x": [0, 0, 1], "action": [*"ABB"], "probability": [0.2, 0.8, 1]})
    baseline, uses = as_policy(log, "always:A"), np.array([0.8, 1])
    gains, common = uses * [0.6 - 0.25, -0.2 - 0.5], {"question": question, "baseline": baseline}
    assert evidence_of(Claim(**common), log, policy).gain == pytest.approx(gains @ shares)
    groups = fit_tests(PairedTest, [Protection(**common, grouping="x")], log)[0].test
    assert [each.gain for each in groups.each(policy, log).values()] == pytest.approx(gains)
    for what, spends in (("B", uses), ("price", uses * [0.25, 0.5])):
        budget = Budget.of(what, 0.3, log, baseline, question)
        assert evidence_of(budget, log, policy).gain == pytest.approx(0.3 - spends @ shares)


def test_a_deferring_policy_spends_what_the_logger_would():
    log = every_case()
    policy = everywhere(["action"], {("B",): 0.2}, fallback=log.logger)
    evidence = evidence_of(Budget.of("B", 0.6, log, log.logger, QUESTION), log, policy)
    assert evidence.gain == pytest.approx(0.6 - (0.2 + 0.8 * 0.375))


def test_spending_just_the_limit_on_everyone_passes():
    options = {"price": "B=0.01", "budget": [("price", 0.01), ("B", 2)], "return_range": (0, 1)}
    verdict = armor.improve(every_case(), candidate="always:B", **options)
    assert [(each.holds, each.upper_bound) for each in verdict.finding.budgets] == [
        (True, 0.01),
        (True, 1),
    ]


def test_protection_is_the_least_of_the_groups_own_bounds():
    log = WORLDS["victims"]().simulate(1200, 0)
    policy, baseline = (as_policy(log, f"always:{action}") for action in "BA")
    claim = Protection(question=QUESTION, baseline=baseline, grouping="kind")
    plain, kind = PairedTest(log, claim), log.numbers("kind")
    parts = (log.take(np.flatnonzero(kind == each)) for each in range(6))
    least = min(plain.weigh(policy, part).lower_bound(0.05) for part in parts)
    assert evidence_of(claim, log, policy).lower_bound(0.05) == least


@pytest.mark.parametrize("drifting", [False, True])
@pytest.mark.parametrize("total", [-0.1, 0.1])
def test_the_scale_of_a_weighted_bound_is_safe_and_tight(total, drifting):
    shares = CompressedScores.of(np.tile([0.1, 0.1, 0.1, 0.5], 2500))
    bound = per_weight_bound(lambda _: total, shares, drifting, 0.05)
    assert total / 0.2 - 0.025 < bound < total / 0.2


def test_a_sample_drawn_by_weight_stands_for_the_population():
    sample = representative(WORLDS["dropped-failures"]().simulate(20_000, 0))
    assert sample.weight is None
    assert (sample.action.mean(), sample.reward.mean()) == pytest.approx((0.5, 0.3), abs=0.02)


@pytest.mark.parametrize("name", WORLDS)
def test_hostile_worlds_err_within_delta(name):
    """At δ = 0.2, a method that errs half the time would fail this nine times in ten."""
    world = WORLDS[name]()
    options = {"baseline": "always:A", "candidate": "always:B", "delta": 0.2, **world.options}
    verdicts = (armor.improve(world.simulate(400, seed), **options) for seed in range(24))
    assert sum(any(faults(world, verdict)) for verdict in verdicts) <= 8
