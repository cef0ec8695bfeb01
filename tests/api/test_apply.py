from dataclasses import replace
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare

import armor
from armor.api.drawing import _drawn
from armor.kernel.arrays import draw
from armor.policies.holdout import Holdout
from armor.policies.table import everywhere
from tests.policies.examples import BASELINE, OFFER, POLICIES, ROWS, TABLE, TREE

ALWAYS = everywhere(OFFER, {("none",): 1}).tested_against(BASELINE)
MOSTLY = everywhere(OFFER, {("none",): 0.1, ("10",): 0.9}).tested_against(BASELINE)


def steps(episodes, length, first=0):
    episode, step = np.divmod(np.arange(episodes * length), length)
    return pd.DataFrame({"episode": episode, "step": step + first})


def applied(policy, rows, **options):
    return pd.DataFrame(dict(armor.apply(policy, rows, **options)))


def assert_covers(log, policy):
    """With true propensities that cover a policy, its weights have a mean of 1."""
    chances = {str(action): p for action, p in policy.decide({}).probabilities.items()}
    weights = (log.offer.map(chances).fillna(0) / log.propensity).groupby(log.episode).prod()
    assert abs(weights.mean() - 1) < 4 * weights.sem()


def test_the_command_keeps_the_input_and_adds_its_choices(command, tmp_path):
    TABLE.save(tmp_path / "policy.npz")
    rows = tmp_path / "rows.csv"
    rows.write_text("Id;Region;age;offer;note\n001;north;30;old;=1+1\n002;007;30;old;a,b\n")
    done = command("apply", tmp_path / "policy.npz", rows, "--probabilities")
    assert done.out.splitlines() == [
        "Id,Region,age,input_offer,note,offer,propensity,p_none,p_o'clock,p_10",
        "001,north,30,old,=1+1,none,1,1,0,0",
        '002,007,30,old,"a,b",o\'clock,1,0,1,0',
    ]
    assert "now 'input_offer'" in done.err
    done = command("apply", tmp_path / "policy.npz", rows, "--out", tmp_path / "out.csv")
    assert "Chose actions for 2 rows" in done.out
    assert list(pd.read_csv(tmp_path / "out.csv").offer) == ["none", "o'clock"]


def test_bad_rows_are_refused(command, tmp_path):
    (tmp_path / "policy.csv").write_text("region,action\nnorth,a\n")
    for rows, message in [("regoin\nnorth\n", "Did you mean"), ("region\nsouth\n", "= south")]:
        (tmp_path / "rows.csv").write_text(rows)
        done = command("apply", tmp_path / "policy.csv", tmp_path / "rows.csv")
        assert (done.code, done.out) == (2, "")
        assert "rows.csv" in done.err
        assert message in done.err


@pytest.mark.parametrize("holdout", [0, 0.5])
def test_no_rows_give_no_actions(holdout):
    rows = {"region": [], "age": [], "episode": []}
    assert armor.apply(TABLE.tested_against(BASELINE), rows, holdout=holdout).rows == 0


@pytest.mark.parametrize(("seed", "level"), [(0, 1e-3), (None, 1e-9)])
def test_draws_do_not_repeat_from_one_batch_to_the_next(seed, level):
    drawn = [armor.apply(BASELINE, {"id": [n]}, seed=seed)["offer"][0] for n in range(300)]
    counts = [drawn.count(action) for action in ("none", "o'clock", "10")]
    assert chisquare(counts, [150, 90, 60]).pvalue > level


def test_a_seed_repeats_the_draws():
    first, again, other = (armor.apply(TABLE, ROWS, seed=seed)["offer"] for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()


def test_a_deferral_is_shown_with_what_the_propensity_needs(command, tmp_path):
    TREE.save(tmp_path / "policy.npz")
    (tmp_path / "system.csv").write_text("action,probability\nnone,0.5\no'clock,0.3\n10,0.2\n")
    pd.DataFrame({"age": [30] * 99, "region": "north"}).to_csv(tmp_path / "rows.csv", index=False)
    arguments = ("apply", tmp_path / "policy.npz", tmp_path / "rows.csv", "--seed", 0)
    done = command(*arguments)
    result = pd.read_csv(StringIO(done.out))
    assert set(result.offer) == {"(defer)", "o'clock"}
    assert result.propensity.isna().all()
    assert (result["p_(defer)"] == 0.6).all()
    assert "p_(defer) ×" in done.err
    done = command(*arguments, "--running-system", tmp_path / "system.csv")
    result = pd.read_csv(StringIO(done.out))
    assert_allclose(result.propensity, result.offer.map({"o'clock": 0.58, "none": 0.3, "10": 0.12}))


@pytest.mark.parametrize("id_column", ["episode", "other"])
def test_a_one_step_holdout_logs_the_mixture(id_column):
    log = applied(ALWAYS, {id_column: np.arange(5000)}, holdout=0.2, seed=0)
    mixture = {"none": 0.9, "o'clock": 0.06, "10": 0.04}
    assert_allclose(log.propensity, log.offer.map(mixture))
    counts = log.offer.value_counts()[list(mixture)]
    assert chisquare(counts, [4500, 300, 200]).pvalue > 1e-3
    assert set(log.offer[log.held_out == 0]) == {"none"}


@pytest.mark.parametrize("first", [0, 1])
def test_a_sequential_holdout_covers_the_baseline_and_the_policy(first):
    rows = steps(4000, 3, first).sample(frac=1, random_state=0)
    log = applied(ALWAYS, rows, holdout=0.2, first_step=first)
    assert_array_equal(log.held_out, Holdout(ALWAYS, 0.2).holds(log.episode))
    assert_covers(log, BASELINE)
    assert_covers(log, ALWAYS)


def test_one_step_at_a_time_gives_what_whole_episodes_give():
    rows = steps(300, 3)
    whole = applied(MOSTLY, rows, holdout=0.2)
    chance = np.nan
    for step in range(3):
        part = applied(MOSTLY, rows[rows.step == step].assign(held_out_chance=chance), holdout=0.2)
        chance = part.next_held_out_chance.to_numpy()
        assert_array_equal(part.offer, whole.offer[whole.step == step])
        assert_allclose(part.propensity, whole.propensity[whole.step == step])
    with pytest.raises(armor.InputError, match=r"row 1.*cannot have been held out"):
        armor.apply(MOSTLY, steps(1, 1, 1).assign(held_out_chance=7), holdout=0.2)


def test_steps_sent_without_their_history_still_log_true_propensities():
    rows = steps(6000, 3)
    log = pd.concat(applied(MOSTLY, rows[rows.step == step], holdout=0.2) for step in range(3))
    assert_covers(log.reset_index(), everywhere(OFFER, {("none",): 0.3, ("10",): 0.7}))


@pytest.mark.parametrize("width", [2, 3, 8, 9, 33])
def test_the_quick_draw_is_the_plain_one(width):
    rng = np.random.default_rng(width)
    table = rng.random((20, width)) * (rng.random((20, width)) < 0.5)
    table[np.arange(20), rng.integers(width, size=20)] += 0.1
    cell, uniform = rng.integers(20, size=2000), rng.random(2000)
    uniform[:200] = [0, 1 - 2**-53] * 100
    assert_array_equal(_drawn(table, cell, uniform), draw(table[cell], uniform))


def test_the_result_says_what_it_holds():
    result = armor.apply(replace(TABLE, remark="Take care."), ROWS, seed=0)
    assert repr(result).startswith("Applied(rows=96, counts={'")
    assert (result.unknown, result.to_dict()["rows"]) == (75, 96)
    assert "75 of the rows are in states that the policy does not know" in str(result)
    wary = armor.apply(POLICIES["boosted"], ROWS)
    assert wary.unknown_states == {f"region = {x}": 12 for x in ("007", "東京'--", "unseen")}
