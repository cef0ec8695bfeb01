"""Whatever must hold together is bounded at levels that sum to δ, on units that tuned nothing."""

from importlib import import_module
from math import log, sqrt
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import armor
from armor.api.ledger import Ledger
from armor.bounds import registry
from armor.evaluation.selection import safe_choice
from armor.inference import paired, watch
from armor.inference.plan import Plan
from armor.kernel import betting
from tests.spies import calls_to

held_out, certified = (import_module(f"armor.api.{name}") for name in ("held_out", "markov"))
risk = import_module("armor.evaluation.risk")

DELTA, ROWS = 0.08, 900
COPIES = 5  # enough to be read in shards
ASKED = {"return_range": (0, 1), "delta": DELTA}
GUARDRAIL = [("harm", "lower", 0, 1, 0.5)]
BEST = {"action": [2]}


def trial(size=1, **more):
    """Clusters have one or two rows, whatever size is declared."""
    rng = np.random.default_rng(0)
    action = rng.integers(3, size=ROWS)
    reward, harm = 1.0 * (rng.random((2, ROWS)) < [0.1 + 0.4 * action, np.full(ROWS, 0.1)])
    frame = pd.DataFrame({"action": action, "reward": reward, "harm": harm, **more})
    return frame.assign(cluster=np.arange(ROWS) * 2 // 3) if size > 1 else frame


def log_of(size=1):
    clusters = {"max_cluster_size": size} if size > 1 else {}
    return armor.read_log(trial(size), logging_policy="uniform", **clusters)


def in_shards(folder):
    pd.concat([trial(propensity=1 / 3)] * COPIES).to_parquet(folder / "log.parquet", index=False)
    return armor.scan_log(folder / "log.parquet", shard_rows=1000)


def spent(calls):
    return sum(call.delta for call in calls)


@pytest.fixture
def bets(monkeypatch):
    return calls_to(monkeypatch, "betting_lower_bound", paired, registry, betting)


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ({"guardrail": GUARDRAIL}, [1 / 6] * 3 + [1 / 2]),
        ({}, [1 / 3] * 3),
        ({"search": "tilt"}, [1]),
        ({"candidate": BEST}, [1]),
    ],
)
def test_the_constants_and_the_search_share_delta(options, shares):
    saved = armor.improve(log_of(), **ASKED, **options).to_dict()["plan"]
    assert [share["delta"] / DELTA for share in saved] == pytest.approx(shares)


def test_a_plan_refuses_shares_above_delta():
    sequence = SimpleNamespace(share=SimpleNamespace(delta=0.03))
    with pytest.raises(ValueError, match="do not fit"):
        Plan(0.05, [sequence, sequence])


@pytest.mark.parametrize("size", [1, 3])
def test_a_candidates_bets_share_delta(bets, size):
    armor.improve(log_of(size), candidate=BEST, **ASKED)
    assert len(bets) == 1 + (size > 1)
    assert spent(bets) == pytest.approx(DELTA)


def test_a_guardrail_costs_the_decision_only_its_report(bets):
    armor.improve(log_of(), candidate=BEST, guardrail=GUARDRAIL, **ASKED)
    assert [bet.delta / DELTA for bet in bets] == pytest.approx([0.95, 0.05, 0.95])


def sequences_of(monkeypatch, log, **options):
    runs = calls_to(monkeypatch, "run", held_out)
    armor.improve(log, guardrail=GUARDRAIL, **ASKED, **options)
    return runs[0].plan.sequences


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("train_share", [None, 0.001])
def test_no_unit_both_trains_and_tests_and_training_holds_the_pilot(monkeypatch, size, train_share):
    sequences = sequences_of(monkeypatch, log_of(size), train_share=train_share)
    trains = [set(sequence.tests[0].train.unit_id) for sequence in sequences]
    assert len(trains) > 1
    assert trains[0] <= trains[-1]
    for train, sequence in zip(trains, sequences, strict=True):
        assert train.isdisjoint(sequence.episodes.unit_id)


def test_in_shards_too_training_holds_the_pilot(monkeypatch, tmp_path):
    sequences = sequences_of(monkeypatch, in_shards(tmp_path), train_share=0.001)
    trains = [sequence.tests[0].train for sequence in sequences]
    assert len(sequences[0].episodes.parts) > 1
    assert set(trains[0].unit_id) <= set(trains[-1].unit_id)
    for train, sequence in zip(trains, sequences, strict=True):
        assert train.episodes + sequence.episodes.episodes == COPIES * ROWS


@pytest.mark.parametrize(("baseline", "fitted"), [("estimated", True)])
def test_the_certificates_of_the_outcomes_share_delta(monkeypatch, baseline, fitted):
    calls = calls_to(monkeypatch, "certify", certified)
    armor.improve(log_of(), markov=True, baseline=baseline, guardrail=GUARDRAIL, **ASKED)
    assert [(call.delta, call.fitted_baseline) for call in calls] == [(DELTA / 2, fitted)] * 2


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("bound", [None, "betting"])
def test_an_interval_spends_delta_and_so_does_the_bound_on_the_gain(bets, size, bound):
    armor.evaluate(log_of(size), BEST, bound=bound, **ASKED)
    levels = np.reshape([bet.delta for bet in bets], (3, -1)).sum(axis=1)
    assert levels == pytest.approx([DELTA / 2, DELTA / 2, DELTA])


def test_in_shards_evaluation_spends_the_same_and_leaves_out_the_pilot(monkeypatch, bets, tmp_path):
    tests = calls_to(monkeypatch, "evidence", paired.PairedTest)
    armor.evaluate(in_shards(tmp_path), BEST, **ASKED)
    assert [bet.delta for bet in bets] == pytest.approx([DELTA / 2, DELTA / 2, DELTA])
    sizes = {call.self.train.episodes + call.summary.scores.size for call in tests}
    assert sizes == {COPIES * ROWS}


def test_evaluation_never_bets_on_the_units_that_tuned_the_bet(monkeypatch):
    calls = calls_to(monkeypatch, "weigh", paired.PairedTest)
    armor.evaluate(log_of(), BEST, **ASKED)
    assert len(calls) == 3
    for call in calls:
        assert set(call.self.train.unit_id).isdisjoint(call.log.unit_id)


@pytest.mark.parametrize("size", [1, 3])
def test_the_four_bounds_on_risk_share_delta_and_are_tuned_on_the_pilot(monkeypatch, bets, size):
    tunings = calls_to(monkeypatch, "tuned", risk._Bet)
    armor.evaluate(log_of(size), BEST, risk=0.2, bound="student-t", **ASKED)
    assert len(tunings) == 4
    assert spent(call.returned for call in tunings) + spent(bets) == pytest.approx(DELTA)
    assert {len(call.pilot.returns) + len(call.returned.part.returns) for call in tunings} == {ROWS}


def test_the_leaders_comparisons_share_delta():
    levels, cases = [], [SimpleNamespace(name=name) for name in "abcd"]
    bounder = SimpleNamespace(gain=lambda leader, other, delta: levels.append(delta) or 1)
    assert safe_choice(cases, cases[2], bounder, DELTA).name == "c"
    assert levels == pytest.approx([DELTA / 3] * 3)


@pytest.mark.parametrize(("size", "units"), [(1, ROWS), (3, ROWS * 2 // 3)])
def test_a_fair_choice_needs_hoeffdings_gap_for_all_its_rivals(size, units):
    arms = [{"action": [action]} for action in range(3)]
    needed = (3 + 3) * size * sqrt(log(2 / DELTA) / (2 * units))  # each weight is at most 3

    def chosen(gap):
        options = {"gap": gap, "bound": "hoeffding", "estimator": "is", **ASKED}
        return armor.evaluate(log_of(size), arms, **options).fair_selection.name

    assert (chosen(0.999 * needed), chosen(1.001 * needed)) == (None, "policy 3")


@pytest.mark.parametrize("size", [1, 2, 3])
def test_the_monitors_sides_and_streams_share_delta(monkeypatch, size):
    calls = calls_to(monkeypatch, "total_lower_bound", watch)
    armor.monitor(log_of(size), BEST, **ASKED)
    # A stream that no cluster has reached yet keeps its share for later.
    assert [call.delta for call in calls] == pytest.approx([DELTA / 2 / size] * 2 * min(size, 2))


@pytest.mark.parametrize(("declared", "guesses"), [({"logging_policy": "uniform"}, 1), ({}, 2)])
@pytest.mark.parametrize("steps", [1, 5])
def test_the_monitors_caps_and_guesses_share_one_prior(monkeypatch, declared, guesses, steps):
    calls = calls_to(monkeypatch, "total_lower_bound", watch)
    comparisons = calls_to(monkeypatch, "totals", watch.Comparison)
    frame = trial(propensity=1 / 3, episode=np.arange(ROWS) // steps)
    bold = {"action": [0, 1, 2], "probability": [0.05, 0.05, 0.9]}
    log = armor.read_log(frame, **declared)
    armor.monitor(log, bold, baseline="uniform", return_range=(0, steps))
    assert len(calls) == 2
    for call in calls:
        assert sum(bet.prior for bet in call.bets) == pytest.approx(1 / guesses)
    (comparison,) = (call.self for call in comparisons)
    for each in (*comparison.for_gain, *comparison.for_loss):
        assert np.all(each.scores.min(axis=1) >= each.floors)


def test_all_rounds_together_spend_less_than_delta():
    shares = [Ledger(Path(), (None,) * done, np.zeros(0)).share(DELTA) for done in range(99)]
    assert sum(shares) == pytest.approx(0.99 * DELTA)
