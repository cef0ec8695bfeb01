"""A log that a deployed policy made, checked against that policy."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Bools, Floats, Ints
from armor.logs.log import Log
from armor.policies.base import DEFER, Policy
from armor.policies.controller import Controller, Uniform
from armor.policies.decision import DEFER_COLUMN, SYSTEM_COLUMN
from armor.policies.holdout import COUNTED_STEP, HELD_OUT, SHARE, Holdout, Sides, positions_of
from armor.policies.layered import laid_over, proposal_columns, proposer
from armor.policies.table import running_system
from armor.tables.labels import KeyIndex
from armor.tables.spellings import rounding_of

_ERRORS = 5.5  # how far the count of held-out episodes may stray, in standard errors
_OTHER_POLICY = (
    "Give the policy that ran, and only the episodes since it started (--where). "
    f"To judge another policy by the propensities alone, remove the column {SHARE}."
)


@dataclass(frozen=True, eq=False)
class Deployment:
    """A holdout whose actions say nothing more of an episode's side, as with continuous ones."""

    log: Log
    share: Floats  # by episode
    held_out: Bools  # by episode

    @staticmethod
    def of(
        log: Log, policy: Policy, baseline: Policy, share: float | None = None
    ) -> Deployment | None:
        """None if neither the log nor `share` speaks of a holdout."""
        if share is None and not log.source.has(SHARE):
            return None
        if share is not None:
            Holdout(policy.tested_against(baseline), share)  # which checks the share
        shares = _shares(log, share)
        held_out = _held_out(log, shares)
        if log.continuous_action is not None:
            _check_amounts(log, policy, ~held_out[log.episode])
            _check_count(log, shares, held_out)
            return Deployment(log, shares, held_out)
        policy, baseline = with_proposals(log, policy), with_proposals(log, baseline)
        sides = Sides.of(policy, baseline, log.rows(policy.columns + baseline.columns), log.actions)
        action = np.array(list(map(KeyIndex(sides.keys).find, log.actions)))[log.action]
        deployment = _Discrete(log, shares, held_out, sides, action)
        deployment.check()
        _check_count(log, shares, held_out)
        return deployment

    def weights(self) -> tuple[Floats, Floats]:
        """Each episode's weight for the policy, and for the baseline. Both have a mean of 1."""
        chance = self._held_out_chances()
        return (1 - chance) / (1 - self.share), chance / self.share

    def without_holdout(self) -> Log:
        """The episodes that the policy ran, with its own propensities."""
        return self.log.take(np.flatnonzero(~self.held_out))

    def _held_out_chances(self) -> Floats:
        return self.held_out.astype(np.float64)


@dataclass(frozen=True, eq=False)
class _Discrete(Deployment):
    sides: Sides
    action: Ints  # by step: a place in `sides.keys`

    def _held_out_chances(self) -> Floats:
        _, after = self.sides.chances(self.action, self._held_steps, self.log.offsets, self.share)
        return after[self.log.offsets[1:] - 1]

    def without_holdout(self) -> Log:
        log, never = self.log, np.zeros(self.log.steps)
        own, defers = self.sides.mixed(never, self.action), self.sides.mixed(never, -1)
        if (needed := (defers > 0) & ~self._held_steps).any():
            own[needed] += defers[needed] * self._system_probabilities(needed)
        known = replace(log, propensity=own, logging_policy=None)
        return known.take(np.flatnonzero(~self.held_out))

    @property
    def _held_steps(self) -> Bools:
        return self.held_out[self.log.episode]

    def _system_probabilities(self, needed: Bools) -> Floats:
        """The running system's chance of the logged action."""
        log = self.log
        system = log.numbers(SYSTEM_COLUMN) if log.source.has(SYSTEM_COLUMN) else self._implied()
        problem = "The propensity is not p_<action> + p_(defer) × a probability."
        wrong = needed & ~((system > -1e-3) & (system < 1 + 1e-3))
        _refuse(log, wrong, None, problem, "Log it as `armor apply` describes.")
        return np.clip(system[needed], 1e-12, 1)

    def _implied(self) -> Floats:
        """Undoes the sum that `apply` asked for."""
        log = self.log
        names = {int(k): "p_" + "+".join(log.actions[k]) for k in np.flatnonzero(self._acts())}
        if log.propensity is None or not all(map(log.source.has, [DEFER_COLUMN, *names.values()])):
            raise InputError(
                "The policy defers to a running system, whose probabilities this log hides.",
                "Keep the propensity and the p_ columns that `armor apply` wrote; or log that "
                f"system's own probability of the action as {SYSTEM_COLUMN}.",
                file=log.source.name,
            )
        own = np.zeros(log.steps)
        for action, name in names.items():
            own = np.where(log.action == action, log.numbers(name), own)
        with np.errstate(divide="ignore", invalid="ignore"):
            return (log.propensity - own) / log.numbers(DEFER_COLUMN)

    def _acts(self) -> Bools:
        """Which of the log's actions either side may take by itself."""
        places = list(map(KeyIndex(self.sides.keys).find, self.log.actions))
        return (self.sides.policy + self.sides.baseline)[:, places].sum(axis=0) > 0

    def check(self) -> None:
        log, side = self.log, self._held_steps.astype(np.float64)
        own, defers = self.sides.mixed(side, self.action), self.sides.mixed(side, -1) > 0
        problem = "The side that this episode was on never takes this action."
        _refuse(log, (own <= 0) & ~defers, log.action_columns[0], problem, _OTHER_POLICY)
        if log.propensity is not None:
            chance = self.share[log.episode]
            mixed = self.sides.mixed(chance, self.action)
            gap = np.minimum(np.abs(log.propensity - mixed), np.abs(log.propensity - own))
            known = (log.step == 0) & (self.sides.mixed(chance, -1) == 0)
            wrong = known & (gap > rounding_of(log.propensity) + 1e-3 * log.propensity)
            if wrong.any() and log.source.has(COUNTED_STEP):
                _refuse(
                    log,
                    wrong & (log.numbers(COUNTED_STEP) > 0),
                    COUNTED_STEP,
                    "The holdout took this row for a later step, and here it begins an episode.",
                    f"Give --episode the column that `armor apply` got, with --step {COUNTED_STEP} "
                    "and the range of a whole episode's return.",
                )
            problem = "This policy and holdout do not give this propensity."
            _refuse(log, wrong, log.settings.get("propensity"), problem, _OTHER_POLICY)


def _shares(log: Log, share: float | None) -> Floats:
    if not log.source.has(SHARE):
        return np.full(log.episodes, share)
    shares = _by_episode(log, SHARE)
    problem, cure = "This is not a share above 0 and below 1.", _OTHER_POLICY
    _refuse(log, ~((shares > 0) & (shares < 1))[log.episode], SHARE, problem, cure)
    if share is not None:
        problem, cure = f"This is not the --holdout of {share:g}.", "Leave that out."
        _refuse(log, ~np.isclose(shares, share)[log.episode], SHARE, problem, cure)
    return shares


def _check_count(log: Log, share: Floats, held_out: Bools) -> None:
    check_count(log, held_out.sum(), log.episodes, share.sum(), float(share @ (1 - share)))


def check_count(log: Log, count: float, episodes: float, expected: float, variance: float) -> None:
    """On totals, which may be summed over shards. `variance` is as if there were no clusters."""
    variance *= log.max_cluster_size or 1
    if abs(count - expected) > _ERRORS * (np.sqrt(variance) + 1):
        raise InputError(
            f"{count:,.0f} of {episodes:,.0f} episodes are held out, where about "
            f"{expected:,.0f} should be.",
            "Log every episode of both sides, and give each an id of its own.",
            file=log.source.name,
        )


def _check_amounts(log: Log, policy: Policy, ran: Bools) -> None:
    """The actions must lie about the policy's centre, give or take rounding."""
    assert isinstance(policy, Controller)
    assert log.continuous_action is not None
    law, amounts = policy.distribution(log.rows(policy.columns)), log.continuous_action
    places = next((k for k in range(6) if np.allclose(amounts, amounts.round(k), 0, 1e-9)), 6)
    unit = 10.0**-places / 2
    reach = (1 if isinstance(law, Uniform) else 7) * law.spread + unit + 1e-6 * np.abs(amounts)
    wrong = ran & (np.abs(amounts - law.centre) > reach).any(axis=1)
    _refuse(log, wrong, log.action_columns[0], "The policy never takes this action.", _OTHER_POLICY)


def shows_deferral(log: Log) -> bool:
    """Whether the log has a column that `apply` writes for a policy that defers."""
    return log.source.has(DEFER_COLUMN) or log.source.has(SYSTEM_COLUMN)


def has_proposals(log: Log) -> bool:
    """Whether the log keeps the running system's own actions, as `apply --proposed` does."""
    return all(map(log.source.has, proposal_columns(log.action_columns)))


def with_proposals(log: Log, policy: Policy) -> Policy:
    """`policy` as it ran: where it defers or amends, it reads the proposals that the log keeps."""
    if DEFER not in policy.keys or not has_proposals(log):
        return policy
    names = proposal_columns(log.action_columns)
    for name in names:
        missing = log.source.missing(name)[log.origin]
        _refuse(log, missing, name, "The proposed action is missing.", "Fill it in.")
    system = proposer(log.action_columns, log.rows(names).groups(names)[1])
    baseline = policy.baseline and laid_over(policy.baseline, system)
    return replace(laid_over(policy, system), baseline=baseline)


def made_from_proposals(log: Log, policy: Policy) -> Log:
    """The episodes that `policy` ran, with its chance of each action given the proposal."""
    baseline = policy.baseline or running_system(log.action_columns)
    if deployment := Deployment.of(log, policy, baseline):
        return deployment.without_holdout()
    choices = log.choices(with_proposals(log, policy))
    own = choices.over(log.actions)[choices.cell, log.action]
    wrong = own <= 0
    if log.propensity is not None:
        wrong |= np.abs(log.propensity - own) > rounding_of(log.propensity) + 1e-3 * own
    problem = "The record's policy did not make this row: it gives the action another chance."
    _refuse(log, wrong, None, problem, "Deploy it, and log new episodes.")
    return replace(log, propensity=own, logging_policy=None)


def _held_out(log: Log, shares: Floats) -> Bools:
    if (episode := log.settings.get("episode")) and not log.source.has(HELD_OUT):
        codes, ids = log.source.column(episode).take(log.origin[log.offsets[:-1]]).labels
        return positions_of(ids)[codes] < shares
    marks = _by_episode(log, HELD_OUT)
    wrong = ~np.isin(marks, (0, 1))[log.episode]
    _refuse(log, wrong, HELD_OUT, "This is not yes or no.", "Give 1 or 0.")
    return marks == 1


def _by_episode(log: Log, column: str) -> Floats:
    values = log.numbers(column)
    first = values[log.offsets[:-1]]
    changes = (values != first[log.episode]) & (log.step > 0)
    cure = "Keep --holdout the same for all steps of an episode."
    _refuse(log, changes, column, "This is missing, or changes within its episode.", cure)
    return first


def _refuse(log: Log, wrong: Bools, column: str | None, problem: str, cure: str) -> None:
    if wrong.any():
        raise log.error(int(wrong.argmax()), column, problem, cure)
