"""A log with its states numbered, as the tests that assume a Markov state see it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints
from armor.logs.log import Log
from armor.models.counts import END, UNKNOWN, successors, without_cut_bias
from armor.policies.base import Policy
from armor.tables.columns import Rows
from armor.tables.labels import MISSING, Key, KeyIndex

MOST_STATES = 100_000
MOST_PAIRS = 2_000_000
_FLUKE = 1e-6


@dataclass(frozen=True, kw_only=True, eq=False)
class Tabular:
    """First come the states acted in, then those seen only as a next state."""

    keys: tuple[Key, ...]
    examples: Rows  # one row for each state acted in
    action_keys: tuple[Key, ...]
    horizon: int | None
    are_rows: bool  # steps of a longer process, with no episodes named
    state: Ints  # by step
    following: Ints  # by step: a state, END, or UNKNOWN where it may not be used

    @staticmethod
    def numbering(log: Log, horizon: int | None = None) -> Tabular:
        if (log.max_cluster_size or 1) > 1:
            raise InputError(
                "--markov needs independent episodes, and those of a cluster are not.",
                "Leave out --markov: the default test allows for clusters.",
            )
        if log.continuous_action is not None:
            raise InputError(
                "--markov needs a finite set of actions.",
                "Group the actions into a few levels, or leave out --markov.",
            )
        are_rows = log.one_step and log.next_state is not None
        horizon = 1 if log.one_step and not are_rows else horizon
        # A continuous column shows early, before millions of labels have been spelled.
        for steps in (min(log.steps, MOST_STATES * 6 // 5), log.steps):
            rows = log.state if steps == log.steps else log.state.take(np.arange(steps))
            state, keys = rows.groups()
            _check_size(len(keys), len(log.actions))
        example = np.zeros(len(keys), dtype=np.int64)
        example[state] = np.arange(log.steps)

        following, keys = _following(log, state, keys, are_rows)
        _check_size(len(keys), len(log.actions))
        following = without_cut_bias(log, following, None if are_rows else horizon)
        if not are_rows:
            _check_endings(log, state * len(log.actions) + log.action, following)
        return Tabular(
            keys=keys,
            examples=log.state.take(example),
            action_keys=log.actions,
            horizon=horizon,
            are_rows=are_rows,
            state=state,
            following=following,
        )

    @property
    def actions(self) -> int:
        return len(self.action_keys)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.keys), self.actions

    @property
    def pairs(self) -> int:
        return len(self.keys) * self.actions

    def check_reads(self, policy: Policy) -> None:
        if others := [name for name in policy.columns if name not in self.examples.names]:
            raise InputError(
                "With --markov a policy may look only at the state, and this one reads more.",
                "Add the column to --state, or give the policy as a table over the states.",
                column=others[0],
            )

    def table(self, policy: Policy, *, may_defer: bool = False) -> Floats:
        """A policy as states × actions. In states never acted in, uniform stands in for it."""
        self.check_reads(policy)
        choices = policy.choices(self.examples)
        if choices.defer.any() and not may_defer:
            raise InputError(
                "With --markov a policy must say what it does, and this one defers to the running "
                "system.",
                "Give its probabilities in every state as a table, with --baseline.",
            )
        table = np.full(self.shape, 1 / self.actions)
        table[: self.examples.size] = choices.over(self.action_keys)[choices.cell]
        return table


def _following(
    log: Log, state: Ints, keys: tuple[Key, ...], are_rows: bool
) -> tuple[Ints, tuple[Key, ...]]:
    """Each step's successor, and the states with those added that were only ever entered."""
    following = successors(log, state)
    cut = np.flatnonzero(are_rows | (following == UNKNOWN))
    if log.next_state is None or len(cut) == 0:
        return following, keys
    width = len(log.next_state.names)  # it lacks the column of available actions, which is last
    short = [key[:width] for key in keys]
    if len(set(short)) < len(keys):
        raise InputError(
            "The available actions vary within a state, and --next-state does not give them.",
            "Add what decides them to --state and --next-state.",
            column=log.available,
        )
    group, entered = log.next_state.take(cut).groups()
    index, known = KeyIndex(short), list(keys)
    places = np.array([index.find(key) for key in entered], dtype=np.int64)
    for place in np.flatnonzero(places < 0):
        if set(entered[place]) == {MISSING}:
            places[place] = END if are_rows else UNKNOWN
        else:
            places[place] = len(known)
            known.append(entered[place] + (MISSING,) * (len(keys[0]) - width))
    following[cut] = places[group]
    marked = log.truncated if are_rows else None
    if marked is not None and (blank := marked & (following == END)).any():
        problem = "This row is cut off, yet has no next state."
        raise log.error(int(blank.argmax()), None, problem, "Give the state that it led to.")
    return following, tuple(known)


def _check_endings(log: Log, pair: Ints, following: Ints) -> None:
    """Refuse an undeclared time limit, which the model would blame on states and actions."""
    last, longest = log.step == log.step.max(), int(log.lengths.max())
    if (following[last] != END).any():
        return
    chances = np.bincount(pair, following == END)[pair[last]] / np.bincount(pair)[pair[last]]
    if np.log(chances).sum() < np.log(_FLUKE / longest):
        raise InputError(
            f"All {last.sum():,} episodes that reached {longest:,} steps ended there, which their "
            "states and actions do not explain.",
            f"If that is a time limit, add --horizon {longest}. If logging stopped while they went "
            "on, mark them with --truncated.",
            file=log.source.name,
        )


def _check_size(states: int, actions: int) -> None:
    if states > MOST_STATES or states * actions > MOST_PAIRS:
        raise InputError(
            f"At least {states:,} states with {actions:,} actions pass the limit for --markov of "
            f"{MOST_STATES:,} states and {MOST_PAIRS:,} state-action pairs.",
            "Use fewer or coarser state columns.",
        )
