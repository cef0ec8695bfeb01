import json
from dataclasses import replace

import numpy as np
import pytest

import armor
from armor import InputError, read_log
from armor.domains.random_mdp import random_mdp
from armor.inference.certificate import ASSUMPTIONS, ROW_ASSUMPTION, Markov, certify
from armor.inference.finding import Candidate
from armor.logs.question import Question
from armor.pessimism import END, sample
from armor.policies.table import everywhere, running_system
from benchmarks.certificate import trial
from benchmarks.pessimism_sets import KINDS, random_world, world
from tests.checks import assert_rate_at_most, refused

UNIT = Question(return_range=(0, 1))
FIRST = everywhere(["action"], {("0",): 1.0})
SECOND = everywhere(["action"], {("1",): 1.0})


def run(domain, log, baseline=None, **options):
    log = replace(log, propensity=None, logging_policy=None)
    baseline = baseline or domain.logging_policy
    return certify(log, baseline, domain.question, **{"delta": 0.05} | options)


def true_gain(domain, finding, baseline=None):
    return domain.value(finding.candidate.policy) - domain.value(baseline)


def steps(episodes, **more):
    """A log from episodes that are lists of (state, action, reward)."""
    rows = [(i, t, *step) for i, episode in enumerate(episodes) for t, step in enumerate(episode)]
    names = ("episode", "step", "state", "action", "reward")
    return read_log(dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)) | more)


@pytest.mark.parametrize(("episodes", "logs", "share"), [(10_000, 6, 0.35), (100_000, 1, 0.8)])
def test_random_mdps_deliver_most_of_the_possible_gain(episodes, logs, share):
    found = np.array([trial(random_mdp(seed), episodes, seed) for seed in range(logs)], float)
    assert not found[:, 1:3].any()
    assert found[:, 3].mean() >= share


@pytest.mark.parametrize("kind", KINDS)
def test_the_bound_covers_with_any_baseline_and_a_deterministic_logger(kind):
    rng, misses, adoptions = np.random.default_rng(0), 0, 0
    for seed in range(16):
        domain = random_world(rng, kind)[2]
        baseline = domain.policy(rng.dirichlet([0.5, 0.5], 3))
        if seed % 2:
            domain = replace(domain, logging=np.eye(2)[rng.integers(2, size=3)])
        found = run(domain, domain.simulate(3000, seed), baseline, delta=0.2)
        misses += found.lower_bound > true_gain(domain, found, baseline) + 1e-9
        adoptions += found.lower_bound > 0
    assert_rate_at_most(misses, 16, 0.01)
    assert adoptions >= 3


def test_a_baseline_that_leaves_the_data_is_kept_there_and_beaten_elsewhere():
    outcomes = [(1, 0.3), (1, 0.6), (END, 0.3), (END, 0.9)]
    declared = {"horizon": 2, "reward_range": (0, 1)}
    domain = world(outcomes, np.eye(4).reshape(2, 2, 4), np.array([[0.5, 0.5], [1, 0]]), declared)
    baseline = domain.policy(np.eye(2))
    found = run(domain, domain.simulate(3000), baseline)
    assert domain.table(found.candidate.policy).tolist() == [[0, 1], [0, 1]]
    assert 0.2 < found.lower_bound <= found.worst_model_gain <= found.gain == pytest.approx(0.3)

    given = Candidate("logged", domain.policy(np.eye(2)[[1, 0]]))
    found = run(domain, domain.simulate(3000), baseline, candidate=given)
    assert found.lower_bound < -0.4
    need = found.data_needs[0]
    assert (need.state, need.action, need.visits) == ("state = 1", "1", 0)
    assert need.worth == pytest.approx(0.75, abs=0.1)


def test_a_large_sure_gain_is_not_spent_on_dropping_an_unlogged_action():
    episodes = [[(0, n % 2, 5 * (n % 2)), (1, 0, 0.5)] for n in range(2000)]
    baseline = armor.read_policy({"state": [0, 1], "action": [0, 1]})
    found = certify(steps(episodes), baseline, Question(return_range=(0, 6)), delta=0.05)
    assert found.candidate.policy.act({"state": [0, 1]}).tolist() == [1, 1]
    assert found.lower_bound > 4


def test_more_data_where_it_is_asked_for_raises_the_bound_most():
    def found(*visits):
        rows = [(a, n % 10 < 3 + 4 * a) for a, count in enumerate(visits) for n in range(count)]
        action, reward = np.array(rows, int).T
        return certify(read_log({"action": action, "reward": reward}), FIRST, UNIT, delta=0.05)

    assert [need.action for need in found(100, 1000).data_needs] == ["0", "1"]
    assert found(200, 1000).lower_bound > found(100, 1100).lower_bound


def test_a_gain_in_one_rare_start_state_is_not_lost_among_the_others():
    state = np.append(np.arange(40_000) % 2000 + 1, np.zeros(120, int))
    action = np.arange(len(state)) // 20 % 2
    log = read_log({"state": state, "action": action, "reward": action * (state == 0)})
    found = certify(log, FIRST, UNIT, delta=0.05)
    assert 1e-4 < found.lower_bound < 120 / len(state)
    assert found.candidate.policy.act({"state": [0, 1, -5]}).tolist() == [1, 0, 0]


def test_a_candidate_that_differs_in_unseen_states_is_charged_for_them():
    log = steps([[(0, n % 2, n % 2)] for n in range(400)])
    chosen = certify(log, FIRST, UNIT, delta=0.05)
    again = certify(log, FIRST, UNIT, delta=0.05, candidate=chosen.candidate)
    always = certify(log, FIRST, UNIT, delta=0.05, candidate=Candidate("always", SECOND))
    assert 0 < always.lower_bound < again.lower_bound == chosen.lower_bound
    assert (
        certify(log, FIRST, UNIT, delta=0.05, candidate=Candidate("same", FIRST)).lower_bound == 0
    )


def test_a_required_gain_is_met_by_another_policy_if_any_can():
    domain = random_mdp(0)
    log = domain.simulate(10_000, 1)
    boldest = run(domain, log)
    assert run(domain, log, required=boldest.lower_bound).lower_bound > boldest.lower_bound > 0


def test_a_best_baseline_is_kept():
    found = certify(steps([[(0, n % 2, 1 - n % 2)] for n in range(400)]), FIRST, UNIT, delta=0.05)
    assert (found.gain, found.lower_bound, found.data_needs) == (0, 0, ())


@pytest.mark.parametrize("horizon", [None, 6])
def test_rewards_that_never_repeat(horizon):
    domain = random_world(np.random.default_rng(4), "noisy rewards")[2]
    domain = replace(domain, reward_range=(-1.5, 1.5), horizon=horizon)
    log = domain.simulate(30_000)
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, log.steps)
    found = run(domain, replace(log, reward=log.reward + noise))
    assert 0.3 * true_gain(domain, found) < found.lower_bound < true_gain(domain, found)


def test_costs_mirror_rewards():
    domain = random_mdp(1, states=6)
    log = domain.simulate(3000)
    costs = replace(domain, return_range=(-1, 0))
    found = run(costs, replace(log, is_cost=True), markov=Markov(value_range=(-1, 0)))
    assert found.lower_bound == run(domain, log, markov=Markov(value_range=(0, 1))).lower_bound > 0


def test_cut_off_episodes_are_followed_past_the_cut_or_lose_that_step():
    domain = random_mdp(1, states=6)
    log = domain.simulate(20_000, cut_at=3)
    for seen in (log, replace(log, next_state=None)):
        found = run(domain, seen)
        assert 0 < found.lower_bound < true_gain(domain, found)
        assert found.gain == pytest.approx(true_gain(domain, found), abs=0.01)


@pytest.mark.parametrize("declared", [{"reward_range": (0, 1)}, {"value_range": (0, 2)}])
def test_independent_rows_gain_from_every_start(declared):
    truth = armor.pessimism.model(
        [[[0.5, 0.4], [0.1, 0.8]], [[0.5, 0.5], [0.5, 0.5]]], [[0.2, 0.6], [0.9, 0.1]], gamma=0.5
    )
    rows = vars(sample(truth, np.ones((2, 2)), 8000))
    rows["next_state"] = [None if state == END else state for state in rows["next_state"]]
    verdict = armor.improve(read_log(rows), markov=True, baseline=FIRST, gamma=0.5, **declared)
    table = verdict.policy.probabilities({"state": [0, 1]})
    gains = truth.state_values(table) - truth.state_values(np.eye(2)[[0, 0]])
    assert 0 < verdict.lower_bound < gains.mean()
    assert gains.min() > 0
    assert ROW_ASSUMPTION in verdict.assumptions


def test_rows_do_not_certify_a_policy_that_loses_from_some_start():
    state, action = (np.arange(4000) % 10 == 0) * 1, np.arange(4000) // 10 % 2
    rows = {"state": state, "action": action, "reward": state ^ action, "next_state": state}
    question = Question(gamma=0.5, reward_range=(0, 1))
    found = certify(read_log(rows), FIRST, question, delta=0.05, candidate=Candidate("", SECOND))
    assert found.gain > 1
    assert found.lower_bound <= -2


def test_an_unavailable_action_is_never_chosen():
    n = np.arange(4000)
    state, action = n % 2, n // 2 % 2 * (n % 2)
    rows = {"state": state, "action": action, "reward": action, "next_state": n // 4 % 2}
    listing = np.where(state, "0|1", "0")
    log = read_log(rows | {"open": listing}, available="open")
    found = certify(log, FIRST, Question(gamma=0.5, reward_range=(0, 1)), delta=0.05)
    asked = {"state": [0, 1, 1], "open": ["0", "0|1", "0"]}
    assert found.lower_bound > 0
    assert found.candidate.policy.act(asked).tolist() == [0, 1, 0]


def test_returns_still_to_come_may_pass_the_range_of_whole_returns():
    # Action 0 borrows 5 and pays it back. Clipping values to [0, 1] would hide the debt.
    episodes = [[("start", 1, 5), ("debt", 0, -5)], [("start", 0, 0.5)]] * 500
    found = certify(steps(episodes), FIRST, UNIT, delta=0.05, candidate=Candidate("", borrowing()))
    assert found.gain == pytest.approx(-0.5)
    assert -0.6 < found.lower_bound < -0.5


def test_states_discounted_to_nothing_do_not_blur_the_early_ones():
    deep = [(0, 0, 0), *((state, 0, 0) for state in range(1, 600))]
    episodes = [deep, *[[(0, n % 2, n % 2)] for n in range(600)]]
    found = certify(steps(episodes), FIRST, replace(UNIT, gamma=0.3), delta=0.05)
    assert 0.7 < found.lower_bound < 1


def borrowing():
    return armor.read_policy({"state": ["start", "debt"], "action": [1, 0]})


LOOPS = [[(0, 0, 0.25)] * length for length in (1, 2, 3)]
TIMED = [[(0, 0, 0)] * 5] * 50
ROWS = {"state": [0], "action": [0], "reward": [0], "next_state": [0]}


@pytest.mark.parametrize(
    ("log", "baseline", "question", "cure"),
    [
        (lambda: replace(steps(LOOPS), max_cluster_size=2), FIRST, UNIT, "Leave out --markov"),
        (lambda: steps(LOOPS), FIRST, Question(), "--return-range"),
        (lambda: steps(LOOPS), FIRST, Question(reward_range=(0, 1)), "--horizon"),
        (lambda: steps(LOOPS), FIRST, UNIT, "can be chained"),
        (lambda: steps(LOOPS), FIRST, Question(return_range=(0, 100)), "can be chained"),
        (lambda: steps(LOOPS), FIRST, Question(return_range=(0, 0.5)), "outside the declared"),
        (lambda: steps(LOOPS), FIRST, replace(UNIT, horizon=10**6), "Leave out --horizon"),
        (lambda: steps(TIMED), FIRST, UNIT, "add --horizon 5"),
        (lambda: steps(TIMED), FIRST, replace(UNIT, horizon=9), "add --horizon 5"),
        (lambda: steps(LOOPS, truncated=[1, 0, 1, 0, 0, 0]), FIRST, UNIT, "--next-state"),
        (lambda: steps(TIMED[:1]), running_system(["action"]), UNIT, "defers"),
        (lambda: read_log(ROWS), FIRST, UNIT, "--value-range"),
        (lambda: read_log({"action": [0], "reward": [0]}), borrowing, UNIT, "--state"),
        (
            lambda: read_log(
                {name: np.zeros(150_000) for name in ROWS} | {"state": np.arange(150_000)}
            ),
            FIRST,
            UNIT,
            "coarser",
        ),
    ],
)
def test_what_cannot_be_certified_is_refused_with_a_cure(log, baseline, question, cure):
    log, baseline = log(), baseline() if callable(baseline) else baseline
    with refused(cure):
        certify(log, baseline, question, delta=0.05)


def test_the_command_needs_only_a_baseline_a_discount_and_a_range(command, tmp_path):
    log = tmp_path / "log.csv"
    assert command("simulate", "random-mdp", "--out", log).code == 0
    options = ["--markov", "--gamma", 0.95, "--return-range", 0, 1, "--json"]
    done = command("improve", log, "--baseline", tmp_path / "log-logging-policy.csv", *options)
    verdict = json.loads(done.out)
    assert verdict["adopted"]
    assert verdict["assumptions"][0] == ASSUMPTIONS[0]
    assert 0 < verdict["lower_bound"] < verdict["gain"]
    assert verdict["finding"]["test"] == "replay"
    verdict = json.loads(command("improve", log, "--baseline", "estimated", *options).out)
    assert verdict["lower_bound"] < verdict["finding"]["worst_model_gain"] <= verdict["gain"]
    assert verdict["finding"]["data_needs"]


@pytest.mark.parametrize("options", [{"candidate": {"action": [1]}}, {"explore": 0.3}])
def test_a_last_step_in_a_state_never_acted_in_may_lose_everything(options):
    rng, size = np.random.default_rng(0), 40_000
    action = rng.integers(2, size=size)
    columns = {"episode": np.arange(size), "state": ["first"] * size, "action": action}
    columns |= {"reward": rng.random(size) < 0.4 + 0.1 * action, "truncated": np.ones(size)}
    log = read_log(columns | {"next_state": ["follow-up"] * size})
    question = {"horizon": 2, "reward_range": (0, 1)}
    verdict = armor.improve(log, markov=True, baseline=FIRST, **question, **options)
    # If the follow-up pays 1 for the first action alone, these are the true gains.
    assert verdict.lower_bound < (-0.9 if "candidate" in options else -0.065)


def test_a_baseline_estimated_from_a_logger_that_learned():
    """The logger acts well in just those shops to which the hub's rare action has led."""
    rng, shops, size = np.random.default_rng(0), 300, 130_000
    hub, shop = rng.random(size) < 0.3, rng.integers(shops, size=size)
    goes = hub & (np.cumsum(hub) <= 100)
    first = np.full(shops, size)
    np.minimum.at(first, shop[goes], np.flatnonzero(goes))
    good, shopping = np.arange(size) >= first[shop], ~hub | goes
    columns = {
        "episode": np.r_[np.flatnonzero(hub), np.flatnonzero(shopping)],
        "step": np.r_[np.zeros(hub.sum()), goes[shopping]],
        "state": np.r_[np.full(hub.sum(), -1), shop[shopping]],
        "action": 1 * np.r_[goes[hub], good[shopping]],
        "reward": np.r_[np.where(goes[hub], 0, 0.5), good[shopping]],
    }
    verdict = armor.improve(columns, markov=True, baseline="estimated", return_range=(0, 1))

    def value(policy):
        at_hub, *chances = policy.probabilities({"state": np.arange(-1, shops)})[:, 1]
        return (0.7 + 0.3 * at_hub) * np.mean(chances) + 0.3 * (1 - at_hub) * 0.5

    assert verdict.lower_bound <= value(verdict.finding.candidate.policy) - value(verdict.baseline)


@pytest.mark.parametrize("noise", [0, 0.2])
def test_an_estimated_baseline_can_still_be_beaten(noise):
    rng, size = np.random.default_rng(0), 4000
    action = rng.integers(2, size=(size, 2))
    reward = 0.2 + 0.6 * action + rng.uniform(-noise, noise, action.shape)
    # The first action pays later: it leads to the state in which anything is earned.
    state = np.column_stack([np.zeros(size), 1 + action[:, 0]])
    columns = {"state": state, "action": action, "reward": reward * (state == 2)}
    log = {"episode": np.arange(size).repeat(2)} | {k: v.ravel() for k, v in columns.items()}
    options = {"horizon": 2, "reward_range": (0, 1)}
    verdict = armor.improve(log, markov=True, baseline="estimated", **options)
    assert 0.2 < verdict.lower_bound < 0.8 - 0.25


def test_a_row_that_is_cut_off_needs_its_next_state():
    rows = {"state": ["s"] * 2, "action": [0, 1], "reward": [0, 1], "next_state": ["s", ""]}
    with pytest.raises(InputError, match=r"row 2.*cut off, yet has no next state"):
        armor.improve(
            rows | {"truncated": [0, 1]},
            markov=True,
            baseline=FIRST,
            gamma=0.5,
            reward_range=(0, 1),
        )
