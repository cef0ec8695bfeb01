"""Our own searches, each on a problem with a known answer."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import armor
from armor.domains import named_domain
from armor.search.armor import Armor, Game
from armor.search.cells import Cells
from armor.search.registry import SEARCHES
from armor.search.task import Task
from armor.search.tilt import tilted

SHOP, CUSTOMERS = named_domain("marketing"), named_domain("features")


def task_on(domain, episodes):
    log = domain.simulate(episodes, seed=3)
    return Task(log, log.logger, domain.question)


def share_of_the_gain(domain, policy):
    return (domain.value(policy) - domain.value()) / (domain.best_value - domain.value())


@pytest.mark.parametrize(
    ("domain", "search"),
    [(SHOP, "armor"), (SHOP, "tilt"), (SHOP, "tree"), (SHOP, "linear"), (SHOP, "boosted")]
    + [(CUSTOMERS, search) for search in ("armor", "tree", "linear", "boosted")],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_path_rises_to_most_of_the_possible_gain(domain, search):
    proposals = SEARCHES[search](task_on(domain, 20_000))
    shares = [share_of_the_gain(domain, proposal.policy) for proposal in proposals]
    assert 0 < shares[0] < shares[-1]
    assert shares[-1] > 0.55


def test_armor_alone_is_bolder_with_more_data_and_a_weaker_adversary():
    def share(episodes, kappa):
        return share_of_the_gain(SHOP, Armor(kappa=kappa)(task_on(SHOP, episodes))[0].policy)

    assert share(300, 100) == pytest.approx(0)
    assert 0 < share(300, 2) < share(30_000, 2) > 0.9


def test_armors_reply_matches_a_general_optimiser():
    game, boldness = Game(Cells.of_states(task_on(SHOP, 3000))), 15

    def loss(logits):
        table = np.exp(logits.reshape(9, 3))
        change = game.occupancy(table / table.sum(axis=1, keepdims=True)) - game.reference
        return np.sum(change**2 / game.precision / (2 * boldness) - change * game.advantage)

    reply = np.log(game.reply(boldness)[0] + 1e-9)
    assert loss(reply) == pytest.approx(minimize(loss, np.zeros(27)).fun, rel=0.02)


@given(st.integers(0, 10_000), st.floats(0, 50))
def test_a_tilt_is_a_policy_that_leaves_unlogged_actions_alone(seed, boldness):
    rng = np.random.default_rng(seed)
    baseline, logger = rng.dirichlet(np.full(5, 0.5), (2, 4))
    logger[:, 0] = 0
    push = boldness * rng.normal(size=(4, 5))
    table = tilted(baseline, logger, push)
    assert table.min() >= 0
    assert table.sum(axis=1) == pytest.approx(1)
    assert np.array_equal(table[:, 0], baseline[:, 0])
    assert np.all(np.sum((table - baseline) * push, axis=1) >= -1e-9)


def test_sequential_features_go_through_learned_states():
    log = SHOP.simulate(12_000)
    rng, observed = np.random.default_rng(0), {}
    for name in log.state.names:
        observed[name] = log.state.columns[name].labels[0] + rng.uniform(-0.4, 0.4, log.steps)
    columns = {name: log.numbers(name) for name in ("episode", "step", "reward", "propensity")}
    noisy = armor.read_log(
        {**columns, **observed, "action": np.array(SHOP.actions)[log.action]}, state=list(observed)
    )
    verdict = armor.improve(noisy, return_range=(0, 1), search="armor")
    centres = {name: SHOP.observed.columns[name].labels[0] for name in observed}
    blurred = replace(SHOP, observed=type(SHOP.observed).of(centres, list(centres)))
    assert share_of_the_gain(blurred, verdict.policy) > 0.4


def test_a_tree_reads_text_and_missing_values():
    rng = np.random.default_rng(0)
    dose = np.where(rng.random(6000) < 0.3, np.nan, rng.normal(size=6000))
    ward, action = rng.choice(["a", "b", "c"], 6000), rng.integers(0, 2, 6000)
    wins = rng.random(6000) < 0.2 + 0.6 * (action == (np.isnan(dose) | (ward == "b")))
    columns = {"dose": dose, "ward": ward, "action": action, "reward": 1.0 * wins}
    log = armor.read_log(columns, state="dose,ward", logging_policy="uniform")
    verdict = armor.improve(log, return_range=(0, 1), search="tree")
    rows = {"dose": [np.nan, 0.3, 0.3, 0.3], "ward": ["a", "b", "c", "new"]}
    assert verdict.policy.probabilities(rows)[:, verdict.policy.actions.index(1)].tolist() == [
        1,
        1,
        0,
        0.5,
    ]
    assert any("dose" in change.where and "missing" in change.where for change in verdict.changes)


@pytest.mark.parametrize("search", [None, "tilt", "tree", "linear", "boosted"])
def test_an_unavailable_action_is_never_taken(search):
    rng = np.random.default_rng(0)
    stocked = rng.random(4000) < 0.5
    action = np.where(stocked, rng.choice(["a", "b", "c"], 4000), rng.choice(["a", "b"], 4000))
    wins = rng.random(4000) < np.select([action == "c", action == "b"], [0.8, 0.4], 0.2)
    columns = {"open": np.where(stocked, "a|b|c", "a|b"), "action": action, "reward": 1.0 * wins}
    log = armor.read_log(columns, available="open", logging_policy="uniform")
    policy = armor.improve(log, return_range=(0, 1), search=search).policy
    best = policy.probabilities({"open": ["a|b|c", "a|b"]})[:, policy.actions.index("c")]
    assert best[0] > 0.9
    assert best[1] == 0


@pytest.mark.parametrize("search", ["armor", "tilt", "tree", "linear", "boosted"])
def test_a_label_never_met_gets_the_baseline(search):
    rng = np.random.default_rng(0)
    ward, action = rng.choice(["a", "b", "c"], 3000), rng.integers(2, size=3000)
    wins = rng.random(3000) < 0.2 + 0.6 * (action == (ward == "b"))
    columns = {"dose": rng.normal(size=3000), "ward": ward, "action": action, "reward": 1.0 * wins}
    log = armor.read_log(columns, state="dose,ward", logging_policy="uniform")
    policy = armor.improve(log, return_range=(0, 1), search=search).policy
    chances = policy.probabilities({"dose": [0.0, 0.0], "ward": ["b", "new"]})
    assert chances[:, policy.actions.index(1)] == pytest.approx([1, 0.5], abs=0.05)
