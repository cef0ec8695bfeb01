from statistics import NormalDist
from types import SimpleNamespace

import numpy as np
import pytest

from armor.inference.evidence import Aim, Evidence
from armor.inference.finding import Candidate
from armor.inference.goal import Outcome
from armor.inference.ladder import Judge, climb
from armor.logs.question import Question
from tests.checks import assert_rate_at_most

LOG = SimpleNamespace(episodes=1, reward_column="reward")


def judge(estimates):
    """An exact z test of independent estimates: the case in which errors add up fastest."""

    def weigh(rung, _):
        return Evidence(
            gain=estimates[rung],
            standard_error=1,
            lower_bound=lambda delta: estimates[rung] + NormalDist().inv_cdf(delta),
        )

    aim = Aim(question=Question(), baseline=None)
    return Judge(Outcome(aim), SimpleNamespace(weigh=weigh), LOG)


def rungs(count):
    return [Candidate(str(rung), rung) for rung in range(count)]


@pytest.mark.parametrize("gains", [[0] * 6, [6] * 6, [6, 5, 4, 3, 0.21, 0], [0.21] * 6])
@pytest.mark.parametrize("outcomes", [1, 2])
def test_all_reported_bounds_hold_together(gains, outcomes):
    rng, errors = np.random.default_rng(0), 0
    for _ in range(3000):
        judges = [judge(rng.normal(gains)) for _ in range(outcomes)]
        errors += any(
            bound.lower_bound > gain
            for finding, gain in zip(climb(rungs(6), judges, LOG, 0.2), gains, strict=False)
            for bound in (finding, *finding.guardrails)
        )
    assert_rate_at_most(errors, 3000, 0.2)


def test_the_first_rung_has_all_of_delta_and_a_failure_ends_the_climb():
    findings = climb(rungs(4), [judge([1.9, 9, 0, 9])], LOG, 0.05)
    assert [finding.passes(0) for finding in findings] == [True, True, False]
    assert [finding.delta for finding in findings] == pytest.approx([0.05, 0.045, 0.0405])
    assert findings[1].lower_bound == pytest.approx(9 + NormalDist().inv_cdf(0.0045))
