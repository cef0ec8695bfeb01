"""The counts that the certificate rests on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.models.counts import END, UNKNOWN, Counts
from armor.models.tabular import Tabular

MOST_STAGES = 10_000
MOST_STAGED_PAIRS = 20_000_000
MOST_STAGED_OUTCOMES = 300_000_000
_SHORTER = "Leave out --horizon if no time limit ends the episodes, or use coarser states."


class TooLargeError(InputError):
    """The certificate would take too long. Replay may still serve."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Experience(Tabular):
    outcomes: Counts  # of the steps whose successor may be used
    payments: Counts  # of every step, as if each ended its episode
    starts: Floats  # by state; for rows, every row's state
    presence: Floats  # stages × states: the steps taken there

    @classmethod
    def of(cls, log: Log, horizon: int | None = None, seen: Tabular | None = None) -> Experience:
        seen = seen or cls.numbering(log, horizon)
        state, states, stages = seen.state, len(seen.keys), seen.horizon or 1
        if stages > MOST_STAGES or stages * seen.pairs > MOST_STAGED_PAIRS:
            raise TooLargeError(
                f"A horizon of {stages:,} with {seen.pairs:,} state-action pairs passes the "
                f"certificate's limit of {MOST_STAGES:,} steps, or {MOST_STAGED_PAIRS:,} in all.",
                _SHORTER,
            )
        pair, known = state * seen.actions + log.action, seen.following != UNKNOWN
        outcomes = Counts.by_reward(
            seen.shape, pair[known], seen.following[known], log.reward[known]
        )
        if stages * len(outcomes.coarse.pair) > MOST_STAGED_OUTCOMES:
            raise TooLargeError(
                f"A horizon of {stages:,} with {len(outcomes.coarse.pair):,} distinct outcomes "
                f"passes the certificate's limit of {MOST_STAGED_OUTCOMES:,} in product.",
                _SHORTER,
            )
        place = state if stages == 1 else log.step * states + state
        presence = np.bincount(place, minlength=stages * states).astype(np.float64)
        return cls(
            **vars(seen),
            outcomes=outcomes,
            payments=Counts.by_reward(seen.shape, pair, np.full(log.steps, END), log.reward),
            starts=np.bincount(state[log.offsets[:-1]], minlength=states).astype(np.float64),
            presence=presence.reshape(stages, -1),
        )

    @property
    def visits(self) -> Floats:
        return self.payments.visits

    @cached_property
    def moves(self) -> Counts:
        """The outcomes with their rewards ignored."""
        seen, unpaid = self.outcomes, np.zeros(len(self.outcomes.pair))
        return Counts.by_reward(self.shape, seen.pair, seen.successor, unpaid, seen.count)

    def by_pair(self, values: Floats) -> Floats:
        """Each state's value, repeated for its actions."""
        return np.repeat(values, self.actions)
