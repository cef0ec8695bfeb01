import json
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
from scipy.stats import binomtest

import armor
from armor.api.audit import tally_of
from armor.api.trials import METHODS, Trial, Trials
from armor.domains import named_domain
from tests.checks import refused

SHOP = named_domain("marketing")
QUICK = ("--episodes", 200, "--trials", 3)


def test_a_tally_counts_every_adoption_that_is_not_above_the_bar():
    trials = [Trial(True, gain) for gain in (-3, -1, 0.5, 2)] + [Trial(False)] * 35
    tally = tally_of([*trials, Trial(False, refusal="No.")], 0.5, domain="", method="", episodes=1)
    assert (tally.false_adoptions, tally.adopted_share, tally.refusals) == (3, 0.1, 1)
    assert (tally.mean_gain, tally.worst_gain) == (-1.5 / 40, -2)
    assert tally.false_interval == pytest.approx(tuple(binomtest(3, 40).proportion_ci()))


def test_a_trial_is_improve_on_the_seeds_log():
    verdict = armor.improve(SHOP.simulate(4000, 7), **SHOP.declared)
    assert Trials(SHOP, 4000, {})(7) == Trial(True, SHOP.value(verdict.policy) - SHOP.value())


def test_a_true_gain_below_the_margin_is_false():
    options = {"method": "spibb-alone", "episodes": 2000, "trials": 2}
    counts = [
        armor.audit(SHOP, margin=margin, **options).tallies[0].false_adoptions
        for margin in (0, 0.2)
    ]
    assert counts == [0, 2]


def test_an_equal_policy_is_not_false_where_a_loss_is_tolerated():
    options = {"method": "ramdp-alone", "episodes": 100, "trials": 3}
    assert armor.audit("aliased", **options).tallies[0].false_adoptions == 3
    assert armor.audit("aliased", tolerated_loss=0.01, **options).tallies[0].false_adoptions == 0


def test_every_method_gives_a_verdict():
    found = armor.audit(SHOP, method=list(METHODS), episodes=100, trials=1)
    assert [(tally.method, tally.refusal) for tally in found.tallies] == [(m, "") for m in METHODS]


def test_a_method_of_ones_own_and_an_executor():
    mine = {"mine": {"search": armor.search.Spibb(min_count=3), "test": "none"}}
    options = {"method": mine, "episodes": [50, 100], "trials": 6}
    with ThreadPoolExecutor(2) as executor:
        assert armor.audit(SHOP, executor=executor, **options) == armor.audit(SHOP, **options)
    assert armor.audit(SHOP, seed=6, **options).tallies != armor.audit(SHOP, **options).tallies


def test_refusals_are_shown():
    found = armor.audit("clustered", method=["markov", "naive-t"], episodes=100, trials=2)
    assert "markov gave no verdict on 2 logs of clustered" in str(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "defualt"}, "Did you mean 'default'"),
        ({"method": {"mine": {"serch": "tilt"}}}, "serch"),
        ({"method": {"mine": {"baseline": "uniform"}}}, "what counts as false"),
        ({"trials": 0}, "--trials"),
        ({"episodes": 0}, "--episodes"),
        ({"episodes": 2.5}, "--episodes"),
        ({"gamma": 0.9}, "its own discount"),
        ({"margin": -1}, "--margin"),
        ({"log": SHOP.simulate(5)}, "only one"),
    ],
)
def test_bad_options_are_refused(options, message):
    with refused(message):
        armor.audit("no-better", **{"trials": 1, **options})


@pytest.mark.parametrize("name", ["marketing", "features"])
def test_a_model_of_a_log_shows_its_gain(name):
    log = named_domain(name).simulate(8000)
    found = armor.audit(log=log, return_range=(0, 1), method="default", trials=2)
    assert (found.tallies[0].episodes, found.tallies[0].adopted_share) == (8000, 1)
    assert found.tallies[0].worst_gain > 0.02
    assert "overstates" in found.notes[0]


def test_the_command_reads_a_log_and_draws_it(command, tmp_path):
    log, plot = tmp_path / "$a_$.csv", tmp_path / "audit.svg"
    reading = shlex.split(armor.simulate("clustered", log, episodes=500).command)[3:]
    assert command("improve", log, *reading).code == 0
    done = command("audit", "--log", log, *reading, *QUICK, "--plot", plot)
    assert (done.code, "mean gain" in done.out) == (0, True)
    assert "$a_$" in plot.read_text("utf-8")


def test_workers_give_the_same_json(command):
    alone, shared = (
        json.loads(command("audit", "minus-one", *QUICK, "--workers", workers, "--json").out)
        for workers in (1, 2)
    )
    assert alone == shared
    assert [tally["method"] for tally in alone["tallies"]] == ["default", "approximate", "naive-t"]


@pytest.mark.parametrize("options", [("--plot", "audit.txt"), ("--workers", 0), ("--state", "a")])
def test_the_command_refuses_before_it_starts(command, options):
    assert command("audit", *options).code == 2
