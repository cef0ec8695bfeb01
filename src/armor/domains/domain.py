"""A finite world with a logging policy: it makes logs, and knows every policy's exact value."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from armor.errors import InputError
from armor.kernel.arrays import Floats, Ints, draw, mix, offsets_of
from armor.logs.log import Log
from armor.logs.question import Question
from armor.models.counts import END
from armor.models.mdp import MDP
from armor.policies.amendment import needs_proposal
from armor.policies.base import Policy
from armor.policies.layered import laid_over
from armor.policies.table import TablePolicy
from armor.tables.columns import NumberColumn, Rows, TextColumn
from armor.tables.labels import Key
from armor.tables.source import RowsSource

_MOST_EPISODES = 10_000_000
_IDS_PER_SEED = 10**9  # so that logs from different seeds can be joined


@dataclass(frozen=True, eq=False)
class Outcomes:
    """All that can follow each pair s·A + a, sorted by pair. Each pair's chances sum to 1."""

    pair: Ints
    probability: Floats
    next_state: Ints  # or END
    reward: Floats

    @classmethod
    def listed(cls, outcomes: Iterable[tuple[int, float, int, float]]) -> "Outcomes":
        possible = sorted(outcome for outcome in outcomes if outcome[1] > 0)
        pair, probability, next_state, reward = np.array(possible, dtype=np.float64).T
        return cls(pair.astype(np.int64), probability, next_state.astype(np.int64), reward)


@dataclass(frozen=True, kw_only=True, eq=False)
class Domain:
    name: str
    outcomes: Outcomes
    start: Floats
    observed: Rows  # what is logged of each true state; two states may look alike
    actions: tuple[str, ...]
    logging: Floats  # true states × actions; the same in states that look alike
    gamma: float = 1.0
    horizon: int | None = None
    return_range: tuple[float, float] | None = None
    reward_range: tuple[float, float] | None = None

    @property
    def declared(self) -> dict[str, Any]:
        """What a user of this domain would tell `improve` or `evaluate`."""
        names = ("gamma", "horizon", "return_range", "reward_range")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    @property
    def question(self) -> Question:
        return Question(**self.declared)

    @cached_property
    def keys(self) -> tuple[Key, ...]:
        return tuple((action,) for action in self.actions)

    @cached_property
    def mdp(self) -> MDP:
        outcomes, shape = self.outcomes, self.logging.shape
        live = outcomes.next_state != END
        places = (outcomes.pair[live], outcomes.next_state[live])
        pairs = self.logging.size
        reward = np.bincount(outcomes.pair, outcomes.probability * outcomes.reward, pairs)
        return MDP(
            transition=sparse.csr_array((outcomes.probability[live], places), (pairs, shape[0])),
            reward=reward.astype(np.float64).reshape(shape),
            start=self.start,
            gamma=self.gamma,
            horizon=self.horizon,
        )

    @cached_property
    def logging_policy(self) -> TablePolicy:
        return self.policy(self.logging)

    def policy(self, table: Floats) -> TablePolicy:
        """A policy from an array of true states × actions."""
        columns = () if np.all(table == table[0]) else self.observed.names
        group, states = self.observed.groups(columns)
        return TablePolicy(
            action_columns=("action",),
            own_keys=self.keys,
            own_columns=columns,
            states=states,
            table=table[np.unique(group, return_index=True)[1]],
        )

    def table(self, policy: Policy) -> Floats:
        """A policy as an array of true states × actions."""
        if needs_proposal(policy):
            policy = laid_over(policy, self.logging_policy)
        choices = policy.choices(self.observed)
        deferred = choices.defer[choices.cell, None] * self.logging
        return choices.over(self.keys)[choices.cell] + deferred

    def value(self, policy: Policy | None = None) -> float:
        """The exact expected return of a policy, or of the logging policy."""
        return self.mdp.value(self.logging if policy is None else self.table(policy))

    @cached_property
    def best_value(self) -> float:
        """The optimum, for a policy that sees the true state and the step."""
        return float(self.start @ self.mdp.optimal_q().max(axis=1))

    def simulate(
        self, episodes: int, seed: int = 0, *, policy: Policy | None = None, cut_at: int = 10_000
    ) -> Log:
        """A log that declares its logging policy. Episodes are cut off after `cut_at` steps."""
        if not 1 <= episodes <= _MOST_EPISODES:
            raise InputError(f"--episodes is {episodes}.", f"Give 1 to {_MOST_EPISODES:,}.")
        if not 0 <= seed < 2**33:
            raise InputError(f"--seed is {seed}.", "Give a whole number from 0 to 8 billion.")
        table = self.logging if policy is None else self.table(policy)
        episode, outcome = self._run(table, episodes, np.random.default_rng(seed), cut_at)
        state, action = np.divmod(self.outcomes.pair[outcome], len(self.actions))
        offsets = offsets_of(np.bincount(episode, minlength=episodes))
        following = self.outcomes.next_state[outcome]
        truncated = (following[offsets[1:] - 1] != END) & (np.diff(offsets) != self.horizon)
        observed, reward = self.observed.take(state), self.outcomes.reward[outcome]
        propensity = table[state, action]
        step = np.arange(len(state)) - offsets[episode]
        ids = seed * _IDS_PER_SEED + np.arange(episodes)
        columns = {
            "episode": NumberColumn(ids[episode]),
            "step": NumberColumn(step),
            **observed.columns,
            "action": TextColumn.of(action, self.actions),
            "reward": NumberColumn(reward),
            "propensity": NumberColumn(propensity),
        }
        return Log(
            source=RowsSource(self.name, Rows(columns, len(state))),
            origin=np.arange(len(state)),
            offsets=offsets,
            one_step=self.horizon == 1,
            state=observed,
            next_state=self.observed.take(following) if truncated.any() else None,
            action_columns=("action",),
            actions=self.keys,
            action=action,
            reward_column="reward",
            reward=reward,
            propensity=propensity,
            logging_policy=self.logging_policy if policy is None else self.policy(table),
            unit_id=mix(ids.astype(np.uint64)),
            truncated=truncated if truncated.any() else None,
        )

    def _run(
        self, table: Floats, episodes: int, rng: np.random.Generator, cut_at: int
    ) -> tuple[Ints, Ints]:
        """Every step's episode and outcome, episode by episode."""
        outcomes = self.outcomes
        cumulative = np.cumsum(outcomes.probability)
        last_outcome = np.cumsum(np.bincount(outcomes.pair)) - 1
        first_outcome = np.concatenate([[0], last_outcome[:-1] + 1])
        episode = np.arange(episodes)
        state = rng.choice(len(self.start), size=episodes, p=self.start)
        steps = []
        for _ in range(min(self.horizon or cut_at, cut_at)):
            pair = state * len(self.actions) + draw(table[state], rng.random(len(state)))
            # Each pair's chances sum to 1, so pair k owns the stretch from k to k + 1.
            outcome = np.searchsorted(cumulative, pair + rng.random(len(pair)), side="right")
            outcome = np.clip(outcome, first_outcome[pair], last_outcome[pair])
            steps.append((episode, outcome))
            live = outcomes.next_state[outcome] != END
            episode, state = episode[live], outcomes.next_state[outcome[live]]
            if len(episode) == 0:
                break
        episode, outcome = np.concatenate(steps, axis=1)
        order = np.argsort(episode, kind="stable")
        return episode[order], outcome[order]


def numbered_states(count: int) -> Rows:
    return Rows({"state": NumberColumn(np.arange(count))}, count)


def numbered_actions(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))
