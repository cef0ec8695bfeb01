"""Changes that no episode could have shown. The approximate tests assume the worst of them."""

import numpy as np

from armor.kernel.arrays import Floats, pair_up
from armor.logs.adjust import adjusted
from armor.logs.log import Log
from armor.logs.logger_guess import guess_logger
from armor.models.encoding import has_table_states
from armor.models.logger_guess import observed_shares
from armor.policies.base import Choices, Policy


class Support:
    """An action has support where the logger is declared to take it, or was seen to."""

    def __init__(self, train: Log, log: Log) -> None:
        self.log, witnesses = log, [log.logger]
        if log.logging_policy is None:
            parts = (adjusted(train), adjusted(log))
            parts = parts if has_table_states(parts[1]) else (train, log)
            columns = parts[1].state.names if has_table_states(parts[1]) else ()
            shares = (observed_shares(part, columns, log.logger) for part in parts)
            witnesses = [guess_logger(train), *shares]
        self.cell, self.lacking = (
            np.zeros(log.steps, np.int64),
            np.ones((1, len(log.actions)), bool),
        )
        for choices in map(adjusted(log).choices, witnesses):
            self.cell, own, other = pair_up(self.cell, choices.cell, len(choices.table))
            self.lacking = self.lacking[own] & (choices.over(log.actions) == 0)[other]

    def blind_shift(self, policy: Policy, rival: Policy | None) -> Floats:
        """At each step, the probability that `policy` adds to actions without support."""
        if not self.lacking.any():
            return np.zeros(self.log.steps)
        first = self.log.choices(policy)
        second = (
            self.log.choices(rival) if rival else Choices(first.cell, 0 * first.table, first.keys)
        )
        cell, own, other = pair_up(first.cell, second.cell, len(second.table))
        added = np.maximum(
            first.over(self.log.actions)[own] - second.over(self.log.actions)[other], 0
        )
        cell, own, other = pair_up(cell, self.cell, len(self.lacking))
        return np.sum(added[own] * self.lacking[other], axis=1)[cell]
