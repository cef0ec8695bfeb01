import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import armor
from armor.estimators.registry import ESTIMATORS
from armor.logs import design
from tests import checks, small_mdp
from tests.small_mdp import POLICY, VALUE, WORLD, simulated_columns


def one(log, policy, **options):
    return armor.evaluate(log, policy, **options).policies[0]


def test_golden_log_through_the_command(command, public_data):
    folder = public_data / "golden"
    expected = json.loads((folder / "expected.json").read_text())
    arguments = ["evaluate", folder / "episodes.csv", "--policy", folder / "target.csv"]
    arguments += ["--q", folder / "q.csv", "--gamma", 0.95, "--reward-range", 0, 1, "--json"]
    (found,) = json.loads(command(*arguments).out)["policies"]
    for name, value in expected["estimates"].items():
        assert found["estimates"][name.lower()] == pytest.approx(value, abs=1e-9)
    effective = found["diagnostics"]["effective_episodes"]
    assert effective == pytest.approx(expected["effective_sample_size"])
    assert found["lower_bound"] < expected["true_value"]["target"] < found["upper_bound"]


def test_the_command_prints_every_part(command, tmp_path):
    columns = simulated_columns(WORLD, 300)
    columns["time"] = columns["episode"]
    rows = np.column_stack(list(columns.values()))
    np.savetxt(tmp_path / "log.csv", rows, "%.10g", ",", header=",".join(columns), comments="")
    (tmp_path / "[bold]one.csv").write_text("action\n1\n")
    arguments = ["evaluate", tmp_path / "log.csv", "--policy", "uniform", "--risk", 0.2]
    arguments += ["--policy", tmp_path / "[bold]one.csv", "--estimator", "MIS,us"]
    done = command(*arguments, "--return-range", 0, 6, "--model", "linear")
    for words in ("[bold]one", "Safe selection", "worst 20%", "next period", "mis", "fqe"):
        assert words in done.out
    refused = command(*arguments, "--bound", "cut")
    assert refused.code == 2
    assert "--return-range" in refused.err


def test_every_estimator_is_consistent():
    found = one(WORLD.simulate(30_000), POLICY, estimator="all", **WORLD.declared)
    assert set(found.estimates) == set(ESTIMATORS) - {"neural-fqe"}
    assert set(found.undefined) == {"options"}
    for name in ESTIMATORS.keys() - {"options", "phwis", "neural-fqe"}:
        assert found.estimates[name] == pytest.approx(VALUE, abs=0.08), name
    assert found.gain == pytest.approx(VALUE - 1.4339165, abs=0.03)


def test_the_logger_is_worth_its_mean_return():
    log = WORLD.simulate(200)
    found = one(log, WORLD.logging_policy, gamma=0.9, estimator="mis,incris,phwis,us")
    for name in ("is", "pdis", "wis", "cwpdis", "mis", "incris", "phwis", "us"):
        assert found.estimates[name] == pytest.approx(WORLD.question.returns(log).mean())


def test_without_a_range_there_are_estimates_and_no_bounds():
    result = armor.evaluate(WORLD.simulate(200), POLICY)
    assert result.guarantee is result.policies[0].lower_bound is None
    assert result.policies[0].estimate is not None
    assert "--return-range" in result.notes[0]


def test_costs_keep_their_own_units():
    columns = simulated_columns(WORLD, 500)
    columns["loss"] = -columns["reward"]
    q = np.random.default_rng(0).random((len(columns["loss"]), 2))
    reward = one(armor.read_log(columns), POLICY, return_range=(0, 6), q=q)
    cost = one(armor.read_log(columns, cost="loss"), POLICY, return_range=(-6, 0), q=-q)
    assert (cost.lower_bound, cost.upper_bound) == (-reward.upper_bound, -reward.lower_bound)
    assert (cost.gain, cost.gain_lower_bound) == (reward.gain, reward.gain_lower_bound)
    assert cost.estimates == {name: -value for name, value in reward.estimates.items()}


def test_a_gain_over_another_baseline():
    worse = WORLD.policy(np.array([[0.8, 0.2], [0.9, 0.1]]))
    result = armor.evaluate(WORLD.simulate(10_000), worse, baseline=POLICY, **WORLD.declared)
    gain = WORLD.value(worse) - VALUE
    assert result.baseline_value == pytest.approx(VALUE, abs=0.05)
    assert gain - 0.25 < result.policies[0].gain_lower_bound < gain


def test_logs_pooled_from_several_loggers():
    # Neither logger alone covers the policy well, and the propensities differ within a state.
    tables = ([[0.9, 0.1], [0.9, 0.1]], [[0.1, 0.9], [0.2, 0.8]])
    parts = [
        simulated_columns(WORLD, 5000, seed, policy=WORLD.policy(np.array(table)))
        for seed, table in enumerate(tables)
    ]
    log = armor.read_log({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})
    found = one(log, POLICY, **WORLD.declared)
    assert VALUE - 0.7 < found.lower_bound < VALUE < found.upper_bound < VALUE + 0.9
    assert found.estimate == pytest.approx(VALUE, abs=0.1)
    assert not found.diagnostics.support_known


def test_a_deterministic_logger():
    columns = {"state": [0, 1] * 1000, "action": [0, 1] * 1000, "reward": [0.5] * 2000}
    log = armor.read_log({**columns, "propensity": [1] * 2000})
    result = armor.evaluate(log, {"action": [1]}, return_range=(0, 1))
    found = result.policies[0]
    assert "deterministic" in result.notes[0]
    assert (found.estimate, found.diagnostics.unsupported) == (None, 0.5)
    assert 0.2 < found.lower_bound <= 0.25
    assert 0.75 <= found.upper_bound < 0.8


def test_unequal_support_finds_its_share_or_asks():
    rng = np.random.default_rng(0)
    log = armor.read_log(
        {"episode": np.repeat(range(300), 2), "action": rng.integers(3, size=600)}
        | {"reward": rng.random(600)},
        logging_policy="uniform",
    )
    found = one(log, "uniform:0,1", estimator="us")
    assert found.estimates["us"] == pytest.approx(found.estimates["wis"])
    ragged = WORLD.simulate(5000)
    assert "--support-share" in one(ragged, {"action": [1]}, estimator="us").undefined["us"]
    given = one(ragged, {"action": [1]}, gamma=0.9, support_share=0.26425)
    assert given.estimates["us"] == pytest.approx(1.548, abs=0.15)


def test_options_count_one_ratio_for_each_choice():
    # Two options an episode, each held for 20 steps; option 1 pays 1 a step.
    option = np.repeat(np.random.default_rng(0).integers(2, size=2000), 20)
    columns = {"episode": np.arange(40_000) // 40, "action": option, "reward": option}
    columns |= {"chosen": np.arange(40_000) % 20 == 0, "propensity": np.full(40_000, 0.5)}
    log, policy = armor.read_log(columns), {"action": [0, 1], "probability": [0.2, 0.8]}
    found = one(log, policy, option_start="chosen", return_range=(0, 40))
    assert found.estimates["options"] == found.estimates["pdis"] == pytest.approx(32, abs=2.5)
    assert 29 < found.lower_bound < 32 < found.upper_bound < 35
    fresh = one(log, policy, option_start="chosen", reset="chosen")
    assert fresh.estimates["options"] == pytest.approx(1.6 * option.sum() / 1000)


@pytest.mark.parametrize("chances", [(0.1, 0.9), (0.0, 1.0)])
@pytest.mark.parametrize("propensity", [0.5, 0.05])
def test_ten_thousand_steps_give_numbers_or_reasons(chances, propensity, monkeypatch):
    for check in ("check_steps", "check_rewards_come_after"):
        monkeypatch.setattr(design, check, lambda log: None)
    action = np.random.default_rng(0).integers(2, size=30_000)
    columns = {"episode": np.arange(30_000) // 10_000, "action": action, "reward": action}
    log = armor.read_log(columns)
    log = replace(log, propensity=np.full(30_000, propensity))  # 0.05 is wrong, and overflows
    policy = {"action": [0, 1], "probability": chances}
    found = one(log, policy, gamma=0.99, reward_range=(0, 1), estimator="incris,phwis", risk=0.1)
    for name, value in found.estimates.items():
        assert name in found.undefined if value is None else np.isfinite(value)
    assert found.estimates["magic"] == pytest.approx(100 * chances[1], rel=1e-3)


@settings(max_examples=15)
@given(
    st.lists(
        st.sampled_from([steps for steps, _ in small_mdp.every_episode()]), min_size=1, max_size=4
    ),
    st.sampled_from([None, "cut", "bca", "model-bootstrap"]),
)
def test_any_tiny_log_gives_numbers_or_reasons(episodes, bound):
    options = {"estimator": "all", "risk": 0.5, "bound": bound, **WORLD.declared}
    result = armor.evaluate(small_mdp.log_of(episodes), [POLICY, "logged"], **options)
    for found in result.policies:
        for name, value in found.estimates.items():
            assert name in found.undefined if value is None else np.isfinite(value)
    assert "nan" not in str(result)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"estimator": "wsi"}, "no estimator"),
        ({"bound": "kut"}, "cut"),
        ({"risk": 5}, "--risk"),
        ({"risk": 0.1}, "--return-range"),
        ({"gap": 1}, "another --policy"),
        ({"gama": 1}, "gamma"),
        ({"q": np.zeros((2, 2))}, "shape"),
        ({"q": {"state": [0], "action": [0], "q": [1]}}, "no q value"),
        ({"q": {"action": [0, 0], "q": [1, 2]}}, "already"),
        ({"return_range": (0, 1)}, "outside the declared"),
    ],
)
def test_bad_input(options, words):
    with checks.refused(words):
        armor.evaluate(WORLD.simulate(20), POLICY, **options)
