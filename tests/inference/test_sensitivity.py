from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import armor
from armor.domains import named_domain
from armor.domains.confounded import confounded
from armor.inference.cell_model import CellModel
from armor.inference.hidden_bias import HiddenBias
from armor.inference.sensitivity import Process
from armor.logs.question import Question
from armor.policies.amendment import amendment
from armor.policies.table import everywhere

BOLD, USUAL = (everywhere(["action"], {(name,): 1.0}) for name in ("bold", "usual"))
STATES, ACTIONS, OUTCOMES = 3, 2, 3


def random_process(seed, horizon):
    rng, groups = np.random.default_rng(seed), STATES * ACTIONS
    mass = rng.dirichlet(np.ones(ACTIONS), STATES).ravel()
    return Process(
        start=rng.dirichlet(np.ones(STATES)),
        gamma=0.9,
        horizon=horizon,
        state=np.arange(groups) // ACTIONS,
        mass=mass,
        doubt=mass * rng.random(groups),
        count=np.full(groups, np.inf),
        group=np.arange(groups * OUTCOMES) // OUTCOMES,
        share=rng.dirichlet(np.ones(OUTCOMES), groups).ravel(),
        reward=rng.integers(-2, 3, groups * OUTCOMES).astype(float),
        following=rng.integers(STATES + 1, size=groups * OUTCOMES),
    )


def linear_programme(process, strength):
    """Its variables are the chances of meeting each outcome at each time."""
    group, count, times = process.group, len(process.group), np.eye(process.horizon)
    source = process.state[group]
    arrivals = np.kron(np.eye(process.horizon, k=-1), source[:, None] == process.following)
    first = np.kron(times[0], process.start[source])
    kept, doubt = (process.mass - process.doubt)[group], process.doubt[group]
    least, most, total = (
        np.tile(each, process.horizon)
        for each in (
            process.share * (kept + doubt / strength),
            process.share * (kept + doubt * strength),
            process.mass[group],
        )
    )
    own = np.eye(count * process.horizon)
    found = linprog(
        np.kron(process.gamma ** np.arange(process.horizon), process.reward),
        A_ub=np.vstack([own - most[:, None] * arrivals, least[:, None] * arrivals - own]),
        b_ub=np.concatenate([most * first, -least * first]),
        A_eq=np.kron(times, group[:, None] == group) - total[:, None] * arrivals,
        b_eq=total * first,
    )
    return found.fun


def plain_worst(process, strength):
    values = [0.0] * (STATES + 1)
    for _ in range(process.horizon):
        earlier = [0.0] * (STATES + 1)
        for group, state in enumerate(process.state):
            own = process.group == group
            worth = process.reward[own] + process.gamma * np.take(values, process.following[own])
            mean, left, lowest = process.share[own] @ worth, 1 / (strength + 1), 0.0
            for outcome, share in sorted(zip(worth, process.share[own], strict=True)):
                lowest += outcome * min(share, left) * (strength + 1)
                left -= min(share, left)
            unseen = mean / strength + (1 - 1 / strength) * lowest
            earlier[state] += process.mass[group] * mean + process.doubt[group] * (unseen - mean)
        values = earlier
    return process.start @ values[:-1]


@given(st.integers(0, 10_000), st.integers(1, 4), st.floats(1, 30))
def test_the_worst_case_is_that_of_a_linear_programme_and_of_a_plain_twin(seed, horizon, strength):
    process = random_process(seed, horizon)
    value = process.worst(strength).value
    assert value == pytest.approx(linear_programme(process, strength), abs=1e-6)
    assert value == pytest.approx(plain_worst(process, strength), abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_long_horizons_lose_little_by_keeping_a_reweighting_for_several_steps(seed):
    process = replace(random_process(seed, 150), gamma=0.99)
    assert process.worst(3).value == pytest.approx(plain_worst(process, 3), abs=1e-4)


@pytest.mark.parametrize("part", ["start", "mass", "doubt", "share"])
def test_the_derivatives_are_those_of_small_changes(part):
    process, rng = random_process(1, 3), np.random.default_rng(0)
    change = 1e-7 * rng.normal(size=len(getattr(process, part)))
    if part == "share":
        change -= np.repeat(change.reshape(-1, OUTCOMES).mean(axis=1), OUTCOMES)
    moved = replace(process, **{part: getattr(process, part) + change}).worst(2.5)
    before = process.worst(2.5)
    expected = getattr(before, f"by_{part}") @ change
    assert moved.value - before.value == pytest.approx(expected, rel=1e-3)


def bias_of(log, question, policy, rival=None, sign=1):
    return HiddenBias(CellModel.alone(log, question), policy, rival, sign)


@pytest.mark.parametrize("horizon", [1, 4])
@pytest.mark.parametrize("rival", [None, USUAL])
def test_the_most_misleading_confounder_accounts_for_the_whole_apparent_gain(horizon, rival):
    domain = confounded(2, horizon)
    assert domain.value(BOLD) == pytest.approx(domain.value(rival))
    found = []
    for seed in range(60):
        bias = bias_of(domain.simulate(1000, seed), domain.question, BOLD, rival)
        found.append((bias.nominal.value - domain.value() * (rival is None), *bias.at(2)))
    apparent, size, error = np.transpose(found)
    assert size.mean() == pytest.approx(apparent.mean(), rel=0.03)
    assert error.mean() == pytest.approx(size.std(), rel=0.3)


def test_a_normal_outcome_has_its_known_bias_however_much_the_features_explain():
    rng, size = np.random.default_rng(0), 20_000
    x = rng.normal(size=size)
    action = rng.random(size) < 1 / (1 + np.exp(-x))
    spread = np.where(x > 0, 0.5, 1.5)
    columns = {"x": x, "reward": 5 * x + spread * rng.normal(size=size)}
    log = armor.read_log({**columns, "action": np.where(action, "bold", "usual")}, state="x")
    # The lowest third of a normal has a mean 1.0908 spreads below the whole's.
    exact = np.mean(~action * spread) * (1 - 1 / 2) * 1.0908
    for sign in (1, -1):
        assert 0.98 * exact < bias_of(log, Question(), BOLD, sign=sign).at(2).size < 1.1 * exact


def test_what_two_policies_share_has_no_bias():
    domain = named_domain("marketing")
    log, policy = domain.simulate(2000), domain.logging_policy
    assert bias_of(log, domain.question, policy, policy).at(5) == pytest.approx((0, 0), abs=1e-9)
    assert bias_of(log, domain.question, policy).at(5).size > 0.1


def test_an_amendment_is_in_doubt_only_where_it_changes_the_action():
    domain = confounded()
    log = domain.simulate(20_000)

    def amended(keep):
        policy = amendment(
            action_columns=["action"],
            actions=domain.keys,
            state_columns=["state"],
            states=[("0",), ("1",), ("2",)],
            keep=np.tile([keep, 1.0], (3, 1)),
            instead=np.tile([0.0, 1.0], (3, 1)),
        )
        return bias_of(log, domain.question, policy).at(2).size

    assert amended(1) == pytest.approx(0, abs=1e-9)
    assert amended(0.75) == pytest.approx(bias_of(log, domain.question, BOLD).at(2).size / 4, 1e-3)


def test_rows_of_a_longer_process_have_the_bias_of_its_episodes():
    domain = confounded(2, 40)
    log = domain.simulate(500)
    state, inner = log.numbers("state"), log.step < 39
    columns = {"state": state, "next_state": np.roll(state, -1), "reward": log.reward}
    columns["action"] = np.take(domain.actions, log.action)
    rows = armor.read_log({name: values[inner] for name, values in columns.items()})
    question = Question(gamma=0.8)
    whole = bias_of(log, replace(question, horizon=40), BOLD).at(2).size
    assert bias_of(rows, question, BOLD).at(2).size == pytest.approx(whole, rel=0.03)
