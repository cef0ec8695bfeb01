"""The default test's scores, averaged exactly over every episode of a small world."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import armor
from armor.inference.claim import Claim
from armor.inference.paired import PairedTest
from armor.inference.scoring import LoggerModel, Scorer
from armor.logs.question import Question
from armor.policies.base import DEFER
from armor.policies.table import TablePolicy, running_system

KEYS = (("0",), ("1",), ("2",))


def table_policy(table, keys=KEYS, **more):
    states = (("0",), ("1",))
    return TablePolicy(
        action_columns=("action",),
        own_keys=keys,
        own_columns=("state",),
        states=states,
        table=table,
        **more,
    )


def sparse_rows(rng, width=3):
    table = rng.dirichlet(np.ones(width), 2) * (rng.random((2, width)) < 0.75)
    table[:, 0] += 0.01
    return table / table.sum(axis=1, keepdims=True)


class World:
    """The state is the last action's parity. Returns depend on the whole path: it is not Markov."""

    def __init__(self, rng, steps, declared):
        self.paths = list(product(range(3), repeat=steps))
        self.returns = dict(zip(self.paths, rng.integers(0, 3, len(self.paths)) / 2, strict=True))
        self.logger = sparse_rows(rng)
        self.logged = [path for path in self.paths if self.chance(self.logger, path) > 0]
        rows = [
            (
                episode,
                step,
                self.state(path, step),
                path[step],
                self.returns[path] * (step == steps - 1),
            )
            for episode, path in enumerate(self.logged)
            for step in range(steps)
        ]
        names = ("episode", "step", "state", "action", "reward")
        columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
        self.log = replace(
            armor.read_log(columns).with_actions(KEYS),
            propensity=self.logger[columns["state"], columns["action"]],
            logging_policy=table_policy(self.logger) if declared else None,
        )

    @staticmethod
    def state(path, step):
        return path[step - 1] % 2 if step else 0

    def chance(self, table, path):
        return np.prod([table[self.state(path, step), action] for step, action in enumerate(path)])

    def value(self, table):
        return sum(self.chance(table, path) * self.returns[path] for path in self.paths)

    def mean(self, scores):
        return scores @ [self.chance(self.logger, path) for path in self.logged]


def plain_scores(world, table, forecast, cap):
    """The definition, as loops, for a declared logger."""
    scores, place = [], 0
    for path in world.logged:
        weight, control, stopped = 1.0, 0.0, False
        for step, action in enumerate(path):
            ours, theirs = (rows[world.state(path, step)] for rows in (table, world.logger))
            ratios = [ours[a] / theirs[a] for a in range(3) if theirs[a] > 0]
            covered, stake = ours[theirs > 0].sum(), weight * forecast[place]
            stopped = stopped or control + stake * (max(ratios) - covered) > cap
            control += 0 if stopped else stake * (ours[action] / theirs[action] - covered)
            weight *= ours[action] / theirs[action]
            place += 1
        scores.append(weight * world.returns[path] - control)
    return scores


@given(st.integers(0, 10_000), st.floats(1e-6, 3))
def test_stopped_scores_match_their_definition(seed, cap):
    rng = np.random.default_rng(seed)
    world, table = World(rng, 3, declared=True), sparse_rows(rng)
    log = world.log
    forecast = rng.random(log.steps)
    weighted = LoggerModel(log.logger).weighted(log, table_policy(table), forecast)
    scores = weighted.scores(Question().returns(log), cap)
    assert scores == pytest.approx(plain_scores(world, table, forecast, cap))


@pytest.mark.parametrize("rival", ["logger", "other", "benchmark"])
@pytest.mark.parametrize("guess", ["declared", "wrong", "partial"])
@given(seed=st.integers(0, 10_000), steps=st.sampled_from([1, 3]), cap=st.floats(0, 4))
def test_the_mean_score_never_exceeds_the_gain_nor_a_score_the_floor(
    rival, guess, seed, steps, cap
):
    rng = np.random.default_rng(seed)
    world = World(rng, steps, guess == "declared")
    log, ours, theirs = world.log, sparse_rows(rng, 4), sparse_rows(rng)
    baseline, value = {
        "logger": (log.logger, world.value(world.logger)),
        "other": (table_policy(theirs), world.value(theirs)),
        "benchmark": (log.logger, 0.4),
    }[rival]
    question = Question(return_range=(0, 1), horizon=steps)
    benchmark = value if rival == "benchmark" else None
    score = Scorer.of(log, Claim(question=question, baseline=baseline, benchmark=benchmark))
    if guess != "declared":
        guessed = np.where(rng.random((2, 3)) < 0.5, world.logger, sparse_rows(rng) / 2)
        guessed *= rng.random((2, 3)) < (0.6 if guess == "partial" else 1)
        logger = table_policy(guessed, fallback=running_system(["action"]))
        score = replace(score, logger=LoggerModel(logger))
    paired = score.pair(table_policy(ours, (*KEYS, DEFER)), log)
    gain = world.value(ours[:, :3] + ours[:, 3:] * world.logger) - value
    assert world.mean(paired.scores(cap)) <= gain + 1e-9
    assert paired.scores(cap).min() >= paired.floor(cap)


@given(st.integers(0, 10_000), st.floats(0, 4), st.booleans())
def test_with_support_the_cap_costs_no_bias(seed, cap, declared):
    rng = np.random.default_rng(seed)
    world = World(rng, 3, declared)
    ours, theirs = (sparse_rows(rng) * (world.logger > 0) for _ in range(2))
    ours, theirs = (table / table.sum(axis=1, keepdims=True) for table in (ours, theirs))
    aim = Claim(question=Question(return_range=(0, 1)), baseline=table_policy(theirs))
    scores = Scorer.of(world.log, aim).pair(table_policy(ours), world.log).scores(cap)
    assert world.mean(scores) == pytest.approx(world.value(ours) - world.value(theirs))


def test_in_one_step_what_both_policies_do_unseen_costs_nothing():
    world = World(np.random.default_rng(0), 1, declared=True)
    log = world.log.with_actions([("new",)])
    keys, shared = (*KEYS, ("new",)), np.full((2, 1), 0.5)
    old = table_policy(np.hstack([world.logger / 2, shared]), keys)
    new = table_policy(np.hstack([np.tile([0.5, 0, 0], (2, 1)), shared]), keys)
    test = PairedTest(log, Claim(question=Question(return_range=(0, 1), horizon=1), baseline=old))
    gain = (world.returns[(0,)] - world.value(world.logger)) / 2
    assert world.mean(test.score.pair(new, log).scores(5)) == pytest.approx(gain)


def test_weights_that_overflow_give_finite_scores():
    steps = 3000
    log = armor.read_log(
        {
            "episode": [0] * steps + [1] * steps,
            "action": [0] * (2 * steps - 1) + [1],
            "reward": [0.0] * 2 * steps,
        }
    )
    log = replace(log, propensity=np.full(2 * steps, 0.5))
    always = armor.read_policy({"action": [0]})
    test = PairedTest(log, Claim(question=Question(return_range=(-1, 1)), baseline=log.logger))
    evidence = test.weigh(always, log)
    assert np.isfinite([evidence.gain, evidence.lower_bound(0.05)]).all()


@given(st.integers(0, 10_000), st.floats(0, 4), st.sampled_from([1, 3]))
def test_a_least_propensity_gives_an_unbiased_control_variate(seed, cap, steps):
    rng = np.random.default_rng(seed)
    world = World(rng, steps, declared=False)
    while world.logger.min() == 0:
        world = World(rng, steps, declared=False)
    log, ours = replace(world.log, min_propensity=world.logger.min()), sparse_rows(rng)
    claim = Claim(question=Question(return_range=(0, 1), horizon=steps), baseline=log.logger)
    score = replace(Scorer.of(log, claim), logger=LoggerModel(log.logger, KEYS))
    paired = score.pair(table_policy(ours), log)
    gain = world.value(ours) - world.value(world.logger)
    assert world.mean(paired.scores(cap)) == pytest.approx(gain)
    assert paired.scores(cap).min() >= paired.floor(cap)


@given(st.integers(0, 10_000), st.sampled_from([np.nan, np.inf, -5.0, 1e9]), st.floats(-1, 4))
def test_no_forecast_or_cap_can_lift_the_mean_or_break_the_floor(seed, wild, cap):
    rng = np.random.default_rng(seed)
    world, ours = World(rng, 3, declared=True), sparse_rows(rng)
    log, returns = world.log, Question().returns(world.log)
    forecast = np.where(log.step == 1, wild, 0.5)
    scores = (
        LoggerModel(log.logger).weighted(log, table_policy(ours), forecast).scores(returns, cap)
    )
    assert world.mean(scores) <= world.value(ours) + 1e-9
    assert scores.min() >= -max(cap, 0) - 1e-9
