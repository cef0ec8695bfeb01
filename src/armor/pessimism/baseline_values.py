"""What is sure about the baseline's action values, and about the differences between them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from armor.kernel.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class BaselineValues:
    """`low` takes each next state at its worst, and `high` at its best.

    A state cannot be both. Where two actions surely lead to the same state, a comparison of one's
    `low` with the other's `high` gets back the doubt about that state.
    """

    low: Floats  # stages × states × actions
    high: Floats
    doubt: Floats  # stages × next states: how much lower `low` took each than `high` did
    sure_moves: sparse.csr_array  # pairs × next states: the least chance of each move

    def advantage(self, policy: Floats, baseline: Floats) -> Floats:
        """Stages × states: the least gain from one step of the policy, and then the baseline."""
        more, less = np.maximum(policy - baseline, 0), np.maximum(baseline - policy, 0)
        shared = self._reached(more).minimum(self._reached(less))
        apart = np.einsum("sa,tsa->ts", more, self.low) - np.einsum("sa,tsa->ts", less, self.high)
        return apart + (shared @ self.doubt.T).T

    def shared_with(self, action: Ints, doubt: Floats) -> Floats:
        """States × actions: the doubt that each action shares with its state's given one."""
        _, states, actions = self.low.shape
        rivals = self.sure_moves[np.repeat(np.arange(states) * actions + action, actions)]
        return (self.sure_moves.minimum(rivals) @ doubt).reshape(states, actions)

    def _reached(self, weights: Floats) -> sparse.csr_array:
        states, actions = weights.shape
        layout = (np.arange(weights.size), np.arange(states + 1) * actions)
        return sparse.csr_array((weights.ravel(), *layout)) @ self.sure_moves
