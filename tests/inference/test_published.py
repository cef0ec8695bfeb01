import numpy as np
import pytest

import armor
from armor.bounds import BOUNDS, Method
from armor.domains import named_domain
from armor.domains.hostile import always_bold
from armor.inference.claim import Claim
from armor.inference.published import ImportanceTest
from armor.logs.question import Question
from armor.logs.split import Units
from tests.checks import assert_rate_at_most

SHOP = named_domain("marketing")
GENTLE, PUSHY = (np.tile(row, (9, 1)) for row in ([0.4, 0.4, 0.2], [0.25, 0.25, 0.5]))


@pytest.mark.parametrize("test", ["cut", "student-t", "bca"])
def test_against_a_plain_twin(test):
    log = Units.of(SHOP.simulate(300), 0).part()
    scores = []
    for start, stop in zip(log.offsets, log.offsets[1:], strict=False):
        new = old = 1.0
        for step in range(start, stop):
            new *= GENTLE[0, log.action[step]] / log.propensity[step]
            old *= PUSHY[0, log.action[step]] / log.propensity[step]
        scaled = (log.reward[start:stop].sum() + 1) / 4
        scores.append(new * scaled + old * (1 - scaled) - 1)
    aim = Claim(question=Question(return_range=(-1, 3)), baseline=SHOP.policy(PUSHY))
    evidence = ImportanceTest(BOUNDS[test], log, aim).weigh(SHOP.policy(GENTLE), log)
    assert evidence.gain == pytest.approx(4 * np.mean(scores))
    assert evidence.lower_bound(0.1) == pytest.approx(
        4 * BOUNDS[test].lower(scores, delta=0.1, floor=-1)
    )


@pytest.mark.parametrize("benchmark", [None, 0.3])
def test_cut_closes_in_on_the_true_gain(benchmark):
    log, policy = SHOP.simulate(60_000), SHOP.policy(GENTLE)
    aim = Claim(question=SHOP.question, baseline=log.logger, benchmark=benchmark)
    truth = SHOP.value(policy) - (benchmark or SHOP.value())
    assert (
        truth - 0.03
        < ImportanceTest(BOUNDS["cut"], log, aim).weigh(policy, log).lower_bound(0.05)
        < truth
    )


@pytest.mark.parametrize("test", ["cut", "student-t"])
@pytest.mark.parametrize("name", ["no-better", "missing-support", "clustered", "minus-one"])
def test_bounds_cover_on_hostile_domains(test, name):
    world, misses = named_domain(name), 0
    truth = world.value(always_bold()) - world.value()
    for seed in range(150):
        log = Units.of(world.simulate(400, seed), 0).part()
        aim = Claim(question=world.question, baseline=log.logger)
        misses += (
            ImportanceTest(BOUNDS[test], log, aim).weigh(always_bold(), log).lower_bound(0.05)
            > truth
        )
    assert_rate_at_most(misses, 150, 0.05)


@pytest.mark.parametrize("test", ["student-t", "bca"])
def test_an_approximate_test_must_be_asked_for_and_never_adopts_the_baseline(test):
    log, options = SHOP.simulate(200), {"test": test, **SHOP.declared}
    with pytest.raises(armor.InputError, match="approximate"):
        armor.improve(log, **options)
    verdict = armor.improve(log, candidate=SHOP.logging_policy, approximate=True, **options)
    assert (verdict.adopted, verdict.guarantee) == (False, "approximate")


def test_a_bound_of_your_own_decides():
    hoeffding = Method("mine", lambda s: s.values.mean() - 9 * (3 / s.size) ** 0.5, "finite-sample")
    bold = SHOP.policy(GENTLE)
    verdict = armor.improve(SHOP.simulate(2000), candidate=bold, test=hoeffding, **SHOP.declared)
    assert verdict.lower_bound == pytest.approx(
        verdict.gain - 9 * (3 / verdict.finding.episodes) ** 0.5
    )
