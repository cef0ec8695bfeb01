import numpy as np
import pandas as pd
import pytest

from armor import InputError, read_log
from armor.kernel.arrays import draw


def sampled(chances, rng, **more):
    action = draw(chances, rng.random(len(chances)))
    propensity = chances[np.arange(len(action)), action]
    return {"action": action, "reward": np.zeros(len(action)), "propensity": propensity, **more}


def by_state(rng, rows, states, actions, concentration):
    state = rng.integers(states, size=rows)
    return sampled(rng.dirichlet([concentration] * actions, states)[state], rng, state=state)


def nearly_greedy(rng, rows):
    """The logger sees something that the log does not hold."""
    actions, explore = rng.choice([2, 5]), rng.choice([0.002, 0.02, 0.2])
    return sampled(
        np.eye(actions)[rng.integers(actions, size=rows)] * (1 - explore) + explore / actions, rng
    )


SOUND = {
    "many states, tiny chances": lambda rng, rows: by_state(rng, rows, 700, 25, 0.05),
    "few states": lambda rng, rows: by_state(rng, rows, 3, 2, 1),
    "many actions": lambda rng, rows: by_state(rng, rows, 1, 80, 1),
    "heavy tails": lambda rng, rows: sampled(rng.dirichlet([0.1] * 2, rows), rng),
    "nearly greedy": nearly_greedy,
}


@pytest.mark.parametrize("kind", SOUND)
def test_true_propensities_pass_unchanged(kind):
    rng = np.random.default_rng(0)
    for rows in [5, 30, 100, 300, 3000] * 20 + [50_000]:
        data = SOUND[kind](rng, rows)
        assert (read_log(data).propensity == data["propensity"]).all()


def test_every_round_split_of_two_actions_passes():
    rng = np.random.default_rng(0)
    for percent in range(1, 100):
        data = sampled(np.tile([percent / 100, (100 - percent) / 100], (3000, 1)), rng)
        assert read_log(data).propensity is not None


@pytest.mark.parametrize("declared", [0.1, 0.2, 0.3, 0.5, 1])
@pytest.mark.parametrize("states", [1, 10, 10**9])
def test_a_constant_wrong_propensity_is_refused(declared, states):
    rng = np.random.default_rng(1)
    data = sampled(np.full((10_000, 4), 0.25), rng, state=rng.integers(states, size=10_000))
    data |= {"propensity": np.full(10_000, declared)}
    if (declared, states) == (1, 10**9):  # any deterministic policy of such states logs just this
        assert read_log(data).propensity.min() == 1
        return
    with pytest.raises(InputError, match=r"row \d+, column 'propensity'.*propensities imply"):
        read_log(data)


@pytest.mark.parametrize("span", [(0.1, 0.9), (0.6, 0.9), (0.1, 0.4)])
def test_the_chance_of_treatment_is_not_the_chance_of_the_action_taken(span):
    rng = np.random.default_rng(2)
    treat = rng.uniform(*span, 5000)
    with pytest.raises(InputError, match="action that was taken"):
        read_log(sampled(np.column_stack([1 - treat, treat]), rng) | {"propensity": treat})


def test_errors_that_cancel_overall_show_within_a_state():
    rng = np.random.default_rng(3)
    state = rng.integers(2, size=4000)
    data = sampled(np.array([[0.8, 0.2], [0.2, 0.8]])[state], rng, state=state)
    table = {"state": [0, 0, 1, 1], "action": [0, 1, 0, 1], "probability": [0.5] * 4}
    with pytest.raises(InputError, match=r"rows where state = \d, but the logging policy says 50%"):
        read_log(data, propensity="", logging_policy=table)


def test_declared_clusters_may_share_their_action():
    rng = np.random.default_rng(4)
    for _ in range(20):
        one_each = sampled(np.full((20, 3), 1 / 3), rng, cluster=np.arange(20))
        data = {name: np.repeat(values, 200) for name, values in one_each.items()}
        assert read_log(data, max_cluster_size=200).episodes == 4000
    with pytest.raises(InputError, match="imply"):
        read_log(data, cluster="")


def test_rounded_thirds_are_restored_but_a_real_remainder_is_not():
    data = {"action": [1, 2, 3] * 50, "reward": [0] * 150}
    log = read_log(data | {"propensity": [0.33] * 150})
    np.testing.assert_allclose(log.propensity, 1 / 3)
    assert "rescaled" in log.settings["notes"][0]
    assert set(read_log(data | {"propensity": [0.32] * 150}).propensity) == {0.32}


def test_actions_that_a_state_happens_to_lack_are_not_taken_for_rounding():
    rng = np.random.default_rng(5)
    for rows, states in [(60, 1), (3000, 40), (3000, 3)]:
        data = sampled(np.full((rows, 50), 0.02), rng, state=rng.integers(states, size=rows))
        assert set(read_log(data).propensity) == {0.02}


def test_voters_pass_with_the_trials_shares_and_not_with_equal_ones(public_data):
    voters = pd.read_csv(public_data / "data/voters/voters.csv.gz")
    roles = {"action": "messages", "reward": "primary2006"}
    shares = np.where(voters.messages == "Control", 5 / 8, 1 / 8)
    for state in ("", "hhsize", "sex,yearofbirth,primary2004,hhsize"):
        assert read_log(voters.assign(propensity=shares), state=state, **roles).episodes == 305_866
    with pytest.raises(InputError, match=r"'Control' was taken in 62\.5% .* says 25%"):
        read_log(voters, logging_policy="uniform", **roles)


@pytest.mark.parametrize("logger", ["bts", "random"])
def test_open_bandit_logs_pass(public_data, logger):
    path = public_data / f"data/open-bandit/men-{logger}.csv.gz"
    roles = {"action": "item_id", "reward": "click", "propensity": "propensity_score"}
    assert len(read_log(path, state="position,user_feature_*", **roles).actions) == 34
