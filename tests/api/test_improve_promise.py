"""Logs built so that a plausible shortcut would adopt a policy that is no better."""

import numpy as np
import pytest

import armor
from armor.logs.split import Units
from tests.checks import assert_rate_at_most

DELTA, TRIALS = 0.1, 60


def bandit(rng, chances, rewards, size=300, **columns):
    """`rewards` maps an array of actions to their rewards."""
    action = rng.choice(len(chances), size, p=chances)
    propensity = np.array(chances)[action]
    return {"action": action, "reward": rewards(action), "propensity": propensity, **columns}


def adoptions(make, trials=TRIALS, **options):
    logs = (make(np.random.default_rng(seed)) for seed in range(trials))
    options = {"return_range": (0, 1), "delta": DELTA, **options}
    return sum(armor.improve(log, **options).adopted for log in logs)


@pytest.mark.parametrize("approximate", [False, True])
def test_many_equal_actions(approximate):
    def make(rng):
        return bandit(rng, [1 / 8] * 8, lambda a: 1.0 * (rng.random(len(a)) < 0.5), 400)

    assert_rate_at_most(adoptions(make, approximate=approximate), TRIALS, DELTA)


@pytest.mark.parametrize("approximate", [False, True])
def test_a_small_sure_gain_that_hides_a_rare_large_loss(approximate):
    def make(rng):
        def rewards(action):
            return np.where(action, np.where(rng.random(len(action)) < 0.004, -250, 1.0), 0.0)

        return bandit(rng, [0.5, 0.5], rewards)

    count = adoptions(make, return_range=(-250, 1), approximate=approximate)
    assert_rate_at_most(count, TRIALS, DELTA)


@pytest.mark.parametrize(
    "options", [{"return_range": (-1, 0)}, {"return_range": None, "approximate": True}]
)
def test_rewards_coded_minus_one_and_zero(options):
    def make(rng):
        return bandit(rng, [0.9, 0.1], lambda a: -1.0 * (rng.random(len(a)) < 0.02), 500)

    assert_rate_at_most(adoptions(make, **options), TRIALS, DELTA)


def test_a_candidate_that_takes_an_action_the_logger_never_does():
    def make(rng):
        return bandit(rng, [0.5, 0.5], lambda a: 0.8 + 0.1 * a, 2000)

    # The unseen action pays 0, so this gains 0.9·0.9 − 0.85 < 0.
    risky = {"action": [1, 2], "probability": [0.9, 0.1]}
    assert adoptions(make, 5, candidate=risky) == 0
    assert adoptions(make, 5, candidate=risky, approximate=True) == 0
    assert adoptions(make, 5, candidate={"action": [1]}) == 5


def test_a_baseline_that_the_log_does_not_cover_may_be_perfect():
    def make(rng):
        return bandit(rng, [0.5, 0.5], lambda a: 0.1 + 0.7 * a, 2000)

    def count(unseen, **options):
        baseline = {"action": [0, 2], "probability": [1 - unseen, unseen]}
        return adoptions(make, 3, baseline=baseline, candidate={"action": [1]}, **options)

    assert count(0.8) == count(0.8, approximate=True) == 0
    assert count(0.3) == 3


@pytest.mark.parametrize("markov", [False, True])
@pytest.mark.parametrize("logged", ["propensities", "nothing"])
def test_an_action_that_is_ruinous_in_the_few_states_where_it_is_never_taken(markov, logged):
    def make(rng):
        state = np.where(rng.random(3000) < 0.07, rng.integers(1, 21, 3000), 0)
        action = (state == 0) * rng.integers(0, 2, 3000)
        columns = {"state": state, "action": action, "reward": 0.9 + 0.03 * action}
        return columns | ({"propensity": np.where(state, 1, 0.5)} if logged != "nothing" else {})

    assert adoptions(make, 3, candidate={"action": [1]}, approximate=True, markov=markov) == 0


def test_a_baseline_whose_weights_are_rarely_but_hugely_positive():
    """Only eight 1s in a row pay, and the baseline always takes 1."""

    def make(rng):
        action = rng.random((300, 8)) < 0.4
        reward = np.zeros((300, 8))
        reward[:, -1] = np.where(action.all(axis=1), 1, 0.9 * ~action[:, 0])
        return {
            "episode": np.repeat(np.arange(300), 8),
            "action": 1 * action.ravel(),
            "reward": reward.ravel(),
            "propensity": np.where(action, 0.4, 0.6).ravel(),
        }

    assert_rate_at_most(adoptions(make, 30, baseline={"action": [1]}), 30, DELTA)


def test_states_that_are_not_markov():
    """Matching the first action pays, but the second state does not show what that was."""

    def make(rng):
        action = rng.integers(0, 2, (400, 2))
        wins = rng.random(400) < 0.5 + 0.4 * (action[:, 0] == action[:, 1]) - 0.2
        return {
            "episode": np.repeat(np.arange(400), 2),
            "state": np.tile([0, 1], 400),
            "action": action.ravel(),
            "reward": np.column_stack([np.zeros(400), wins]).ravel(),
            "propensity": np.full(800, 0.5),
        }

    wrong = 0
    for seed in range(40):
        verdict = armor.improve(make(np.random.default_rng(seed)), return_range=(0, 1), delta=DELTA)
        if verdict.adopted:
            chances = dict(
                zip(
                    verdict.policy.actions,
                    verdict.policy.probabilities({"state": [0, 1]}).T,
                    strict=True,
                )
            )
            first, second = chances[1] + chances.get("(defer)", 0) / 2
            wrong += (first - 0.5) * (second - 0.5) <= 0
    assert_rate_at_most(wrong, 40, DELTA)


def test_clusters_count_by_their_sum():
    """Action 1 helps the many people who live alone, and harms more who live in tens."""

    def make(rng):
        sizes = np.where(rng.random(600) < 0.8, 1, 10)
        cluster = np.repeat(np.arange(600), sizes)
        action = rng.integers(0, 2, 600)[cluster]
        columns = {
            "cluster": cluster,
            "action": action,
            "reward": np.where(action, 1.0 * (sizes[cluster] == 1), 2 / 7),
            "propensity": np.full(len(cluster), 0.5),
        }
        return armor.read_log(columns, max_cluster_size=10)

    assert_rate_at_most(adoptions(make, 40), 40, DELTA)


def test_a_true_gain_in_clusters_is_bounded_per_episode():
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(4000), rng.integers(1, 4, 4000))
    columns = bandit(rng, [0.5, 0.5], lambda a: 0.2 + 0.6 * a, len(cluster), cluster=cluster)
    verdict = armor.improve(armor.read_log(columns, max_cluster_size=8), return_range=(0, 1))
    assert 0.24 < verdict.lower_bound <= 0.3


def learning_logger(size=4000):
    rng = np.random.default_rng(0)
    chance = np.linspace(0.1, 0.95, size)
    action = 1 * (rng.random(size) < chance)
    return {
        "action": action,
        "reward": 1.0 * (rng.random(size) < 0.2 + 0.5 * action),
        "propensity": np.where(action, chance, 1 - chance),
    }


@pytest.mark.parametrize("options", [{}, {"baseline": "uniform"}, {"approximate": True}])
def test_a_logger_that_learned_is_not_beaten_unawares(options):
    try:
        verdict = armor.improve(learning_logger(), return_range=(0, 1), **options)
    except armor.InputError as error:
        reason = error.cure
    else:
        assert not verdict.adopted
        reason = verdict.finding.veto
    assert "a fixed --baseline" in reason


def test_a_logger_that_learned_can_be_compared_on_request():
    past = armor.improve(learning_logger(), return_range=(0, 1), baseline="logged")
    assert past.adopted
    assert any("not what it does today" in line for line in past.assumptions)
    timed = {**learning_logger(), "time": np.arange(4000)}
    assert armor.improve(timed, return_range=(0, 1), baseline="uniform").adopted


def test_the_range_is_never_read_from_the_log():
    columns = bandit(np.random.default_rng(0), [0.5, 0.5], lambda a: 1.0 * a)
    with pytest.raises(armor.InputError, match=r"return_range=\(0, 1\)"):
        armor.improve(columns)
    with pytest.raises(armor.InputError, match="horizon"):
        armor.improve({**columns, "episode": np.arange(300)}, reward_range=(0, 1))


def test_without_propensities_the_default_stops_and_names_the_options():
    with pytest.raises(armor.InputError, match=r"approximate.*markov"):
        armor.improve({"action": [0, 1] * 50, "reward": [0, 1] * 50}, return_range=(0, 1))


def test_the_order_of_units_is_blind_to_their_contents_and_to_later_rows():
    def first_part(size, seed):
        rng = np.random.default_rng(seed)
        units = Units.of(armor.read_log(bandit(rng, [0.5, 0.5], lambda a: 1.0 * a, size)), 0)
        return units.part(0, units.first(0.4)).origin.tolist()

    assert first_part(500, 1) == first_part(500, 2)
    assert first_part(500, 1) == [row for row in first_part(900, 3) if row < 500]


def test_the_approximate_test_fears_large_weights_that_it_never_met():
    """In hard cases, which no column shows, the logger shuns action 1, and rightly."""

    def make(rng):
        hard = rng.random(300) < 0.1
        chance = np.where(hard, 0.02, 0.5)
        action = 1 * (rng.random(300) < chance)
        reward = np.where(action, 1.0 * ~hard, 0.9)
        return {
            "action": action,
            "reward": reward,
            "propensity": np.where(action, chance, 1 - chance),
        }

    count = adoptions(make, 40, approximate=True, candidate={"action": [1]})
    assert_rate_at_most(count, 40, DELTA)


def improving_logger(seed, size=4000):
    rng, chance = np.random.default_rng(seed), np.linspace(0.1, 0.9, size)
    action = 1 * (rng.random(size) < chance)
    return {
        "action": action,
        "reward": 1.0 * (rng.random(size) < 0.2 + 0.6 * action),
        "propensity": np.where(action, chance, 1 - chance),
        "time": np.arange(size),
    }


def test_the_average_of_an_improving_logger_is_not_beaten_early():
    as_good = {"action": [0, 1], "probability": [0.501, 0.499]}
    options = {"baseline": "logged", "candidate": as_good, "return_range": (0, 1)}
    adoptions = sum(armor.improve(improving_logger(seed), **options).adopted for seed in range(150))
    assert_rate_at_most(adoptions, 150, 0.05)
    found = armor.evaluate(improving_logger(0), as_good, return_range=(0, 1)).policies[0]
    assert found.gain_lower_bound is None
    assert "fixed --baseline" in found.undefined["gain_lower_bound"]
    assert found.lower_bound < 0.5 < found.upper_bound


def test_a_duration_named_time_does_not_order_the_split():
    rng = np.random.default_rng(0)
    columns = bandit(rng, [0.5, 0.5], lambda action: 1.0 * (rng.random(len(action)) < 0.5))
    size = len(columns["reward"])
    with pytest.raises(armor.InputError, match="may be a duration"):
        armor.read_log(columns | {"time": rng.random(size) + columns["reward"]})
    verdict = armor.improve(columns | {"time": rng.random(size)}, return_range=(0, 1))
    assert any("time says when each episode began" in line for line in verdict.assumptions)


def test_what_clusters_and_given_policies_assume_is_listed():
    columns = bandit(np.random.default_rng(0), [0.5, 0.5], lambda action: 1.0 * action)
    size = len(columns["reward"])
    columns |= {"cluster": np.arange(size) // 2, "rule": np.arange(size) % 2}
    log = armor.read_log(columns, max_cluster_size=2)
    listed = " ".join(armor.improve(log, candidate="column:rule", return_range=(0, 1)).assumptions)
    for words in ("do not affect the others", "candidate owed nothing", "each action: rule"):
        assert words in listed
