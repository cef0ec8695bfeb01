"""Each gap is resolved against the claim being tested."""

import numpy as np
import pytest

import armor
from armor.domains.ordinary import ORDINARY
from armor.logs.gaps import return_limits
from armor.logs.question import Question

UNIT = {"return_range": (0, 1)}
WORST = {"missing_reward": "worst"}


def arms(a, b, repeats=2000, **more):
    """Each arm's outcomes, over and over."""
    action = np.tile(np.repeat(["A", "B"], len(a)), repeats)
    return {
        "action": action,
        "reward": np.tile([*a, *b], repeats),
        "propensity": np.full(len(action), 0.5),
        **more,
    }


@pytest.mark.parametrize("approximate", [False, True])
@pytest.mark.parametrize(("baseline", "gain"), [("always:A", 0.25), (None, 0.125)])
def test_the_candidates_gaps_count_as_the_least_and_the_baselines_as_the_greatest(
    baseline, gain, approximate
):
    log = armor.read_log(arms([np.nan, 0, 0, 1], [np.nan, 1, 1, 1]), **WORST)
    options = {"baseline": baseline, "approximate": approximate, **UNIT}
    verdict = armor.improve(log, candidate="always:B", **options)
    assert verdict.gain == pytest.approx(gain, abs=0.004)
    assert gain - 0.03 < verdict.lower_bound < gain + 0.004


def test_a_missing_cost_is_the_greatest_for_the_candidate():
    log = armor.read_log(arms([np.nan, 1, 1, 0], [np.nan, 0, 0, 0]), cost="reward", **WORST)
    verdict = armor.improve(log, candidate="always:B", baseline="always:A", **UNIT)
    assert verdict.gain == pytest.approx(0.25, abs=0.004)


def test_an_interval_allows_any_value_in_the_gaps():
    log = armor.read_log(arms([np.nan, 0, 0, 1], [np.nan, 1, 1, 0]), **WORST)
    found = armor.evaluate(log, "always:B", **UNIT).policies[0]
    assert 0.47 < found.lower_bound < 0.5 < 0.75 < found.upper_bound < 0.78
    watch = armor.monitor(log, "always:B", baseline="always:A", **UNIT)
    assert -0.06 < watch.lower_bound < 0 < 0.5 < watch.upper_bound < 0.56


def test_a_guardrails_gaps_count_against_the_candidate():
    columns = arms([0, 0, 0, 0], [1, 1, 1, 1], harm=np.tile([0] * 7 + [np.nan], 2000))
    options = {"candidate": "always:B", "guardrail": [("harm", "lower", 0, 1, 0.1)], **UNIT}
    with pytest.raises(armor.InputError, match=r"missing.reward.*worst"):
        armor.improve(columns, **options)
    verdict = armor.improve(armor.read_log(columns, **WORST), **options)
    assert (verdict.adopted, verdict.finding.guardrails[0].gain) == (
        False,
        pytest.approx(-0.125, abs=0.004),
    )


def test_a_guardrail_is_not_discounted():
    world = ORDINARY["late-harm"]
    verdict = armor.improve(world.simulate(4000), **world.declared)
    assert verdict.finding.guardrails[0].gain == pytest.approx(-0.05, abs=0.01)


def test_the_refusal_shows_the_gaps_by_action_and_advises_worst():
    with pytest.raises(armor.InputError, match=r"25% under A, 0% under B.*worst"):
        armor.read_log(arms([np.nan, 0, 0, 1], [0, 1, 1, 1]))


def test_the_known_steps_narrow_what_a_return_could_be():
    columns = {"episode": [0, 0, 1, 1], "action": [0] * 4, "reward": [0.5, np.nan, 0.2, 0.4]}
    log, question = armor.read_log(columns, **WORST), Question(reward_range=(-1, 1), gamma=0.5)
    assert np.array(return_limits(log, question, log.gaps)) == pytest.approx(
        np.array([[0, 0.4], [1, 0.4]])
    )


def test_a_model_refuses_gaps():
    log = armor.read_log(arms([np.nan, 0], [1, 1]), **WORST)
    with pytest.raises(armor.InputError, match="cannot resolve"):
        armor.improve(log, markov=True, **UNIT)
