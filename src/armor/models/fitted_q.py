"""Fitted Q evaluation (Le, Voloshin and Yue, 2019), cross-fitted."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from armor import progress
from armor.kernel.arrays import Floats, Ints
from armor.logs.log import Log
from armor.models.counts import END, UNKNOWN, successors, without_cut_bias
from armor.models.encoding import Encoded
from armor.models.learners import Learner, Linear, Predictor
from armor.models.values import CHUNK, Acting, values_by_time
from armor.policies.base import Policy

_MOST_ROWS, _FEWEST_ROWS = 100_000, 5000  # to fit on
_WORK = 1_000_000  # rows × backups
_SETTLED = 1e-4
_MOST_KEPT = 20_000_000  # steps × actions


def fitted_q(
    log: Log, policy: Policy, *, learner: Learner, fold: Ints, gamma: float, horizon: int, seed: int
) -> tuple[Floats, Floats]:
    """Each step's q and v, from regressions on the episodes of the other folds."""
    acting = Acting.of(log, log.choices(policy))
    steps = _Side(log.cached(Encoded, lambda: Encoded.of(log.state)), acting)
    following = successors(log, every := np.arange(log.steps))
    after_cut = None
    if log.next_state is not None and {*log.state.names, *policy.columns} <= {
        *log.next_state.names
    }:
        cut = np.flatnonzero(following == UNKNOWN)
        rows, following[cut] = log.next_state.take(cut), log.steps + np.arange(len(cut))
        choices = policy.choices(rows)
        there = Acting(choices.cell, choices.over(log.actions), choices.defer, log.action[cut])
        after_cut = _Side(Encoded.of(rows, steps.encoded.features), there) if len(cut) else None
    fit = _Fit(log, learner, steps, after_cut, without_cut_bias(log, following, horizon), gamma)

    rng, step_fold = np.random.default_rng(seed), np.repeat(fold, log.lengths)
    size = int(np.clip(_WORK // horizon, _FEWEST_ROWS, _MOST_ROWS))
    others = (np.flatnonzero(step_fold != own) for own in range(fold.max() + 1))
    samples = [np.sort(rng.choice(rows, min(size, len(rows)), replace=False)) for rows in others]

    def table(predictors: list[Predictor], rows: Ints) -> Floats:
        q = np.empty((len(rows), len(log.actions)))
        for own, predict in enumerate(predictors):
            if len(held_out := np.flatnonzero(step_fold[rows] == own)):
                q[held_out] = predict(steps.encoded.matrix(rows[held_out], learner.knots))
        return q

    def valuer(predictors: list[Predictor], rows: Ints) -> tuple[Floats, Floats]:
        return acting.values(table(predictors, rows), rows)

    def rewards() -> Floats:
        predictors, chunks = next(backups), np.array_split(every, 1 + log.steps * width // CHUNK)
        return np.concatenate([table(predictors, rows) for rows in chunks])

    width = steps.encoded.width(len(learner.knots)) + len(log.actions)
    backups = _together([fit.backups(rows) for rows in samples])
    if horizon == 1 and learner == Linear() and log.steps * len(log.actions) <= _MOST_KEPT:
        # One step's q is the same for every policy.
        return acting.values(log.cached((fitted_q, seed), rewards), every)
    return values_by_time(log, horizon, (partial(valuer, each) for each in backups), width)


@dataclass(frozen=True, eq=False)
class _Side:
    """Some states, and what the policy does in them."""

    encoded: Encoded
    acting: Acting


@dataclass(frozen=True, eq=False)
class _Fit:
    log: Log
    learner: Learner
    steps: _Side
    after_cut: _Side | None  # the states in which episodes were cut off, numbered after the steps
    following: Ints
    gamma: float

    def backups(self, rows: Ints) -> Iterator[Predictor]:
        """q with 1, 2, … steps to go, until it settles.

        Rewards and what follows are fitted apart, as a last step shows only the first.
        """
        log, learner = self.log, self.learner
        features = self.steps.encoded.matrix(rows, learner.knots)
        paid = learner.prepare(features, log.action[rows], len(log.actions))(log.reward[rows])
        reward = _clipped(paid, log.reward[rows])
        yield reward
        known = self.following[rows] != UNKNOWN
        following = self.following[rows[known]]
        if np.all(following == END):
            return
        fit = learner.prepare(features[known], log.action[rows[known]], len(log.actions))
        arrivals = []
        for side, first in ((self.steps, 0), (self.after_cut, log.steps)):
            there = np.flatnonzero((following >= first) & (following < first + log.steps))
            if side is not None and len(there):
                places = following[there] - first
                matrix = side.encoded.matrix(places, learner.knots)
                arrivals.append((there, side.acting, places, matrix, reward(matrix)))
        later, target = None, np.zeros(len(following))
        while True:
            previous, target = target, np.zeros(len(following))
            for there, acting, places, matrix, now in arrivals:
                q = now if later is None else now + later(matrix)
                target[there] = self.gamma * acting.values(q, places)[1]
            if np.abs(target - previous).max() <= _SETTLED * np.abs(target).max():
                return
            later = _clipped(fit(target), target)
            yield partial(_added, reward, later)


def _clipped(predict: Predictor, target: Floats) -> Predictor:
    """Kept within the targets' span, so that repeated backups cannot diverge."""
    low, high = target.min(), target.max()
    return lambda rows: np.clip(predict(rows), low, high)


def _added(first: Predictor, second: Predictor, rows: Floats) -> Floats:
    return first(rows) + second(rows)


def _together(folds: list[Iterator[Predictor]]) -> Iterator[list[Predictor]]:
    """All folds' backups in step, until the last of them settles."""
    current, done = [next(fold) for fold in folds], 0
    while True:
        yield current
        done += 1
        progress.stage(f"Fitting values ({done + 1} steps ahead)")
        renewed = [next(fold, last) for fold, last in zip(folds, current, strict=True)]
        if renewed == current:
            return
        current = renewed
