"""Episodes that chose a policy never test it."""

import numpy as np
import pandas as pd
import pytest

import armor
from armor.domains import named_domain
from armor.domains.export import two_arms

UNIT = {"return_range": (0, 1)}


def month(seed, size=4000, **more):
    rng = np.random.default_rng(seed)
    b = rng.integers(2, size=size)
    return pd.DataFrame(two_arms(rng, b, 0.2 + 0.1 * b, **more))


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verdict")
    armor.improve(month(0), **UNIT).save(folder)
    return folder


@pytest.mark.parametrize("job", [armor.evaluate, armor.monitor])
@pytest.mark.parametrize(
    "log",
    [
        month(0),
        month(0).sample(frac=1, random_state=0),
        month(0)[:2500],
        pd.concat([month(0), month(1)]),
    ],
    ids=["same", "shuffled", "part", "appended"],
)
def test_the_log_that_chose_a_policy_is_recognised(job, log, policy):
    with pytest.raises(armor.InputError, match="chose the policy"):
        job(log, policy, **UNIT)


def test_so_it_is_when_the_policy_comes_back_as_a_candidate():
    shop = named_domain("marketing")
    chosen = armor.improve(shop.simulate(3000), **UNIT).policy
    with pytest.raises(armor.InputError, match="chose the policy"):
        armor.improve(shop.simulate(3000), candidate=chosen, **UNIT)


@pytest.mark.parametrize("order", [[], ["action"], ["reward", "action"]])
def test_a_new_log_with_the_same_row_numbers_is_not_mistaken_for_it(order):
    chosen = armor.improve(month(0).sort_values(order), **UNIT).policy
    for seed in range(1, 15):
        assert armor.monitor(month(seed).sort_values(order), chosen, **UNIT).episodes == 4000


def test_a_search_of_ones_own_finds_no_way_to_the_test_episodes():
    seen = []

    def snoop(task):
        seen.extend(task.log.source.numbers("row").tolist())
        return "always:B"

    verdict = armor.improve(month(0, row=np.arange(4000)), search=snoop, **UNIT)
    assert len(seen) + verdict.finding.episodes == 4000


def visitors(number, lift=0.0):
    """B helps newcomers and hurts regulars more, for a gain of −0.0125."""
    rng = np.random.default_rng(number)
    user = np.concatenate([np.arange(3000) // 10, 10**6 * number + np.arange(3000)])
    b, effect = rng.integers(2, size=6000), np.where(user < 300, -0.15, 0.10) + lift
    return pd.DataFrame(
        two_arms(rng, b, 0.4 + b * effect, user=user, episode=10**6 * number + np.arange(6000))
    )


def test_a_round_never_leaves_out_the_new_episodes_of_returning_clusters(tmp_path):
    def round_of(frame, folder, **options):
        log = armor.read_log(frame, cluster="user", max_cluster_size=20)
        return armor.next_round(
            log, tmp_path / folder, horizon=1, candidate="always:B", **UNIT, **options
        )

    for folder in ("new", "appended"):
        round_of(visitors(1), folder)
    with pytest.raises(armor.InputError, match=r"3,000 episodes belong to clusters.*all.new"):
        round_of(visitors(2), "new")
    for second in (
        round_of(visitors(2), "new", all_new=True),
        round_of(pd.concat([visitors(1), visitors(2)]), "appended"),
    ):
        assert (second.adopted, second.history[-1].episodes) == (False, 6000)
